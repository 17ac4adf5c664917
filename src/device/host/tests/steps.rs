//! What the checker finds between steps, and when it stops.

use std::sync::LazyLock;

use super::*;
use crate::device::host::memory::MAP_GRANULARITY;

const SOURCE: &str = "__global__ void produce(int* a) { a[threadIdx.x] = 1 + threadIdx.x; }
__global__ void consume(int* a, int* b) { b[threadIdx.x] = a[threadIdx.x]; }
__global__ void stray(int* a) { if (blockIdx.x + 1 == gridDim.x) a[4] = 1; else atomicAdd(a, 1); }";
const EVENT: EventId = EventId(0);

/// Two buffers of four ints, of which the first is unset.
struct Pipeline {
    rig: Rig,
    a: BufferId,
    b: BufferId,
}

impl Pipeline {
    fn new(memory: MemoryKind) -> Self {
        Self::checked(memory, THOROUGH)
    }

    fn checked(memory: MemoryKind, checking: CheckerOptions) -> Self {
        static PROGRAM: LazyLock<Arc<Program>> =
            LazyLock::new(|| compile("c++", SOURCE, &["produce", "consume", "stray"]));
        let mut rig = Rig::with(&PROGRAM, 32, checking);
        let a = rig.allocate("a", memory, 4, None);
        let b = rig.buffer("b", &[0; 4]);
        Self { rig, a, b }
    }

    fn then(mut self, command: Command, stream: Option<Stream>) -> Self {
        self.rig.must(command, stream);
        self
    }

    fn produce(self, stream: Option<Stream>) -> Self {
        let command = launch(0, 1, 4, &[self.a]);
        self.then(command, stream)
    }

    fn consume(self, stream: Option<Stream>) -> Self {
        let command = launch(1, 1, 4, &[self.a, self.b]);
        self.then(command, stream)
    }

    fn hand_over(self, from: Option<Stream>, to: Option<Stream>) -> Self {
        self.then(Command::Record(EVENT), from).then(Command::Wait(EVENT), to)
    }

    fn look(mut self) -> Self {
        self.rig
            .host
            .read(start(self.a), &mut [0; 16], Accessor::Step { stream: None, line: 99 })
            .unwrap();
        self
    }

    #[track_caller]
    fn finds(mut self, kinds: &[FindingKind]) -> Vec<Finding> {
        let findings = self.rig.findings();
        assert!(findings.iter().map(|finding| &finding.kind).eq(kinds), "{findings:#?}");
        findings
    }
}

fn device() -> Pipeline {
    Pipeline::new(MemoryKind::Device)
}

#[test]
fn streams_race_unless_an_event_or_a_sync_orders_them() {
    let found = device().produce(ONE).consume(TWO).finds(&[FindingKind::Race]);
    assert_eq!(
        found[0].message,
        "write and read of a[0] by the launch at line 5 and the launch at line 6, which nothing orders"
    );
    assert_eq!(found[0].count, 4);
    device().consume(TWO).produce(ONE).finds(&[FindingKind::Race]);
    device().produce(ONE).consume(None).finds(&[FindingKind::Race]);
    device().hand_over(ONE, TWO).produce(ONE).consume(TWO).finds(&[FindingKind::Race]);

    device().produce(ONE).consume(ONE).finds(&[]);
    device().produce(ONE).hand_over(ONE, TWO).consume(TWO).finds(&[]);
    for work in [Work::Device, Work::Stream(Stream::Created(1)), Work::Event(EVENT)] {
        device()
            .produce(ONE)
            .then(Command::Record(EVENT), ONE)
            .then(Command::Synchronize(work), None)
            .consume(TWO)
            .finds(&[]);
    }
}

#[test]
fn a_blocking_stream_takes_turns_with_the_null_stream() {
    let blocking = Some(Stream::Created(3));
    let create =
        Command::CreateStream(3, StreamOptions { blocking: true, ..StreamOptions::default() });
    device().then(create, None).produce(blocking).consume(None).produce(blocking).finds(&[]);
}

