//! A worker process, from its parent's side.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout_at};

use super::helper::{Helper, HelperError};
use super::output::Printed;
use super::protocol::{Role, Update, WorkerRequest};
use super::settings::Settings;
use crate::compile::Digest;
use crate::execute::{
    Details, Execution, Job, Observation, Phase, Programs, Progress, SharedUse, StepResult,
    StepStatus, Stop,
};
use crate::scenario::recipe::Recipe;
use crate::vendor::Backend;

pub struct Worker {
    helper: Helper,
    /// The limit on everything but a case.
    request_timeout: Duration,
    /// What the process still has from its last job, if it has had one.
    recipe: Option<Arc<Recipe>>,
    programs: [Option<Digest>; 2],
}

impl Worker {
    pub async fn start(settings: &Settings, backend: Backend) -> Result<Self, HelperError> {
        let helper = Helper::start(settings, Role::Worker, backend).await?;
        Ok(Self {
            helper,
            request_timeout: settings.limits.start_timeout,
            recipe: None,
            programs: [None; 2],
        })
    }

    /// A worker that died while idle must not cost the next case.
    pub fn if_alive(mut self) -> Option<Self> {
        self.helper.is_alive().then_some(self)
    }

    pub fn is_used(&self) -> bool {
        self.recipe.is_some()
    }

    pub async fn ask<R: DeserializeOwned>(
        &mut self,
        request: &WorkerRequest,
    ) -> Result<R, HelperError> {
        self.helper.ask(request, self.request_timeout).await
    }

    /// Sending a recipe or a program again would cost a small case more than running it does.
    fn request(&mut self, job: &Job, programs: &Programs) -> WorkerRequest {
        let ids = [&programs.device, &programs.reference].map(|it| it.as_ref().map(|it| it.id));
        let has_programs = std::mem::replace(&mut self.programs, ids) == ids;
        let last_recipe = self.recipe.replace(Arc::clone(&job.recipe));
        let has_recipe = last_recipe.is_some_and(|last| Arc::ptr_eq(&last, &job.recipe));
        WorkerRequest::Run {
            job: Box::new(Job { recipe: Arc::default(), ..job.clone() }),
            recipe: (!has_recipe).then(|| Arc::clone(&job.recipe)),
            programs: (!has_programs).then(|| programs.clone()),
        }
    }

    /// All that was observed of a case. If the worker was lost on the way, the finish is tainted.
    pub async fn run(
        &mut self,
        job: &Job,
        programs: &Programs,
        limit: Duration,
        report: impl Fn(SharedUse),
    ) -> (Execution, String) {
        let request = self.request(job, programs);
        self.helper.capture.look_for(&job.recipe.expect_output);
        let mut watchdog = Watchdog::new(limit);
        let exchange = async {
            let mut sent = timeout_at(watchdog.deadline, self.helper.send(&request))
                .await
                .map(|sent| sent.map(|()| None));
            loop {
                match sent.unwrap_or_else(|_| Err(self.helper.timed_out(watchdog.limit())))? {
                    Some(Update::Finished(execution)) => return Ok(*execution),
                    Some(Update::Progress(Progress::Trying(shared))) => report(shared),
                    Some(Update::Progress(progress)) => watchdog.follow(progress),
                    None => {}
                }
                sent = timeout_at(watchdog.deadline, self.helper.receive())
                    .await
                    .map(|update| update.map(Some));
            }
        };
        match exchange.await {
            Ok(mut execution) => {
                let Printed { text, check } = self.helper.take_output();
                if execution.observations.stop.is_none() {
                    execution.observations.checks.extend(check.map(Observation::from));
                }
                (execution, text)
            }
            Err(error) => (watchdog.cut_short(&error), error.output),
        }
    }
}

/// How far a case has come, and by when the worker must be heard from again.
struct Watchdog {
    limit: Duration,
    deadline: Instant,
    /// What is left of the limit, while the clock is stopped.
    paused: Option<Duration>,
    phase: Phase,
    steps: Vec<StepResult>,
}

impl Watchdog {
    /// Evaluating is bounded by the limit on operations. This is only for a worker that has stopped.
    const EVALUATION_LIMIT: Duration = Duration::from_secs(3600);

    fn new(limit: Duration) -> Self {
        Self { limit, deadline: after(limit), paused: None, phase: Phase::First, steps: Vec::new() }
    }

    fn limit(&self) -> Duration {
        if self.paused.is_some() { Self::EVALUATION_LIMIT } else { self.limit }
    }

    fn follow(&mut self, progress: Progress) {
        match progress {
            Progress::Starting(phase) => {
                self.phase = phase;
                self.deadline = after(self.limit);
            }
            Progress::Evaluating => {
                self.paused = Some(self.deadline - Instant::now());
                self.deadline = after(Self::EVALUATION_LIMIT);
            }
            Progress::Resuming => self.deadline = after(self.paused.take().unwrap_or(self.limit)),
            Progress::Steps(steps) => self.steps = steps,
            Progress::Reached(row) => {
                if let Some(step) = self.steps.get_mut(row) {
                    step.status = StepStatus::Done;
                }
            }
            Progress::Trying(_) => {}
        }
    }

    fn cut_short(mut self, error: &HelperError) -> Execution {
        let subject = match self.phase {
            Phase::Reference => "the comparison run on the host",
            Phase::Second => "the second run, which has other values just outside the buffers,",
            Phase::Timed => "the run that repeats the steps to time them",
            Phase::First if error.timed_out => "the case",
            Phase::First => "the worker",
        };
        let stop = if error.timed_out {
            Stop::Timeout(format!("{subject} {error}"))
        } else {
            Stop::Crash(format!("{subject} {}", error.with_output()))
        };
        let last_begun = self.steps.iter_mut().rfind(|step| step.status == StepStatus::Done);
        if let Some(step) = last_begun.filter(|_| self.phase == Phase::First) {
            let note = "the last step to have begun; an earlier one may have been at work still";
            step.stop(StepStatus::Failed, format!("{stop} ({note})"));
        }
        let details = Details {
            steps: self.steps,
            second_run: matches!(self.phase, Phase::Second | Phase::Timed),
            ..Details::default()
        };
        Execution { observations: stop.into(), details, tainted: true, ..Execution::default() }
    }
}

/// A limit that is too far off to be a time means no limit.
fn after(duration: Duration) -> Instant {
    const A_YEAR: Duration = Duration::from_hours(365 * 24);
    Instant::now() + duration.min(A_YEAR)
}
