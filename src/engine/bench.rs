//! Timing cases on a device, and having the checker look at the fastest.

use std::time::Duration;

use futures::future::{join, join_all};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;

use super::check::HostCheck;
use super::run::{DeviceRun, DeviceState};
use super::turn::Turn;
use crate::compile::BuildError;
use crate::execute::{Job, Metric, Outcome, Programs, Status};
use crate::scenario::{Case, Origin};

/// An idle GPU has lowered its clocks, and needs this long to raise them.
const FIRST_WARM_UP: Duration = Duration::from_millis(50);
const LATER_WARM_UP: Duration = Duration::from_micros(300);

const NOT_RANKED: &str =
    "not ranked, since every axis changes the work; `rank` in [measure] can name the axes to rank";
const NOT_A_WINNER: &str = "`bench` checks only the fastest variants";

type Timed = (Case, Outcome);

impl DeviceRun<'_> {
    /// Compiles everything first, because a busy CPU slows the calls that are timed.
    pub(super) async fn bench(&self, cases: Vec<Case>) {
        let mut runnable = Vec::new();
        let mut groups = IndexSet::new();
        for case in cases {
            match self.required_units(&case) {
                Ok(units) => runnable.push((groups.insert_full(units).0, case)),
                Err(outcome) => self.finish(case, *outcome),
            }
            tokio::task::coop::consume_budget().await;
        }
        let built = async { join_all(self.build(&groups.iter().collect_vec()).await).await };
        let (opened, programs) = join(self.warm_up(), built).await;
        let mut state = DeviceState::new(opened);

        let mut warm_up = FIRST_WARM_UP;
        for of_scenario in runnable.chunk_by(|(_, a), (_, b)| a.scenario.name == b.scenario.name) {
            let scenario = &of_scenario[0].1.scenario;
            let ranked_axes = scenario.ranked_axes(self.device);
            let may_want_ranking = scenario.origin != Origin::BuiltIn
                && scenario.recipe.measure.rank.is_none()
                && of_scenario.len() > 1;
            // Rivals are the cases that do the same work, and so are ranked against each other. A
            // case that has no rivals is alone under its own id.
            let mut rivals = IndexMap::<String, Vec<Timed>>::new();
            for (group, case) in of_scenario {
                let mut outcome = self.time(case, &programs[*group], &mut state, warm_up).await;
                outcome.work = case.work(&ranked_axes);
                outcome.notes.extend(
                    (may_want_ranking && outcome.work.is_none()).then(|| NOT_RANKED.into()),
                );
                if !outcome.metrics.is_empty() {
                    warm_up = LATER_WARM_UP;
                }
                if outcome.status != Status::Pass || !self.is_checked(case) {
                    self.finish(case.clone(), outcome);
                    continue;
                }
                self.answer_early(case, &outcome);
                let work = outcome.work.clone().unwrap_or_else(|| case.id());
                rivals.entry(work).or_default().push((case.clone(), outcome));
            }
            if !rivals.is_empty() {
                self.check_winners(rivals.into_values().collect()).await;
                warm_up = FIRST_WARM_UP;
            }
        }
    }

    async fn time(
        &self,
        case: &Case,
        programs: &Result<Programs, BuildError>,
        state: &mut DeviceState,
        warm_up: Duration,
    ) -> Outcome {
        let turn = self.take_turn().await;
        let untimed = Job::new(case);
        let timed = Job { warm_up: Some(warm_up), ..untimed.clone() };
        let mut outcome = self.run_case(case, timed, programs, state).await;
        // A case can be correct when it runs once, yet go wrong when its steps are repeated. It is
        // then run again without timing, and passes as it would under `hipscope run`.
        if untimed.runs_twice && outcome.second_run && outcome.status != Status::Timeout {
            let repeated = outcome.reason;
            outcome = self.run_case(case, untimed, programs, state).await;
            outcome.notes.extend((outcome.status == Status::Pass).then(|| {
                format!(
                    "{}it passes once, but not when it is repeated ({repeated}). The usual \
                     cause is a __device__ variable that keeps its value",
                    Outcome::NOT_TIMED
                )
            }));
        }
        if turn.is_shared && !outcome.metrics.is_empty() {
            outcome.notes.push("another hipscope was measuring on this machine meanwhile".into());
            for metric in &mut outcome.metrics {
                metric.unsteady = true;
            }
        }
        untimed_unless_right(outcome)
    }

    async fn take_turn(&self) -> Turn {
        Turn::take(self.engine.settings.bench_lock.as_deref(), self.options.timeout).await
    }

    /// Checks the fastest of each list of rivals, and finishes them all. A kernel that is fast
    /// because it lacks a barrier must not win, so where the fastest has a finding, all are checked.
    async fn check_winners(&self, lists: Vec<Vec<Timed>>) {
        // The checker keeps processors busy, which would slow another GPU's timed calls.
        let _turn = self.take_turn().await;
        let (winners, others): (Vec<_>, Vec<_>) = lists.into_iter().map(split_off_winners).unzip();
        let counts = winners.iter().map(Vec::len).collect_vec();
        let mut passes =
            self.check(winners.into_iter().flatten().collect(), None).await.into_iter();
        let (mut suspects, mut slower) = (Vec::new(), Vec::new());
        for (count, others) in counts.into_iter().zip(others) {
            let failures = passes.by_ref().take(count).filter(|passes| !passes).count();
            if failures > 0 { &mut suspects } else { &mut slower }.extend(others);
        }
        self.check(slower, Some(NOT_A_WINNER)).await;
        self.check(suspects, None).await;
    }

    /// Runs the checker on these cases and finishes them. Returns whether each still passes.
    async fn check(
        &self,
        timed: Vec<Timed>,
        cached_only_reason: Option<&'static str>,
    ) -> Vec<bool> {
        let cases = timed.iter().map(|(case, _)| case.clone()).collect();
        let (_checks, host_checks) = self.start_checks(cases, cached_only_reason);
        let mut passes = Vec::new();
        for ((case, outcome), host_check) in timed.into_iter().zip(host_checks) {
            let host_check = host_check.await.unwrap_or_else(|_| HostCheck::cut_short());
            let outcome = untimed_unless_right(host_check.add_to(outcome, &case.scenario));
            passes.push(outcome.status == Status::Pass);
            self.finish(case, outcome);
        }
        passes
    }
}

/// The fastest with those that tie with it, and then the rest. An untimed case counts as a
/// winner, so that it is checked.
fn split_off_winners(rivals: Vec<Timed>) -> (Vec<Timed>, Vec<Timed>) {
    let metrics = rivals.iter().filter_map(|(_, outcome)| outcome.headline());
    let fastest = Metric::fastest(metrics).cloned();
    rivals.into_iter().partition(|(_, outcome)| {
        let both = outcome.headline().zip(fastest.as_ref());
        both.is_none_or(|(own, fastest)| own.ties_with(fastest))
    })
}

/// Removes the time of a case that did not pass, so that a wrong variant cannot win a ranking.
fn untimed_unless_right(outcome: Outcome) -> Outcome {
    match outcome.status {
        Status::Pass if !outcome.metrics.is_empty() => outcome,
        _ => Outcome { metrics: Vec::new(), time: None, ..outcome },
    }
}
