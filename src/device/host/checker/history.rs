//! Whether earlier accesses come before the running thread's, and so whether they race with it.

use std::ops::Range;

use super::block_order::BlockOrder;
use super::shadow::{Class, Pair, Shadow};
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
    /// Whether an earlier step may still be running.
    pub has_unsettled_steps: bool,
    /// Records below this came before the running launch's last grid-wide barrier.
    pub before_grid_barrier: Record,
    /// The records that the running block made before its last barrier, since it last got the processor.
    pub before_barrier: Range<Record>,
    pub moment: Moment,
    /// Every record from here on has the running thread's moment.
    pub moment_start: Record,
    /// Whether the running block has waited while others ran.
    pub was_suspended: bool,
    /// Whether [`Order::Sequential`] holds, unless the block has clocks.
    pub is_sequential: bool,
}

/// A block, a time, and a group of threads: all of a stamp that does not come from the instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment {
    pub block: u32,
    pub time: u32,
    pub group: u32,
}

/// What may be assumed of the accesses so far.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Only barriers order the launch's threads, and since the last one the block's groups have
    /// run one after another. So the older of two unordered records is also the farther.
    Sequential,
    Any,
}

/// The distances to other blocks of the launch, and to other steps.
const OTHER_BLOCK: usize = usize::MAX - 1;
const OTHER_STEP: usize = usize::MAX;

/// An earlier access that nothing orders before this one.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub with: Record,
    /// Whether it is harmless if this write turns out to leave the value as it is.
    pub depends_on_value: bool,
}

impl History {
    /// Makes this the running block.
    pub fn enter_block(&mut self, block: BlockOrder, was_suspended: bool) {
        self.block = block;
        self.was_suspended = was_suspended;
        self.before_barrier.start = self.stamps.next();
        self.begin_interval();
    }

    /// The running block has started, or passed a barrier.
    pub fn begin_interval(&mut self) {
        self.before_barrier.end = self.stamps.next();
        self.is_sequential = !self.was_suspended && !self.has_unsettled_steps;
    }

    #[inline(always)]
    pub fn enter_thread(&mut self, thread: usize) {
        let group = (thread >> GROUP_BITS) as u32;
        let moment = Moment { block: self.block.number, time: self.block.time(thread), group };
        if moment != self.moment {
            self.is_sequential &= moment > self.moment;
            self.moment = moment;
            self.moment_start = self.stamps.next();
        }
        self.thread = thread;
    }

    /// The marks that must move with the records when those are renumbered.
    pub fn marks(&mut self) -> impl Iterator<Item = &mut Record> {
        let starts = self.streams.steps.iter_mut().map(|step| &mut step.first_record);
        let Range { start, end } = &mut self.before_barrier;
        starts.chain([
            &mut self.settled,
            &mut self.before_grid_barrier,
            &mut self.moment_start,
            start,
            end,
        ])
    }

    #[inline(always)]
    pub fn has_order(&self, order: Order) -> bool {
        order == Order::Any || self.is_sequential && !self.block.has_clocks()
    }

    #[inline(always)]
    pub fn precedes(&self, record: Record) -> bool {
        self.distance(record, Order::Any) == 0
    }

    /// How wide a sync it would take to order an earlier access before the running thread's, or 0
    /// if it is ordered. Threads synchronise in nested groups (tiles, waves, blocks, launches), which
    /// the bits of their indexes tell apart.
    #[inline(always)]
    fn distance(&self, record: Record, order: Order) -> usize {
        // Most records can be placed by their number, without a look at their stamp.
        if record >= self.moment_start {
            return (record.0 as usize ^ self.thread) % (1 << GROUP_BITS);
        }
        if record < self.before_barrier.end
            && (record >= self.before_barrier.start || record < self.settled)
        {
            return 0;
        }
        if order == Order::Sequential {
            // Older records count as farther, so the number is inverted.
            return !(record.0 as usize);
        }
        let stamp = self.stamps.get(record);
        let distance = if stamp.block == self.block.number {
            if self.block.is_before_barrier(stamp.time) {
                return 0;
            }
            self.stamps.thread(record) ^ self.thread
        } else if stamp.block >= self.first_block {
            if record < self.before_grid_barrier {
                return 0;
            }
            OTHER_BLOCK
        } else {
            OTHER_STEP
        };
        let may_have_waited = distance == OTHER_STEP || self.block.has_clocks();
        if may_have_waited && distance > 0 && self.has_waited_for(record) { 0 } else { distance }
    }

    /// Whether the order of steps, a wave's sync or a fence puts an access before the running thread's.
    #[cold]
    #[inline(never)]
    fn has_waited_for(&self, record: Record) -> bool {
        let stamp = self.stamps.get(record);
        stamp.block < self.first_block && self.streams.precedes(stamp.block)
            || self.block.has_seen(self.thread, stamp.block, self.stamps.thread(record), stamp.time)
    }

    /// Notes a plain access in a shadow that has only plain ones, unless it conflicts with any or
    /// needs a new column.
    #[inline(always)]
    pub fn try_note_ordered(
        &self,
        shadow: &mut Shadow,
        granule: usize,
        kind: AccessKind,
        record: Record,
        order: Order,
    ) -> bool {
        if self.distance(shadow.last_write(granule), order) > 0 {
            return false;
        }
        if !kind.writes() {
            return if self.is_second_nearer(shadow.pair(Class::Read, granule), order) {
                shadow.try_set_read(1, granule, record)
            } else {
                shadow.try_set_read(0, granule, record)
            };
        }
        let [first, second] = shadow.pair(Class::Read, granule);
        self.distance(first, order) == 0
            && self.distance(second, order) == 0
            && shadow.try_overwrite(granule, record)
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
        if !kind.is_strong()
            && shadow.has_only_plain()
            && self.try_note_ordered(shadow, granule, kind, record, Order::Any)
        {
            None
        } else if kind.is_plain_write() {
            self.note_write(shadow, granule, record)
        } else {
            self.note_other(shadow, granule, kind, record)
        }
    }

    fn note_write(&self, shadow: &mut Shadow, granule: usize, record: Record) -> Option<Conflict> {
        let last = shadow.last_write(granule);
        shadow.set_last_write(granule, record);
        let unordered =
            Class::ALL.map(|class| shadow.retain(class, granule, |other| !self.precedes(other)));
        if !self.precedes(last) {
            // If it wrote the same value, it still races with a later write of another.
            self.keep(shadow, Class::UnorderedWrite, granule, last);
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
            let unordered_writes = shadow.pair(Class::UnorderedWrite, granule);
            unordered_writes
                .into_iter()
                .any(|twin| twin != Record::NONE && twin >= self.settled && self.precedes(twin))
        };
        let with = if !self.precedes(last) && (kind.writes() || !follows_twin()) {
            Some(last)
        } else if class == Class::StrongWrite {
            unordered(Class::Read).or_else(|| unordered(Class::UnorderedWrite))
        } else if class == Class::Read {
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
        let slot = usize::from(self.is_second_nearer(shadow.pair(class, granule), Order::Any));
        shadow.set_in_pair(class, slot, granule, record);
    }

    #[inline(always)]
    fn is_second_nearer(&self, [first, second]: Pair, order: Order) -> bool {
        let first = self.distance(first, order);
        first > 0 && self.distance(second, order) < first
    }
}
