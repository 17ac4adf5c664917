//! Carries out the explorer's slow work, and reports back.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::{OptionFuture, join, join_all};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::task::AbortOnDropHandle;

use super::history::{captions, list};
use super::message::{Message, Task};
use super::save;
use super::state::{InspectRequest, Inspected, KernelList, RunId, SourceView};
use super::watch::Watcher;
use crate::compile::BuildError;
use crate::config;
use crate::device::DeviceInfo;
use crate::engine::{Engine, Event, RunOptions};
use crate::inspect::{self, Inspection, Subject};
use crate::present::doctor::why_absent;
use crate::report::{self, History, Report};
use crate::scenario::{Case, Origin, Scenario, scaffold, scaffold_for_source};
use crate::vendor::Backend;

const HEALTH_INTERVAL: Duration = Duration::from_secs(1);

pub struct Effects {
    engine: Arc<Engine>,
    history: Option<History>,
    sender: UnboundedSender<Message>,
    runs: HashMap<RunId, AbortOnDropHandle<()>>,
    /// Dropping it stops the polling once the current request for health has finished. Cancelling
    /// that request would kill the worker that the first run is about to use.
    polling: Option<Arc<()>>,
    watcher: Watcher,
}

impl Effects {
    pub fn new(
        engine: Arc<Engine>,
        history: Option<History>,
        sender: UnboundedSender<Message>,
    ) -> Self {
        Self {
            engine,
            history,
            watcher: Watcher::new(sender.clone()),
            sender,
            runs: HashMap::new(),
            polling: None,
        }
    }

    pub fn start(&mut self, task: Task) {
        let (engine, history, sender) =
            (Arc::clone(&self.engine), self.history.clone(), self.sender.clone());
        // Sending fails only when the explorer has gone, and then nobody wants the answer.
        let send = move |message| drop(sender.send(message));
        match task {
            Task::Discover(backend) => drop(tokio::spawn(async move {
                let found = [engine.discover(backend).await];
                in_background(send, move || {
                    Message::Found(Arc::clone(&found[0]), why_absent(&found))
                });
            })),
            Task::WatchHealth(backends) => {
                let wanted = Arc::downgrade(self.polling.insert(Arc::new(())));
                for backend in backends {
                    tokio::spawn(watch_health(
                        Arc::clone(&engine),
                        backend,
                        Weak::clone(&wanted),
                        send.clone(),
                    ));
                }
            }
            Task::Run(id, work, options) => {
                self.runs.retain(|_, run| !run.is_finished());
                self.runs.insert(
                    id,
                    AbortOnDropHandle::new(tokio::spawn(run(
                        engine, history, id, work, options, send,
                    ))),
                );
            }
            Task::RecallStatuses => in_background(send, move || {
                Message::LastStatuses(
                    history.map(|history| history.last_statuses()).unwrap_or_default(),
                )
            }),
            Task::ListRuns(named) if named.is_empty() => {
                in_background(send, move || {
                    Message::RunsListed(list(
                        history.map(|history| history.files()).unwrap_or_default(),
                        false,
                    ))
                });
            }
            Task::ListRuns(named) => in_background(send, || Message::RunsListed(list(named, true))),
            Task::Caption(files) => in_background(send, || Message::Captioned(captions(files))),
            Task::Read(reading) => {
                in_background(send, move || Message::Read(reading.clone(), reading.lines()))
            }
            Task::OpenReport(row) => in_background(send, move || {
                row.open()
                    .map_or_else(Message::Failed, |report| Message::ReportOpened(Box::new(report)))
            }),
            Task::ReadPinnedRun(path) => in_background(send, move || match Report::read(&path) {
                Ok(report) => Message::PinnedRunRead(path, Box::new(report)),
                Err(problem) => Message::Failed(problem.summary),
            }),
            Task::CopyReport(source) => drop(tokio::spawn(async move {
                send(
                    save::markdown(&engine, source)
                        .await
                        .map_or_else(Message::Failed, Message::Markdown),
                );
            })),
            Task::SaveReport(source, path) => drop(tokio::spawn(async move {
                send(
                    save::report(&engine, source, path)
                        .await
                        .map_or_else(Message::Failed, Message::Done),
                );
            })),
            Task::SaveReproducer(case, path) => drop(tokio::spawn(async move {
                send(
                    save::reproducer(&engine, &case, path)
                        .await
                        .map_or_else(Message::Failed, Message::Done),
                );
            })),
            Task::LinkSource(request, kernel) => drop(tokio::spawn(async move {
                let (subject, case) = &request.current;
                let links = inspect::source_links(&engine, subject, case, &kernel).await;
                in_background(send, move || {
                    let source = SourceView::new(request.source(), &links.unwrap_or_default());
                    Message::SourceLinked(request, source)
                });
            })),
            Task::Cancel(id) => drop(self.runs.remove(&id)),
            Task::Inspect(request) => drop(tokio::spawn(inspect(engine, *request, send))),
            Task::ListKernels(scenario, target) => in_background(send, || {
                Message::KernelsListed(Box::new(KernelList::read(scenario, target)))
            }),
            Task::WatchFiles(files) => self.watcher.watch(&files).unwrap_or_else(|error| {
                send(Message::Failed(format!("cannot watch for saves: {error}")))
            }),
            Task::Reload(scenario) => {
                in_background(send, move || Message::Loaded(scenario.reload()))
            }
            Task::Load(path, origin) => {
                in_background(send, move || Message::Loaded(Scenario::load(&path, origin)))
            }
            Task::Draft { name, source, code } => in_background(send, move || {
                let written = scaffold_for_source(&name, &source, &code);
                let loaded = written.and_then(|path| Scenario::load(&path, Origin::Path));
                loaded.map_or_else(|error| Message::Failed(error.summary), Message::Drafted)
            }),
            Task::CopyScenario { from, name } => in_background(send, move || {
                copy(&from, &name).map_or_else(Message::Failed, Message::Copied)
            }),
        }
    }
}

