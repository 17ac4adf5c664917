//! Whether earlier accesses come before the running thread's, and so whether they race with it.

use super::block_order::BlockOrder;
use super::shadow::Cell;
use super::stamps::{AccessKind, GROUP_BITS, Record, Stamps};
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

    /// Notes an access in `cell`.
    #[inline(always)]
    pub fn note(&self, cell: &mut Cell, kind: AccessKind, record: Record) -> Option<Conflict> {
        if kind.is_plain_write() {
            self.note_write(cell, record)
        } else {
            self.note_other(cell, kind, record)
        }
    }

    #[inline(always)]
    fn note_write(&self, cell: &mut Cell, record: Record) -> Option<Conflict> {
        let last = std::mem::replace(&mut cell.write, record);
        cell.others =
            cell.others.map(|other| if self.precedes(other) { Record::NONE } else { other });
        if !self.precedes(last) {
            // If it wrote the same value, it still races with a later write of another.
            self.remember(cell, AccessKind::Write, last, [false; 2]);
            return Some(Conflict { with: last, depends_on_value: true });
        }
        let others = cell.others.into_iter().filter(|other| *other != Record::NONE);
        let with = others.max_by_key(|other| self.stamps.get(*other).kind.writes())?;
        let earlier = self.stamps.get(last);
        let is_repeat = earlier.block == self.block.number
            && self.stamps.thread(last) == self.thread
            && earlier.time == self.block.time(self.thread);
        Some(Conflict { with, depends_on_value: is_repeat || self.stamps.get(with).kind.writes() })
    }

    #[inline(always)]
    fn note_other(&self, cell: &mut Cell, kind: AccessKind, record: Record) -> Option<Conflict> {
        let are_ordered = cell.others.map(|other| self.precedes(other));
        let mut with = (!self.precedes(cell.write)).then_some(cell.write);
        for (other, is_ordered) in cell.others.into_iter().zip(are_ordered) {
            if other < self.settled {
                continue;
            }
            let other_kind = self.stamps.get(other).kind;
            if other_kind.is_plain_write() && !kind.writes() {
                // It wrote the same value as the last write, so a read may follow either.
                with = with.filter(|with| !is_ordered || *with != cell.write);
            } else if !is_ordered && kind.conflicts_with(other_kind) {
                with = with.or(Some(other));
            }
        }
        if kind.writes()
            && (cell.write == Record::NONE
                || self.stamps.get(cell.write).kind == AccessKind::CopyOfUnset)
        {
            cell.write = Record::SET;
        }
        self.remember(cell, kind, record, are_ordered);
        with.map(|with| Conflict { with, depends_on_value: false })
    }

    /// Puts `record` in place of the other access that is less likely to show a race that it would not.
    #[inline(always)]
    fn remember(&self, cell: &mut Cell, kind: AccessKind, record: Record, are_ordered: [bool; 2]) {
        let worth = |slot: usize| {
            let other = cell.others[slot];
            if other == Record::NONE {
                return 1;
            }
            let stamp = self.stamps.get(other);
            let differs =
                (stamp.kind.writes(), stamp.kind.is_strong()) != (kind.writes(), kind.is_strong());
            let distance = if are_ordered[slot] {
                0
            } else if stamp.block != self.block.number {
                4 + u32::from(stamp.block < self.first_block)
            } else {
                2 + u32::from(usize::from(stamp.group) != self.thread >> GROUP_BITS)
            };
            distance + if differs { 2 + 2 * u32::from(!are_ordered[slot]) } else { 0 }
        };
        cell.others[usize::from(worth(1) < worth(0))] = record;
    }
}
