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
    /// The time limit for every request other than running a case.
    request_timeout: Duration,
    /// The recipe and the programs of the last job, which the process has kept.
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

    /// Drops a worker that died while idle, so that its death is not blamed on the next case.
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

    /// Leaves out the recipe and the programs if the worker has them. For a small case, sending
    /// them takes longer than running it.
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

    /// Runs a job, and returns what the worker observed and what it printed. If the worker crashes
    /// or times out, the execution says so and is marked as tainted.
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

/// Enforces a case's time limit, and tracks its progress so that a crash or a hang can be placed.
struct Watchdog {
    limit: Duration,
    deadline: Instant,
    /// What is left of the limit, while the clock is stopped.
    paused: Option<Duration>,
    phase: Phase,
    steps: Vec<StepResult>,
}

impl Watchdog {
    /// The limit while expressions are evaluated. They have a limit on operations of their own, so
    /// this only catches a worker that is stuck.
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

    /// What is known of a case whose worker crashed or timed out.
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

/// The deadline after `duration`, which is capped because a huge one would overflow an `Instant`.
fn after(duration: Duration) -> Instant {
    const A_YEAR: Duration = Duration::from_hours(365 * 24);
    Instant::now() + duration.min(A_YEAR)
}
