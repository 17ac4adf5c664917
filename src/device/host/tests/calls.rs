//! Each call does what HIP documents.

use super::*;
use crate::device::host::memory::MAP_GRANULARITY;

const INCREMENT: &str = "__global__ void k(int* a) { a[threadIdx.x]++; }";

#[test]
fn rows_are_copied_and_filled_by_their_pitch() {
    let mut rig = Rig::new(INCREMENT, &["k"]);
    let from = rig.buffer("from", &[1, 2, 3, 4]);
    let to = rig.buffer("to", &[9; 6]);
    let rows = |buffer, offset, pitch| Region {
        rows: Some(Rows { count: 2, pitch }),
        ..part(buffer, offset, 4)
    };
    rig.must(Command::Copy { from: rows(from, 4, 8), to: rows(to, 0, 12) }, ONE);
    rig.must(Command::Fill { region: rows(to, 8, 12), byte: 0 }, ONE);
    assert_eq!(rig.contents(to), [2, 9, 0, 4, 9, 0]);
    assert_eq!(rig.refusal(Command::Fill { region: rows(to, 0, 2), byte: 0 }, None), 12);
}

#[test]
fn variables_are_found_by_their_cpp_names() {
    let source = "namespace a { __constant__ int b[2]; } __device__ int unused[3];
        __global__ void k(int* out) { out[threadIdx.x] = a::b[threadIdx.x]; }";
    let mut rig = Rig::new(source, &["k"]);
    let values = rig.buffer("values", &[5, 6]);
    let out = rig.buffer("out", &[0, 0]);
    rig.must(Command::BindVariable(BufferId(9), "a::b".into()), None);
    rig.must(Command::Copy { from: rig.whole(values), to: part(BufferId(9), 0, 8) }, None);
    rig.must(launch(0, 1, 2, &[out]), None);
    assert_eq!(rig.contents(out), [5, 6]);
    assert_eq!(rig.host.ask(&Question::VariableSize("unused".into())).unwrap(), 12.into());
    assert_eq!(rig.refusal(Command::BindVariable(BufferId(8), "b".into()), None), 500);
}

#[test]
fn a_graph_runs_only_when_replayed() {
    let mut rig = Rig::new(INCREMENT, &["k"]);
    let a = rig.buffer("a", &[0]);
    rig.must(Command::BeginCapture, ONE);
    rig.must(Command::Record(EventId(0)), ONE);
    rig.must(Command::Wait(EventId(0)), TWO);
    rig.must(launch(0, 1, 1, &[a]), TWO);
    rig.must(Command::Record(EventId(1)), TWO);
    rig.must(Command::Wait(EventId(1)), ONE);
    rig.must(Command::EndCapture(GraphId(0)), ONE);
    assert_eq!(rig.contents(a), [0]);
    rig.must(Command::Replay(GraphId(0)), None);
    rig.must(Command::Replay(GraphId(0)), TWO);
    assert_eq!(rig.contents(a), [2]);
}

#[test]
fn a_capture_refuses_what_the_runtimes_forbid() {
    let mut rig = Rig::new(INCREMENT, &["k"]);
    let a = rig.buffer("a", &[0]);
    assert_eq!(rig.refusal(Command::BeginCapture, None), 900);

    rig.must(Command::BeginCapture, ONE);
    assert_eq!(rig.refusal(Command::Synchronize(Work::Stream(Stream::Created(1))), None), 900);
    assert_eq!(rig.refusal(launch(0, 1, 1, &[a]), ONE), 901);
    assert_eq!(rig.refusal(Command::EndCapture(GraphId(0)), ONE), 901);

    rig.must(Command::BeginCapture, ONE);
    rig.must(Command::Record(EventId(0)), ONE);
    rig.must(Command::Wait(EventId(0)), TWO);
    rig.must(launch(0, 1, 1, &[a]), TWO);
    assert_eq!(rig.refusal(Command::EndCapture(GraphId(0)), ONE), 904);
}

#[test]
fn one_backing_can_be_mapped_twice() {
    let mut rig = Rig::new(INCREMENT, &["k"]);
    let len = MAP_GRANULARITY / 4;
    let a = rig.allocate("a", MemoryKind::Virtual, 2 * len, None);
    let halves = [0, MAP_GRANULARITY].map(|offset| part(a, offset, MAP_GRANULARITY));
    for half in halves {
        rig.must(Command::Map(half, BackingId(0)), None);
    }
    assert_eq!(rig.refusal(Command::Fill { region: halves[0], byte: 0 }, None), 1);
    rig.must(Command::SetAccess(rig.whole(a), Access::ReadWrite), None);
    rig.must(Command::Fill { region: halves[1], byte: 0 }, None);
    rig.must(launch(0, 1, 1, &[a]), None);
    assert_eq!(rig.contents(a)[len..][..2], [1, 0]);
    rig.must(Command::Unmap(halves[1]), None);
    assert_eq!(rig.refusal(Command::Unmap(halves[1]), None), 1);
}

#[test]
fn a_cooperative_grid_meets_at_its_barrier_up_to_its_limit() {
    let source = "#include <hip/hip_cooperative_groups.h>
        __global__ void k(int* a) {
            if (threadIdx.x == 0) atomicAdd(a, 1);
            cooperative_groups::this_grid().sync();
            if (threadIdx.x == 1) a[1 + blockIdx.x] = a[0];
        }";
    let mut rig = Rig::new(source, &["k"]);
    let a = rig.buffer("a", &[0; 4]);
    let cooperative = |blocks| {
        Command::Launch(
            KernelLaunch { cooperative: true, ..kernel_launch(0, blocks, 64, &[a]) }.into(),
        )
    };
    rig.must(cooperative(3), None);
    assert_eq!(rig.contents(a), [3; 4]);
    let resident = rig
        .host
        .ask(&Question::ResidentBlocks { kernel: KernelId(0), threads: 64, shared: 0 })
        .unwrap();
    let most = resident.as_u64().unwrap() * rig.host.info().number("multiprocessor_count").unwrap();
    assert_eq!(rig.refusal(cooperative(most as u32 + 1), None), 720);
}
