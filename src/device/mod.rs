//! Devices: what they are, and running code on them.
//!
//! Everything here that touches a runtime belongs in a worker process. A kernel is arbitrary code,
//! so no signature can make launching one safe; the process boundary is what contains it.

pub mod command;
mod error;
mod finding;
pub mod gpu;
pub mod host;
mod info;
mod launch;
mod memory;
pub mod properties;

use std::sync::Arc;

pub use error::{DeviceError, ErrorCode};
pub use finding::{Allowed, Checked, Checking, Coverage, Finding, FindingKind, Site};
pub use info::{DeviceId, DeviceInfo, Discovery, RuntimeInfo};
pub use launch::{Attribute, Dim, KernelAttributes, Launch};
pub use memory::{MemoryKind, POISON};

use self::command::{Accessor, Call, KernelId, Place, Question};
use crate::Value;
use crate::compile::Program;

pub type Result<T> = std::result::Result<T, DeviceError>;

/// The one way to a back end. A case loads its program, issues calls, and resets the device.
pub trait Device {
    fn info(&self) -> &DeviceInfo;

    /// Makes the program's kernels usable, with its variables as the compiler left them.
    fn load(&mut self, program: &Arc<Program>) -> Result<()>;

    /// As they are before any launch has opted in to more shared memory.
    fn attributes(&mut self, kernel: KernelId) -> Result<KernelAttributes>;

    /// Makes one call, which may return before its work is done.
    fn issue(&mut self, call: &Call) -> Result<()>;

    fn ask(&mut self, question: &Question) -> Result<Value>;

    fn write(&mut self, to: Place, bytes: &[u8], by: Accessor) -> Result<()>;

    fn read(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()>;

    /// Waits for all work, and then releases every buffer, stream, event and graph.
    /// It fails with [`DeviceError::Fault`] if a kernel has left the runtime unusable.
    fn reset(&mut self) -> Result<()>;

    /// Watches all that follows, if the device can. It must come before the load.
    fn start_checking(&mut self, _checking: Checking, _allowed: Allowed) {}

    /// Stops watching, and gives what was found.
    fn finish_checking(&mut self) -> Option<Checked> {
        None
    }
}
