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
        let unordered = |other| if self.precedes(other) { Record::NONE } else { other };
        cell.others = [unordered(cell.others[0]), unordered(cell.others[1])];
        let is_ordered = self.precedes(last);
        if is_ordered && cell.others[0] == Record::NONE && cell.others[1] == Record::NONE {
            return None;
        }
        let (others, conflict) = self.write_conflict(cell.others, last, is_ordered);
        cell.others = others;
        conflict
    }

    /// `others` and the `last` write are what the cell had. Gives the others to keep.
    #[cold]
    fn write_conflict(
        &self,
        mut others: [Record; 2],
        last: Record,
        is_ordered: bool,
    ) -> ([Record; 2], Option<Conflict>) {
        if !is_ordered {
            // If it wrote the same value, it still races with a later write of another.
            let worth = others.map(|other| self.weigh(other, AccessKind::Write).worth);
            others[usize::from(worth[1] < worth[0])] = last;
            return (others, Some(Conflict { with: last, depends_on_value: true }));
        }
        let writes = |other: &Record| self.stamps.get(*other).kind.writes();
        let earlier = self.stamps.get(last);
        let is_repeat = earlier.block == self.block.number
            && self.stamps.thread(last) == self.thread
            && earlier.time == self.block.time(self.thread);
        let with = others.into_iter().filter(|other| *other != Record::NONE).max_by_key(writes);
        (others, with.map(|with| Conflict { with, depends_on_value: is_repeat || writes(&with) }))
    }

    #[inline(always)]
    fn note_other(&self, cell: &mut Cell, kind: AccessKind, record: Record) -> Option<Conflict> {
        let [first, second] = cell.others;
        // A neighbour at the same instruction is the usual case, and needs no looking up.
        let neighbour = |other| Weight {
            worth: 2 * u32::from(other != record),
            conflicts: false,
            stands_for_write: false,
        };
        let weights = [
            if first.shares_stamp(record) { neighbour(first) } else { self.weigh(first, kind) },
            if second.shares_stamp(record) { neighbour(second) } else { self.weigh(second, kind) },
        ];
        let conflict = if !self.precedes(cell.write)
            && !weights[0].stands_for_write
            && !weights[1].stands_for_write
        {
            Some(cell.write)
        } else if weights[0].conflicts {
            Some(first)
        } else {
            weights[1].conflicts.then_some(second)
        };
        if kind.writes()
            && (cell.write == Record::NONE
                || self.stamps.get(cell.write).kind == AccessKind::CopyOfUnset)
        {
            cell.write = Record::SET;
        }
        cell.others =
            if weights[1].worth < weights[0].worth { [first, record] } else { [record, second] };
        conflict.map(|with| Conflict { with, depends_on_value: false })
    }

    /// What one of a cell's other accesses means to a new access of this kind.
    #[inline(always)]
    fn weigh(&self, other: Record, kind: AccessKind) -> Weight {
        if other == Record::NONE {
            return Weight { worth: 1, conflicts: false, stands_for_write: false };
        }
        let stamp = self.stamps.get(other);
        let is_ordered = self.precedes(other);
        let distance = if is_ordered {
            0
        } else if stamp.block != self.block.number {
            4 + u32::from(stamp.block < self.first_block)
        } else {
            2 + u32::from(usize::from(stamp.group) != self.thread >> GROUP_BITS)
        };
        if stamp.kind == kind {
            return Weight { worth: distance, conflicts: false, stands_for_write: false };
        }
        let differs =
            (stamp.kind.writes(), stamp.kind.is_strong()) != (kind.writes(), kind.is_strong());
        // A plain write is here only because it wrote the same value as the last write.
        let is_twin = stamp.kind.is_plain_write() && !kind.writes();
        Weight {
            worth: distance + if differs { 2 + 2 * u32::from(!is_ordered) } else { 0 },
            conflicts: !is_ordered && !is_twin && kind.conflicts_with(stamp.kind),
            stands_for_write: is_twin && is_ordered && other >= self.settled,
        }
    }
}

struct Weight {
    /// How likely it is to show a race that the new access would not. The less worthy one is replaced.
    worth: u32,
    conflicts: bool,
    /// Whether following it is as good as following the cell's last write.
    stands_for_write: bool,
}
