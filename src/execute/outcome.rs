//! What became of a case. These types are part of the report format.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Value;
use crate::device::{KernelAttributes, Launch};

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
    /// The likely cause of a failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
    /// Where a quirk or a hint is documented.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For a quirk, these still say what is portable.
    pub checks: Vec<Check>,
    pub measured: IndexMap<String, Value>,
    pub kernel: Option<KernelAttributes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launch>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shared: Option<SharedUse>,
    /// The kernel's own time, from device events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timing>,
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
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self {
            status,
            reason: reason.into(),
            hint: None,
            source: None,
            checks: Vec::new(),
            measured: IndexMap::new(),
            kernel: None,
            launch: None,
            shared: None,
            time: None,
            repeats: None,
            output: String::new(),
            log: String::new(),
        }
    }

    pub(super) fn measure(&mut self, name: &str, value: impl Into<Value>) {
        self.measured.insert(name.to_owned(), value.into());
    }

    /// Checks the lines that a kernel printed, which only the worker's parent can see.
    pub fn check_output(&mut self, expected: &[String]) {
        if expected.is_empty() || self.time.is_none() || self.status.is_failure() {
            return;
        }
        let mut printed: Vec<_> = self.output.lines().map(str::trim_end).collect();
        let mut take = |line: &&String| {
            printed
                .iter()
                .position(|it| *it == line.trim_end())
                .map(|at| printed.swap_remove(at))
                .is_none()
        };
        let check = match expected.iter().find(&mut take) {
            Some(missing) => {
                Check::new("output", false, format!("the line `{missing}`"), "no such line")
            }
            None => Check::equal(
                "output",
                crate::text::count(expected.len(), "line"),
                crate::text::count(expected.len(), "line"),
            ),
        };
        if !check.passed {
            (self.status, self.reason) = (Status::Fail, check.complaint());
        }
        self.checks.push(check);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    /// For a buffer, the first wrong element, or else the first few.
    pub expected: String,
    pub observed: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mismatches: Option<Mismatches>,
}

impl Check {
    pub fn new(name: &str, passed: bool, expected: impl ToString, observed: impl ToString) -> Self {
        Self {
            name: name.to_owned(),
            passed,
            expected: expected.to_string(),
            observed: observed.to_string(),
            mismatches: None,
        }
    }

    pub fn equal<T: PartialEq + ToString>(name: &str, expected: T, observed: T) -> Self {
        Self::new(name, expected == observed, expected, observed)
    }

    /// What is wrong, in a sentence.
    pub fn complaint(&self) -> String {
        let Self { name, expected, observed, .. } = self;
        let Some((all, first)) =
            self.mismatches.as_ref().and_then(|all| Some((all, all.first.first()?)))
        else {
            return format!("{name}: expected {expected}, observed {observed}");
        };
        let unwritten = if first.unwritten { " (never written)" } else { "" };
        let scale = if all.checked > 1 {
            format!("; {} of {} elements differ", all.count, all.checked)
        } else {
            String::new()
        };
        format!("{}: expected {expected}, observed {observed}{unwritten}{scale}", first.place)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Mismatches {
    pub count: usize,
    pub checked: usize,
    pub len: usize,
    /// The wrong elements in each of some equal parts of the buffer.
    pub map: Vec<usize>,
    /// For finite floats, the most steps between neighbouring values that a wrong one is off by.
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
        let (min_ns, max_ns, count) =
            (*nanoseconds.first()?, *nanoseconds.last()?, nanoseconds.len());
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
