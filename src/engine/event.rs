//! What a run tells its front end.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::device::DeviceId;
use crate::execute::{Outcome, Repeats, SharedUse};
use crate::scenario::{Case, Variant};

#[derive(Debug)]
pub enum Event {
    /// A case has started, or made progress.
    Reached(Case, DeviceId, Stage),
    /// A GPU's result, while the host is still checking the case. [`Self::Finished`] follows.
    Answered(Case, Arc<CaseResult>),
    /// The final result. Every case gets exactly one, unless the run is dropped.
    Finished(Case, Arc<CaseResult>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The case is running. With `--repeat`, this counts the runs so far.
    Running(Repeats),
    /// A search for the limit is trying this much shared memory.
    Trying(SharedUse),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseResult {
    pub id: String,
    pub scenario: String,
    pub variant: Variant,
    pub device: DeviceId,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// The reason that the user's list gives for expecting this case to fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected_failure: Option<String>,
    /// The scenario's file, unless it is built in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The command that runs this case again, unless it passed or was skipped.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rerun: Option<String>,
}

/// The `not_checked` reason in an [`Event::Answered`].
pub const STILL_CHECKING: &str = "the host has not finished with it";
