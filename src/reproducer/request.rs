//! What a worker needs in order to write a reproducer.

use serde::{Deserialize, Serialize};

use crate::compile::Unit;
use crate::execute::{Job, Outcome, Programs};

#[derive(Debug, Serialize, Deserialize)]
pub struct Request {
    pub job: Job,
    pub programs: Programs,
    /// The kernels with their options as HIP spells them, if the case has any.
    pub unit: Option<Unit>,
    /// The options with which hipRTC found AMD's own headers.
    pub header_options: Vec<String>,
    /// What came of the case, which decides what the program has to show.
    pub outcome: Outcome,
    /// The number of the GPU that the program uses.
    pub device: u16,
}
