//! What a run tells its front end.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::device::DeviceId;
use crate::execute::{Outcome, Repeats, SharedUse};
use crate::scenario::{Case, Variant};

#[derive(Debug)]
pub enum Event {
    Reached(Case, DeviceId, Stage),
    /// What a GPU gave, while the host is still checking the case.
    Answered(Case, Arc<CaseResult>),
    /// Every case gets exactly one, unless the run is dropped.
    Finished(Case, Arc<CaseResult>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// With the repeats that are done.
    Running(Repeats),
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

/// Why a GPU's early answer is not checked.
pub const STILL_CHECKING: &str = "the host has not finished with it";
