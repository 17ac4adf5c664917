//! Random programs, whose races a slow and obvious method finds too.
//!
//! One kernel interprets them all: in each round every thread makes at most one access, and then
//! its block synchronises in groups of one size. The checker is exact for such nested groups. It
//! keeps too few accesses to be exact with fences or irregular masks, so these programs have none.

use std::sync::LazyLock;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;

const SOURCE: &str = "__global__ void k(const int* script, const int* syncs, int* global) {
  __shared__ int shared[4];
  if (threadIdx.x == 0) for (int i = 0; i < 4; i++) shared[i] = 0;
  __syncthreads();
  int id = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  if (script[id * 8] < 0) return;
  for (int round = 0; round < 8; round++) {
    int step = script[id * 8 + round], *word = (step & 4 ? shared : global) + (step & 3);
    int unique = 1000 * (1 + id * 8 + round), group = syncs[round];
    switch (step >> 3) {
      case 1: sum += *word; break;
      case 2: *word = unique; break;
      case 3: atomicAdd(word, 1); break;
      case 4: sum += *(volatile int*)word; break;
      case 5: *(volatile int*)word = unique; break;
    }
    if (group == blockDim.x) __syncthreads();
    else if (group >= warpSize) __syncwarp();
    else if (group > 1) __syncwarp((1ull << group) - 1 << (__lane_id() & -group));
  }
  global[4 + id] = sum;
}";
const BLOCKS: usize = 3;
const THREADS: usize = 128;
const ROUNDS: usize = 8;
/// The threads that make accesses. All others return at once.
const ACTORS: [usize; 11] = [0, 1, 2, 16, 32, 33, 64, 96, 128, 129, 256];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Read = 1,
    Write,
    Atomic,
    VolatileRead,
    VolatileWrite,
}

impl Action {
    fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::VolatileRead)
    }

    fn is_plain(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

#[derive(Clone, Copy, Debug)]
struct Step {
    thread: usize,
    round: usize,
    /// Words from 4 are in shared memory.
    word: i32,
    action: Action,
}

#[derive(Clone, Debug)]
struct Script {
    steps: Vec<Step>,
    /// For each round, how many threads synchronise with each other after it.
    groups: Vec<usize>,
    wave_size: usize,
}

impl Script {
    fn is_race(&self, first: &Step, second: &Step) -> bool {
        let is_same = |size: usize| first.thread / size == second.thread / size;
        let between = &self.groups[first.round.min(second.round)..first.round.max(second.round)];
        let is_ordered = is_same(1) || between.iter().any(|group| is_same(*group));
        let meets = first.word == second.word && (first.word < 4 || is_same(THREADS));
        let actions = [first.action, second.action];
        let conflicts =
            actions.into_iter().any(Action::writes) && actions.into_iter().any(Action::is_plain);
        meets && conflicts && !is_ordered
    }

    fn has_race(&self) -> bool {
        self.steps.iter().array_combinations().any(|[first, second]| self.is_race(first, second))
    }

    fn findings(&self) -> Vec<FindingKind> {
        static PROGRAM: LazyLock<Arc<Program>> = LazyLock::new(|| compile("c++", SOURCE, &["k"]));
        let mut script = [[-1; ROUNDS]; BLOCKS * THREADS];
        for thread in ACTORS {
            script[thread].fill(0);
        }
        for step in &self.steps {
            script[step.thread][step.round] = (step.action as i32) << 3 | step.word;
        }
        let groups = self.groups.iter().map(|group| *group as i32).collect_vec();
        let mut rig = Rig::with(&PROGRAM, self.wave_size as u64, THOROUGH);
        let buffers = [
            rig.buffer("script", script.as_flattened()),
            rig.buffer("syncs", &groups),
            rig.buffer("global", &[0; 4 + BLOCKS * THREADS]),
        ];
        rig.must(launch(0, BLOCKS as u32, THREADS as u32, &buffers), None);
        rig.findings().iter().map(|finding| finding.kind).unique().collect()
    }
}

fn step() -> impl Strategy<Value = Step> {
    use Action::*;
    let words = select(&[0, 0, 0, 1, 4, 4, 4, 5]);
    let actions = select(&[Read, Read, Read, Write, Atomic, VolatileRead, VolatileWrite]);
    (select(&ACTORS), 0..ROUNDS, words, actions).prop_map(|(thread, round, word, action)| Step {
        thread,
        round,
        word,
        action,
    })
}

/// Most long programs have many races, and finding any would do. So steps are left out until at most one pair races.
fn script() -> impl Strategy<Value = Script> {
    let groups = vec(select(&[1, 1, 2, 16, 64, 64, THREADS]), ROUNDS);
    (vec(step(), 2..60), groups, select(&[32, 64]), 0..2_usize).prop_map(
        |(steps, groups, wave_size, mut races)| {
            let groups = groups
                .into_iter()
                .map(|group| if group == 64 { wave_size } else { group })
                .collect();
            let mut script = Script { steps: Vec::new(), groups, wave_size };
            for step in steps.into_iter().unique_by(|step| (step.thread, step.round)) {
                let rivals =
                    script.steps.iter().filter(|other| script.is_race(other, &step)).count();
                if rivals <= races {
                    races -= rivals;
                    script.steps.push(step);
                }
            }
            script
        },
    )
}

#[test]
fn reads_do_not_hide_an_earlier_atomic() {
    let steps = [
        (0, 0, Action::Atomic),
        (0, 1, Action::Read),
        (32, 1, Action::Read),
        (128, 0, Action::Read),
    ];
    let steps = steps.map(|(thread, round, action)| Step { thread, round, word: 0, action }).into();
    let script = Script { steps, groups: vec![THREADS; ROUNDS], wave_size: 32 };
    assert_eq!(script.findings(), [FindingKind::Race]);
}

proptest! {
    #[test]
    fn a_race_is_found_exactly_when_there_is_one(script in script()) {
        let expected = Vec::from_iter(script.has_race().then_some(FindingKind::Race));
        prop_assert_eq!(script.findings(), expected);
    }
}
