//! A case's steps as a report lists them: one row for each, however often a loop repeats it.

use std::collections::HashMap;

use super::{StepResult, StepStatus};
use crate::device::MemoryKind;
use crate::device::command::{BufferId, Call, Command, Question, Region, Stream, Work};
use crate::scenario::plan::{Instruction, Operation, Plan};
use crate::scenario::recipe::{Action, Step};
use crate::text;

#[derive(Clone, Default)]
pub struct Trace {
    pub rows: Vec<StepResult>,
    /// For each instruction, its row.
    pub row_of: Vec<usize>,
}

impl Trace {
    pub fn new(plan: &Plan<'_>) -> Self {
        let mut trace = Self::default();
        let mut known = HashMap::<(*const Step, bool), usize>::new();
        let mut graph = None;
        for instruction @ Instruction { step, operation, .. } in &plan.instructions {
            let is = |wanted: fn(&Command) -> bool| matches!(operation, Operation::Call(call) if wanted(&call.command));
            let ends_capture = is(|command| matches!(command, Command::EndCapture(_)));
            let row =
                *known.entry((std::ptr::from_ref(*step), ends_capture)).or_insert_with(|| {
                    let (call, subject) = describe(plan, instruction);
                    trace.rows.push(StepResult {
                        name: step.name.clone(),
                        stream: lane(plan, instruction),
                        graph: graph.clone().filter(|_| !ends_capture),
                        ..StepResult::new(step.line, call, subject)
                    });
                    trace.rows.len() - 1
                });
            if let Action::Capture { graph: name, .. } = &step.action {
                graph = (!ends_capture).then(|| name.fill_plain(plan.variant).into_owned());
            }
            trace.rows[row].count += 1;
            trace.row_of.push(row);
        }
        trace
    }

    /// Adds a row for a check that is made after the last step, and returns its place.
    pub fn add_final_check(&mut self, line: u32, name: &str) -> usize {
        let row = StepResult::new(line, "check", name.to_owned());
        self.rows.push(StepResult { count: 1, status: StepStatus::Done, ..row });
        self.rows.len() - 1
    }
}

/// The stream that the work goes to, or `None` for what the CPU does itself.
fn lane(plan: &Plan<'_>, instruction: &Instruction<'_>) -> Option<String> {
    let is_ordered = match &instruction.operation {
        Operation::Call(Call { command, .. }) => !matches!(
            command,
            Command::Synchronize(_)
                | Command::AdviseReadMostly(_)
                | Command::Map(..)
                | Command::SetAccess(..)
                | Command::Unmap(_)
                | Command::EnablePeer(_)
        ),
        Operation::Allocate(id) | Operation::Free(id) => {
            plan.buffers[id.0].memory == MemoryKind::Pool
        }
        _ => false,
    };
    is_ordered.then(|| stream_name(plan, instruction.stream.unwrap_or(Stream::Null)))
}

fn stream_name(plan: &Plan<'_>, stream: Stream) -> String {
    match stream {
        Stream::Null => "null".into(),
        Stream::Created(number) => plan.streams.keys()[number].clone(),
    }
}

/// The HIP call that an instruction stands for, and what it is made on.
fn describe(plan: &Plan<'_>, instruction: &Instruction<'_>) -> (&'static str, String) {
    let name = |id: &BufferId| plan.scope.buffers[id.0].name.clone();
    match &instruction.operation {
        Operation::Call(call) => describe_call(plan, instruction.step, call),
        Operation::Allocate(id) => (plan.buffers[id.0].memory.hip_calls().0, name(id)),
        Operation::Free(id) => (plan.buffers[id.0].memory.hip_calls().1, name(id)),
        Operation::Write { to, .. } => ("write", name(&to.buffer)),
        Operation::Check { buffer, .. } => ("check", name(buffer)),
        Operation::Query { question, .. } => match question {
            Question::Done(work @ Work::Event(_)) => ("hipEventQuery", work_name(plan, *work)),
            Question::Done(work) => ("hipStreamQuery", work_name(plan, *work)),
            Question::Elapsed(start, end) => (
                "hipEventElapsedTime",
                format!("{} → {}", plan.events[start.0], plan.events[end.0]),
            ),
            Question::Priority(stream) => ("hipStreamGetPriority", stream_name(plan, *stream)),
            Question::Address(place) => ("address of", name(&place.buffer)),
            Question::FineGrained(buffer) => ("grain of", name(buffer)),
            Question::ReadMostly(buffer) => ("hipMemRangeGetAttribute", name(buffer)),
            _ => ("query", String::new()),
        },
    }
}

