//! The vendors' own headers for the types and groups that their run-time compilers lack.

use std::path::{Path, PathBuf};
use std::{env, fs};

use super::Header;
use super::prelude::prelude;
use crate::vendor::Backend;

/// The files that a prelude includes from AMD's folder.
const AMD_FILES: &[&str] = &["amd_hip_bf16.h", "amd_hip_fp8.h"];
/// The same for NVIDIA's, as patterns.
const NVIDIA_FILES: &[&str] =
    &["cuda_[bf][fp]*", "cooperative_groups.h", "cooperative_groups/**/*.h", "vector_*"];
const NV_TARGET: &str = "nv/target";

/// Empty where none are installed. The prelude then has stand-ins for AMD's.
#[derive(Default)]
pub struct VendorHeaders {
    /// What lets the compiler find them.
    pub options: Vec<String>,
    /// A change to any of these can change a kernel.
    pub files: Vec<PathBuf>,
    /// NVIDIA's wheels have libcu++ in a package of its own.
    lacks_libcudacxx: bool,
}

impl VendorHeaders {
    /// The headers that belong with the compiler's `library`.
    pub fn find(backend: Backend, library: &Path) -> Self {
        let library = library.canonicalize().unwrap_or_default();
        // The layouts of the vendors' packages, conda's, Debian's and the wheels'.
        let mut beside = ["../include", "../../cuda_runtime/include", "../../include"]
            .into_iter()
            .map(|relative| library.with_file_name(relative));
        let found = match backend {
            Backend::Hip => {
                let roots = ["HIP_PATH", "ROCM_PATH"].into_iter().filter_map(env::var_os);
                let named = roots.map(|root| Path::new(&root).join("include"));
                named.chain(beside).find_map(|folder| Self::amd(&folder))
            }
            Backend::Cuda => beside.find_map(|folder| Self::nvidia(&folder)),
            Backend::Host => None,
        };
        found.unwrap_or_default()
    }

    /// The prelude compares the headers' release with the compiler's.
    fn amd(include: &Path) -> Option<Self> {
        let version = fs::read_to_string(include.join("hip/hip_version.h")).ok()?;
        let number = |name: &str| {
            let (_, rest) = version.split_once(&format!("#define HIP_VERSION_{name} "))?;
            rest.split_whitespace().next()?.parse::<u16>().ok().map(u32::from)
        };
        let release = number("MAJOR")? * 100 + number("MINOR")?;
        let folder = include.join("hip/amd_detail").canonicalize().ok()?;
        let options =
            vec![format!("-I{}", folder.display()), format!("-DHIPSCOPE_AMD_HEADERS={release}")];
        let files = AMD_FILES.iter().map(|name| folder.join(name)).collect();
        Some(Self { options, files, lacks_libcudacxx: false })
    }

    fn nvidia(folder: &Path) -> Option<Self> {
        if !folder.join("cuda_fp16.h").exists() {
            return None;
        }
        let escaped = glob::Pattern::escape(folder.to_str()?);
        let matches = NVIDIA_FILES.iter().flat_map(|name| glob::glob(&format!("{escaped}/{name}")));
        let files = matches.flatten().flatten().collect();
        let folders = [folder.to_owned(), folder.join("cccl")];
        Some(Self {
            options: folders.iter().map(|folder| format!("-I{}", folder.display())).collect(),
            files,
            lacks_libcudacxx: !folders.iter().any(|folder| folder.join(NV_TARGET).exists()),
        })
    }

    /// What the vendor's headers include and the install lacks.
    pub fn stand_in(&self) -> Option<Header> {
        let header = || Header { name: NV_TARGET.into(), text: prelude!("nv_target.h").into() };
        self.lacks_libcudacxx.then(header)
    }
}
