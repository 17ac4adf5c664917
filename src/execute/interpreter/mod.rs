//! Issues a plan's instructions to a device, and notes what comes of them.

mod buffers;
mod checks;
mod save;
mod steps;
mod timing;

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

pub use self::checks::{check_conditions, single_value};
pub use self::timing::TimingRequest;
use super::compare::ComparisonCache;
use super::contents::Readback;
use super::guards::{GuardValues, Guards};
use super::sampling::Samples;
use super::trace::Trace;
use super::{Observations, Progress, Stop};
use crate::Value;
use crate::device::command::{Accessor, BufferId, Command, EventId, KernelId, Question, Work};
use crate::device::{Device, DeviceError, MemoryKind};
use crate::scenario::plan::{Instruction, Plan};
use crate::scenario::recipe::Quirk;

/// What each buffer holds after the case has run on the host.
pub type Reference = HashMap<BufferId, Vec<u8>>;

/// What the runs of one case have in common.
pub struct CaseContext<'r> {
    /// The quirks that apply to the case.
    pub quirks: &'r [&'r Quirk],
    pub reference: &'r Reference,
    pub reporter: ProgressReporter<'r>,
}

/// Sends progress to the worker's parent, which enforces the time limit.
#[derive(Clone, Copy)]
pub struct ProgressReporter<'r> {
    pub report: &'r dyn Fn(Progress),
    /// Whether evaluating may take long enough to be worth two messages to the parent.
    pub is_slow_to_evaluate: bool,
}

impl ProgressReporter<'_> {
    /// Runs `evaluate` with the time limit paused, since the limit is meant for the device's work.
    pub fn while_evaluating<T>(self, evaluate: impl FnOnce() -> T) -> T {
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
    device: &'r mut dyn Device,
    plan: &'r mut Plan<'a>,
    context: &'r CaseContext<'r>,
    guards: Guards,
    /// For each buffer that exists now, the size of its guards.
    live: Vec<Option<usize>>,
    /// Present if there is a second run, which takes these over from the first.
    pub comparison_caches: Option<HashMap<BufferId, ComparisonCache>>,
    pub observed: Observations,
    /// Maps a row of the trace, and the number of a check within it, to that check's index in
    /// `observed`. The rounds of a loop share one entry.
    checks_of_row: HashMap<(usize, usize), usize>,
    pub trace: Trace,
    /// Whether the parent is told of each step, so that it knows where a crash or a hang was.
    pub reports_steps: bool,
    /// The folder to write the buffers to at the end.
    pub save_to: Option<&'r Path>,
    /// Present in a reference run. It maps each of the device's kernels to the host's build of it.
    pub host_kernels: Option<HashMap<KernelId, KernelId>>,
    /// The memory kinds of the buffers that came out wrong.
    pub wrong_memory: Vec<MemoryKind>,
    pub has_stray_write: bool,
    /// The time of all the steps together, for a run that takes no samples.
    pub milliseconds: Option<f64>,
    pub timing: Option<TimingRequest<'r>>,
    pub samples: Option<Samples>,
}

impl<'r, 'a> Interpreter<'r, 'a> {
    pub fn new(
        device: &'r mut dyn Device,
        plan: &'r mut Plan<'a>,
        context: &'r CaseContext<'r>,
        values: GuardValues,
    ) -> Self {
        Self {
            guards: Guards::new(values, &plan.scope.buffers),
            live: vec![None; plan.buffers.len()],
            trace: Trace::new(plan),
            device,
            plan,
            context,
            comparison_caches: None,
            observed: Observations::default(),
            checks_of_row: HashMap::new(),
            reports_steps: false,
            save_to: None,
            host_kernels: None,
            wrong_memory: Vec::new(),
            has_stray_write: false,
            milliseconds: None,
            timing: None,
            samples: None,
        }
    }

    /// Runs the plan, makes its checks, and leaves the device ready for the next.
    pub fn run(&mut self) {
        if self.reports_steps {
            (self.context.reporter.report)(Progress::Steps(self.trace.rows.clone()));
        }
        let ended = self.issue_all().and_then(|is_complete| {
            if is_complete {
                self.context.reporter.while_evaluating(|| {
                    self.check_final_state().and_then(|()| self.save_buffers())
                })
            } else {
                Ok(())
            }
        });
        // A call often fails only because an earlier kernel faulted. The reset reports such a
        // fault, so its error takes precedence.
        self.observed.stop = self.device.reset().map_err(Stop::from).and(ended).err();
    }

    /// Runs the plan without its checks, and returns what these buffers hold at the end.
    pub fn run_as_reference(
        &mut self,
        buffers: impl Iterator<Item = BufferId>,
    ) -> Result<Reference, Stop> {
        self.issue_all()?;
        let mut reference = Reference::new();
        for id in buffers.filter(|id| self.live[id.0].is_some()) {
            let contents = Readback::snapshot(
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

    /// Runs the plan without its final checks, and returns the milliseconds that its steps took.
    pub fn time_once(&mut self) -> Result<f64, Stop> {
        self.issue_all()?;
        self.device.reset()?;
        Ok(self.milliseconds.unwrap_or_default())
    }

    /// Returns whether every instruction was issued. If so, the device has finished its work.
    fn issue_all(&mut self) -> Result<bool, Stop> {
        self.set_up()?;
        let instructions = std::mem::take(&mut self.plan.instructions);
        let issued = match self.timing {
            Some(timing) => self.issue_repeatedly(&instructions, timing),
            None => self.issue_once(&instructions),
        };
        self.plan.instructions = instructions;
        if issued == Ok(true) && self.timing.is_some() {
            self.wait_for_device()?;
        }
        issued
    }

    fn issue_once(&mut self, instructions: &[Instruction<'a>]) -> Result<bool, Stop> {
        let [start, end] = [0, 1].map(|number| self.own_event(number));
        self.device.command(Command::Record(start))?;
        if !self.issue(instructions, 0..instructions.len())? {
            return Ok(false);
        }
        // The null stream does not wait for the others.
        if !self.plan.streams.is_empty() {
            self.wait_for_device()?;
        }
        self.device.command(Command::Record(end))?;
        self.wait_for_device()?;
        self.milliseconds = Some(self.milliseconds_between(start, end)?);
        Ok(true)
    }

    /// Returns whether the case can go on.
    fn issue(&mut self, all: &[Instruction<'a>], range: Range<usize>) -> Result<bool, Stop> {
        for index in range {
            if !self.step(index, &all[index])? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// An event for hipscope's own timing, numbered after the scenario's events.
    fn own_event(&self, number: usize) -> EventId {
        EventId(self.plan.events.len() + number)
    }

    fn milliseconds_between(&mut self, start: EventId, end: EventId) -> Result<f64, DeviceError> {
        match self.device.ask(&Question::Elapsed(start, end))? {
            Value::Float(milliseconds) => Ok(milliseconds),
            other => unreachable!("{other} is no time"),
        }
    }

    fn wait_for_device(&mut self) -> Result<(), DeviceError> {
        self.device.command(Command::Synchronize(Work::Device)).map_err(DeviceError::into_fault)
    }
}
