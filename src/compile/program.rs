//! What a compile produces.

use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{BuildError, Digest};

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
            id: super::digest_of(&(blake3::hash(&code), &kernels)),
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

    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        self.kernels.iter().find(|kernel| kernel.name == name)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Kernel {
    /// As the scenario names it.
    pub name: String,
    /// As the code object names it.
    pub symbol: String,
    /// Unknown only for prebuilt code in a container that hipscope cannot read.
    pub parameters: Option<Vec<Parameter>>,
    pub metadata: Metadata,
    /// Machine instructions on AMD and PTX on NVIDIA, one to a line.
    pub listing: String,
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
}

/// An arithmetic type, as far as passing it matters: signedness does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Number {
    pub float: bool,
    pub size: usize,
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-bit {}", self.size * 8, if self.float { "float" } else { "integer" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Class {
    Number(Number),
    /// With its target, if that is arithmetic.
    Pointer(Option<Number>),
    /// A struct or a vector.
    Aggregate,
    /// Prebuilt AMD code says no more than that this is no pointer.
    Value,
    /// Prebuilt NVIDIA code gives only the size.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    pub offset: usize,
    pub size: usize,
    pub class: Class,
}

impl Parameter {
    /// Whether a kernel that has this parameter reads `given` as it was meant.
    pub fn accepts(&self, given: &Self) -> bool {
        let alike = match (self.class, given.class) {
            // A pointer to bytes may look at anything.
            (Class::Pointer(Some(target)), Class::Pointer(Some(element))) => {
                target == element || target.size == 1
            }
            (Class::Pointer(_), Class::Pointer(_)) | (Class::Unknown, _) => true,
            (Class::Pointer(_), _) | (_, Class::Pointer(_)) => false,
            // The 16-bit floats are structs.
            (Class::Aggregate, Class::Number(number)) => number == Number { float: true, size: 2 },
            (expected, given) => expected == given || expected == Class::Value,
        };
        alike && self.size == given.size
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.class {
            Class::Number(number) => number.fmt(f),
            Class::Pointer(Some(target)) => write!(f, "pointer to {target}"),
            Class::Pointer(None) => f.write_str("pointer"),
            Class::Aggregate => write!(f, "{}-byte struct or vector", self.size),
            Class::Value | Class::Unknown => write!(f, "{}-byte value", self.size),
        }
    }
}