#[test]
fn the_cpu_must_wait_before_it_reads() {
    let found = Pipeline::new(MemoryKind::Managed).produce(None).look().finds(&[FindingKind::Race]);
    assert_eq!((found[0].sites[1].line, found[0].sites[1].thread), (99, None));
    Pipeline::new(MemoryKind::Managed)
        .produce(None)
        .then(Command::Synchronize(Work::Device), None)
        .look()
        .finds(&[]);
    // Device memory is read by a copy on the null stream.
    device().produce(None).look().finds(&[]);
    device().produce(ONE).look().finds(&[FindingKind::Race]);
}

#[test]
fn copies_and_fills_race_like_kernels() {
    let (a, b) = (part(BufferId(0), 0, 16), part(BufferId(1), 0, 16));
    let fill = |byte| Command::Fill { region: a, byte };
    device().produce(ONE).then(Command::Copy { from: a, to: b }, TWO).finds(&[FindingKind::Race]);
    device().then(fill(1), ONE).then(fill(2), TWO).finds(&[FindingKind::Race]);
    device().then(fill(1), ONE).then(fill(1), TWO).finds(&[]);
}

#[test]
fn a_blocking_call_within_device_memory_may_return_before_it_is_done() {
    let (a, b) = (part(BufferId(0), 0, 16), part(BufferId(1), 0, 16));
    for call in [Command::Fill { region: a, byte: 1 }, Command::Copy { from: b, to: a }] {
        let after = |memory| Pipeline::new(memory).then(call.clone(), None);
        let read_back = || launch(1, 1, 4, &[BufferId(0), BufferId(0)]);
        after(MemoryKind::Device).then(read_back(), TWO).finds(&[FindingKind::Race]);
        after(MemoryKind::Device).consume(None).finds(&[]);
        after(MemoryKind::Device).hand_over(None, TWO).consume(TWO).finds(&[]);
        after(MemoryKind::HostCoherent).consume(TWO).finds(&[]);
    }
}

#[test]
fn a_copy_of_unset_memory_is_unset() {
    let (a, b) = (BufferId(0), BufferId(1));
    let half_set = || {
        device()
            .then(launch(0, 1, 2, &[a]), None)
            .then(Command::Copy { from: part(a, 0, 16), to: part(b, 0, 16) }, None)
    };
    half_set().then(launch(1, 1, 2, &[b, a]), None).finds(&[]);
    let found =
        half_set().then(launch(1, 1, 3, &[b, a]), None).finds(&[FindingKind::Uninitialized]);
    assert_eq!(found[0].message, "read of b[2], which nothing has written");
}

#[test]
fn a_use_after_free_is_found_whichever_ran_first() {
    let pool = || Pipeline::new(MemoryKind::Pool);
    let free = || Command::Free(BufferId(0));
    pool().produce(ONE).then(free(), ONE).consume(ONE).finds(&[FindingKind::OutOfBounds]);
    pool().produce(ONE).then(free(), TWO).finds(&[FindingKind::OutOfBounds]);
    pool().produce(ONE).hand_over(ONE, TWO).then(free(), TWO).finds(&[]);
    device().produce(ONE).then(free(), None).finds(&[]);

    let allocated = || {
        let freed = pool().then(free(), None);
        let allocation = freed.rig.host.case.memory.buffer(freed.a).unwrap().allocation.clone();
        freed.then(Command::Allocate(BufferId(0), allocation.into()), ONE)
    };
    allocated().produce(TWO).finds(&[FindingKind::OutOfBounds]);
    allocated().produce(ONE).finds(&[]);
}

