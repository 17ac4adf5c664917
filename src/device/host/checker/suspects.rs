//! Telling bugs from harmless idioms, among the accesses that look like a race or an unset read.

use std::ops::Range;

use super::Checker;
use super::areas::Space;
use super::history::{Conflict, History};
use super::report::Target;
use super::shadow::MAX_GRANULE;
use super::stamps::{AccessKind, Record};
use crate::device::POISON;

/// A write that races unless it leaves the value as it was. That is known only once it has been made.
pub struct PendingWrite {
    address: usize,
    old: [u8; MAX_GRANULE],
    bytes: usize,
    earlier: Record,
    later: Record,
    pub target: Target,
}

/// # Safety
/// The bytes must be readable, and nothing may write them while the result is in use.
unsafe fn memory<'a>(address: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }
}

impl Checker {
    /// Deals with a conflict at one granule. Says whether the access has been reported for a race by now.
    #[cold]
    pub(super) fn judge(
        &mut self,
        conflict: Conflict,
        record: Record,
        target: Target,
        granule: Range<usize>,
        has_raced: bool,
    ) -> bool {
        if conflict.depends_on_value {
            self.defer(granule.start, granule.len(), conflict.with, record, target);
            return has_raced;
        }
        let writes = self.history.stamps.get(record).kind.writes();
        if !has_raced && (writes || !self.has_just_written(granule.start)) {
            self.report_race(conflict.with, record, self.narrowed(target, granule.start));
        }
        true
    }

    /// `write` is the last one to a granule of the area.
    #[inline(always)]
    pub(super) fn is_unset(&self, area: usize, write: Record) -> bool {
        let area = &self.areas.all[area];
        if write == Record::NONE {
            return !area.starts_set;
        }
        area.has_unset_copies && self.history.stamps.get(write).kind == AccessKind::CopyOfUnset
    }

    /// Whether a kernel reads poison. The C library writes results, as `sincosf` does, unseen.
    #[cold]
    pub(super) fn holds_poison(&self, target: Target) -> bool {
        // SAFETY: the bytes are in an area, and only this system thread is running.
        self.is_in_kernel
            && unsafe { memory(target.address, target.bytes) }.iter().all(|&byte| byte == POISON)
    }

    /// Clang may copy a struct in pieces, and then reads its padding by itself: with `memcpy`, or right
    /// after the field before it, with another instruction from the same place in the source.
    #[cold]
    pub(super) fn is_padding(&self, target: Target, record: Record) -> bool {
        let Some(library) = self.library.as_ref().filter(|library| library.is_from_clang) else {
            return false;
        };
        let (previous_end, previous) = self.recent_reads.last().unwrap_or_default();
        let [own, other] = [record, previous].map(|record| self.history.stamps.get(record));
        let place = |code| library.sources.path(library.sources.base + code as usize);
        let follows_a_field = || {
            previous_end == target.address
                && own.code != other.code
                && place(own.code) == place(other.code)
        };
        // Padding of n bytes ends at a multiple of the next power of two above n.
        let alignment = (target.bytes + 1).next_power_of_two();
        target.bytes < 8
            && (target.address + target.bytes).is_multiple_of(alignment)
            && (own.kind == AccessKind::BulkRead || follows_a_field())
    }

    /// The element of a wide access that has this address.
    fn narrowed(&self, target: Target, address: usize) -> Target {
        let has_elements =
            matches!(self.areas.all[target.area].space, Space::Buffer | Space::Backing);
        if has_elements { Target { address, ..target } } else { target }
    }

    /// A thread may read back what it wrote, when others write the same value. If they write
    /// another, that race has been reported.
    #[cold]
    fn has_just_written(&self, address: usize) -> bool {
        let History { stamps, moment, thread, .. } = &self.history;
        let mut writes =
            self.recent_writes.covering(*thread, address).map(|write| stamps.get(write));
        writes.any(|write| (write.block, write.time) == (moment.block, moment.time))
    }

    fn defer(
        &mut self,
        address: usize,
        bytes: usize,
        earlier: Record,
        later: Record,
        target: Target,
    ) {
        let mut old = [0; MAX_GRANULE];
        // SAFETY: as in `holds_poison`.
        old[..bytes].copy_from_slice(unsafe { memory(address, bytes) });
        self.pending.push(PendingWrite { address, old, bytes, earlier, later, target });
    }

    /// Whether another thread may run now.
    pub fn may_switch(&self) -> bool {
        self.pending.is_empty()
    }

    /// Judges the writes that were deferred. They must have been made by now.
    #[inline(always)]
    pub fn settle_writes(&mut self) {
        if !self.pending.is_empty() {
            self.settle_pending();
        }
    }

    #[cold]
    fn settle_pending(&mut self) {
        let first_change = |write: PendingWrite| {
            // SAFETY: as in `holds_poison`. Writes are settled before anything is freed.
            let new = unsafe { memory(write.address, write.bytes) };
            let offset = new.iter().zip(write.old).position(|(new, old)| *new != old)?;
            Some((write.address + (offset & !3), write))
        };
        let changed = self.pending.drain(..).find_map(first_change);
        if let Some((address, write)) = changed {
            self.report_race(write.earlier, write.later, self.narrowed(write.target, address));
        }
    }
}
