//! What the commands share: the configuration, the engine and the choice of devices.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context as _, Result, bail};
use itertools::Itertools;

use super::exit::NoDevice;
use super::{args, output};
use crate::config::Config;
use crate::device::{DeviceId, DeviceInfo};
use crate::engine::{Engine, Settings};
use crate::present::doctor::{diagnosis, why_absent};
use crate::present::styled::{Line, Tone};
use crate::scenario::ExpectedFailures;
use crate::vendor::{Backend, Paths};

pub struct Invocation {
    pub config: Config,
    pub engine: Arc<Engine>,
}

impl Invocation {
    pub fn new(
        config: Option<&Path>,
        expected_failures: Option<&Path>,
        paths: Paths,
        use_cache: bool,
        run: Option<&args::Run>,
    ) -> Result<Self> {
        let mut config = Config::load(config)?;
        config.paths = paths.or(config.paths);
        let binary = std::env::current_exe().context("cannot find hipscope's own binary")?;
        let mut settings = Settings::new(&config, binary);
        settings.save_buffers = run.and_then(|run| run.save_buffers.clone());
        if !use_cache {
            settings.cache = None;
        }
        if let Some(path) = expected_failures {
            settings.expected = ExpectedFailures::load(path)?;
        }
        Ok(Self { engine: Engine::new(settings), config })
    }

    /// The devices that were asked for, or else every GPU. The host is never a fallback, so that a
    /// CI job whose GPU has vanished fails.
    pub async fn devices(&self, wanted: &[DeviceId]) -> Result<Vec<DeviceInfo>> {
        let backends = if wanted.is_empty() {
            Backend::GPUS.into()
        } else {
            wanted.iter().map(|id| id.backend).unique().collect_vec()
        };
        let found = self.engine.discover_all(&backends).await;
        let devices = found.iter().flat_map(|found| &found.devices);
        let absent = |what: String, advice: &str| {
            let why = why_absent(&found).into_iter().chain([Line::of(Tone::Dim, advice)]).collect();
            NoDevice { what, why, diagnosis: diagnosis(&found) }
        };
        if let Some(missing) =
            wanted.iter().find(|id| !devices.clone().any(|device| device.id == **id))
        {
            bail!(absent(
                format!("there is no device {missing}"),
                "`hipscope devices` lists those that there are."
            ));
        }
        let chosen = devices
            .filter(|device| wanted.is_empty() || wanted.contains(&device.id))
            .cloned()
            .collect_vec();
        if chosen.is_empty() {
            bail!(absent(
                "no GPU was found".into(),
                "To run on the CPU instead, add --device host."
            ));
        }
        for silent in
            found.iter().filter(|found| found.runtime.is_none() && found.backend != Backend::Host)
        {
            output::diagnostic(
                "warning",
                &format!(
                    "{} was left out: {}",
                    silent.backend.title(),
                    silent.failure.as_deref().unwrap_or_default()
                ),
            );
        }
        Ok(chosen)
    }
}
