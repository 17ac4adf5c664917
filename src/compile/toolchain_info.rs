//! What tells one compiler from another.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, digest_of};

/// Environment variables that change what a compiler emits.
pub const INFLUENTIAL_VARIABLES: &[&str] = &[
    "HIPRTC_COMPILE_OPTIONS_APPEND",
    "HIPRTC_LINK_OPTIONS_APPEND",
    "AMD_COMGR_DRIVER_OPTIONS_APPEND",
    "GPU_ENABLE_WGP_MODE",
    "GPU_ENABLE_WAVE32_MODE",
    "CCC_OVERRIDE_OPTIONS",
    "CPATH",
    "CPLUS_INCLUDE_PATH",
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolchainInfo {
    pub version: String,
    pub path: PathBuf,
    /// The library that does hipRTC's compiling.
    pub comgr: Option<PathBuf>,
    /// Changes with the compiler's build, its environment, and hipscope's own part in the result.
    pub fingerprint: Digest,
}

impl ToolchainInfo {
    pub(super) fn new(version: String, path: PathBuf, comgr: Option<PathBuf>) -> Self {
        // Nix gives every file the same time, so the real path is part of a build's identity.
        let build = |file: &PathBuf| {
            let real = file.canonicalize().ok()?.into_os_string();
            let metadata = file.metadata().ok()?;
            Some((real, metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
        };
        let hipscope = env::current_exe().unwrap_or_default();
        let builds: Vec<_> = [&path, &hipscope].into_iter().chain(&comgr).map(build).collect();
        let variables: Vec<_> = INFLUENTIAL_VARIABLES.iter().map(env::var_os).collect();
        let fingerprint = digest_of(&(&version, builds, variables));
        Self { version, path, comgr, fingerprint }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_build_of_comgr_changes_the_fingerprint() {
        let comgr = tempfile::NamedTempFile::new().unwrap();
        let fingerprint = || {
            let comgr = Some(comgr.path().to_owned());
            ToolchainInfo::new("hipRTC".into(), "libhiprtc.so".into(), comgr).fingerprint
        };
        let before = fingerprint();
        assert_eq!(fingerprint(), before);
        std::fs::write(&comgr, "upgraded").unwrap();
        assert_ne!(fingerprint(), before);
    }
}
