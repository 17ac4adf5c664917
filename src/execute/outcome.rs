//! What became of a case. These types are part of the report format.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Metric;
use crate::Value;
use crate::device::{Coverage, Finding, KernelAttributes, Launch};

/// From best to worst.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::EnumCount,
    strum::VariantArray,
    clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// Every check held.
    Pass,
    /// Not the portable result, but the documented one.
    Quirk,
    /// Cannot run here.
    Skip,
    /// A check did not hold.
    Fail,
    /// Did not compile, or a call failed.
    Error,
    /// The kernel faulted, or the worker died.
    Crash,
    /// Ran for too long.
    Timeout,
}

impl Status {
    pub fn is_failure(self) -> bool {
        self >= Self::Fail
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Quirk => "▲",
            Self::Skip => "–",
            Self::Fail => "✗",
            Self::Error => "!",
            Self::Crash => "‼",
            Self::Timeout => "◷",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    /// Empty only for a pass.
    pub reason: String,
    /// Whether a quirk is a known bug in the runtime.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bug: bool,
    /// The likely cause of a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Where a quirk or a hint is documented.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What the checker found on the host. Each makes the case fail.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// How far the checker got, if it ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coverage: Option<Coverage>,
    /// Why the checker could not run, where it was meant to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_checked: Option<String>,
    /// Remarks on the result that do not make it a failure.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The comparisons with the portable result. For a quirk, they show how it differs from that.
    pub checks: Vec<Check>,
    /// Whether the checks are those of the second run, which has other values just outside the buffers.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub second_run: bool,
    pub measured: IndexMap<String, Value>,
    pub kernel: Option<KernelAttributes>,
    /// Every kernel by its name, if the case has more than one.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub kernels: IndexMap<String, KernelAttributes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<SharedUse>,
    /// For a scenario of steps, those that this case has, in the order of the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<StepResult>,
    /// The time of the launch, or of all the steps, from device events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timing>,
    /// What `bench` measured. The first is the one to show; the others are the same samples in other units.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// The problem that the case solves, such as `n=4096`. `bench` ranks the cases of one scenario
    /// and device that solve the same one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub work: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
    /// What the kernel and the runtime printed.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// What the compiler said, or the line of the scenario at fault.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

impl Outcome {
    /// How a note starts that says why `bench` has no time for a case.
    pub const NOT_TIMED: &str = "not timed: ";

    /// The metric by which the case is ranked and compared, if it was timed.
    pub fn headline(&self) -> Option<&Metric> {
        self.metrics.first()
    }

    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
            bug: false,
            hint: None,
            source: None,
            findings: Vec::new(),
            coverage: None,
            not_checked: None,
            notes: Vec::new(),
            checks: Vec::new(),
            second_run: false,
            measured: IndexMap::new(),
            kernel: None,
            kernels: IndexMap::new(),
            launch: None,
            shared: None,
            steps: Vec::new(),
            time: None,
            metrics: Vec::new(),
            work: None,
            repeats: None,
            output: String::new(),
            log: String::new(),
        }
    }

    /// The index of the step where the case went wrong, or else where it stopped.
    pub fn decisive_step(&self) -> Option<usize> {
        let mut steps = self.steps.iter();
        // A crash or a timeout says more than a check that failed before it.
        let is_reason =
            |step: &StepResult| !step.reason.is_empty() && step.reason.starts_with(&self.reason);
        steps.clone().position(is_reason).or_else(|| steps.position(|step| !step.reason.is_empty()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    /// For a buffer, the first wrong element, or else the first few.
    pub expected: String,
    pub observed: String,
    /// More on a failure, such as the step and the round of a loop that it came in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatches: Option<Mismatches>,
    /// For a check with a tolerance, whether or not it passed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub largest_error: Option<LargestError>,
}

/// The largest error of any finite value, in each of the three kinds of tolerance.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LargestError {
    pub abs: f64,
    /// The largest relative error, among the values that were not expected to be zero.
    pub rel: f64,
    pub ulp: u64,
}

impl LargestError {
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            abs: self.abs.max(other.abs),
            rel: self.rel.max(other.rel),
            ulp: self.ulp.max(other.ulp),
        }
    }
}

