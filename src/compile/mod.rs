//! From kernel source to a [`Program`] that a device can load, and what the compiler says of it.

mod amdgpu;
mod assemble;
mod cache;
mod comgr;
mod cubin;
mod cxx;
mod cxx_errors;
mod directives;
mod elf;
mod lexer;
mod log;
mod mangled;
mod options;
mod parameter;
mod prebuilt;
mod program;
mod rtc;
mod signature;
mod source;
mod toolchain;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use assemble::assemble;
pub use cache::Cache;
pub use cxx::{DYNAMIC_SHARED as HOST_DYNAMIC_SHARED, SHARED_GUARD as HOST_SHARED_GUARD};
pub use options::translate as translate_options;
pub use parameter::{Class, Number, Parameter};
pub use prebuilt::targets as prebuilt_targets;
pub use program::{Kernel, Metadata, Program};
pub use source::{Files, Header, Source};
pub use toolchain::{INFLUENTIAL_VARIABLES, Toolchain, ToolchainInfo};
#[cfg(test)]
pub(crate) use {comgr::Comgr, rtc::Rtc};

use self::log::first_error;
use crate::vendor::Backend;

/// A hash that stands for some content.
pub type Digest = blake3::Hash;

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
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Code {
    Source(Source),
    /// What hipcc or nvcc built.
    Prebuilt(#[serde(with = "serde_bytes")] Vec<u8>),
}

/// Code, hashed once so that the many cases that share it compare cheaply.
#[derive(Debug, Serialize, Deserialize)]
pub struct Input {
    pub code: Code,
    digest: Digest,
}

impl Input {
    pub fn new(code: Code) -> Arc<Self> {
        let digest = match &code {
            Code::Source(source) => {
                digest_of(&(&source.text, &source.header_starts, source.prelude))
            }
            Code::Prebuilt(bytes) => blake3::hash(bytes),
        };
        Arc::new(Self { code, digest })
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.code {
            Code::Source(source) => Some(source),
            Code::Prebuilt(_) => None,
        }
    }
}

impl PartialEq for Input {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Input {}

impl std::hash::Hash for Input {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

/// The kernels to take from one input. Units that differ only in `kernels` can share a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Unit {
    pub input: Arc<Input>,
    /// As the target's compiler spells them.
    pub options: Vec<String>,
    /// As C++ names them: `add<float>`.
    pub kernels: Vec<String>,
    /// Whether failing to compile is an answer rather than an error.
    pub is_probe: bool,
}

impl Unit {
    /// Covers everything that can change this unit's code.
    pub fn key(&self, target: &Target, toolchain: Option<&ToolchainInfo>) -> Digest {
        digest_of(&(
            toolchain.map(|toolchain| toolchain.fingerprint),
            target,
            self.input.digest,
            &self.options,
            &self.kernels,
            self.is_probe,
        ))
    }
}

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
    fn lacking(log: String) -> Self {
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

fn digest_of(value: &impl Serialize) -> Digest {
    let mut hasher = blake3::Hasher::new();
    rmp_serde::encode::write(&mut hasher, value).expect("plain data serialises");
    hasher.finalize()
}
