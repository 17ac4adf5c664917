//! The kinds of memory that a buffer can lie in.

use serde::{Deserialize, Serialize};

/// Fills memory that nothing has written. It is far from zero in every type, so no tolerance lets it pass.
pub const POISON: u8 = 0xdb;

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
    strum::VariantArray,
)]
#[strum(serialize_all = "kebab-case")]
pub enum MemoryKind {
    Device,
    DeviceFine,
    HostCoherent,
    HostNoncoherent,
    Managed,
    ManagedCoarse,
    /// The process's ordinary memory.
    Pageable,
    /// Device memory from the stream-ordered allocator.
    Pool,
    /// A range of addresses, behind which steps map device memory.
    Virtual,
}

impl MemoryKind {
    /// Whether AMD keeps this kind coherent with the host while a kernel runs.
    pub fn is_fine_grained(self) -> bool {
        matches!(self, Self::DeviceFine | Self::HostCoherent | Self::Managed)
    }

    /// Whether this kind asks for fine-grained or coarse-grained memory, which the runtime may not
    /// grant.
    pub fn chooses_grain(self) -> bool {
        !matches!(self, Self::Device | Self::Pageable | Self::Pool | Self::Virtual)
    }

    /// The HIP calls that allocate and free it.
    pub fn hip_calls(self) -> (&'static str, &'static str) {
        match self {
            Self::Device => ("hipMalloc", "hipFree"),
            Self::DeviceFine => ("hipExtMallocWithFlags", "hipFree"),
            Self::HostCoherent | Self::HostNoncoherent => ("hipHostMalloc", "hipHostFree"),
            Self::Managed | Self::ManagedCoarse => ("hipMallocManaged", "hipFree"),
            Self::Pageable => ("malloc", "free"),
            Self::Pool => ("hipMallocAsync", "hipFreeAsync"),
            Self::Virtual => ("hipMemAddressReserve", "hipMemAddressFree"),
        }
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedCoarse)
    }

    /// Whether the CPU reads and writes it directly.
    pub fn cpu_can_reach(self) -> bool {
        !matches!(self, Self::Device | Self::DeviceFine | Self::Pool | Self::Virtual)
    }

    /// Whether this kind differs from another only in its grain, which NVIDIA's memory does not
    /// have.
    pub fn is_amd_only(self) -> bool {
        matches!(self, Self::DeviceFine | Self::ManagedCoarse)
    }
}
