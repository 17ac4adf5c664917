//! What the checker is asked to do, and what it finds.

use std::time::Duration;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dim;

/// How a device is to check a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckerOptions {
    /// How long accesses are watched for.
    pub budget: Duration,
    /// Whether the case runs on unwatched once the budget is spent, because its results are needed.
    /// Otherwise, or after a finding, the rest of it is left out.
    pub must_finish: bool,
}

/// Says whether the scenario allows findings of a kind in a buffer. Those are not reported.
pub type Allowed = Box<dyn Fn(FindingKind, Option<&str>) -> bool>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckerOutput {
    pub findings: Vec<Finding>,
    pub coverage: Coverage,
}

/// How far the checker got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Coverage {
    pub accesses: u64,
    /// The blocks that were watched to their end.
    pub blocks: u64,
    /// The blocks of all launches.
    pub total_blocks: u64,
    /// False if the time ran out first.
    pub complete: bool,
}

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
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FindingKind {
    /// An access outside a buffer or an array, or after a free.
    OutOfBounds,
    /// An access that its type's alignment forbids.
    Misaligned,
    /// Threads of a block wait at different barriers.
    Barrier,
    /// A mask names a lane that does not arrive, or the value of an absent lane reaches the result.
    Wave,
    /// Two threads reach one byte, one of them writes, and nothing orders them.
    Race,
    /// A read of memory that nothing wrote.
    Uninitialized,
}

/// One bug, however often it showed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub kind: FindingKind,
    pub message: String,
    /// How many times it was seen. The message and the sites describe the first.
    pub count: u64,
    /// The buffer, variable or array that it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub buffer: Option<String>,
    /// What usually mends it.
    pub fix: String,
    pub sites: Vec<Site>,
}

impl FindingKind {
    /// Whether the thread is stopped instead of making the access, so that values mean nothing.
    pub fn stops_thread(self) -> bool {
        matches!(self, Self::OutOfBounds | Self::Misaligned)
    }
}

impl Finding {
    /// `race at k.hip:4 and k.hip:7: write and read of …`.
    pub fn summary(&self) -> String {
        let places = self.sites.iter().map(|site| format!("{}:{}", site.file, site.line)).dedup();
        format!("{} at {}: {}", self.kind, places.format(" and "), self.message)
    }
}

/// One side of a finding: a thread at a line of the source, or a step at its line of the scenario.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// The source or scenario file, by a path that starts as the scenario's did on the command
    /// line.
    pub file: String,
    pub line: u32,
    /// What happens there, such as `read`, `write`, `atomic` or `barrier`.
    pub access: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<Dim>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub thread: Option<Dim>,
    /// The line itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
}
