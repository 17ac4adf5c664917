//! Memory that a kernel can reach.

use std::ops::DerefMut;

use serde::{Deserialize, Serialize};

use super::Result;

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
}

impl MemoryKind {
    /// Whether AMD keeps this kind coherent with the host while a kernel runs.
    pub fn is_fine_grained(self) -> bool {
        matches!(self, Self::DeviceFine | Self::HostCoherent | Self::Managed)
    }

    /// Whether this kind only chooses a grain, which is something that only AMD's memory has.
    pub fn is_amd_only(self) -> bool {
        matches!(self, Self::DeviceFine | Self::ManagedCoarse)
    }
}

/// An allocation. Reading or writing past its end panics.
pub trait Memory {
    /// Where kernels find it.
    fn address(&self) -> u64;
    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()>;
    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
}

/// The process's own memory.
impl<T: DerefMut<Target = [u8]>> Memory for T {
    fn address(&self) -> u64 {
        self.as_ptr() as u64
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self[offset..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&self[offset..][..bytes.len()]);
        Ok(())
    }
}
