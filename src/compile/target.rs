//! The GPU architectures that code is built for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::vendor::Backend;

/// What to compile for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub backend: Backend,
    /// The full name, with any features: `gfx90a:xnack-`, `sm_90`.
    pub name: String,
}

impl Target {
    /// The target of this name. NVIDIA's are told from AMD's by their spelling.
    pub fn named(name: &str) -> Self {
        let backend = if name.starts_with("sm_") { Backend::Cuda } else { Backend::Hip };
        Self { backend, name: name.to_owned() }
    }

    /// The name without features.
    pub fn arch(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// Whether code built for this target can load on `device`. The runtime has the last word.
    pub(super) fn runs_on(&self, device: &Self) -> bool {
        if let Some((built, device)) = self.nvidia_number().zip(device.nvidia_number()) {
            return built / 10 == device / 10 && built <= device;
        }
        let has_feature = |feature| !device.name.contains(':') || device.name.contains(feature);
        let is_covered = self.family().iter().any(|prefix| device.arch().starts_with(prefix));
        (self.arch() == device.arch() || is_covered)
            && self.name.split(':').skip(1).all(has_feature)
    }

    /// The GPUs that a generic target covers, by how their names start, as LLVM's AMDGPU guide
    /// lists them. Empty for any other target.
    fn family(&self) -> &'static [&'static str] {
        match self.arch() {
            "gfx9-generic" => &["gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"],
            "gfx9-4-generic" => &["gfx94", "gfx950"],
            "gfx10-1-generic" => &["gfx101"],
            "gfx10-3-generic" => &["gfx103"],
            "gfx11-generic" => &["gfx110", "gfx115"],
            "gfx12-generic" => &["gfx120"],
            "gfx12-5-generic" => &["gfx125"],
            _ => &[],
        }
    }

    pub(super) fn is_generic(&self) -> bool {
        !self.family().is_empty()
    }

    /// 90 for `sm_90` and `sm_90a`.
    fn nvidia_number(&self) -> Option<u32> {
        self.name.strip_prefix("sm_")?.trim_end_matches(char::is_alphabetic).parse().ok()
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_runs_only_on_a_matching_target() {
        for (built, device, runs) in [
            ("gfx90a", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack-", "gfx90a:sramecc+:xnack-", true),
            ("gfx90a:xnack+", "gfx90a:sramecc+:xnack-", false),
            ("gfx942", "gfx90a", false),
            ("gfx9-generic", "gfx906:xnack-", true),
            ("gfx9-generic", "gfx90a", false),
            ("gfx9-4-generic:xnack+", "gfx942:xnack-", false),
            ("gfx11-generic", "gfx1151", true),
            ("gfx12-generic", "gfx1250", false),
            ("gfx1100", "gfx11-generic", false),
            ("sm_80", "sm_86", true),
            ("sm_86", "sm_80", false),
            ("sm_80", "sm_90", false),
        ] {
            let found = Target::named(built).runs_on(&Target::named(device));
            assert_eq!(found, runs, "{built} on {device}");
        }
    }
}
