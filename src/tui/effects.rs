//! Carries out the explorer's slow work, and reports back.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, join, join_all};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;
use tokio_util::task::AbortOnDropHandle;

use super::message::{Message, RunId, Task};
use super::state::{Inspected, Wanted};
use super::watch::Watcher;
use crate::compile::BuildError;
use crate::engine::Engine;
use crate::inspect::{self, Inspection, Subject};
use crate::scenario::{Case, Origin, Scenario, scaffold};
use crate::{config, doctor};

const MEMORY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Effects {
    engine: Arc<Engine>,
    sender: UnboundedSender<Message>,
    runs: HashMap<RunId, AbortOnDropHandle<()>>,
    /// Dropping it ends the polling after the question in flight, which must not be cut short:
    /// that would kill the worker that the first run is about to use.
    memory: Option<Arc<()>>,
    watcher: Watcher,
}

impl Effects {
    pub fn new(engine: Arc<Engine>, sender: UnboundedSender<Message>) -> Self {
        Self {
            engine,
            watcher: Watcher::new(sender.clone()),
            sender,
            runs: HashMap::new(),
            memory: None,
        }
    }

    pub fn start(&mut self, task: Task) {
        let (engine, sender) = (Arc::clone(&self.engine), self.sender.clone());
        // Sending fails only when the explorer has gone, and then nobody wants the answer.
        let send = move |message| drop(sender.send(message));
        match task {
            Task::Discover(backend) => drop(tokio::spawn(async move {
                let found = [engine.discover(backend).await];
                spawn_blocking(move || {
                    send(Message::Found(Arc::clone(&found[0]), doctor::explain(&found)))
                });
            })),
            Task::WatchMemory(backends) => {
                let wanted = Arc::downgrade(self.memory.insert(Arc::new(())));
                tokio::spawn(async move {
                    while wanted.strong_count() > 0 && !backends.is_empty() {
                        for backend in &backends {
                            engine
                                .free_memory(*backend)
                                .await
                                .into_iter()
                                .for_each(|free| send(Message::FreeMemory(*backend, free)));
                        }
                        tokio::time::sleep(MEMORY_INTERVAL).await;
                    }
                });
            }
            Task::Run(id, work, options) => {
                self.runs.retain(|_, run| !run.is_finished());
                let run = tokio::spawn(async move {
                    let emit = |event| send(Message::Engine(event));
                    let (devices, cases): (Vec<_>, Vec<_>) = work.into_iter().unzip();
                    join_all(
                        devices
                            .iter()
                            .zip(cases)
                            .map(|(device, cases)| engine.run(device, cases, options, &emit)),
                    )
                    .await;
                    send(Message::RunEnded(id));
                });
                self.runs.insert(id, AbortOnDropHandle::new(run));
            }
            Task::Cancel(id) => drop(self.runs.remove(&id)),
            Task::Inspect(wanted) => drop(tokio::spawn(inspect(engine, *wanted, send))),
            Task::WatchFiles(files) => self.watcher.watch(&files).unwrap_or_else(|error| {
                send(Message::Failed(format!("cannot watch for saves: {error}")))
            }),
            Task::Reload(scenario) => {
                drop(spawn_blocking(move || send(Message::Loaded(scenario.reload()))))
            }
            Task::Load(path, origin) => {
                drop(spawn_blocking(move || send(Message::Loaded(Scenario::load(&path, origin)))))
            }
            Task::CopyScenario { from, name } => drop(spawn_blocking(move || {
                send(copy(&from, &name).map_or_else(Message::Failed, Message::Copied))
            })),
        }
    }
}

async fn inspect(engine: Arc<Engine>, wanted: Wanted, send: impl FnOnce(Message) + Send + 'static) {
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
        one(&engine, &wanted.current),
        OptionFuture::from(wanted.pinned.as_ref().map(|pinned| one(&engine, pinned))),
    )
    .await;
    spawn_blocking(move || {
        send(Message::Inspected(Box::new(Inspected::new(wanted, current, pinned))))
    });
}

fn copy(from: &str, name: &str) -> Result<Arc<Scenario>, String> {
    let folder = config::scenario_folder().ok_or("there is no home folder to put the copy in")?;
    let files = scaffold(&folder.join(name), Some(from)).map_err(|error| error.summary)?;
    Scenario::load(&files[0], Origin::Installed).map_err(|error| error.summary)
}
