//! A worker process, from its parent's side.

use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Settings;
use super::helper::{Helper, Lost};
use super::protocol::{Role, Update, WorkerRequest};
use crate::compile::Digest;
use crate::execute::{Finish, Job, Outcome, Programs, Progress, Status};
use crate::scenario::recipe::Recipe;
use crate::vendor::Backend;

pub struct Worker {
    helper: Helper,
    /// The limit on everything but a case.
    patience: Duration,
    /// What the process still has from its last job, if it has had one.
    recipe: Option<Arc<Recipe>>,
    programs: [Option<Digest>; 2],
}

impl Worker {
    pub async fn start(settings: &Settings, backend: Backend) -> Result<Self, Lost> {
        let helper = Helper::start(settings, Role::Worker, backend).await?;
        Ok(Self {
            helper,
            patience: settings.limits.start_timeout,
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

    pub async fn ask<R: DeserializeOwned>(&mut self, request: &WorkerRequest) -> Result<R, Lost> {
        self.helper.ask(request, self.patience).await
    }

    /// Sending a recipe or a program again would cost a small case more than running it does.
    fn request(&mut self, job: &Job, programs: &Programs) -> WorkerRequest {
        let ids = [&programs.device, &programs.reference].map(|it| it.as_ref().map(|it| it.id));
        let has_programs = std::mem::replace(&mut self.programs, ids) == ids;
        let last_recipe = self.recipe.replace(Arc::clone(&job.recipe));
        let has_recipe = last_recipe.is_some_and(|last| Arc::ptr_eq(&last, &job.recipe));
        WorkerRequest::Run {
            variant: job.variant.clone(),
            kernels: job.kernels.clone(),
            recipe: (!has_recipe).then(|| Arc::clone(&job.recipe)),
            programs: (!has_programs).then(|| programs.clone()),
        }
    }

    /// Always gives an outcome. If the worker was lost on the way, the finish is tainted.
    pub async fn run(
        &mut self,
        job: &Job,
        programs: &Programs,
        limit: Duration,
        report: impl Fn(Progress),
    ) -> Finish {
        let request = self.request(job, programs);
        let mut subject = "the worker";
        let exchange = async {
            self.helper.send(&request).await?;
            loop {
                match self.helper.receive().await? {
                    Update::Finished(finish) => return Ok(finish),
                    Update::Progress(Progress::Reference) => {
                        subject = "the comparison run on the host"
                    }
                    Update::Progress(Progress::Device) => {
                        subject = "the worker";
                        // What the kernel printed there is not what it printed on the device.
                        self.helper.take_output();
                        self.helper.send(&()).await?;
                    }
                    Update::Progress(progress) => report(progress),
                }
            }
        };
        let ended = tokio::time::timeout(limit, exchange).await;
        match ended.unwrap_or_else(|_| Err(self.helper.timed_out(limit))) {
            Ok(mut finish) => {
                finish.outcome.output = self.helper.take_output();
                *finish
            }
            Err(lost) => {
                let outcome = if lost.timed_out {
                    Outcome::new(
                        Status::Timeout,
                        format!("{} {lost}", subject.replace("worker", "case")),
                    )
                } else {
                    Outcome::new(Status::Crash, format!("{subject} {}", lost.with_output()))
                };
                Finish {
                    outcome: Outcome { output: lost.output, ..outcome },
                    mistake: None,
                    tainted: true,
                }
            }
        }
    }
}
