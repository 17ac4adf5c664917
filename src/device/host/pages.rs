//! Address space for one buffer, far from every other.
//!
//! No 32-bit index reaches from one buffer into another, so a stray access is never taken for a
//! good one, and an address tells its buffer by a shift.

use std::fs::File;
use std::ops::Range;
use std::ptr;

use rustix::io::{self, Errno};
use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::device::command::Access;

const SLOT_BITS: u32 = 37;
/// Linux puts programs, libraries and stacks above these slots.
pub const SLOTS: Range<usize> = 128..640;
/// The room in a slot before its buffer, for negative indexes.
const LEAD: usize = 1 << 35;
pub const MAX_BYTES: usize = (1 << SLOT_BITS) - LEAD;

pub fn slot_of(address: usize) -> usize {
    address >> SLOT_BITS
}

/// Reserved addresses. They start with no memory behind them.
pub struct Pages {
    pub start: usize,
    pub bytes: usize,
}

impl Pages {
    /// Takes the first of `slots` that the process does not use.
    pub fn reserve(bytes: usize, slots: impl Iterator<Item = usize>) -> io::Result<Self> {
        let bytes = bytes.max(1);
        if bytes > MAX_BYTES {
            return Err(Errno::NOMEM);
        }
        for start in slots.map(|slot| (slot << SLOT_BITS) + LEAD) {
            let flags = MapFlags::PRIVATE | MapFlags::FIXED_NOREPLACE;
            // SAFETY: with this flag, the call never replaces a mapping.
            match unsafe { mm::mmap_anonymous(start as _, bytes, ProtFlags::empty(), flags) } {
                Ok(start) => return Ok(Self { start: start as usize, bytes }),
                Err(Errno::EXIST) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Errno::NOMEM)
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bytes
    }

    pub fn protect(&self, range: Range<usize>, access: Access) -> io::Result<()> {
        let flags = match access {
            Access::None => MprotectFlags::empty(),
            Access::Read => MprotectFlags::READ,
            Access::ReadWrite => MprotectFlags::READ | MprotectFlags::WRITE,
        };
        // SAFETY: the range is part of this reservation, to which there is no reference.
        unsafe { mm::mprotect(self.pointer(&range), range.len(), flags) }
    }

    /// Puts the start of `backing` behind `range`, with no access yet.
    pub fn map(&self, range: Range<usize>, backing: &File) -> io::Result<()> {
        let flags = MapFlags::SHARED | MapFlags::FIXED;
        // SAFETY: as in `protect`.
        unsafe {
            mm::mmap(self.pointer(&range), range.len(), ProtFlags::empty(), flags, backing, 0)
        }
        .map(drop)
    }

    /// Gives up the memory behind `range`, and keeps the addresses.
    pub fn discard(&self, range: Range<usize>) -> io::Result<()> {
        let flags = MapFlags::PRIVATE | MapFlags::FIXED;
        // SAFETY: as in `protect`.
        unsafe { mm::mmap_anonymous(self.pointer(&range), range.len(), ProtFlags::empty(), flags) }
            .map(drop)
    }

    fn pointer(&self, range: &Range<usize>) -> *mut std::ffi::c_void {
        assert!(self.start <= range.start && range.end <= self.range().end);
        ptr::with_exposed_provenance_mut(range.start)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the reservation is this value's own, and no kernel is running.
        let _ = unsafe { mm::munmap(self.pointer(&self.range()), self.bytes) };
    }
}