#[test]
fn the_branches_of_a_graph_race_unless_they_are_joined() {
    let begin = || device().then(Command::BeginCapture, ONE);
    let replay = |captured: Pipeline| {
        let graph = GraphId(0);
        let joined = captured.hand_over(TWO, ONE).then(Command::EndCapture(graph), ONE);
        joined.then(Command::Replay(graph), TWO).then(Command::Replay(graph), None).produce(None)
    };
    replay(begin().hand_over(ONE, TWO).produce(ONE).consume(TWO)).finds(&[FindingKind::Race]);
    replay(begin().produce(ONE).hand_over(ONE, TWO).consume(TWO)).finds(&[]);
}

#[test]
fn virtual_memory_is_checked_by_its_backing() {
    let mapped = || {
        let mut pipeline = device();
        [pipeline.a, pipeline.b] = ["v", "w"].map(|name| {
            pipeline.rig.allocate(name, MemoryKind::Virtual, MAP_GRANULARITY / 4, None)
        });
        for region in [pipeline.a, pipeline.b].map(|buffer| pipeline.rig.whole(buffer)) {
            pipeline = pipeline
                .then(Command::Map(region, BackingId(0)), None)
                .then(Command::SetAccess(region, Access::ReadWrite), None);
        }
        pipeline
    };
    let alias = || launch(1, 1, 4, &[BufferId(3), BufferId(1)]);
    mapped().produce(ONE).then(alias(), ONE).finds(&[]);
    mapped().produce(ONE).then(alias(), TWO).finds(&[FindingKind::Race]);
    let read_only = Command::SetAccess(part(BufferId(2), 0, MAP_GRANULARITY), Access::Read);
    mapped().then(read_only, None).produce(ONE).finds(&[FindingKind::OutOfBounds]);
}

#[test]
fn without_time_the_first_and_last_blocks_are_still_checked() {
    let hurried = |must_finish| {
        Pipeline::checked(
            MemoryKind::Device,
            CheckerOptions { budget: Duration::ZERO, must_finish },
        )
    };
    let mut pipeline = hurried(true).then(launch(2, 1000, 1, &[BufferId(1)]), None);
    let mut guard = [9; 4];
    pipeline
        .rig
        .host
        .read(Place { buffer: pipeline.b, offset: 16 }, &mut guard, Accessor::Harness)
        .unwrap();
    assert_eq!(guard, [0; 4], "the stray write was made");
    let checked = pipeline.rig.host.finish_checking().unwrap();
    assert_eq!(checked.findings[0].message, "write of b[4], but b has 4 elements");
    assert_eq!(checked.findings[0].sites[0].block, Some(Dim([999, 0, 0])));
    assert_eq!(
        (checked.coverage.blocks, checked.coverage.total_blocks, checked.coverage.complete),
        (2, 1000, false)
    );

    // The rest runs only if its values are wanted.
    for (must_finish, sum) in [(true, 999), (false, 1)] {
        let mut pipeline = hurried(must_finish);
        let wide = pipeline.rig.buffer("wide", &[0; 5]);
        pipeline.rig.must(launch(2, 1000, 1, &[wide]), None);
        assert_eq!(pipeline.rig.contents(wide)[0], sum);
    }
}

#[test]
fn after_a_finding_nothing_runs_unwatched_unless_it_is_allowed() {
    let source = "__global__ void count(int* a) { a[0]++; atomicAdd(a + 1, 1); }";
    let program = compile("c++", source, &["count"]);
    let hurried = CheckerOptions { budget: Duration::ZERO, must_finish: true };
    for (is_allowed, blocks_run, findings) in [(false, 2, 1), (true, 100, 0)] {
        let mut rig = Rig::with(&program, 32, hurried);
        rig.host.start_checking(hurried, Box::new(move |_, _| is_allowed));
        rig.host.load(&program).unwrap();
        let counts = rig.buffer("counts", &[0; 2]);
        rig.must(launch(0, 100, 1, &[counts]), None);
        assert_eq!((rig.contents(counts)[1], rig.findings().len()), (blocks_run, findings));
    }
}
