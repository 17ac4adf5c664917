//! A case's steps as a report lists them: one row for each, however often a loop repeats it.

use std::collections::HashMap;

use indexmap::IndexSet;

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

/// Identifies a row: its step, and whether it is the end of a capture, which has two rows.
type RowKey = (*const Step, bool);

impl Trace {
    pub fn new(plan: &Plan<'_>) -> Self {
        let mut first_rounds = HashMap::new();
        for instruction in &plan.instructions {
            first_rounds.entry(row_key(instruction)).or_insert(instruction);
        }
        // Rows follow the order of the file. The order of issue can differ, because a `wait` is
        // left out until its event has been recorded.
        let mut keys = Vec::new();
        collect_keys(plan, &plan.recipe.steps, None, &mut keys);

        let mut trace = Self::default();
        let mut places = HashMap::new();
        for (key, graph) in keys {
            let Some(instruction) = first_rounds.get(&key) else { continue };
            let (call, mut subject) = describe(plan, instruction);
            subject.extend(instruction.expect_error.map(|error| format!(", expecting {error}")));
            places.insert(key, trace.rows.len());
            trace.rows.push(StepResult {
                name: instruction.step.name.clone(),
                stream: lane(plan, instruction),
                graph,
                ..StepResult::new(instruction.step.line, call, subject)
            });
        }
        trace.row_of = plan.instructions.iter().map(|it| places[&row_key(it)]).collect();
        trace.count_rounds_and_find_waits(plan);
        trace
    }

    /// Counts each row's rounds, and notes which streams it waits for in its first round.
    fn count_rounds_and_find_waits(&mut self, plan: &Plan<'_>) {
        let mut recorded_on = HashMap::new();
        let mut used = IndexSet::new();
        for (instruction, row) in plan.instructions.iter().zip(&self.row_of) {
            let row = &mut self.rows[*row];
            row.count += 1;
            let stream = instruction.stream.unwrap_or(Stream::Null);
            if row.count == 1 && row.stream.is_some() {
                used.insert(stream);
            }
            let awaited = match command(instruction) {
                Some(Command::Record(event)) => {
                    recorded_on.insert(event, stream);
                    continue;
                }
                _ if row.count > 1 => continue,
                Some(Command::Wait(event) | Command::Synchronize(Work::Event(event))) => {
                    recorded_on.get(event).into_iter().collect()
                }
                Some(Command::Synchronize(Work::Stream(stream))) => vec![stream],
                Some(Command::Synchronize(Work::Device)) => used.iter().collect(),
                _ => continue,
            };
            row.waits_for = awaited.into_iter().map(|it| stream_name(plan, *it)).collect();
        }
    }

    /// Adds a row for a check that is made after the last step, and returns its place.
    pub fn add_final_check(&mut self, line: u32, name: &str) -> usize {
        let row = StepResult::new(line, "check", format!("{name}, at the end"));
        self.rows.push(StepResult { count: 1, status: StepStatus::Done, ..row });
        self.rows.len() - 1
    }
}

fn command<'i>(instruction: &'i Instruction<'_>) -> Option<&'i Command> {
    match &instruction.operation {
        Operation::Call(call) => Some(&call.command),
        _ => None,
    }
}

fn row_key(instruction: &Instruction<'_>) -> RowKey {
    (instruction.step, matches!(command(instruction), Some(Command::EndCapture(_))))
}

/// Every row that these steps can have, in the order of the file, each with the graph that captures it.
fn collect_keys(
    plan: &Plan<'_>,
    steps: &[Step],
    graph: Option<&str>,
    keys: &mut Vec<(RowKey, Option<String>)>,
) {
    for step in steps {
        keys.push(((step, false), graph.map(str::to_owned)));
        if let Action::Capture { graph, steps } = &step.action {
            collect_keys(plan, steps, Some(&graph.fill_plain(plan.variant)), keys);
            keys.push(((step, true), None));
        } else {
            collect_keys(plan, step.members(), graph, keys);
        }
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
    // Picks among a call's four forms: plain, asynchronous, 2D, and 2D asynchronous.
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
