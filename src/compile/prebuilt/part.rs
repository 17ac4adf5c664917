//! The pieces of GPU code in a built file.

use serde::{Deserialize, Serialize};

use super::stored::Stored;
use crate::compile::Target;

/// The code of one source file, for each target that it was compiled for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part(pub Vec<CodeObject>);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CodeObject {
    pub target: Target,
    pub stored: Stored,
}

impl Part {
    pub fn best_for(&self, device: &Target) -> Option<&CodeObject> {
        let usable = self.0.iter().filter(|object| object.target.runs_on(device));
        usable.max_by_key(|object| (object.target == *device, object.target.preference()))
    }
}
