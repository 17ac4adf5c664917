//! Random programs, whose races a slow and obvious method finds too.
//!
//! One kernel interprets them all: in each round every thread makes one access, and then its block
//! synchronises in one way.

use std::sync::LazyLock;

use itertools::Itertools;
use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

const SOURCE: &str = "__global__ void k(const int* script, const int* syncs, int* global) {
  __shared__ int shared[4];
  if (threadIdx.x < 4) shared[threadIdx.x] = 0;
  __syncthreads();
  int id = blockIdx.x * blockDim.x + threadIdx.x, sum = 0;
  for (int round = 0; round < 4; round++) {
    int step = script[id * 4 + round], *word = (step & 4 ? shared : global) + (step & 3);
    switch (step >> 3) {
      case 1: sum += *word; break;
      case 2: *word = 1000 * (1 + id * 4 + round); break;
      case 3: atomicAdd(word, 1); break;
    }
    if (syncs[round] == 1) __syncwarp();
    if (syncs[round] == 2) __syncthreads();
  }
  global[4 + id] = sum;
}";
const THREADS: usize = 64;
const ROUNDS: usize = 4;
const READ: i32 = 1;
const WRITE: i32 = 2;

#[derive(Clone, Copy, Debug)]
struct Step {
    thread: usize,
    round: usize,
    /// Words from 4 are in shared memory.
    word: i32,
    action: i32,
}

fn races(first: &Step, second: &Step, syncs: &[i32]) -> bool {
    let is_same = |size: usize| first.thread / size == second.thread / size;
    let between = &syncs[first.round.min(second.round)..first.round.max(second.round)];
    let is_ordered = is_same(1)
        || is_same(32) && between.contains(&1)
        || is_same(THREADS) && between.contains(&2);
    let meets = first.word == second.word && (first.word < 4 || is_same(THREADS));
    meets && !is_ordered && (first.action != second.action || first.action == WRITE)
}

fn step() -> impl Strategy<Value = Step> {
    let threads = prop::sample::select(vec![0, 1, 2, 32, 33, 64, 65, 128]);
    let words = prop::sample::select(vec![0, 1, 4, 5]);
    let actions = prop_oneof![3 => Just(READ), 1 => Just(WRITE), 1 => Just(3)];
    (threads, 0..ROUNDS, words, actions).prop_map(|(thread, round, word, action)| Step {
        thread,
        round,
        word,
        action,
    })
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(400))]

    #[test]
    fn a_race_is_found_exactly_when_there_is_one(steps in vec(step(), 2..10), syncs in vec(0..3, ROUNDS)) {
        static PROGRAM: LazyLock<Arc<Program>> = LazyLock::new(|| compile("c++", SOURCE, &["k"]));
        let steps = steps.into_iter().unique_by(|step| (step.thread, step.round)).collect_vec();
        let mut script = [0; 3 * THREADS * ROUNDS];
        for step in &steps {
            script[step.thread * ROUNDS + step.round] = step.action << 3 | step.word;
        }
        let mut rig = Rig::with(&PROGRAM, 32, THOROUGH);
        let buffers = [("script", &script[..]), ("syncs", &syncs), ("global", &[0; 4 + 3 * THREADS])].map(|(name, contents)| rig.buffer(name, contents));
        rig.must(launch(0, 3, THREADS as u32, &buffers), None);
        let findings = rig.findings();
        let has_race = steps.iter().cartesian_product(&steps).any(|(first, second)| races(first, second, &syncs));
        prop_assert!(findings.iter().all(|finding| finding.kind == FindingKind::Race));
        prop_assert_eq!(!findings.is_empty(), has_race);
    }
}
