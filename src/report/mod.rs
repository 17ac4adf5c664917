//! The record of a run: what ran, on what, and what came of it.

pub mod compare;
pub mod difference;
pub mod fleet;
mod history;
mod journal;
mod outliers;
mod problem;
mod read;
pub mod speed;
mod tally;

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::join_all;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use history::{History, LastStatus, LastStatuses};
pub use journal::Journal;
pub use problem::Problem;
pub use read::{BriefReport, BriefResult, is_report, reports_in};
pub use tally::Tally;

use crate::compile::INFLUENTIAL_VARIABLES;
use crate::device::DeviceInfo;
use crate::engine::{CaseResult, Engine};
use crate::execute::Status;
use crate::vendor::{Backend, host_name};

/// Rises only when a reader of the last format could misread this one.
pub const FORMAT: u32 = 1;

const TIME_IN_NAME: &str = "%Y%m%dT%H%M%S%.6fZ";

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
pub struct Report<R = Arc<CaseResult>> {
    pub format: u32,
    /// The version that wrote this.
    pub hipscope: String,
    #[schemars(with = "String")]
    pub created: jiff::Timestamp,
    /// The machine's name.
    pub host: String,
    /// The scheduler's job and task, such as `1234.0.7`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The operating system's release.
    pub system: String,
    /// False if the run was cut short.
    pub complete: bool,
    /// True if the run had `--failed`, and so repeats a part of an earlier one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_failed: bool,
    /// What went wrong outside any case. A run with a problem did not pass, whatever its results.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<Problem>,
    /// The GPU environment variables that were set.
    pub environment: BTreeMap<String, String>,
    pub compilers: Compilers,
    pub devices: Vec<DeviceInfo>,
    /// Absent from a list of devices.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub results: Option<Vec<R>>,
}

pub type Compilers = BTreeMap<Backend, Compiler>;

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
            task: ["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID"]
                .into_iter()
                .map_while(|name| env::var(name).ok())
                .reduce(|task, part| format!("{task}.{part}")),
            system: format!("Linux {}", rustix::system::uname().release().to_string_lossy()),
            complete: true,
            only_failed: false,
            problems: Vec::new(),
            environment: variables
                .filter_map(|name| Some(((*name).to_owned(), env::var(name).ok()?)))
                .collect(),
            compilers: BTreeMap::new(),
            devices,
            results: None,
        }
    }

    /// Names sort by time, and no two runs share one.
    fn file_name(&self) -> String {
        let task =
            self.task.as_ref().map(|task| format!("{}_", file_safe(task))).unwrap_or_default();
        format!(
            "{}_{}_{task}{}.json",
            self.created.strftime(TIME_IN_NAME),
            file_safe(&self.host),
            std::process::id()
        )
    }
}

impl<R> Report<R> {
    pub fn results(&self) -> &[R] {
        self.results.as_deref().unwrap_or_default()
    }

    /// Where it was made: `node7`, or `node7 task 1234.0.3`.
    pub fn node(&self) -> String {
        self.task
            .as_ref()
            .map_or_else(|| self.host.clone(), |task| format!("{} task {task}", self.host))
    }
}

/// The compiler of each backend that has one of `devices`.
pub async fn compilers(engine: &Engine, devices: &[DeviceInfo]) -> Compilers {
    let describe = async |backend| {
        engine
            .toolchain(backend)
            .await
            .ok()
            .map(|it| (backend, Compiler { version: it.version, path: it.path }))
    };
    join_all(devices.iter().map(|device| device.backend).unique().map(describe))
        .await
        .into_iter()
        .flatten()
        .collect()
}

/// Which results fail a run.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The statuses that `--fail-on` adds to the usual failures.
    pub also: Vec<Status>,
}

impl Policy {
    pub fn fails(&self, result: &CaseResult) -> bool {
        let status = result.outcome.status;
        if status.is_failure() {
            result.expected_failure.is_none()
        } else {
            self.also.contains(&status)
        }
    }
}

/// Whether [`Report::file_name`] could have given this. Any other file is the user's own.
fn is_run_name(name: &str) -> bool {
    let time = name.split_once('_').filter(|_| name.ends_with(".json")).map(|(time, _)| time);
    time.is_some_and(|time| jiff::fmt::strtime::parse(TIME_IN_NAME, time).is_ok())
}

fn file_safe(text: &str) -> String {
    text.replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-")
}
