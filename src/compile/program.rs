//! What a compile produces.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::digest::{Digest, digest_of};
use super::{BuildError, Parameter};

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    /// Tells programs apart without comparing them.
    pub id: Digest,
    #[serde(with = "serde_bytes")]
    pub code: Vec<u8>,
    pub log: String,
    pub kernels: Vec<Kernel>,
    /// Whether the code may have `__device__` variables, which one launch can leave for the next.
    pub stateful: bool,
    #[serde(skip)]
    short_log: OnceLock<String>,
}

impl Program {
    pub(super) fn new(code: Vec<u8>, log: String, kernels: Vec<Kernel>) -> Self {
        Self::with_ptx(code, "", log, kernels)
    }

    pub(super) fn with_ptx(code: Vec<u8>, ptx: &str, log: String, kernels: Vec<Kernel>) -> Self {
        let stateful = super::elf::has_variables(&code, ptx);
        Self {
            id: digest_of(&(blake3::hash(&code), &kernels)),
            code,
            log,
            kernels,
            stateful,
            short_log: OnceLock::new(),
        }
    }

    /// As much of the log as each case's result carries. `inspect` has it at length.
    pub fn short_log(&self) -> &str {
        self.short_log.get_or_init(|| super::log::abridge(&self.log))
    }

    /// A probe that did not compile is cached as a program with no code. This is its error.
    pub fn refusal(&self) -> Option<BuildError> {
        self.code.is_empty().then(|| BuildError::lacking(self.log.clone()))
    }

    /// A kernel's place in [`Self::kernels`].
    pub fn position_of(&self, name: &str) -> Option<usize> {
        self.kernels.iter().position(|kernel| kernel.name == name)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    /// As the scenario names it.
    pub name: String,
    /// As the code object names it.
    pub symbol: String,
    /// Unknown only for PTX that declares a parameter of a kind that hipscope does not know.
    pub parameters: Option<Vec<Parameter>>,
    pub metadata: Metadata,
    /// Machine instructions on AMD and PTX on NVIDIA, one to a line.
    pub listing: String,
    /// For each line of the listing, if the kernel was compiled with line tables.
    #[serde(default)]
    pub source_lines: Vec<Option<SourceLine>>,
}

/// A line in one of the user's files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceLine {
    /// An index into [`super::Source::named_texts`].
    pub file: usize,
    /// From 1.
    pub line: u32,
}

/// What a code object says of a kernel. Each target leaves some of it out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    pub registers: Option<u64>,
    pub scalar_registers: Option<u64>,
    pub accumulator_registers: Option<u64>,
    pub register_spills: Option<u64>,
    pub scalar_spills: Option<u64>,
    pub scratch: Option<u64>,
    pub dynamic_stack: Option<bool>,
    pub static_shared: Option<u64>,
    pub wave_size: Option<u64>,
    pub max_threads: Option<u64>,
    pub cluster_size: Option<[u64; 3]>,
    /// On RDNA, whether a block may spread over both compute units of a work-group processor.
    /// `-mcumode` turns that off.
    pub work_group_processor_mode: Option<bool>,
    /// Whether an AMD kernel can call the host, as `printf`, `assert` and all `-O0` code can.
    /// HIP refuses to launch such a kernel over a link without atomics.
    pub host_calls: bool,
}
