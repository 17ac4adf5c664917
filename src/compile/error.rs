//! Why there is no program.

use serde::{Deserialize, Serialize};

use super::log::first_error;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum BuildError {
    #[error("did not compile: {}", first_error(log))]
    Rejected { log: String },
    /// Only the host's compiler objects, and the scenario compares with the host.
    #[error("did not compile for the host, which it is compared with: {}", first_error(log))]
    NoReference { log: String },
    /// The code has no meaning on this target.
    #[error("{reason}")]
    Unsupported { reason: String, log: String },
    /// The compiler is missing, broken or does not know the target.
    #[error("{0}")]
    Toolchain(String),
}

impl BuildError {
    /// What a probe's failure to compile means.
    pub(super) fn lacking(log: String) -> Self {
        let error = first_error(&log);
        let error = error.split_once("error: ").map_or(error, |(_, message)| message);
        Self::Unsupported { reason: format!("this compiler lacks it: {error}"), log }
    }

    pub fn log(&self) -> &str {
        match self {
            Self::Rejected { log } | Self::NoReference { log } | Self::Unsupported { log, .. } => {
                log
            }
            Self::Toolchain(_) => "",
        }
    }
}
