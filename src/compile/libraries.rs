//! Finding the vendors' run-time compilers, and saying how to install one that is missing.

use std::path::Path;

use crate::vendor::{Library, LoadError, Paths, locate};

pub fn hiprtc(paths: &Paths, runtime: Option<&Path>) -> Result<Library, String> {
    let chosen = paths
        .hip
        .as_deref()
        .and_then(|path| if path.is_dir() { Some(path) } else { path.parent() });
    let folder = runtime.and_then(Path::parent).or(chosen);
    let inside_runtime =
        |error| locate::HIPRTC_IN_RUNTIME.load(runtime.or(chosen)).map_err(|_| error);
    locate::HIPRTC.load(folder).or_else(inside_runtime).map_err(|error| {
        format!("{error}. Install ROCm's run-time compiler (on Debian, libhiprtc7), or give ROCm's folder with --hip")
    })
}

pub fn nvrtc(paths: &Paths) -> Result<Library, String> {
    let library = locate::NVRTC.load(paths.nvrtc.as_deref()).map_err(|error| {
        format!("{error}. Install the CUDA toolkit or the nvidia-cuda-nvrtc wheel, or give NVRTC's path with --nvrtc")
    })?;
    // NVRTC asks for this by soname, which off the loader's path finds only a copy that is loaded already.
    let _ = locate::NVRTC_BUILTINS.load(library.path().parent());
    Ok(library)
}

pub fn comgr_problem(error: LoadError) -> String {
    format!(
        "hipRTC needs comgr: {error}. Install the comgr of the same ROCm release, or add its folder to LD_LIBRARY_PATH"
    )
}
