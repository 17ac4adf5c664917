//! Issues a plan's instructions to a device, and notes what comes of them.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use super::compare::Memo;
use super::contents::{self, Contents};
use super::guards::{GUARD_BYTES, GuardValues, Guards};
use super::trace::Trace;
use super::{Check, Observation, Observations, Progress, StepStatus, Stop};
use crate::Value;
use crate::device::command::{
    Accessor, Allocation, BufferId, Call, Command, EventId, KernelId, Question, Stream,
    StreamOptions, Work,
};
use crate::device::{Device, DeviceError, MemoryKind};
use crate::scenario::Producer;
use crate::scenario::expr::{Constant, EvalError};
use crate::scenario::plan::{Instruction, Operation, Plan};
use crate::scenario::recipe::Quirk;

/// What each buffer holds after the case has run on the host.
pub type Reference = HashMap<BufferId, Vec<u8>>;

/// What the runs of one case have in common.
pub struct Context<'r> {
    /// The quirks that apply to the case.
    pub quirks: &'r [&'r Quirk],
    pub reference: &'r Reference,
    pub clock: Clock<'r>,
}

/// Tells the worker's parent when time is not the device's.
#[derive(Clone, Copy)]
pub struct Clock<'r> {
    pub report: &'r dyn Fn(Progress),
    /// If not, evaluating takes less time than saying so would.
    pub is_slow_to_evaluate: bool,
}

impl Clock<'_> {
    pub fn paused<T>(self, evaluate: impl FnOnce() -> T) -> T {
        if !self.is_slow_to_evaluate {
            return evaluate();
        }
        (self.report)(Progress::Evaluating);
        let result = evaluate();
        (self.report)(Progress::Resuming);
        result
    }
}

/// One run of a plan.
pub struct Interpreter<'r, 'a> {
    pub(super) device: &'r mut dyn Device,
    pub(super) plan: &'r mut Plan<'a>,
    pub(super) context: &'r Context<'r>,
    pub(super) guards: Guards,
    /// For each buffer that exists now, the size of its guards.
    pub(super) live: Vec<Option<usize>>,
    /// By buffer. It is carried from one run to the next, if there will be one.
    pub memos: Option<HashMap<BufferId, Memo>>,
    pub observed: Observations,
    /// For each row of the trace that makes checks, where they stand among the observations.
    checks_of_row: HashMap<(usize, usize), usize>,
    pub trace: Trace,
    /// Whether the parent is told of each step, so that it knows where a crash or a hang was.
    pub reports_steps: bool,
    /// The folder to write the buffers to at the end.
    pub save_to: Option<&'r Path>,
    /// On the host as a reference, its own number for each of the device's kernels.
    pub host_kernels: Option<HashMap<KernelId, KernelId>>,
    /// The memory kinds of the buffers that came out wrong.
    pub wrong_memory: Vec<MemoryKind>,
    pub has_stray_write: bool,
    pub milliseconds: Option<f64>,
}

impl<'r, 'a> Interpreter<'r, 'a> {
    pub fn new(
        device: &'r mut dyn Device,
        plan: &'r mut Plan<'a>,
        context: &'r Context<'r>,
        values: GuardValues,
    ) -> Self {
        Self {
            guards: Guards::new(values, &plan.scope.buffers),
            live: vec![None; plan.buffers.len()],
            trace: Trace::new(plan),
            device,
            plan,
            context,
            memos: None,
            observed: Observations::default(),
            checks_of_row: HashMap::new(),
            reports_steps: false,
            save_to: None,
            host_kernels: None,
            wrong_memory: Vec::new(),
            has_stray_write: false,
            milliseconds: None,
        }
    }

    /// Runs the plan, makes its checks, and leaves the device ready for the next.
    pub fn run(&mut self, is_timed: bool) {
        if self.reports_steps {
            (self.context.clock.report)(Progress::Steps(self.trace.rows.clone()));
        }
        let ended = self.issue_all(is_timed).and_then(|is_complete| {
            if is_complete {
                self.context
                    .clock
                    .paused(|| self.check_final_state().and_then(|()| self.save_buffers()))
            } else {
                Ok(())
            }
        });
        // A call often fails only because an earlier kernel faulted, which the reset brings to light.
        self.observed.stop = self.device.reset().map_err(Stop::from).and(ended).err();
    }

