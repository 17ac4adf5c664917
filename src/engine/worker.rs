//! A worker process, from its parent's side.

use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Settings;
use super::helper::{Helper, Lost};
use super::protocol::{Role, Update, WorkerRequest};
use crate::compile::Digest;
use crate::execute::{Finish, Job, Outcome, Programs, Progress, Status};
use crate::vendor::Backend;

pub struct Worker {
    helper: Helper,
    /// The limit on everything but a case.
    patience: Duration,
    /// The programs that the process still has from its last job, if it has had one.
    held: Option<[Option<Digest>; 2]>,
}

impl Worker {
    pub async fn start(settings: &Settings, backend: Backend) -> Result<Self, Lost> {
        let helper = Helper::start(settings, Role::Worker, backend).await?;
        Ok(Self { helper, patience: settings.limits.start_timeout, held: None })
    }

    /// A worker that died while idle must not cost the next case.
    pub fn if_alive(mut self) -> Option<Self> {
        self.helper.is_alive().then_some(self)
    }

    pub fn is_used(&self) -> bool {
        self.held.is_some()
    }

    pub async fn ask<R: DeserializeOwned>(&mut self, request: &WorkerRequest) -> Result<R, Lost> {
        self.helper.ask(request, self.patience).await
    }

    /// Always gives an outcome. If the worker was lost on the way, the finish is tainted.
    pub async fn run(
        &mut self,
        job: &Job,
        programs: &Programs,
        limit: Duration,
        report: impl Fn(Progress),
    ) -> Finish {
        let wanted = [&programs.device, &programs.reference]
            .map(|program| program.as_ref().map(|program| program.id));
        let request = WorkerRequest::Run(
            job.clone(),
            (self.held.replace(wanted) != Some(wanted)).then(|| programs.clone()),
        );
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
