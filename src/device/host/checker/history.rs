//! Whether earlier accesses come before the running thread's, and so whether they race with it.

use super::block_order::BlockOrder;
use super::shadow::{Class, Shadow};
use super::stamps::{AccessKind, Record, Stamps};
use super::streams::Streams;

#[derive(Default)]
pub struct History {
    pub stamps: Stamps,
    pub streams: Streams,
    pub block: BlockOrder,
    pub thread: usize,
    /// The number of the running step's first block.
    pub first_block: u32,
    /// Every access with a lower record comes before all that runs now.
    pub settled: Record,
    /// The same, for the running launch's own accesses and its last grid-wide barrier.
    pub before_grid_barrier: Record,
}

/// An earlier access that nothing orders before this one.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub with: Record,
    /// Whether it is harmless if this write turns out to leave the value as it is.
    pub depends_on_value: bool,
}

impl History {
    #[inline(always)]
    pub fn precedes(&self, record: Record) -> bool {
        if record < self.settled {
            return true;
        }
        let stamp = self.stamps.get(record);
        let thread = self.stamps.thread(record);
        let is_plainly_before = if stamp.block == self.block.number {
            thread == self.thread || self.block.is_before_barrier(stamp.time)
        } else if stamp.block >= self.first_block {
            record < self.before_grid_barrier
        } else {
            self.streams.precedes(stamp.block)
        };
        is_plainly_before || self.block.has_seen(self.thread, stamp.block, thread, stamp.time)
    }

    /// Notes an access to one granule.
    #[inline(always)]
    pub fn note(
        &self,
        shadow: &mut Shadow,
        granule: usize,
        kind: AccessKind,
        record: Record,
    ) -> Option<Conflict> {
        if kind.is_plain_write() {
            self.note_write(shadow, granule, record)
        } else {
            self.note_other(shadow, granule, kind, record)
        }
    }

    #[inline(always)]
    fn note_write(&self, shadow: &mut Shadow, granule: usize, record: Record) -> Option<Conflict> {
        let last = shadow.last_write(granule);
        shadow.set_last_write(granule, record);
        let reads = shadow.retain(Class::Read, granule, |read| !self.precedes(read));
        if shadow.has_only_plain() && reads == [Record::NONE; 2] && self.precedes(last) {
            return None;
        }
        self.write_conflict(shadow, granule, last)
    }

    /// `last` is the write that the new one has replaced.
    #[inline(never)]
    fn write_conflict(
        &self,
        shadow: &mut Shadow,
        granule: usize,
        last: Record,
    ) -> Option<Conflict> {
        let unordered =
            Class::ALL.map(|class| shadow.retain(class, granule, |other| !self.precedes(other)));
        if !self.precedes(last) {
            // If it wrote the same value, it still races with a later write of another.
            self.keep(shadow, Class::Twin, granule, last);
            return Some(Conflict { with: last, depends_on_value: true });
        }
        let writes = |other: &Record| self.stamps.get(*other).kind.writes();
        let with = unordered
            .into_iter()
            .flatten()
            .filter(|other| *other != Record::NONE)
            .max_by_key(writes)?;
        let earlier = self.stamps.get(last);
        let is_repeat = earlier.block == self.block.number
            && self.stamps.thread(last) == self.thread
            && earlier.time == self.block.time(self.thread);
        Some(Conflict { with, depends_on_value: is_repeat || writes(&with) })
    }

    #[inline(always)]
    fn note_other(
        &self,
        shadow: &mut Shadow,
        granule: usize,
        kind: AccessKind,
        record: Record,
    ) -> Option<Conflict> {
        let class = Class::of(kind);
        let last = shadow.last_write(granule);
        let unordered =
            |class| shadow.pair(class, granule).into_iter().find(|other| !self.precedes(*other));
        // For a read, following a twin is as good as following the last write.
        let follows_twin = || {
            let twins = shadow.pair(Class::Twin, granule);
            twins
                .into_iter()
                .any(|twin| twin != Record::NONE && twin >= self.settled && self.precedes(twin))
        };
        let with = if !self.precedes(last) && (kind.writes() || !follows_twin()) {
            Some(last)
        } else if class == Class::StrongWrite {
            unordered(Class::Read).or_else(|| unordered(Class::Twin))
        } else if class == Class::Read && !shadow.has_only_plain() {
            unordered(Class::StrongWrite)
        } else {
            None
        };
        if kind.writes()
            && (last == Record::NONE || self.stamps.get(last).kind == AccessKind::CopyOfUnset)
        {
            shadow.set_last_write(granule, Record::SET);
        }
        self.keep(shadow, class, granule, record);
        with.map(|with| Conflict { with, depends_on_value: false })
    }

    /// Puts a record into its pair, in place of the one that is nearer to the running thread.
    #[inline(always)]
    fn keep(&self, shadow: &mut Shadow, class: Class, granule: usize, record: Record) {
        let [first, second] = shadow.pair(class, granule);
        let first = self.distance(first);
        let slot = usize::from(first > 0 && self.distance(second) < first);
        shadow.set_in_pair(class, slot, granule, record);
    }

    /// How wide a sync it would take to order an earlier access before the running thread's. Threads
    /// synchronise in nested groups (tiles, waves, blocks, launches), which their indexes' bits tell apart.
    #[inline(always)]
    fn distance(&self, other: Record) -> usize {
        if self.precedes(other) {
            return 0;
        }
        let block = self.stamps.get(other).block;
        if block == self.block.number {
            self.stamps.thread(other) ^ self.thread
        } else {
            usize::MAX - usize::from(block >= self.first_block)
        }
    }
}