fn work_name(plan: &Plan<'_>, work: Work) -> String {
    match work {
        Work::Device => "device".into(),
        Work::Stream(stream) => stream_name(plan, stream),
        Work::Event(event) => plan.events[event.0].clone(),
    }
}

fn describe_call(plan: &Plan<'_>, step: &Step, call: &Call) -> (&'static str, String) {
    let name = |region: &Region| plan.scope.buffers[region.start.buffer.0].name.clone();
    let sized = |subject: String, region: &Region| match region.rows {
        Some(rows) => {
            format!("{subject}, {} × {}", rows.count, text::exact_size(region.bytes as u64))
        }
        None => format!("{subject}, {}", text::exact_size(region.bytes as u64)),
    };
    // Plain, asynchronous, in rows, and both.
    let form = |calls: [&'static str; 4], region: &Region| {
        calls[usize::from(call.stream.is_some()) + 2 * usize::from(region.rows.is_some())]
    };
    let named = match &step.action {
        Action::Launch(launch) => launch.kernel.fill_cpp(plan.variant),
        Action::Capture { graph, .. } | Action::Replay(graph) => {
            graph.fill_plain(plan.variant).into_owned()
        }
        _ => String::new(),
    };
    match &call.command {
        Command::Launch(launch) => (
            if launch.cooperative {
                "hipModuleLaunchCooperativeKernel"
            } else {
                "hipModuleLaunchKernel"
            },
            format!("{named}, grid {}, block {}", launch.shape.grid, launch.shape.block),
        ),
        Command::Copy { from, to } => (
            form(["hipMemcpy", "hipMemcpyAsync", "hipMemcpy2D", "hipMemcpy2DAsync"], from),
            sized(format!("{} → {}", name(from), name(to)), from),
        ),
        Command::Fill { region, .. } => (
            form(["hipMemset", "hipMemsetAsync", "hipMemset2D", "hipMemset2DAsync"], region),
            sized(name(region), region),
        ),
        Command::Record(event) => ("hipEventRecord", plan.events[event.0].clone()),
        Command::Wait(event) => ("hipStreamWaitEvent", plan.events[event.0].clone()),
        Command::Synchronize(work @ Work::Device) => {
            ("hipDeviceSynchronize", work_name(plan, *work))
        }
        Command::Synchronize(work @ Work::Stream(_)) => {
            ("hipStreamSynchronize", work_name(plan, *work))
        }
        Command::Synchronize(work @ Work::Event(_)) => {
            ("hipEventSynchronize", work_name(plan, *work))
        }
        Command::BeginCapture => ("hipStreamBeginCapture", named),
        Command::EndCapture(_) => ("hipStreamEndCapture", named),
        Command::Replay(_) => ("hipGraphLaunch", named),
        Command::AdviseReadMostly(region) => ("hipMemAdvise", name(region)),
        Command::Prefetch { region, to_host } => (
            "hipMemPrefetchAsync",
            format!("{} → {}", name(region), if *to_host { "host" } else { "device" }),
        ),
        Command::Map(region, _) => ("hipMemMap", sized(name(region), region)),
        Command::SetAccess(region, _) => ("hipMemSetAccess", sized(name(region), region)),
        Command::Unmap(region) => ("hipMemUnmap", sized(name(region), region)),
        Command::EnablePeer(gpu) => ("hipDeviceEnablePeerAccess", format!("GPU {gpu}")),
        Command::Allocate(..)
        | Command::Free(_)
        | Command::BindVariable(..)
        | Command::CreateStream(..) => {
            unreachable!("only the interpreter gives these commands")
        }
    }
}