/// Reports only changes, so that a screen with nothing new is not drawn again.
async fn watch_health(
    engine: Arc<Engine>,
    backend: Backend,
    wanted: Weak<()>,
    send: impl Fn(Message),
) {
    let mut known = Vec::new();
    while wanted.strong_count() > 0 {
        if let Some(health) = engine.health(backend).await.filter(|health| *health != known) {
            known.clone_from(&health);
            send(Message::Health(backend, health));
        }
        tokio::time::sleep(HEALTH_INTERVAL).await;
    }
}

/// Unlike one of Tokio's, this thread is not waited for when the user quits.
fn in_background(
    send: impl FnOnce(Message) + Send + 'static,
    work: impl FnOnce() -> Message + Send + 'static,
) {
    std::thread::spawn(move || send(work()));
}

async fn run(
    engine: Arc<Engine>,
    history: Option<History>,
    id: RunId,
    work: Vec<(Arc<DeviceInfo>, Vec<Case>)>,
    options: RunOptions,
    send: impl Fn(Message) + Sync,
) {
    let (devices, mut cases): (Vec<_>, Vec<_>) =
        work.into_iter().map(|(device, cases)| (Arc::unwrap_or_clone(device), cases)).unzip();
    let saved = drop_outdated(&mut cases);
    if !saved.is_empty() {
        send(Message::FilesChanged(saved));
    }
    let history = history.filter(|_| cases.iter().any(|cases| !cases.is_empty()));
    let journal = history.map(|history| history.record(&Report::new(devices.clone())));
    let emit = |event| {
        if let (Event::Finished(_, result), Some(journal)) = (&event, &journal) {
            journal.add(result);
        }
        send(if options.bench { Message::Measured(event) } else { Message::Engine(event) });
    };
    join_all(
        devices.iter().zip(cases).map(|(device, cases)| engine.run(device, cases, options, &emit)),
    )
    .await;
    send(Message::RunEnded(id));

    let Some(journal) = journal else { return };
    match journal.close(Some(report::compilers(&engine, &devices).await)).await {
        Ok(()) => send(Message::RunSaved),
        Err(error) => {
            let warning = format!("runs cannot be kept in the history: {error}");
            if engine.warning().is_none() {
                send(Message::Failed(warning.clone()));
            }
            engine.warn(warning);
        }
    }
}

/// Takes out the cases of scenarios that have changed on disk, and returns the files that show it.
/// No event tells of a save from another machine, or in a folder that has been replaced.
fn drop_outdated(work: &mut [Vec<Case>]) -> Vec<PathBuf> {
    let mut changes = HashMap::new();
    for cases in work {
        cases.retain(|Case { scenario, .. }| {
            changes
                .entry(Arc::as_ptr(scenario))
                .or_insert_with(|| scenario.changed_file())
                .is_none()
        });
    }
    changes.into_values().flatten().collect()
}

async fn inspect(
    engine: Arc<Engine>,
    request: InspectRequest,
    send: impl FnOnce(Message) + Send + 'static,
) {
    async fn one(
        engine: &Engine,
        (subject, case): &(Subject, Case),
    ) -> Result<Vec<Inspection>, BuildError> {
        inspect::inspect(engine, subject, std::slice::from_ref(case))
            .await
            .pop()
            .map_or(Ok(Vec::new()), |(_, kernels)| kernels)
    }
    let (current, pinned) = join(
        one(&engine, &request.current),
        OptionFuture::from(request.pinned.as_ref().map(|pinned| one(&engine, pinned))),
    )
    .await;
    in_background(send, move || {
        Message::Inspected(Box::new(Inspected::new(request, current, pinned)))
    });
}

fn copy(from: &str, name: &str) -> Result<Arc<Scenario>, String> {
    let folder = config::scenario_folder().ok_or("there is no home folder to put the copy in")?;
    let files = scaffold(&folder.join(name), Some(from)).map_err(|error| error.summary)?;
    Scenario::load(&files[0], Origin::Installed).map_err(|error| error.summary)
}
