//! Running one case on one device and judging it. This happens in a worker process.

mod buffer;
mod capture;
mod compare;
mod judge;
mod launch;
mod outcome;
mod procedure;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use buffer::GUARD_BYTES;
pub use capture::{Capture, Captured, CapturedBuffer, Expectation, capture};
pub use outcome::{Check, Mismatch, Mismatches, Outcome, Repeats, SharedUse, Status, Timing};

use crate::compile::{Kernel, Program};
use crate::device::{Device, DeviceError, Function, KernelAttributes};
use crate::document::Mistake;
use crate::scenario::Variant;
use crate::scenario::expr::Fault;
use crate::scenario::recipe::Recipe;
use crate::vendor::CallError;

/// One case, as a worker is told of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub recipe: Arc<Recipe>,
    pub variant: Variant,
    pub kernels: Vec<String>,
}

/// The code that a job needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Programs {
    pub device: Option<Arc<Program>>,
    /// The same kernel for the CPU, where the scenario compares with it.
    pub reference: Option<Arc<Program>>,
}

/// What a case is doing before it ends.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// The kernel is running on the CPU, to be compared with.
    Reference,
    /// That is done, and the device's turn has come.
    Device,
    /// A search for the limit is trying this much shared memory.
    Trying(SharedUse),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finish {
    pub outcome: Outcome,
    /// The place in the scenario's file that caused an `error`.
    pub mistake: Option<Mistake>,
    /// Whether the process may have been damaged, and must not run another case.
    pub tainted: bool,
}

/// What the runtime says of a loaded kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub attributes: KernelAttributes,
    /// Block sizes, each with how many such blocks a multiprocessor holds.
    pub resident_blocks: Vec<(u32, u32)>,
}

/// Why a case ended before it could be judged.
#[derive(Debug, thiserror::Error)]
enum Stop {
    #[error("{0}")]
    Skip(String),
    #[error("{0}")]
    Error(String),
    #[error(transparent)]
    Device(#[from] DeviceError),
    #[error(transparent)]
    Expression(#[from] Fault),
}

impl From<Mistake> for Stop {
    fn from(mistake: Mistake) -> Self {
        Self::Expression(mistake.into())
    }
}

impl Stop {
    fn status(&self) -> Status {
        match self {
            Self::Skip(_) | Self::Expression(Fault::Absent(_)) => Status::Skip,
            Self::Device(
                DeviceError::Unsupported(_) | DeviceError::Call(CallError::Missing(_)),
            ) => Status::Skip,
            Self::Device(DeviceError::Violation(_)) => Status::Fail,
            Self::Device(DeviceError::Fault(_)) => Status::Crash,
            _ => Status::Error,
        }
    }
}

/// A case in progress. What it has learned stays in `outcome` even if it stops early.
struct Execution<'a> {
    device: &'a dyn Device,
    job: &'a Job,
    programs: &'a Programs,
    report: &'a dyn Fn(Progress),
    outcome: Outcome,
    /// Whether the case has left a mark on the process, such as a write outside its buffers.
    tainted: bool,
}

pub fn run(
    device: &dyn Device,
    job: &Job,
    programs: &Programs,
    report: &dyn Fn(Progress),
) -> Finish {
    let mut execution = Execution {
        device,
        job,
        programs,
        report,
        outcome: Outcome::new(Status::Error, ""),
        tainted: false,
    };
    let ended = match job.recipe.procedure {
        Some(procedure) => execution.run_procedure(procedure),
        None => execution.run_launch(),
    };
    let Execution { mut outcome, tainted, .. } = execution;
    let mut mistake = None;
    if let Err(stop) = ended {
        (outcome.status, outcome.reason) =
            match (stop.status(), outcome.checks.iter().find(|check| !check.passed)) {
                // That one check cannot be made here does not excuse another that failed.
                (Status::Skip, Some(failed)) => (Status::Fail, failed.complaint()),
                (status, _) => (status, stop.to_string()),
            };
        if let Stop::Expression(Fault::Mistake(found)) = stop {
            mistake = Some(found);
        }
    }
    let broken = || device.gpu().is_some_and(|gpu| !gpu.is_healthy());
    let tainted =
        tainted || outcome.status == Status::Crash || (outcome.status.is_failure() && broken());
    Finish { outcome, mistake, tainted }
}

/// Asks the runtime about a kernel without running it.
pub fn probe(
    device: &dyn Device,
    program: &Program,
    kernel: &str,
    dynamic_shared: u32,
) -> Result<Probe, String> {
    let ask = || {
        let function = device.load(program, find_kernel(program, kernel)?)?;
        let attributes = function.attributes()?;
        if dynamic_shared > 0 {
            function.allow_dynamic_shared(dynamic_shared)?;
        }
        let wave = device.info().number("warp_size").unwrap_or(32) as usize;
        let sizes = (wave as u32..=attributes.max_threads as u32).step_by(wave);
        let resident_blocks = sizes
            .map_while(|threads| {
                Some((threads, function.resident_blocks(threads, dynamic_shared).ok()?))
            })
            .collect();
        Ok(Probe { attributes, resident_blocks })
    };
    ask().map_err(|stop: Stop| stop.to_string())
}

fn find_kernel<'a>(program: &'a Program, name: &str) -> Result<&'a Kernel, Stop> {
    program.kernel(name).ok_or_else(|| Stop::Error(format!("the program has no kernel `{name}`")))
}

impl<'a> Execution<'a> {
    /// The `index`th kernel that the scenario names.
    fn kernel(&self, index: usize) -> Result<(&'a Program, &'a Kernel), Stop> {
        let named = self.programs.device.as_deref().zip(self.job.kernels.get(index));
        let (program, name) = named.ok_or_else(|| {
            Stop::Error("the scenario names too few kernels for its procedure".into())
        })?;
        Ok((program, find_kernel(program, name)?))
    }

    fn load(&mut self) -> Result<(Box<dyn Function>, KernelAttributes), Stop> {
        self.load_kernel(0)
    }

    /// Loads a kernel, and records its attributes.
    fn load_kernel(&mut self, index: usize) -> Result<(Box<dyn Function>, KernelAttributes), Stop> {
        let (program, kernel) = self.kernel(index)?;
        let function = self.device.load(program, kernel)?;
        let attributes = function.attributes()?;
        self.outcome.kernel = Some(attributes.clone());
        self.outcome.shared = self.shared_use(&attributes, 0);
        Ok((function, attributes))
    }

    /// The opt-in limit counts only for a launch that needs it.
    fn shared_use(&self, attributes: &KernelAttributes, dynamic: u32) -> Option<SharedUse> {
        let (info, fixed, dynamic) =
            (self.device.info(), attributes.static_shared, u64::from(dynamic));
        let limit = info
            .number("max_shared_per_block")
            .filter(|limit| fixed + dynamic <= *limit)
            .or(info.shared_limit())?;
        Some(SharedUse { fixed, dynamic, limit })
    }
}
