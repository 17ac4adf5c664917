//! What a worker is sent to run one case, and what it says while the case runs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::outcome::{SharedUse, StepResult};
use crate::compile::Program;
use crate::device::{CheckerOptions, DeviceInfo};
use crate::scenario::recipe::Recipe;
use crate::scenario::{Case, Origin, Variant};

/// Everything that a worker needs to know to run one case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub recipe: Arc<Recipe>,
    pub variant: Variant,
    pub kernels: Vec<String>,
    /// Whether to run it a second time, with other values in the guards.
    pub runs_twice: bool,
    /// Present if the case is to be timed, after it has been repeated for this long.
    pub warm_up: Option<Duration>,
    /// The folder to write the buffers to, as the first run leaves them.
    pub save_to: Option<PathBuf>,
    /// Present if the checker is to watch the first run. Only the host has a checker.
    pub checking: Option<CheckerOptions>,
    /// Whether a case with no expectation passes by having no finding.
    pub needs_no_expectation: bool,
    /// Makes the host imitate this GPU, with its properties and its wave size. A reference run then
    /// uses the other wave size, to show whether the result depends on it.
    pub stands_in_for: Option<Arc<DeviceInfo>>,
}

impl Job {
    /// A plain run of the case, which is neither timed nor checked.
    pub fn new(case: &Case) -> Self {
        Self {
            recipe: Arc::clone(&case.scenario.recipe),
            variant: case.variant(),
            kernels: case.kernels(),
            // The test suite already shows that the built-in kernels stay within their buffers.
            runs_twice: case.scenario.origin != Origin::BuiltIn,
            ..Self::default()
        }
    }

    /// This job for a case that the checker sees, which then needs no expectation of its own.
    /// `checking` is `None` if the checker runs in another worker.
    pub fn with_checker(self, checking: Option<CheckerOptions>) -> Self {
        Self { checking, needs_no_expectation: self.recipe.expects_nothing(), ..self }
    }
}

/// The code that a job needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Programs {
    pub device: Option<Arc<Program>>,
    /// The same kernels for the CPU, where the scenario compares with it.
    pub reference: Option<Arc<Program>>,
}

/// What a worker tells its parent while a case is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    /// A phase starts, and gets the whole time limit.
    Starting(Phase),
    /// hipscope is evaluating the scenario's expressions. That does not count against the time
    /// limit.
    Evaluating,
    /// The evaluation has ended, so time counts again.
    Resuming,
    /// The case's steps, sent ahead so that they can be shown even if the worker dies.
    Steps(Vec<StepResult>),
    /// The step with this index in [`Self::Steps`] is being issued for the first time.
    Reached(usize),
    /// A search for the limit is trying this much shared memory.
    Trying(SharedUse),
}

/// Which run of a case is in progress. Its plan is interpreted up to three times.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Phase {
    /// The run on the CPU that gives the expected values.
    Reference,
    First,
    /// The run with other values in the guards.
    Second,
    /// The part of the first or second run that repeats steps to time them.
    Timed,
}