    /// Runs the plan without its checks, and returns what these buffers hold at the end.
    pub fn run_as_reference(
        &mut self,
        buffers: impl Iterator<Item = BufferId>,
    ) -> Result<Reference, Stop> {
        self.issue_all(false)?;
        let mut reference = Reference::new();
        for id in buffers.filter(|id| self.live[id.0].is_some()) {
            let contents = Contents::snapshot(
                self.device,
                id,
                self.plan.scope.buffers[id.0].bytes(),
                Accessor::Harness,
            )?;
            reference.insert(id, contents.into_bytes());
        }
        self.device.reset()?;
        Ok(reference)
    }

    /// Returns whether every instruction was issued. Either way, the device has finished its work.
    fn issue_all(&mut self, is_timed: bool) -> Result<bool, Stop> {
        self.set_up()?;
        let [start, end] = [0, 1].map(|offset| EventId(self.plan.events.len() + offset));
        if is_timed {
            self.command(Command::Record(start))?;
        }
        let instructions = std::mem::take(&mut self.plan.instructions);
        let stopped = instructions
            .iter()
            .enumerate()
            .map(|(index, it)| self.step(index, it))
            .find(|it| *it != Ok(true));
        self.plan.instructions = instructions;
        if let Some(stopped) = stopped {
            return stopped;
        }
        if is_timed {
            // The null stream does not wait for the others.
            if !self.plan.streams.is_empty() {
                self.wait_for_device()?;
            }
            self.command(Command::Record(end))?;
        }
        self.wait_for_device()?;
        if is_timed
            && let Value::Float(milliseconds) = self.device.ask(&Question::Elapsed(start, end))?
        {
            self.milliseconds = Some(milliseconds);
        }
        Ok(true)
    }

    fn command(&mut self, command: Command) -> Result<(), DeviceError> {
        self.device.issue(&Call { command, stream: None, line: 0 })
    }

    fn wait_for_device(&mut self) -> Result<(), DeviceError> {
        self.command(Command::Synchronize(Work::Device)).map_err(|error| match error {
            DeviceError::Call(error) => DeviceError::Fault(error),
            other => other,
        })
    }

    fn set_up(&mut self) -> Result<(), DeviceError> {
        for number in 0..self.plan.streams.len() {
            let options = self.plan.streams[number];
            let gpu = options.gpu.filter(|_| self.host_kernels.is_none());
            self.command(Command::CreateStream(number, StreamOptions { gpu, ..options }))?;
        }
        for id in (0..self.plan.buffers.len()).map(BufferId) {
            let buffer = &self.plan.buffers[id.0];
            if buffer.recipe.is_none() {
                self.command(Command::BindVariable(
                    id,
                    self.plan.scope.buffers[id.0].name.clone(),
                ))?;
            } else if !buffer.is_allocated_by_step {
                self.allocate(id, None, 0)?;
            }
        }
        // A blocking copy may return before its data has arrived, and only the null stream waits for it.
        let uses_other_gpu = self.plan.buffers.iter().any(|buffer| buffer.gpu.is_some());
        if !self.plan.streams.is_empty() || uses_other_gpu {
            self.wait_for_device()?;
        }
        Ok(())
    }

    /// `line` is that of the step which allocates, or 0 before the first.
    fn allocate(
        &mut self,
        id: BufferId,
        stream: Option<Stream>,
        line: u32,
    ) -> Result<(), DeviceError> {
        let (planned, buffer) = (&self.plan.buffers[id.0], &self.plan.scope.buffers[id.0]);
        let is_reference = self.host_kernels.is_some();
        let memory = if is_reference && planned.memory.is_amd_only() {
            MemoryKind::Managed
        } else {
            planned.memory
        };
        let guard_bytes = if planned.is_guarded() { GUARD_BYTES } else { 0 };
        let stream = stream.filter(|_| planned.is_in_stream_order());
        let allocation = Allocation {
            name: buffer.name.clone(),
            memory,
            bytes: buffer.bytes(),
            element_bytes: buffer.kind.size(),
            guard_bytes,
            has_contents: buffer.contents.is_some(),
            gpu: planned.gpu.filter(|_| !is_reference),
        };
        self.device.issue(&Call {
            command: Command::Allocate(id, Box::new(allocation)),
            stream,
            line,
        })?;
        self.live[id.0] = Some(guard_bytes);
        if memory.chooses_grain() && !planned.is_grain_queried {
            self.require_grain(id, memory)?;
        }

        let buffer = &self.plan.scope.buffers[id.0];
        if guard_bytes > 0 {
            contents::upload(self.device, id, buffer, self.guards.bytes(id.0), Accessor::Harness)?;
        } else if buffer.contents.is_some() {
            contents::upload(self.device, id, buffer, &[], Accessor::Step { stream, line })?;
        }
        if line > 0 && stream.is_none() && !self.plan.streams.is_empty() {
            self.command(Command::Synchronize(Work::Stream(Stream::Null)))?;
        }
        Ok(())
    }

