//! The runs of one plan: the first, and a second that has other guards and is the one to be timed.

use std::collections::HashMap;

use super::guards::GuardValues;
use super::interpreter::{CaseContext, Interpreter, TimingRequest};
use super::judge::{Hint, judge};
use super::runner::Runner;
use super::{Check, NO_FINDINGS, Observations, Phase, Progress, Status, Stop, Timing};
use crate::device::MemoryKind;
use crate::device::command::{Call, Command};
use crate::scenario::plan::{Operation, Plan};
use crate::vendor::{Backend, process};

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
        let mut timing = part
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
            mut comparison_caches,
            mut samples,
            milliseconds,
            ..
        } = first;
        self.execution.observations = observed;
        let ran = milliseconds.filter(|_| launches || has_steps);
        self.execution.details.time =
            ran.and_then(|milliseconds| Timing::of(&mut [(milliseconds * 1e6) as u64]));
        self.execution.take_findings(self.device);

        // A checker that got to the end has seen more than a second run could.
        let is_checked = self.execution.details.coverage.is_some_and(|coverage| coverage.complete);
        let mut needs_second_run = runs_twice
            && !is_checked
            && self.execution.observations.stop.is_none()
            && !self.status(&self.execution.observations).is_failure();
        while std::mem::take(&mut needs_second_run) {
            (self.report)(Progress::Starting(Phase::Second));
            self.reload()?;
            let mut second = Interpreter::new(self.device, plan, context, GuardValues::Low);
            second.comparison_caches = comparison_caches;
            second.timing = timing;
            second.observed.checks.extend(no_findings.clone().map(Into::into));
            process::without_output(|| second.run());
            let observed;
            Interpreter { observed, comparison_caches, samples, .. } = second;
            let ending = (second.trace, second.wrong_memory, second.has_stray_write);
            if !self.status(&observed).is_failure() {
                break;
            }
            samples = None;
            let has_variables = self.programs.device.as_ref().is_some_and(|it| it.stateful);
            if has_variables && !ending.2 && timing.take().is_some() {
                self.note_not_timed(
                    "the result is wrong when the steps are repeated. If a __device__ variable \
                     keeps a value from the last time, reset it in a step",
                );
                needs_second_run = true;
                continue;
            }
            (trace, wrong_memory, has_stray_write) = ending;
            self.execution.observations = observed;
            self.execution.details.second_run = true;
            self.execution.rules.hints.extend((!has_stray_write).then(|| {
                Hint {
                why: "The case passed, and then failed with other values just outside its buffers. \
                      A kernel reads out of bounds, or its result depends on timing."
                    .into(),
                source: None,
            }
            }));
        }
        // HIP can lose a new reservation at the addresses of a freed one, and then crash on it.
        let has_reserved = self.info.backend == Backend::Hip
            && plan.buffers.iter().any(|buffer| buffer.memory == MemoryKind::Virtual);
        self.execution.tainted = has_stray_write || has_reserved;
        self.execution.details.steps = if has_steps { trace.rows } else { Vec::new() };
        if let Some((samples, part)) = samples.zip(part) {
            self.add_metrics(&samples, &part, &plan.scope)?;
        }
        Ok(wrong_memory)
    }

    fn status(&self, observed: &Observations) -> Status {
        judge(&self.execution.rules, observed).status
    }

    pub(super) fn note_not_timed(&mut self, why: &str) {
        self.execution.details.notes.push(format!("not timed: {why}"));
    }
}
