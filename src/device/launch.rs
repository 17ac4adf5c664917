//! The shape of a launch, and what a runtime says of a kernel.

use std::fmt;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A size along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[repr(transparent)]
pub struct Dim(pub [u32; 3]);

impl Dim {
    pub const fn linear(x: u32) -> Self {
        Self([x, 1, 1])
    }

    pub fn volume(self) -> u64 {
        self.0.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    /// The coordinates of the `index`th point, with x varying fastest.
    pub fn point(self, index: u64) -> Self {
        let [x, y, _] = self.0.map(u64::from);
        if index < x {
            return Self([index as u32, 0, 0]);
        }
        Self([index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32))
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let last = self.0.iter().rposition(|size| *size != 1).unwrap_or(0);
        self.0[..=last].iter().format("×").fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Launch {
    pub grid: Dim,
    pub block: Dim,
    /// Bytes of dynamic shared memory.
    pub shared: u32,
}

/// As the runtime reports them when the kernel is loaded. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct KernelAttributes {
    /// Vector registers for each thread. The host has no such figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub registers: Option<u64>,
    /// Private memory for each thread.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scratch: Option<u64>,
    pub static_shared: u64,
    pub max_dynamic_shared: u64,
    pub max_threads: u64,
}

/// A `hipFunction_attribute`, which CUDA numbers alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attribute(pub i32);

impl Attribute {
    pub const MAX_THREADS: Self = Self(0); // HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK
    pub const STATIC_SHARED: Self = Self(1); // HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES
    pub const SCRATCH: Self = Self(3); // HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES
    pub const REGISTERS: Self = Self(4); // HIP_FUNC_ATTRIBUTE_NUM_REGS
    pub const PTX_VERSION: Self = Self(5); // HIP_FUNC_ATTRIBUTE_PTX_VERSION
    pub const BINARY_VERSION: Self = Self(6); // HIP_FUNC_ATTRIBUTE_BINARY_VERSION
    pub const CACHE_MODE: Self = Self(7); // HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA
    pub const MAX_DYNAMIC_SHARED: Self = Self(8); // HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
}
