//! The outcomes of a case that is run several times, as one.

use std::ops::ControlFlow;

use super::options::RunOptions;
use crate::execute::{Outcome, Repeats, Status, Timing};

pub struct RepeatedRuns {
    options: RunOptions,
    repeats: Repeats,
    nanoseconds: Vec<u64>,
    /// The first outcome with the worst status so far.
    worst: Option<Outcome>,
}

impl RepeatedRuns {
    pub fn new(options: RunOptions) -> Self {
        Self { options, repeats: Repeats::default(), nanoseconds: Vec::new(), worst: None }
    }

    pub fn repeats(&self) -> Repeats {
        self.repeats
    }

    /// Adds one run. When no more are wanted, it breaks with the outcome that sums them all up.
    pub fn add(&mut self, outcome: Outcome) -> ControlFlow<Outcome> {
        let failed = outcome.status.is_failure();
        self.repeats.runs += 1;
        self.repeats.failures += u32::from(failed);
        self.nanoseconds.extend(outcome.time.map(|time| time.median_ns));
        // A skip would only be skipped again, and repeating a timeout would hang the GPU again.
        let is_last = matches!(outcome.status, Status::Skip | Status::Timeout)
            || (failed && self.options.until_failure)
            || self.repeats.runs >= self.options.repeat;
        let worst =
            self.worst.take().filter(|worst| worst.status >= outcome.status).unwrap_or(outcome);
        if is_last {
            return ControlFlow::Break(self.sum_up(worst));
        }
        self.worst = Some(worst);
        ControlFlow::Continue(())
    }

    /// Ends the runs early because no worker could be started. An earlier failure is reported in
    /// place of that error, since it may be the cause.
    pub fn abandon(&mut self, why: &str) -> Outcome {
        let failure = self.worst.take().filter(|worst| worst.status.is_failure());
        self.sum_up(failure.unwrap_or_else(|| Outcome::new(Status::Error, why)))
    }

    fn sum_up(&mut self, outcome: Outcome) -> Outcome {
        let is_repeated =
            self.options.repeat > 1 && self.repeats.runs > 0 && outcome.status != Status::Skip;
        Outcome {
            repeats: is_repeated.then_some(self.repeats),
            time: Timing::of(&mut self.nanoseconds),
            ..outcome
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use Status::{Crash, Error, Fail, Pass, Quirk, Skip};

    use super::*;

    /// If the statuses run out early, the next worker did not start.
    fn three_runs(statuses: &[Status]) -> Status {
        let mut runs =
            RepeatedRuns::new(RunOptions { repeat: 3, ..RunOptions::once(Duration::ZERO) });
        let ended = statuses.iter().try_for_each(|status| runs.add(Outcome::new(*status, "")));
        ended.break_value().unwrap_or_else(|| runs.abandon("no worker")).status
    }

    #[test]
    fn the_worst_run_decides() {
        for (statuses, expected) in [
            (&[Pass, Pass, Pass][..], Pass),
            (&[Quirk, Pass, Pass], Quirk),
            (&[Pass, Fail, Quirk], Fail),
            (&[Fail, Crash, Pass], Crash),
            (&[Fail, Skip], Fail),
            (&[Pass, Crash], Crash),
            (&[Pass], Error),
        ] {
            assert_eq!(three_runs(statuses), expected, "{statuses:?}");
        }
    }
}
