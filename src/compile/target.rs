//! The GPU architectures that code is built for.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::vendor::Backend;

/// What to compile for.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Target {
    pub backend: Backend,
    /// The full name, with any features: `gfx90a:xnack-`, `sm_90`, or for PTX `compute_90`.
    pub name: String,
}

impl Target {
    /// The target of this name. NVIDIA's are told from AMD's by their spelling.
    pub fn named(name: &str) -> Self {
        let is_nvidia = name.starts_with("sm_") || name.starts_with("compute_");
        let backend = if is_nvidia { Backend::Cuda } else { Backend::Hip };
        Self { backend, name: name.to_owned() }
    }

    /// The name without features.
    pub fn arch(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// Whether code built for this target can load on `device`. The runtime has the last word.
    pub fn runs_on(&self, device: &Self) -> bool {
        if self.is_spirv() {
            return device.backend == Backend::Hip;
        }
        if let Some((built, gpu)) = self.nvidia_number().zip(device.nvidia_number()) {
            let is_in_family = built / 10 == gpu / 10 && built <= gpu;
            return match self.name.chars().last() {
                _ if device.is_ptx() => self == device,
                Some('a') => built == gpu,
                Some('f') => is_in_family,
                _ => is_in_family || (self.is_ptx() && built <= gpu),
            };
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

    pub fn is_ptx(&self) -> bool {
        self.name.starts_with("compute_")
    }

    /// Whether this is the PTX that code for `target` is, or was compiled from.
    pub(super) fn is_ptx_of(&self, target: &Self) -> bool {
        self.is_ptx() && self.name.rsplit('_').next() == target.name.rsplit('_').next()
    }

    pub fn is_spirv(&self) -> bool {
        self.name == "amdgcnspirv"
    }

    /// Of two targets that run on a GPU, its runtime takes the one for which this is greater.
    pub fn preference(&self) -> impl Ord + use<> {
        let is_machine_code = !self.is_ptx() && !self.is_spirv();
        (is_machine_code, self.family().is_empty(), self.order())
    }

    /// Sorts targets by generation, with portable code last.
    pub(super) fn order(&self) -> impl Ord + use<> {
        let generation = self.nvidia_number().map_or(self.arch().len(), |number| number as usize);
        (self.is_ptx(), generation, self.name.clone())
    }

    /// 90 for `sm_90`, `sm_90a` and `compute_90`.
    fn nvidia_number(&self) -> Option<u32> {
        let (_, number) = self.name.split_once('_').filter(|_| self.backend == Backend::Cuda)?;
        number.trim_end_matches(char::is_alphabetic).parse().ok()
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
            ("sm_100a", "sm_100", true),
            ("sm_100a", "sm_103", false),
            ("sm_100f", "sm_103", true),
            ("compute_80", "sm_120", true),
            ("compute_90", "sm_86", false),
            ("compute_90a", "sm_100", false),
            ("compute_100f", "sm_120", false),
            ("sm_80", "compute_80", false),
            ("amdgcnspirv", "gfx1201", true),
            ("amdgcnspirv", "sm_90", false),
        ] {
            let found = Target::named(built).runs_on(&Target::named(device));
            assert_eq!(found, runs, "{built} on {device}");
        }
    }
}
