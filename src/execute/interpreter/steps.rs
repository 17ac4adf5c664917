//! Performing one instruction, and recording what came of it.

use std::borrow::Cow;

use itertools::Itertools;

use super::Interpreter;
use crate::device::DeviceError;
use crate::device::command::{Accessor, Call, Command};
use crate::execute::{Check, Observation, Progress, StepStatus, Stop};
use crate::scenario::ElementGenerator;
use crate::scenario::expr::{Constant, EvalError};
use crate::scenario::plan::{Instruction, Operation};

impl<'a> Interpreter<'_, 'a> {
    /// Performs an instruction, and holds its result to the step's `expect_error`. Returns whether
    /// the case can go on.
    pub(super) fn step(
        &mut self,
        index: usize,
        instruction: &Instruction<'a>,
    ) -> Result<bool, Stop> {
        let row = self.trace.row_of[index];
        if self.trace.rows[row].status == StepStatus::Unreached {
            self.trace.rows[row].status = StepStatus::Done;
            if self.reports_steps {
                (self.context.reporter.report)(Progress::Reached(row));
            }
        }
        let stopped = match (self.perform(instruction), instruction.expect_error) {
            (Ok(mut observations), None) => {
                // A quirk may expect this call to fail. Recording the success rules that quirk out.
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

    pub(super) fn perform(
        &mut self,
        instruction: &Instruction<'a>,
    ) -> Result<Vec<Observation>, StepError> {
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
                    this.context.reporter.while_evaluating(|| {
                        ElementGenerator::new(values, kind, *len, scope)?.collect(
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

    /// Adapts a call for a reference run. There the host has its own build of each kernel, and
    /// plays all the GPUs at once, so it has no peers to enable.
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

    /// Where an instruction is, as in `line 12, stage = 3`. `None` for a scenario of one launch.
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

impl From<StepError> for Stop {
    fn from(error: StepError) -> Self {
        match error {
            StepError::Device(error) => error.into(),
            StepError::Stop(stop) => stop,
        }
    }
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
