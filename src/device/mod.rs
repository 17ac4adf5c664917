//! Devices: what they are, and running code on them.
//!
//! Everything here that touches a runtime belongs in a worker process. A kernel is arbitrary code,
//! so no signature can make launching one safe; the process boundary is what contains it.

mod error;
pub mod gpu;
pub mod host;
mod info;
mod launch;
mod memory;
pub mod properties;

use std::time::Duration;

pub use error::{DeviceError, ErrorCode};
pub use info::{DeviceId, DeviceInfo, Discovery, RuntimeInfo};
pub use launch::{Dim, KernelAttributes, Launch};
pub use memory::{Memory, MemoryKind, POISON};

use crate::compile::{Kernel, Program};

pub type Result<T> = std::result::Result<T, DeviceError>;

pub trait Device {
    fn info(&self) -> &DeviceInfo;

    /// Memory aligned to at least 256 bytes.
    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>>;

    /// A kernel whose variables and attributes are as the compiler left them.
    fn load(&self, program: &Program, kernel: &Kernel) -> Result<Box<dyn Function>>;

    /// The runtime itself, for scenarios that ask it questions.
    fn gpu(&self) -> Option<&gpu::Gpu> {
        None
    }
}

/// A loaded kernel.
pub trait Function {
    fn attributes(&self) -> Result<KernelAttributes>;

    /// Opts in to this much dynamic shared memory.
    fn allow_dynamic_shared(&self, bytes: u32) -> Result<()>;

    /// Runs the kernel to its end on packed `arguments`, and says how long it took.
    fn launch(&self, launch: &Launch, arguments: &[u8]) -> Result<Duration>;

    /// Whether the last launch had to guess which lanes of a diverged wave go together.
    fn guessed(&self) -> bool {
        false
    }

    /// How many such blocks the runtime expects one multiprocessor to hold.
    fn resident_blocks(&self, threads: u32, dynamic_shared: u32) -> Result<u32>;
}
