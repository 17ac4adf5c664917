//! What the running block has overwritten, so that it can be run again from the same start.

use std::collections::BTreeMap;

/// A block that writes more than this is not run again.
const MAX_BYTES: usize = 1 << 20;

/// The bytes that a block changed, by address, with their new values.
pub type Changes = BTreeMap<usize, u8>;

#[derive(Default)]
pub struct Journal {
    pub is_complete: bool,
    writes: Vec<(usize, usize)>,
    old_bytes: Vec<u8>,
}

impl Journal {
    pub fn restart(&mut self, is_wanted: bool) {
        self.is_complete = is_wanted;
        self.writes.clear();
        self.old_bytes.clear();
    }

    /// # Safety
    /// The bytes must stay readable and writable until the next restart.
    #[inline]
    pub unsafe fn note(&mut self, address: usize, bytes: usize) {
        self.is_complete &= self.old_bytes.len() + bytes <= MAX_BYTES;
        if self.is_complete {
            self.writes.push((address, bytes));
            // SAFETY: the caller's promise.
            self.old_bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts(address as *const u8, bytes)
            });
        }
    }

    /// Puts back what was there, and gives what had changed.
    pub fn undo(&mut self) -> Changes {
        let addresses = self.writes.iter().flat_map(|&(address, bytes)| address..address + bytes);
        // Of several entries for one address, the last stays, and that is the oldest here.
        let mut changes: Changes =
            addresses.rev().zip(self.old_bytes.iter().copied().rev()).collect();
        changes.retain(|&address, value| {
            // SAFETY: the promise that was made to `note`.
            let new = unsafe { (address as *mut u8).replace(*value) };
            std::mem::replace(value, new) != new
        });
        self.restart(true);
        changes
    }

    /// # Safety
    /// The changes must come from [`Self::undo`], during the same block.
    pub unsafe fn redo(&mut self, changes: &Changes) {
        for (&address, &value) in changes {
            // SAFETY: the caller's promise.
            unsafe {
                self.note(address, 1);
                (address as *mut u8).write(value);
            }
        }
    }
}
