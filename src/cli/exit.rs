//! How a command ends: its exit code, and the error that has a code of its own.

use std::process::ExitCode;

use crate::present::styled::Line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success,
    Failed,
    BadInput,
    NothingRan,
    Signalled(i32),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::Failed => 1,
            Exit::BadInput => 2,
            Exit::NothingRan => 3,
            Exit::Signalled(signal) => 128 + signal as u8,
        })
    }
}

/// There is nothing to run on. The lines say why.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub struct NoDevice {
    pub what: String,
    pub why: Vec<Line>,
    /// A shorter form of `why`, for the report.
    pub diagnosis: Vec<String>,
}