impl Check {
    pub fn new(name: &str, passed: bool, expected: impl ToString, observed: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            passed,
            expected: expected.to_string(),
            observed: observed.to_string(),
            context: None,
            mismatches: None,
            largest_error: None,
        }
    }

    pub fn equal<T: PartialEq + ToString>(name: &str, expected: T, observed: T) -> Self {
        Self::new(name, expected == observed, expected, observed)
    }

    /// What is wrong, in a sentence.
    pub fn complaint(&self) -> String {
        let Self { name, expected, observed, .. } = self;
        let context =
            self.context.as_ref().map(|context| format!(" ({context})")).unwrap_or_default();
        let Some((all, first)) =
            self.mismatches.as_ref().and_then(|all| Some((all, all.first.first()?)))
        else {
            return format!("{name}: expected {expected}, observed {observed}{context}");
        };
        let origin = first.origin().map(|origin| format!(" ({origin})")).unwrap_or_default();
        let scale = if all.checked > 1 {
            format!("; {} of {} elements differ", all.count, all.checked)
        } else {
            String::new()
        };
        format!("{}: expected {expected}, observed {observed}{origin}{scale}{context}", first.place)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mismatches {
    pub count: usize,
    pub checked: usize,
    pub len: usize,
    /// Where the wrong elements are: their number in each equal part of the buffer.
    pub map: Vec<usize>,
    /// For finite floats, the largest error of a wrong value, in units in the last place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_ulp: Option<u64>,
    pub first: Vec<Mismatch>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mismatch {
    /// Such as `out[3].w`.
    pub place: String,
    pub expected: String,
    pub observed: String,
    pub expected_bits: String,
    pub observed_bits: String,
    /// Whether the place still holds the poison that the buffer was filled with.
    pub unwritten: bool,
    /// Where the observed value must have been read from, if it gives that away.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<ValueSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ValueSource {
    /// Memory that nothing had written.
    Poison,
    /// Just outside a buffer.
    Guard,
}

impl Mismatch {
    /// What the observed value tells of how it came to be there.
    pub fn origin(&self) -> Option<&'static str> {
        match self.from {
            _ if self.unwritten => Some("never written"),
            Some(ValueSource::Poison) => Some("poison, read from memory that nothing wrote"),
            Some(ValueSource::Guard) => Some("a guard's value, read from outside a buffer"),
            None => None,
        }
    }
}

/// One step of a scenario, over all the rounds of its loops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StepResult {
    /// The step's line in the scenario's file.
    pub line: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The stream that its work goes to. It is absent for what the CPU does itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stream: Option<String>,
    /// The streams whose earlier work it waits for, as a `wait` or a `sync` does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waits_for: Vec<String>,
    /// The graph that it is captured into, rather than being run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub graph: Option<String>,
    /// The HIP call that the step makes, or else a word such as `check`.
    pub call: String,
    /// What the call is made on, as in its first round.
    pub subject: String,
    /// The number of rounds in the plan.
    pub count: u32,
    pub status: StepStatus,
    /// Why the case failed or stopped here.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StepStatus {
    Done,
    Failed,
    /// The case stopped before it.
    Unreached,
}

impl StepResult {
    pub fn new(line: u32, call: &str, subject: String) -> Self {
        Self {
            line,
            name: None,
            stream: None,
            waits_for: Vec::new(),
            graph: None,
            call: call.to_owned(),
            subject,
            count: 0,
            status: StepStatus::Unreached,
            reason: String::new(),
        }
    }

    pub fn is_launch(&self) -> bool {
        self.call.starts_with("hipModuleLaunch")
    }

    pub fn stop(&mut self, status: StepStatus, reason: String) {
        self.status = status;
        self.reason = reason;
    }
}

/// One block's shared memory, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SharedUse {
    #[serde(rename = "static")]
    pub fixed: u64,
    pub dynamic: u64,
    pub limit: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    pub median_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

impl Timing {
    pub fn of(nanoseconds: &mut [u64]) -> Option<Self> {
        nanoseconds.sort_unstable();
        let min_ns = *nanoseconds.first()?;
        let max_ns = *nanoseconds.last()?;
        let count = nanoseconds.len();
        Some(Self {
            median_ns: nanoseconds[(count - 1) / 2].midpoint(nanoseconds[count / 2]),
            min_ns,
            max_ns,
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Repeats {
    pub runs: u32,
    pub failures: u32,
}
