//! Running cases on a device, and the events that every front end feeds on.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures::future::{OptionFuture, join};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use indexmap::IndexMap;
use itertools::Itertools;

use super::event::{CaseResult, Event, Stage};
use super::options::{CheckMode, RunOptions};
use super::repeat::RepeatedRuns;
use super::{Engine, advice};
use crate::compile::{BuildError, Unit};
use crate::device::{DeviceInfo, MemoryKind, host};
use crate::execute::{Job, Outcome, Programs, Status, Stop};
use crate::scenario::expr::EvalError;
use crate::scenario::{Case, Origin, Preparation};
use crate::vendor::Backend;

/// The code that a case needs: for its device, and for the host if it compares with that.
type RequiredUnits = (Option<Unit>, Option<Unit>);

/// What the earlier cases of a run have shown about its device.
pub(super) struct DeviceState {
    /// Once the device has failed to open, later cases fail at once instead of waiting for it again.
    opened: Result<(), String>,
    /// The memory kinds on which a built-in case has hung, each with the reason to skip the rest.
    hung: HashMap<String, String>,
}

impl DeviceState {
    pub fn new(opened: Result<(), String>) -> Self {
        Self { opened, hung: HashMap::new() }
    }
}

/// One call of [`Engine::run`].
pub(super) struct DeviceRun<'a> {
    pub engine: &'a Engine,
    pub device: &'a DeviceInfo,
    pub options: RunOptions,
    pub emit: &'a (dyn Fn(Event) + Sync),
    /// By scenario.
    pub case_counts: HashMap<String, usize>,
}

impl Engine {
    /// Runs `cases` on one device, each as soon as its code is ready. Runs on different devices go
    /// side by side, and those on one device take turns.
    pub async fn run(
        &self,
        device: &DeviceInfo,
        cases: Vec<Case>,
        options: RunOptions,
        emit: &(dyn Fn(Event) + Sync),
    ) {
        let case_counts = cases.iter().counts_by(|case| &case.scenario.name);
        let case_counts =
            case_counts.into_iter().map(|(name, count)| (name.clone(), count)).collect();
        let run = DeviceRun { engine: self, device, options, emit, case_counts };
        if options.bench { run.bench(cases).await } else { run.all(cases).await }
    }
}

