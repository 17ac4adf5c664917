//! A bounded pool of compiler processes.

use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use tokio::sync::{OnceCell, Semaphore};

use super::helper::{Helper, HelperError};
use super::protocol::{CompilerRequest, Role};
use super::settings::Settings;
use crate::compile::{BuildError, Program, Target, ToolchainInfo, Unit};
use crate::device::Discovery;
use crate::sync::lock;

pub type Build = Result<Arc<Program>, BuildError>;

const MAX_BY_DEFAULT: usize = 16;

pub struct Compilers {
    settings: Arc<Settings>,
    pub size: usize,
    permits: Semaphore,
    /// By backend.
    idle: Mutex<[Vec<Helper>; 3]>,
    toolchains: [OnceCell<Result<ToolchainInfo, String>>; 3],
}

impl Compilers {
    pub fn new(settings: Arc<Settings>) -> Self {
        let size = match settings.limits.compilers {
            0 => std::thread::available_parallelism().map_or(1, usize::from).min(MAX_BY_DEFAULT),
            chosen => chosen.into(),
        };
        Self {
            settings,
            size,
            permits: Semaphore::new(size),
            idle: Mutex::default(),
            toolchains: Default::default(),
        }
    }

    pub async fn toolchain(&self, backend: &Discovery) -> Result<ToolchainInfo, String> {
        let describe = || async {
            self.ask(backend, &CompilerRequest::Describe)
                .await
                .unwrap_or_else(|error| Err(complaint(&error)))
        };
        self.toolchains[backend.backend as usize].get_or_init(describe).await.clone()
    }

    pub async fn build(&self, backend: &Discovery, target: &Target, unit: Unit) -> Build {
        match self
            .ask::<Result<Program, _>>(backend, &CompilerRequest::Build(target.clone(), unit))
            .await
        {
            Ok(built) => built.map(Arc::new),
            // Splitting a batch that hangs would only wait many times over.
            Err(error) if error.timed_out => Err(BuildError::Toolchain(complaint(&error))),
            Err(error) => Err(BuildError::Rejected {
                log: format!("error: {}\n{}", complaint(&error), error.output),
            }),
        }
    }

    async fn ask<R: DeserializeOwned>(
        &self,
        backend: &Discovery,
        request: &CompilerRequest,
    ) -> Result<R, HelperError> {
        let permit = self.permits.acquire().await;
        let warm = lock(&self.idle)[backend.backend as usize]
            .pop()
            .and_then(|mut helper| helper.is_alive().then_some(helper));
        let mut helper = match warm {
            Some(helper) => helper,
            None => {
                Helper::start(
                    &self.settings,
                    Role::Compiler(backend.library().map(Path::to_owned)),
                    backend.backend,
                )
                .await?
            }
        };
        let reply = helper.ask(request, self.settings.limits.compile_timeout).await?;

        let mut idle = lock(&self.idle);
        idle[backend.backend as usize].push(helper);
        drop(permit);
        // A compiler holds hundreds of megabytes. When all is quiet, keep only one warm for the next edit.
        if self.permits.available_permits() == self.size {
            for helpers in idle.iter_mut() {
                helpers.drain(..helpers.len().saturating_sub(1));
            }
        }
        Ok(reply)
    }
}

fn complaint(error: &HelperError) -> String {
    format!("the compiler {}", error.with_output())
}
