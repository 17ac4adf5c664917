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

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

pub use error::{DeviceError, ErrorCode};
pub use finding::{Allowed, CheckerOptions, CheckerOutput, Coverage, Finding, FindingKind, Site};
pub use info::{DeviceId, DeviceInfo, Discovery, RuntimeInfo};
pub use launch::{Attribute, Dim, KernelAttributes, Launch};
pub use memory::{MemoryKind, POISON};

use self::command::{Accessor, BufferId, Call, Command, KernelId, Place, Question};
use crate::Value;
use crate::compile::{Digest, Program};

pub type Result<T> = std::result::Result<T, DeviceError>;

/// Large buffers move in pieces of this size, and so need no second whole copy on the host.
pub const WINDOW_BYTES: usize = 8 << 20;

/// A callback that receives each piece of a buffer in turn.
pub type VisitPiece<'a> = &'a mut dyn FnMut(&[u8]) -> ControlFlow<()>;

/// What HIP, CUDA and the host all implement. A case loads its program, issues calls, and resets
/// the device.
pub trait Device {
    fn info(&self) -> &DeviceInfo;

    /// Makes the program's kernels usable, with its variables as the compiler left them.
    fn load(&mut self, program: &Arc<Program>) -> Result<()>;

    /// A kernel's attributes, as they are before any launch has opted in to more shared memory.
    fn attributes(&mut self, kernel: KernelId) -> Result<KernelAttributes>;

    /// Makes one call, which may return before its work is done.
    fn issue(&mut self, call: &Call) -> Result<()>;

    fn ask(&mut self, question: &Question) -> Result<Value>;

    fn write(&mut self, to: Place, bytes: &[u8], by: Accessor) -> Result<()>;

    fn read(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()>;

    /// Reads a buffer that nothing is using, in pieces of at most [`WINDOW_BYTES`].
    fn read_in_pieces(
        &mut self,
        from: Place,
        bytes: usize,
        piece_bytes: usize,
        visit: VisitPiece<'_>,
    ) -> Result<()> {
        let mut window = vec![0; piece_bytes.min(bytes)];
        for start in (0..bytes).step_by(piece_bytes) {
            let piece = &mut window[..piece_bytes.min(bytes - start)];
            let from = Place { offset: from.offset + start.cast_signed(), ..from };
            self.read(from, piece, Accessor::Harness)?;
            if visit(piece).is_break() {
                break;
            }
        }
        Ok(())
    }

    /// Issues a command of hipscope's own, which belongs to no step, on the default stream.
    fn command(&mut self, command: Command) -> Result<()> {
        self.issue(&Call { command, stream: None, line: 0 })
    }

    /// Sets all `bytes` of a new buffer to [`POISON`].
    fn poison(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        let poison = vec![POISON; bytes.min(WINDOW_BYTES)];
        for start in (0..bytes).step_by(WINDOW_BYTES) {
            let to = Place { buffer, offset: start.cast_signed() };
            self.write(to, &poison[..poison.len().min(bytes - start)], Accessor::Harness)?;
        }
        Ok(())
    }

    /// Labels a buffer with the fingerprint of its contents, once the case has verified them and is
    /// done with it. A later case that gets this memory and wants the same contents can skip the
    /// upload.
    fn label(&mut self, _buffer: BufferId, _contents: Digest) {}

    /// The [label](Self::label) that a new buffer's memory came with. It can be taken only once,
    /// because using the buffer makes it stale.
    fn take_label(&mut self, _buffer: BufferId) -> Option<Digest> {
        None
    }

    /// How much longer the driver may be busy with background work that would disturb a
    /// measurement.
    fn time_to_settle(&self) -> Duration {
        Duration::ZERO
    }

    /// Waits for all work, and then releases every buffer, stream, event and graph.
    /// It fails with [`DeviceError::Fault`] if a kernel has left the runtime unusable.
    fn reset(&mut self) -> Result<()>;

    /// Starts the checker, on a device that has one. This must be called before [`Self::load`].
    fn start_checking(&mut self, _checking: CheckerOptions, _allowed: Allowed) {}

    /// Stops the checker, and returns what it found. `None` if it was not running.
    fn finish_checking(&mut self) -> Option<CheckerOutput> {
        None
    }
}