    /// Results on memory of another grain would say nothing of the kind that was asked for.
    fn require_grain(&mut self, id: BufferId, kind: MemoryKind) -> Result<(), DeviceError> {
        match self.device.ask(&Question::FineGrained(id)) {
            Ok(Value::Bool(is_fine))
                if is_fine != kind.is_fine_grained() && self.host_kernels.is_none() =>
            {
                let grain = if is_fine { "fine" } else { "coarse" };
                Err(DeviceError::Unsupported(format!(
                    "asked for {kind} memory, the runtime silently gave {grain}-grained memory"
                )))
            }
            _ => Ok(()),
        }
    }

    fn free(&mut self, id: BufferId, stream: Option<Stream>, line: u32) -> Result<(), DeviceError> {
        let stream = stream.filter(|_| self.plan.buffers[id.0].is_in_stream_order());
        if self.plan.buffers[id.0].is_guarded() {
            // The runtime waits for the device before such a free anyway.
            self.wait_for_device()?;
            let contents = self.contents_at_rest(id)?;
            self.check_guards(id, &contents)?;
        }
        self.device.issue(&Call { command: Command::Free(id), stream, line })?;
        self.live[id.0] = None;
        Ok(())
    }

    /// Returns whether the case can go on.
    fn step(&mut self, index: usize, instruction: &Instruction<'a>) -> Result<bool, Stop> {
        let row = self.trace.row_of[index];
        if self.trace.rows[row].status == StepStatus::Unreached {
            self.trace.rows[row].status = StepStatus::Done;
            if self.reports_steps {
                (self.context.clock.report)(Progress::Reached(row));
            }
        }
        let stopped = match (self.perform(instruction), instruction.expect_error) {
            (Ok(mut observations), None) => {
                // A quirk that expects this call to fail has been shown not to hold.
                if observations.is_empty()
                    && instruction.step.name.is_some()
                    && !self.context.quirks.is_empty()
                {
                    let observation =
                        self.answer_of_call(instruction, Check::equal("", "success", "success"))?;
                    observations
                        .extend((!observation.under_quirks.is_empty()).then_some(observation));
                }
                self.note(row, instruction, observations);
                return Ok(true);
            }
            (Ok(_), Some(expected)) => {
                let observation =
                    self.answer_of_call(instruction, Check::new("", false, expected, "success"))?;
                self.note(row, instruction, vec![observation]);
                return Ok(false);
            }
            (Err(StepError::Device(error)), expected) => match (error.code(), expected) {
                (Some(code), Some(expected)) => {
                    let is_expected = expected.accepts(code);
                    let observation = self
                        .answer_of_call(instruction, Check::new("", is_expected, expected, code))?;
                    self.note(row, instruction, vec![observation]);
                    return Ok(is_expected);
                }
                (Some(code), None) if !error.is_unsupported() => {
                    let observation =
                        self.answer_of_call(instruction, Check::new("", false, "success", code))?;
                    self.note(row, instruction, vec![observation]);
                    let place = self.place_of(instruction).map(|place| format!(" ({place})"));
                    Stop::CallFailed(format!("{error}{}", place.unwrap_or_default()))
                }
                _ => error.into(),
            },
            (Err(StepError::Stop(stop)), _) => stop,
        };
        let status = if matches!(stopped, Stop::Unsupported(_)) {
            StepStatus::Unreached
        } else {
            StepStatus::Failed
        };
        self.trace.rows[row].stop(status, stopped.to_string());
        Err(stopped)
    }