impl DeviceRun<'_> {
    async fn all(&self, cases: Vec<Case>) {
        let mut groups = IndexMap::<RequiredUnits, Vec<Case>>::new();
        // The worker starts while the cases are planned and compiled.
        let planned = async {
            for case in cases {
                match self.required_units(&case) {
                    Ok(units) => groups.entry(units).or_default().push(case),
                    Err(outcome) => self.finish(case, *outcome),
                }
                tokio::task::coop::consume_budget().await;
            }
            // The device's own compiles are queued first, so that the host's do not delay its answers.
            let builds = self.build(&groups.keys().collect_vec()).await;
            let checked = groups.values().flatten().filter(|case| self.is_checked_beside(case));
            (builds, self.start_checks(checked.cloned().collect(), None))
        };
        let (opened, (builds, (_checks, host_checks))) = join(self.warm_up(), planned).await;
        let mut host_checks = host_checks.into_iter();

        let ready = builds.into_iter().zip(groups.into_values()).map(|(programs, cases)| {
            let with_host_check = |case: Case| {
                (self.is_checked_beside(&case).then(|| host_checks.next()).flatten(), case)
            };
            let cases = cases.into_iter().map(with_host_check).collect_vec();
            programs.map(|programs| (programs, cases))
        });
        let mut ready: FuturesUnordered<_> = ready.collect();
        let mut concluding = FuturesUnordered::new();
        let mut state = DeviceState::new(opened);
        loop {
            let (programs, cases) = tokio::select! {
                biased;
                Some(()) = concluding.next() => continue,
                Some(group) = ready.next() => group,
                else => break,
            };
            for (host_check, case) in cases {
                let outcome = self.run_case(&case, self.job(&case), &programs, &mut state);
                // Recording the last result takes about as long as a small case, so the two overlap.
                let record = async {
                    while concluding.next().await.is_some() {}
                    std::future::pending().await
                };
                let outcome = tokio::select! {
                    biased;
                    outcome = outcome => outcome,
                    never = record => never,
                };
                let status = outcome.status;
                concluding.push(self.conclude(case, outcome, host_check));
                // The run may be cancelled at any `await`, so a failure is emitted before the next
                // one. After a crash or a timeout the checker is waited for too, because a front
                // end may want to stop the run before the next case starts.
                if status > Status::Error {
                    while concluding.next().await.is_some() {}
                } else if status.is_failure() {
                    while let Some(Some(())) = concluding.next().now_or_never() {}
                }
                tokio::task::coop::consume_budget().await;
            }
        }
    }

    /// Runs a case, unless it did not compile or an earlier case has shown that it must not run.
    pub(super) async fn run_case(
        &self,
        case: &Case,
        job: Job,
        programs: &Result<Programs, BuildError>,
        state: &mut DeviceState,
    ) -> Outcome {
        let programs = match programs {
            Ok(programs) => programs,
            Err(error) => return build_failure(error),
        };
        if let Err(why) = &state.opened {
            return Outcome::new(Status::Error, why);
        }
        let memory = built_in_memory(case);
        if let Some(why) = memory.as_ref().and_then(|kind| state.hung.get(kind)) {
            return Outcome::new(Status::Skip, why);
        }
        let (outcome, opened) = self.repeat(case, job, programs).await;
        state.opened = opened;
        if let Some(kind) = memory.filter(|_| outcome.status == Status::Timeout) {
            let why = format!(
                "{} timed out on {kind} memory, and hanging this device again could freeze a \
                 screen that it drives",
                case.id()
            );
            state.hung.insert(kind, why);
        }
        outcome
    }

    /// What must be compiled for a case, or its outcome if it cannot get that far.
    pub(super) fn required_units(&self, case: &Case) -> Result<RequiredUnits, Box<Outcome>> {
        let unit = |plan| match plan {
            Ok(Preparation::Compile(unit)) => Ok(Some(unit)),
            Ok(Preparation::Nothing) => Ok(None),
            Ok(Preparation::Skip(reason)) => Err(Box::new(Outcome::new(Status::Skip, reason))),
            Err(absent @ EvalError::Absent(_)) => {
                Err(Box::new(Outcome::new(Status::Skip, absent.to_string())))
            }
            Err(error) => Err(Box::new(Outcome::new(Status::Error, case.scenario.explain(&error)))),
        };
        let compares =
            case.scenario.recipe.compares_with_host() && self.device.backend != Backend::Host;
        Ok((
            unit(case.preparation(self.device))?,
            if compares { unit(case.unit(self.device, Backend::Host))? } else { None },
        ))
    }

    /// Starts the compiles, and returns a future for each group's programs.
    pub(super) async fn build(
        &self,
        groups: &[&RequiredUnits],
    ) -> Vec<impl Future<Output = Result<Programs, BuildError>> + use<>> {
        let start = async |device: &DeviceInfo, units: Vec<Unit>| {
            let backend = self.engine.discover(device.backend).await;
            self.engine
                .builder
                .start(backend, &device.target(), &units, self.options.hurry_first)
                .await
                .into_iter()
        };
        let mut own = start(
            self.device,
            groups.iter().copied().filter_map(|units| units.0.clone()).collect(),
        )
        .await;
        let references: Vec<_> =
            groups.iter().copied().filter_map(|units| units.1.clone()).collect();
        let mut references = if references.is_empty() {
            Vec::new().into_iter()
        } else {
            start(&host::info(), references).await
        };
        let pair = |units: &RequiredUnits| {
            let own = OptionFuture::from(units.0.as_ref().and_then(|_| own.next()));
            let reference = OptionFuture::from(units.1.as_ref().and_then(|_| references.next()));
            join(own, reference).map(|(own, reference)| {
                let of_reference = |error| match error {
                    BuildError::Rejected { log } => BuildError::NoReference { log },
                    other => other,
                };
                Ok(Programs {
                    device: own.transpose()?,
                    reference: reference.transpose().map_err(of_reference)?,
                })
            })
        };
        groups.iter().copied().map(pair).collect()
    }

    pub(super) async fn warm_up(&self) -> Result<(), String> {
        let slot = self.engine.slot(self.device.id);
        let mut slot = slot.lock().await;
        *slot = Some(self.engine.take_worker(&mut slot, self.device).await?);
        Ok(())
    }

    /// Runs the case as often as asked. Also says whether the device can still be opened.
    async fn repeat(
        &self,
        case: &Case,
        job: Job,
        programs: &Programs,
    ) -> (Outcome, Result<(), String>) {
        let save_to = self.engine.settings.save_buffers.as_ref();
        let save_to = save_to.map(|folder| folder.join(case.folder(self.device.id)));
        let job = Job { save_to, ..job };
        let mut runs = RepeatedRuns::new(self.options);
        loop {
            (self.emit)(Event::Reached(
                case.clone(),
                self.device.id,
                Stage::Running(runs.repeats()),
            ));
            match self.once(case, &job, programs).await {
                Ok(outcome) => match runs.add(outcome) {
                    ControlFlow::Break(outcome) => return (outcome, Ok(())),
                    ControlFlow::Continue(()) => {}
                },
                Err(why) => return (runs.abandon(&why), Err(why)),
            }
        }
    }

    async fn once(&self, case: &Case, job: &Job, programs: &Programs) -> Result<Outcome, String> {
        let slot = self.engine.slot(self.device.id);
        let mut slot = slot.lock().await;
        if self.options.isolate {
            slot.take_if(|worker| worker.is_used());
        }
        let mut worker = self.engine.take_worker(&mut slot, self.device).await?;
        let report = |shared| {
            (self.emit)(Event::Reached(case.clone(), self.device.id, Stage::Trying(shared)))
        };
        let (mut execution, output) = worker.run(job, programs, self.options.timeout, report).await;
        *slot = Some(worker).filter(|_| !execution.tainted);

        case.scenario.locate(&mut execution.observations.findings);
        let explained = match &execution.observations.stop {
            Some(Stop::Invalid(diagnostic)) => Some(case.scenario.document.explain(diagnostic)),
            _ => None,
        };
        let log =
            programs.device.as_ref().map(|program| program.short_log().into()).unwrap_or_default();
        let mut outcome = Outcome { output, log, ..execution.outcome() };
        outcome.hint =
            outcome.hint.take().or_else(|| advice::on_outcome(case, self.device, &outcome));
        if let Some(explained) = explained {
            outcome.reason = explained.summary;
            outcome.log = explained.excerpt;
        }
        Ok(outcome)
    }

    pub(super) fn finish(&self, case: Case, outcome: Outcome) {
        let result = self.result(&case, outcome);
        (self.emit)(Event::Finished(case, result));
    }

    pub(super) fn result(&self, case: &Case, outcome: Outcome) -> Arc<CaseResult> {
        let id = case.id();
        let scenario = &case.scenario;
        let device = self.device.id;
        let file = scenario
            .origin
            .is_on_disk()
            .then(|| std::path::absolute(&scenario.document.path).ok())
            .flatten();
        let command = || {
            if self.options.bench {
                case.command_with("bench", device)
            } else if self.options.check == CheckMode::Thorough {
                case.command_with("check", device)
            } else {
                case.command(device)
            }
        };
        let error = (outcome.status == Status::Error).then_some(outcome.reason.as_str());
        let expected_failure = self.engine.settings.expected.reason(&id, self.device, error);
        let result = CaseResult {
            expected_failure: expected_failure.map(str::to_owned),
            file: file.map(|path| path.display().to_string()),
            rerun: (!matches!(outcome.status, Status::Pass | Status::Skip)).then(command),
            scenario: scenario.name.clone(),
            variant: case.variant(),
            id,
            device,
            outcome,
        };
        Arc::new(result)
    }
}

/// The kind of memory that a built-in case is about.
fn built_in_memory(case: &Case) -> Option<String> {
    let kind =
        || case.variant().get("memory").map_or(MemoryKind::Device.to_string(), ToString::to_string);
    (case.scenario.origin == Origin::BuiltIn).then(kind)
}

fn build_failure(error: &BuildError) -> Outcome {
    let status =
        if matches!(error, BuildError::Unsupported { .. }) { Status::Skip } else { Status::Error };
    Outcome { log: error.log().to_owned(), ..Outcome::new(status, error.to_string()) }
}
