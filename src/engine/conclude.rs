//! Which cases the checker sees, and how its findings are merged into a device's result.

use futures::future::join_all;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::check::{self, HostCheck, PoolOptions};
use super::event::{Event, STILL_CHECKING};
use super::options::CheckMode;
use super::run::DeviceRun;
use crate::device::{CheckerOptions, DeviceId};
use crate::execute::{Job, Outcome, Status};
use crate::scenario::{Case, Origin};
use crate::vendor::Backend;

const ONLY_WAVES_OF_32: &str =
    "this ran with waves of 32; the device host64 and `hipscope check` try 64";

impl DeviceRun<'_> {
    pub(super) fn is_checked(&self, case: &Case) -> bool {
        let is_users =
            case.scenario.origin != Origin::BuiltIn && case.scenario.recipe.procedure.is_none();
        self.options.check == CheckMode::Thorough
            || self.options.check == CheckMode::Brief && is_users
    }

    /// Whether the host checks this case in a separate run, while a GPU runs it.
    pub(super) fn is_checked_beside(&self, case: &Case) -> bool {
        self.device.backend != Backend::Host
            && self.is_checked(case)
            && (case.scenario.input.is_some() || !case.scenario.recipe.all_steps().is_empty())
    }

    /// Finishes a case, after waiting for the checker if it has one.
    pub(super) async fn conclude(
        &self,
        case: Case,
        outcome: Outcome,
        host_check: Option<oneshot::Receiver<HostCheck>>,
    ) {
        // A case is also a skip if it ran, but one of its checks could not be decided.
        let has_run = match outcome.status {
            Status::Skip => outcome.time.is_some(),
            status => status != Status::Error,
        };
        let mut outcome = if let Some(mut host_check) = host_check.filter(|_| has_run) {
            let host_check = match host_check.try_recv() {
                Ok(host_check) => host_check,
                Err(_) => {
                    self.answer_early(&case, &outcome);
                    host_check.await.unwrap_or_else(|_| HostCheck::cut_short())
                }
            };
            let outcome = host_check.add_to(outcome, &case.scenario);
            let is_undecided =
                outcome.status == Status::Pass && case.scenario.recipe.expects_nothing();
            match outcome.not_checked.as_ref().filter(|_| is_undecided) {
                Some(why) => Outcome::new(
                    Status::Skip,
                    format!("it has no `expect`, and was not checked: {why}"),
                ),
                None => outcome,
            }
        } else if outcome.status == Status::Fail
            && outcome.coverage.is_some()
            && case.scenario.uses_waves()
        {
            // The host has checked it already, but not at the other wave size.
            let (_checks, host_checks) = self.start_checks(vec![case.clone()], None);
            join_all(host_checks)
                .await
                .into_iter()
                .flatten()
                .next()
                .unwrap_or_default()
                .explain(outcome)
        } else {
            outcome
        };
        let has_one_wave_size = self.device.id == DeviceId::HOST
            && self.options.check == CheckMode::Brief
            && outcome.coverage.is_some();
        if has_one_wave_size && outcome.status == Status::Pass && case.scenario.uses_waves() {
            outcome.notes.push(ONLY_WAVES_OF_32.into());
        }
        self.finish(case, outcome);
    }

    /// Lets the front end show a device's result while the checker is still at work on the case.
    pub(super) fn answer_early(&self, case: &Case, outcome: &Outcome) {
        let early = Outcome { not_checked: Some(STILL_CHECKING.into()), ..outcome.clone() };
        (self.emit)(Event::Answered(case.clone(), self.result(case, early)));
    }

    pub(super) fn start_checks(
        &self,
        cases: Vec<Case>,
        cached_only_reason: Option<&'static str>,
    ) -> (AbortOnDropHandle<()>, Vec<oneshot::Receiver<HostCheck>>) {
        self.engine.checkers.start(
            self.device,
            cases,
            PoolOptions {
                timeout: self.options.timeout,
                case_counts: &self.case_counts,
                cached_only_reason,
            },
        )
    }

    /// The job for a case. On the host, the checker watches that very run. For a GPU, it watches
    /// a separate run in a worker of its own.
    pub(super) fn job(&self, case: &Case) -> Job {
        let job = Job::new(case);
        if self.is_checked_beside(case) {
            return job.with_checker(None);
        }
        if self.device.backend != Backend::Host || !self.is_checked(case) {
            return job;
        }
        let is_thorough = self.options.check == CheckMode::Thorough;
        let most = self.options.timeout / 2;
        let budget = if is_thorough { most } else { check::BRIEF_BUDGET.min(most) };
        let mut job = job.with_checker(Some(CheckerOptions { budget, must_finish: true }));
        job.needs_no_expectation |= is_thorough;
        job
    }
}
