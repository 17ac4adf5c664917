//! Moving large buffers through pinned memory, which a GPU copies several times as fast as it
//! does ordinary memory.

use std::ops::ControlFlow;
use std::{ptr, slice};

use rayon::prelude::*;

use super::Gpu;
use super::api::Address;
use crate::device::{Result, VisitPiece, WINDOW_BYTES};

/// What one thread copies at a time.
const SHARE_BYTES: usize = 512 << 10;

impl Gpu {
    /// Two windows of pinned memory, so that the CPU can work on one while the other is copied.
    /// They are allocated at their first use, and last as long as the process.
    fn windows(&mut self) -> Result<[*mut u8; 2]> {
        if self.staging.is_null() {
            self.api.allocate_host(&mut self.staging, 2 * WINDOW_BYTES, 0)?;
        }
        Ok([self.staging, self.staging.wrapping_add(WINDOW_BYTES)])
    }

    fn wait_for_null_stream(&self) -> Result<()> {
        // SAFETY: the null stream always exists.
        Ok(unsafe { self.api.synchronize_stream(ptr::null_mut()) }?)
    }

    /// # Safety
    /// There must be room for `bytes` at `to`, on the current GPU.
    pub(super) unsafe fn upload_staged(&mut self, to: Address, bytes: &[u8]) -> Result<()> {
        let windows = self.windows()?;
        for (index, piece) in bytes.chunks(WINDOW_BYTES).enumerate() {
            let window = windows[index % 2];
            let to = to + (index * WINDOW_BYTES) as u64;
            // SAFETY: the only copy that may be running is from the other window.
            let staged = unsafe { slice::from_raw_parts_mut(window, piece.len()) };
            let shares = staged.par_chunks_mut(SHARE_BYTES).zip(piece.par_chunks(SHARE_BYTES));
            shares.for_each(|(to, from)| to.copy_from_slice(from));
            self.wait_for_null_stream()?;
            // SAFETY: the caller's promise, and the window is not written until this has ended.
            unsafe { self.api.copy_to_device_async(to, window, piece.len(), ptr::null_mut()) }?;
        }
        self.wait_for_null_stream()
    }

    /// # Safety
    /// There must be `bytes` bytes at `from`, on the current GPU.
    pub(super) unsafe fn download_staged(
        &mut self,
        from: Address,
        bytes: usize,
        piece_bytes: usize,
        visit: VisitPiece<'_>,
    ) -> Result<()> {
        assert!(piece_bytes <= WINDOW_BYTES);
        let windows = self.windows()?;
        let pieces = bytes.div_ceil(piece_bytes);
        let size = |index: usize| piece_bytes.min(bytes - index * piece_bytes);
        for index in 0..=pieces {
            self.wait_for_null_stream()?;
            if index < pieces {
                let window = windows[index % 2];
                let from = from + (index * piece_bytes) as u64;
                // SAFETY: the caller's promise, and the piece fits a window that nothing is reading.
                unsafe { self.api.copy_to_host_async(window, from, size(index), ptr::null_mut()) }?;
            }
            let Some(arrived) = index.checked_sub(1) else { continue };
            // SAFETY: its copy has ended, and the one that is running is into the other window.
            let piece = unsafe { slice::from_raw_parts(windows[arrived % 2], size(arrived)) };
            if visit(piece) == ControlFlow::Break(()) {
                return self.wait_for_null_stream();
            }
        }
        Ok(())
    }
}
