//! Running one plan, once or twice.
//!
//! The second run has other values in the guards, which exposes reads out of bounds that the first
//! set of values hid. If there is a second run, it is the one that `bench` times.

use std::collections::HashMap;

use super::guards::GuardValues;
use super::interpreter::{CaseContext, Interpreter, TimingRequest};
use super::judge::{Hint, NO_FINDINGS, judge};
use super::runner::Runner;
use super::{Check, Outcome, Phase, Progress, Stop, Timing};
use crate::device::MemoryKind;
use crate::device::command::{Call, Command};
use crate::scenario::plan::{Operation, Plan};
use crate::vendor::{Backend, process};

const SECOND_RUN_HINT: &str = "The case passed, and then failed with other values just outside its \
    buffers. A kernel reads out of bounds, or its result depends on timing.";

impl Runner<'_> {
    /// Runs the plan once or twice, and returns the memory kinds of the buffers that came out wrong.
    pub(super) fn interpret(
        &mut self,
        plan: &mut Plan<'_>,
        context: &CaseContext<'_>,
    ) -> Result<Vec<MemoryKind>, Stop> {
        let has_steps = plan.recipe.launch.is_none();
        let launches = plan.instructions.iter().any(|instruction| {
            instruction.expect_error.is_none()
                && matches!(
                    instruction.operation,
                    Operation::Call(Call { command: Command::Launch(_), .. })
                )
        });
        let part = self
            .job
            .warm_up
            .and_then(|_| plan.timed_part().inspect_err(|why| self.note_not_timed(why)).ok());
        let timing = part
            .as_ref()
            .zip(self.job.warm_up)
            .map(|(part, warm_up)| TimingRequest { part, warm_up });
        let runs_twice =
            self.job.runs_twice && (timing.is_some() || launches && !plan.buffers.is_empty());

        let mut first = Interpreter::new(self.device, plan, context, GuardValues::High);
        first.save_to = self.job.save_to.as_deref();
        first.reports_steps = has_steps;
        first.comparison_caches = runs_twice.then(HashMap::new);
        first.timing = timing.filter(|_| !runs_twice);
        let no_findings = self.job.needs_no_expectation.then(|| Check::equal(NO_FINDINGS, 0, 0));
        first.observed.checks.extend(no_findings.clone().map(Into::into));
        first.run();
        let Interpreter {
            observed,
            mut trace,
            mut wrong_memory,
            mut has_stray_write,
            comparison_caches,
            mut samples,
            milliseconds,
            ..
        } = first;
        self.execution.observations = observed;
        let ran = milliseconds.filter(|_| launches || has_steps);
        self.execution.details.time =
            ran.and_then(|milliseconds| Timing::of(&mut [(milliseconds * 1e6) as u64]));
        self.execution.take_findings(self.device);

        // If the checker watched the whole run, it has already found any access out of bounds.
        let is_checked = self.execution.details.coverage.is_some_and(|coverage| coverage.complete);
        let needs_second_run = runs_twice
            && !is_checked
            && self.execution.observations.stop.is_none()
            && !judge(&self.execution.rules, &self.execution.observations).status.is_failure();
        if needs_second_run {
            (self.report)(Progress::Starting(Phase::Second));
            self.reload()?;
            let mut second = Interpreter::new(self.device, plan, context, GuardValues::Low);
            second.comparison_caches = comparison_caches;
            second.timing = timing;
            second.observed.checks.extend(no_findings.map(Into::into));
            process::without_output(|| second.run());
            samples = second.samples;
            if judge(&self.execution.rules, &second.observed).status.is_failure() {
                Interpreter { trace, wrong_memory, has_stray_write, .. } = second;
                self.execution.observations = second.observed;
                self.execution.details.second_run = true;
                let hint = Hint { why: SECOND_RUN_HINT.into(), source: None };
                self.execution.rules.hints.extend((!has_stray_write).then_some(hint));
            }
        }
        // HIP can lose track of a new reservation at the addresses of a freed one, and then crash.
        // Only a new process is sure to avoid that, so the worker is replaced. See
        // `wait_for_earlier_reservations` for the cause, and for the second run of this same case.
        let has_reserved = self.info.backend == Backend::Hip
            && plan.buffers.iter().any(|buffer| buffer.memory == MemoryKind::Virtual);
        self.execution.tainted = has_stray_write || has_reserved;
        self.execution.details.steps = if has_steps { trace.rows } else { Vec::new() };
        if let Some((samples, part)) = samples.zip(part) {
            self.add_metrics(&samples, &part, &plan.scope)?;
        }
        Ok(wrong_memory)
    }

    pub(super) fn note_not_timed(&mut self, why: &str) {
        self.execution.details.notes.push(format!("{}{why}", Outcome::NOT_TIMED));
    }
}
