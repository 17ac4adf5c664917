//! What tells one compiler from another.

use std::env;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, digest_of};
use super::vendor_headers::VendorHeaders;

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
    /// What lets the compiler find the vendor's own headers.
    pub header_options: Vec<String>,
    /// Changes with the compiler's build and headers, its environment, and hipscope's own part in the result.
    pub fingerprint: Digest,
}

impl ToolchainInfo {
    pub(super) fn new(
        version: String,
        path: PathBuf,
        comgr: Option<PathBuf>,
        headers: &VendorHeaders,
    ) -> Self {
        // Nix gives every file the same time, so the real path is part of a build's identity.
        let build = |file: &PathBuf| {
            let real = file.canonicalize().ok()?.into_os_string();
            let metadata = file.metadata().ok()?;
            Some((real, metadata.len(), metadata.mtime(), metadata.mtime_nsec()))
        };
        let hipscope = env::current_exe().unwrap_or_default();
        let builds: Vec<_> =
            [&path, &hipscope].into_iter().chain(&comgr).chain(&headers.files).map(build).collect();
        let variables: Vec<_> = INFLUENTIAL_VARIABLES.iter().map(env::var_os).collect();
        let fingerprint = digest_of(&(&version, builds, variables, &headers.options));
        Self { version, path, comgr, header_options: headers.options.clone(), fingerprint }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_build_of_comgr_or_of_a_header_changes_the_fingerprint() {
        let [comgr, header] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
        let mut headers = VendorHeaders::default();
        headers.files.push(header.path().into());
        let fingerprint = || {
            let comgr = Some(comgr.path().to_owned());
            ToolchainInfo::new("hipRTC".into(), "libhiprtc.so".into(), comgr, &headers).fingerprint
        };
        for file in [&comgr, &header] {
            let before = fingerprint();
            assert_eq!(fingerprint(), before);
            std::fs::write(file, "upgraded").unwrap();
            assert_ne!(fingerprint(), before);
        }
    }
}
