//! The record of a run: what ran, on what, and what came of it.

pub mod repro;
mod tally;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use tally::Tally;

use crate::compile::INFLUENTIAL_VARIABLES;
use crate::device::DeviceInfo;
use crate::engine::{CaseResult, Engine};
use crate::vendor::Backend;

/// Rises only when a reader of the last format could misread this one.
pub const FORMAT: u32 = 1;

/// The variables that change what a runtime does. No other part of the environment is ever recorded.
const RUNTIME_VARIABLES: &[&str] = &[
    "ROCM_PATH",
    "HIP_PATH",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "CUDA_VISIBLE_DEVICES",
    "HSA_OVERRIDE_GFX_VERSION",
    "HSA_XNACK",
    "HSA_FORCE_FINE_GRAIN_PCIE",
    "HSA_ENABLE_SDMA",
    "HSA_ENABLE_DXG_DETECTION",
    "HIP_HOST_COHERENT",
    "HIP_LAUNCH_BLOCKING",
    "AMD_LOG_LEVEL",
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
];

/// A hipscope report: devices, and the results of a run on them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(title = "hipscope report")]
pub struct Report {
    pub format: u32,
    /// The version that wrote this.
    pub hipscope: String,
    #[schemars(with = "String")]
    pub created: jiff::Timestamp,
    /// The machine's name.
    pub host: String,
    /// False if the run was cut short.
    pub complete: bool,
    /// The GPU environment variables that were set.
    pub environment: BTreeMap<String, String>,
    pub compilers: BTreeMap<Backend, Compiler>,
    pub devices: Vec<DeviceInfo>,
    /// Absent from a list of devices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<Arc<CaseResult>>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compiler {
    pub version: String,
    pub path: PathBuf,
}

impl Report {
    /// Describes this machine as it is now, with no results.
    pub fn new(devices: Vec<DeviceInfo>) -> Self {
        let variables = RUNTIME_VARIABLES.iter().chain(INFLUENTIAL_VARIABLES);
        Self {
            format: FORMAT,
            hipscope: env!("CARGO_PKG_VERSION").into(),
            created: jiff::Timestamp::now(),
            host: host_name(),
            complete: true,
            environment: variables
                .filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?)))
                .collect(),
            compilers: BTreeMap::new(),
            devices,
            results: None,
        }
    }

    /// Adds the compiler of each backend that has a device here.
    pub async fn note_compilers(&mut self, engine: &Engine) {
        let backends =
            itertools::Itertools::unique(self.devices.iter().map(|device| device.backend));
        let describe = async |backend| {
            engine
                .toolchain(backend)
                .await
                .ok()
                .map(|it| (backend, Compiler { version: it.version, path: it.path }))
        };
        self.compilers =
            futures::future::join_all(backends.map(describe)).await.into_iter().flatten().collect();
    }

    pub fn results(&self) -> &[Arc<CaseResult>] {
        self.results.as_deref().unwrap_or_default()
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// The text without this user's home path, name and host name, for pasting in public.
pub fn anonymous(text: &str) -> String {
    let home = env::home_dir().map(|home| home.to_string_lossy().trim_end_matches('/').to_owned());
    let host = host_name();
    let secrets = [
        (home, "~"),
        (Some(host.clone()), "<host>"),
        (host.split('.').next().map(str::to_owned), "<host>"),
        (env::var("USER").ok(), "<user>"),
        (env::var("LOGNAME").ok(), "<user>"),
    ];
    secrets
        .into_iter()
        .filter_map(|(secret, mask)| Some((secret.filter(|it| !it.is_empty())?, mask)))
        .fold(text.to_owned(), |text, (secret, mask)| {
            // Only whole words, so that a user called `max` leaves `max_threads` alone.
            let in_word = |c: char| c.is_alphanumeric() || c == '_';
            let mut parts = text.split(&secret);
            let first = parts.next().unwrap_or_default().to_owned();
            parts.fold(first, |done, part| {
                let is_whole = !part.starts_with(in_word)
                    && (secret.starts_with('/') || !done.ends_with(in_word));
                done + if is_whole { mask } else { &secret } + part
            })
        })
}
