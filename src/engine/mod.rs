//! Finds devices, compiles, and runs cases, all in helper processes and without ever blocking.
//!
//! Everything here is a future, and dropping one cancels it: a helper that is in the middle of a
//! request is owned by that request, and is killed with it.

mod advice;
mod bench;
mod builder;
mod check;
mod check_request;
mod compilers;
mod conclude;
mod event;
mod helper;
mod options;
mod output;
mod protocol;
mod repeat;
mod reproduce;
mod run;
mod serve;
mod settings;
mod turn;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use self::builder::Builder;
use self::check::CheckerPool;
use self::protocol::WorkerRequest;
use self::worker::Worker;
use crate::compile::{Program, Target, ToolchainInfo, Unit};
use crate::device::{DeviceId, DeviceInfo, Discovery, host};
use crate::execute::Probe;
use crate::sync::lock;
use crate::vendor::Backend;
use crate::vendor::health::Health;

pub use compilers::Build;
pub use event::{CaseResult, Event, Stage};
pub use options::{CheckMode, RunOptions};
pub use serve::serve_if_helper;
pub use settings::Settings;

/// Holds a worker between requests. The lock is fair, so a rerun gets its turn during a long run.
type Slot = tokio::sync::Mutex<Option<Worker>>;

/// What the engine knows of one backend.
#[derive(Default)]
struct BackendState {
    discovery: OnceCell<Arc<Discovery>>,
    /// A worker with the runtime loaded and no device open: at first, the one that found the devices.
    spare: Slot,
}

pub struct Engine {
    settings: Arc<Settings>,
    backends: [BackendState; 3],
    workers: Mutex<HashMap<DeviceId, Arc<Slot>>>,
    builder: Arc<Builder>,
    checkers: Arc<CheckerPool>,
}

impl Engine {
    pub fn new(settings: Settings) -> Arc<Self> {
        let settings = Arc::new(settings);
        let builder = Builder::new(Arc::clone(&settings));
        Arc::new(Self {
            checkers: CheckerPool::new(Arc::clone(&settings), Arc::clone(&builder)),
            builder,
            settings,
            backends: Default::default(),
            workers: Mutex::default(),
        })
    }

    /// A backend's devices. They are looked for once.
    pub async fn discover(&self, backend: Backend) -> Arc<Discovery> {
        let state = &self.backends[backend as usize];
        let search = async {
            let nothing = Discovery { backend, runtime: None, devices: Vec::new(), failure: None };
            if backend == Backend::Host {
                return host::discovery();
            }
            let asked = async {
                let mut worker = Worker::start(&self.settings, backend).await?;
                let discovery: Discovery = worker.ask(&WorkerRequest::Discover).await?;
                *state.spare.lock().await = Some(worker).filter(|_| !discovery.devices.is_empty());
                Ok(discovery)
            };
            asked.await.unwrap_or_else(|error: helper::HelperError| Discovery {
                failure: Some(format!("while listing its devices it {}", error.with_output())),
                ..nothing
            })
        };
        Arc::clone(state.discovery.get_or_init(|| async { Arc::new(search.await) }).await)
    }

    pub async fn discover_all(&self, backends: &[Backend]) -> Vec<Arc<Discovery>> {
        join_all(backends.iter().map(|backend| self.discover(*backend))).await
    }

    /// The compiler that serves a backend, or why there is none.
    pub async fn toolchain(&self, backend: Backend) -> Result<ToolchainInfo, String> {
        self.builder.compilers.toolchain(&*self.discover(backend).await).await
    }

    /// Compiles for any target, whether or not there is such a device.
    pub async fn build(&self, target: &Target, units: &[Unit]) -> Vec<Build> {
        join_all(
            self.builder.start(self.discover(target.backend).await, target, units, false).await,
        )
        .await
    }

    /// Asks a device's runtime about a kernel, without running it.
    pub async fn probe(
        &self,
        device: &DeviceInfo,
        program: Arc<Program>,
        kernel: String,
        dynamic_shared: u32,
    ) -> Result<Probe, String> {
        self.consult(device, &WorkerRequest::Probe { program, kernel, dynamic_shared }).await?
    }

    /// Sends one request to the device's worker, and returns the reply.
    async fn consult<R: DeserializeOwned>(
        &self,
        device: &DeviceInfo,
        request: &WorkerRequest,
    ) -> Result<R, String> {
        let slot = self.slot(device.id);
        let mut slot = slot.lock().await;
        let mut worker = self.take_worker(&mut slot, device).await?;
        let reply = worker
            .ask(request)
            .await
            .map_err(|error| format!("the worker {}", error.with_output()))?;
        *slot = Some(worker);
        Ok(reply)
    }

    /// Each device's health as it is now. This starts no context on any of them.
    pub async fn health(&self, backend: Backend) -> Option<Vec<Option<Health>>> {
        let mut spare = self.backends[backend as usize].spare.lock().await;
        let mut worker = match spare.take() {
            Some(worker) => worker,
            None => Worker::start(&self.settings, backend).await.ok()?,
        };
        let health = worker.ask(&WorkerRequest::Health).await.ok()?;
        *spare = Some(worker);
        Some(health)
    }

    /// Waits until all that was compiled is in the cache.
    pub async fn flush(&self) {
        self.builder.storing.close();
        self.builder.storing.wait().await;
    }

    /// Only the first warning is kept: one full disk makes several things fail.
    pub fn warn(&self, warning: String) {
        let _ = self.builder.warning.set(warning);
    }

    /// Something that went wrong without stopping anything, such as a cache that cannot be written.
    pub fn warning(&self) -> Option<&str> {
        self.builder.warning.get().map(String::as_str)
    }

    fn slot(&self, device: DeviceId) -> Arc<Slot> {
        Arc::clone(lock(&self.workers).entry(device).or_default())
    }

    /// The device's warm worker, or else a new one. The caller puts it back if it is still sound.
    async fn take_worker(
        &self,
        slot: &mut Option<Worker>,
        device: &DeviceInfo,
    ) -> Result<Worker, String> {
        if let Some(worker) = slot.take().and_then(Worker::if_alive) {
            return Ok(worker);
        }
        let spare = self.backends[device.backend as usize]
            .spare
            .lock()
            .await
            .take()
            .and_then(Worker::if_alive);
        let targets = self
            .discover(device.backend)
            .await
            .devices
            .iter()
            .map(|gpu| gpu.target.clone())
            .collect();
        let opened = async {
            let mut worker = match spare {
                Some(worker) => worker,
                None => Worker::start(&self.settings, device.backend).await?,
            };
            let opened: Result<(), String> = worker
                .ask(&WorkerRequest::Open { device: Box::new(device.clone()), targets })
                .await?;
            Ok(opened.map(|()| worker))
        };
        let opened = opened.await.unwrap_or_else(|error: helper::HelperError| {
            Err(format!("the worker {}", error.with_output()))
        });
        opened.map_err(|why| format!("cannot open {}: {why}", device.id))
    }
}
