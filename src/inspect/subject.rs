//! What a kernel is inspected for.

use std::sync::Arc;

use super::architecture::Architecture;
use crate::compile::Target;
use crate::device::{DeviceId, DeviceInfo};

/// What to compile for: a device that is here, or only the name of a target.
#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub info: Arc<DeviceInfo>,
    pub compile_only: bool,
}

impl Subject {
    pub fn device(info: Arc<DeviceInfo>) -> Self {
        Self { info, compile_only: false }
    }

    /// Has the few properties that follow from the architecture.
    pub fn target(target: &Target) -> Self {
        let mut info = DeviceInfo::new(
            DeviceId { backend: target.backend, index: 0 },
            target.name.clone(),
            target,
        );
        if let Some(architecture) = Architecture::of(target.arch()) {
            let known = [
                ("warp_size", architecture.wave_size),
                ("max_shared_per_block", architecture.block_shared),
                ("max_threads_per_block", 1024),
            ];
            info.properties.extend(known.map(|(name, value)| (name.to_owned(), value.into())));
        }
        Self { info: Arc::new(info), compile_only: true }
    }

    /// `gfx90a (compile-only)` or `hip:0 gfx90a`.
    pub fn label(&self) -> String {
        if self.compile_only {
            format!("{} (compile-only)", self.info.target)
        } else {
            format!("{} {}", self.info.id, self.info.arch)
        }
    }
}
