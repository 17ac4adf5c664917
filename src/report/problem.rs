//! What went wrong with a run as a whole.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::device::DeviceId;
use crate::document::FileError;

/// Such as a scenario file that cannot be read, or a missing GPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    pub message: String,
    /// For a missing GPU, what `hipscope doctor` found broken, and the fix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<String>,
    /// The scenario file that was left out, if that is the problem.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The devices that the file was to run on. None means every GPU.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<DeviceId>,
}

impl Problem {
    pub fn new(message: String) -> Self {
        Self { message, diagnosis: Vec::new(), file: None, devices: Vec::new() }
    }

    pub fn bad_file(error: &FileError, devices: &[DeviceId]) -> Self {
        let path = std::path::absolute(&error.path).unwrap_or_else(|_| error.path.clone());
        Self {
            file: Some(path.display().to_string()),
            devices: devices.to_vec(),
            ..Self::new(error.to_string())
        }
    }

    /// The message and the diagnosis.
    pub fn text(&self) -> String {
        itertools::join([&self.message].into_iter().chain(&self.diagnosis), "\n")
    }

    /// The message's first line.
    pub fn summary(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}
