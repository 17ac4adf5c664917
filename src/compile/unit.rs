//! What a compiler is asked to build.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, digest_of};
use super::{Binary, Source, Target, ToolchainInfo};

#[derive(Debug, Serialize, Deserialize)]
pub enum Code {
    Source(Source),
    /// What hipcc or nvcc built.
    Prebuilt(Binary),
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
            Code::Prebuilt(binary) => digest_of(binary),
        };
        Arc::new(Self { code, digest })
    }

    pub fn source(&self) -> Option<&Source> {
        match &self.code {
            Code::Source(source) => Some(source),
            Code::Prebuilt(_) => None,
        }
    }

    pub fn binary(&self) -> Option<&Binary> {
        match &self.code {
            Code::Source(_) => None,
            Code::Prebuilt(binary) => Some(binary),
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
