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
mod execution;
mod executor;
mod guards;
mod interpreter;
mod job;
mod judge;
mod measure;
mod metric;
mod outcome;
mod procedure;
mod runner;
mod runs;
mod sampling;
mod trace;

pub use self::compare::expected_elements;
pub use self::execution::{Details, Execution};
pub use self::executor::{Executor, Probe};
pub use self::guards::{GUARD_BYTES, GuardValues, Guards};
pub use self::job::{Job, Phase, Programs, Progress};
pub use self::judge::{Observation, Observations, Stop, add_findings};
pub use self::metric::{Metric, MetricUnit};
pub use self::outcome::{
    Check, LargestError, Mismatch, Mismatches, Outcome, Repeats, SharedUse, Status, StepResult,
    StepStatus, Timing, ValueSource,
};
pub use self::runner::PreparedPlan;