    fn perform(&mut self, instruction: &Instruction<'a>) -> Result<Vec<Observation>, StepError> {
        let &Instruction { step, stream, .. } = instruction;
        let by = Accessor::Step { stream, line: step.line };
        match &instruction.operation {
            Operation::Call(call) => {
                if let Some(call) = self.for_this_device(call) {
                    self.device.issue(&call)?;
                }
            }
            Operation::Allocate(id) => self.allocate(*id, stream, step.line)?,
            Operation::Free(id) => self.free(*id, stream, step.line)?,
            Operation::Write { to, len, values, bindings } => {
                let kind = self.plan.scope.buffers[to.buffer.0].kind;
                let first = to.offset.cast_unsigned() / kind.size();
                let bytes = self.with_bindings(bindings, |this| {
                    let scope = &this.plan.scope;
                    this.context.clock.paused(|| {
                        Producer::new(values, kind, *len, scope)?.collect(
                            kind,
                            first..first + len,
                            scope,
                        )
                    })
                })?;
                self.device.write(*to, &bytes, by)?;
            }
            Operation::Check { .. } | Operation::Query { .. } if self.host_kernels.is_some() => {}
            Operation::Check { buffer, expectation, bindings } => {
                return self.with_bindings(bindings, |this| {
                    this.check_now(step, *buffer, expectation, by)
                });
            }
            Operation::Query { question, expect, holds, bindings } => {
                let answer = self.device.ask(question)?;
                return Ok(self.with_bindings(bindings, |this| {
                    this.check_answer(step, question, &answer, *expect, *holds)
                })?);
            }
        }
        Ok(Vec::new())
    }

    /// As a reference the host has kernels of its own, and stands in for every GPU at once.
    fn for_this_device<'c>(&self, call: &'c Call) -> Option<Cow<'c, Call>> {
        let Some(kernels) = &self.host_kernels else { return Some(Cow::Borrowed(call)) };
        let mut call = call.clone();
        match &mut call.command {
            Command::Launch(launch) => launch.kernel = kernels[&launch.kernel],
            Command::EnablePeer(_) => return None,
            _ => {}
        }
        Some(Cow::Owned(call))
    }

    pub(super) fn with_bindings<T>(
        &mut self,
        bindings: &[(String, Constant)],
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let earlier = self.plan.scope.rebind(bindings);
        let result = work(self);
        self.plan.scope.restore(earlier);
        result
    }

    /// `line 12, stage = 3`. A scenario of one launch needs no such thing.
    fn place_of(&self, instruction: &Instruction<'_>) -> Option<String> {
        let counters = instruction.counters.iter().map(|(name, value)| format!("{name} = {value}"));
        let line = Some(instruction.step.line)
            .filter(|line| *line > 0 && self.plan.recipe.launch.is_none())?;
        Some([format!("line {line}")].into_iter().chain(counters).join(", "))
    }

    /// Keeps one observation for all the rounds of a step: the first that failed, or else the first.
    fn note(&mut self, row: usize, instruction: &Instruction<'_>, observations: Vec<Observation>) {
        for (order, mut observation) in observations.into_iter().enumerate() {
            let check = &mut observation.check;
            if check.name.is_empty() {
                let shown = &self.trace.rows[row];
                check.name = instruction
                    .step
                    .name
                    .clone()
                    .unwrap_or_else(|| format!("{} {}", shown.call, shown.subject));
            }
            if !check.passed && self.trace.rows[row].status != StepStatus::Failed {
                check.context = self.place_of(instruction);
                self.trace.rows[row].stop(StepStatus::Failed, check.complaint());
            }
            let checks = &mut self.observed.checks;
            let place = *self.checks_of_row.entry((row, order)).or_insert(checks.len());
            let Some(kept) = checks.get_mut(place) else {
                checks.push(observation);
                continue;
            };
            for ((_, matched), (_, matches)) in
                kept.under_quirks.iter_mut().zip(observation.under_quirks)
            {
                *matched &= matches;
            }
            if kept.check.passed && !observation.check.passed {
                kept.check = observation.check;
            }
        }
    }
}

/// A device's error is kept apart from the others, because a step may expect it.
pub(super) enum StepError {
    Device(DeviceError),
    Stop(Stop),
}

impl From<DeviceError> for StepError {
    fn from(error: DeviceError) -> Self {
        Self::Device(error)
    }
}

impl From<Stop> for StepError {
    fn from(stop: Stop) -> Self {
        Self::Stop(stop)
    }
}

impl From<EvalError> for StepError {
    fn from(error: EvalError) -> Self {
        Self::Stop(error.into())
    }
}
