//! Running one case on one device, and judging it.
//!
//! A worker process makes the case's plan and interprets it, which gives [`Observations`]. Its
//! parent adds what only it can see, such as a crash, and asks the [`judge`] for the verdict.
//!
//! Some terms that are used throughout:
//!
//! A *guard* is a band of known values on each side of a buffer. A kernel that goes past the end
//! changes them, or lets them into its result.
//!
//! *Poison* is the byte that fills a buffer with no initial contents, so that an element which was
//! never written stands out.
//!
//! A *check* compares one buffer or answer with what the scenario expects. The *checker* is
//! something else: it watches every memory access on the host for races and similar bugs.
//!
//! The *reference* is the same case run on the CPU, for `expect = { same_as = "host" }`.

mod compare;
mod contents;
mod guards;
mod interpreter;
mod judge;
mod measure;
mod metric;
mod outcome;
mod procedure;
mod runner;
mod runs;
mod sampling;
mod trace;

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use self::judge::judge;
use self::runner::Runner;
use crate::Value;
use crate::compile::Program;
use crate::device::command::{KernelId, Question};
use crate::device::host::Host;
use crate::device::{
    self, CheckerOptions, Coverage, Device, DeviceError, DeviceInfo, Finding, KernelAttributes,
    Launch,
};
use crate::scenario::recipe::Recipe;
use crate::scenario::{Case, ElementCache, Origin, Variant};

pub use self::compare::expected_elements;
pub use self::guards::{GUARD_BYTES, GuardValues, Guards};
pub use self::judge::add_findings;
pub use self::judge::{Observation, Observations, Rules, Stop};
pub use self::metric::{Metric, MetricUnit};
pub use self::outcome::{
    Check, LargestError, Mismatch, Mismatches, Outcome, Repeats, SharedUse, Status, StepResult,
    StepStatus, Timing, ValueSource,
};
pub use self::runner::PreparedPlan;

/// A case with no checks is an error. When the checker alone decides a case, a placeholder check
/// with this name is added, so that the case can pass.
const NO_FINDINGS: &str = "the checker's findings";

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

/// A worker's reply to a job: what it observed, and the rules to judge that by.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Execution {
    pub rules: Rules,
    pub observations: Observations,
    pub details: Details,
    /// Whether the process may have been damaged, and must not run another case.
    pub tainted: bool,
}

/// The facts about a case that go into its outcome but do not affect the verdict.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Details {
    pub measured: IndexMap<String, Value>,
    pub kernel: Option<KernelAttributes>,
    pub kernels: IndexMap<String, KernelAttributes>,
    pub launch: Option<Launch>,
    pub shared: Option<SharedUse>,
    pub time: Option<Timing>,
    pub metrics: Vec<Metric>,
    pub notes: Vec<String>,
    pub steps: Vec<StepResult>,
    pub second_run: bool,
    pub coverage: Option<Coverage>,
}

impl Execution {
    /// Stops the checker, if it is running, and adds what it found.
    ///
    /// This is called after a plan's first run, because the findings decide whether there is a
    /// second. It is called again when the case ends, for a procedure or a case that stopped early.
    fn take_findings(&mut self, device: &mut dyn Device) {
        let Some(checked) = device.finish_checking() else { return };
        let observed = &mut self.observations;
        if checked.findings.iter().any(Finding::stops_thread) {
            observed.checks.clear();
            self.details.time = None;
        }
        if observed.checks.len() > 1 || !checked.findings.is_empty() {
            observed.checks.retain(|observation| observation.check.name != NO_FINDINGS);
        }
        observed.findings = checked.findings;
        self.details.coverage = Some(checked.coverage);
    }

    /// Judges the observations, and adds the details to the verdict.
    pub fn outcome(self) -> Outcome {
        let verdict = judge(&self.rules, &self.observations);
        let details = self.details;
        Outcome {
            checks: self.observations.checks.into_iter().map(|observed| observed.check).collect(),
            measured: details.measured,
            kernel: details.kernel,
            kernels: details.kernels,
            launch: details.launch,
            shared: details.shared,
            time: details.time,
            metrics: details.metrics,
            notes: details.notes,
            steps: details.steps,
            second_run: details.second_run,
            coverage: details.coverage,
            ..verdict
        }
    }
}

/// What the runtime says of a loaded kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub attributes: KernelAttributes,
    /// Block sizes, each with how many such blocks a multiprocessor holds.
    pub resident_blocks: Vec<(u32, u32)>,
}

/// An open device, inside a worker.
pub struct Executor {
    device: Box<dyn Device>,
    /// A copy, which expressions can read while the device is at work.
    info: DeviceInfo,
    elements: Rc<ElementCache>,
}

impl Executor {
    pub fn new(device: Box<dyn Device>) -> Self {
        Self { info: device.info().clone(), device, elements: Rc::default() }
    }

    pub fn run(&mut self, job: &Job, programs: &Programs, report: &dyn Fn(Progress)) -> Execution {
        let mut stand_in = job.stands_in_for.as_deref().map(|info| Self {
            elements: Rc::clone(&self.elements),
            ..Self::new(Box::new(Host::new(info.clone())))
        });
        let executor = stand_in.as_mut().unwrap_or(self);
        if let Some(checking) = job.checking {
            let recipe = Arc::clone(&job.recipe);
            executor
                .device
                .start_checking(checking, Box::new(move |finding| recipe.allows(finding)));
        }
        let mut execution = Execution::default();
        let ended =
            Runner::start(executor, job, programs, report, &mut execution, |runner| runner.run());
        execution.take_findings(&mut *executor.device);
        execution.observations.stop = ended.err().or(execution.observations.stop);
        execution.tainted |= matches!(execution.observations.stop, Some(Stop::Crash(_)));
        execution
    }

    /// Makes the plans that a reproducer prints, and hands each to `visit`. They are not run, so a
    /// case that crashes has plans too. Only a procedure must run, to find out what its plans are.
    pub fn visit_plans(
        &mut self,
        job: &Job,
        programs: &Programs,
        visit: impl FnMut(PreparedPlan<'_, '_>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        Runner::start(self, job, programs, &drop, &mut Execution::default(), |runner| {
            runner.visit_plans(visit)
        })
    }

    /// Asks the runtime about a kernel without running it.
    pub fn probe(
        &mut self,
        program: &Arc<Program>,
        name: &str,
        shared: u32,
    ) -> device::Result<Probe> {
        let kernel = kernel_id(program, name)?;
        self.device.load(program)?;
        let attributes = self.device.attributes(kernel)?;
        let wave = self.info.wave_size() as u32;
        let ask = |threads| {
            let blocks = self.device.ask(&Question::ResidentBlocks { kernel, threads, shared });
            Some((threads, blocks.ok()?.as_u64()? as u32))
        };
        let resident_blocks =
            (wave..=attributes.max_threads as u32).step_by(wave as usize).map_while(ask).collect();
        self.device.reset()?;
        Ok(Probe { attributes, resident_blocks })
    }
}

fn kernel_id(program: &Program, name: &str) -> device::Result<KernelId> {
    program
        .position_of(name)
        .map(KernelId)
        .ok_or_else(|| DeviceError::Refused(format!("the program has no kernel `{name}`")))
}
