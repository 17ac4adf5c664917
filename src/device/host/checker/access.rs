//! Checking one access. This runs tens of millions of times a second.

use std::ops::Range;
use std::sync::Arc;

use super::areas::{Landing, Reason, Space};
use super::history::{Conflict, History};
use super::report::Target;
use super::shadow::Class;
use super::stamps::{AccessKind, GROUP_BITS, Record, Stamp};
use super::{Checker, State, Verdict};
use crate::device::POISON;
use crate::device::host::library::Library;

pub const SITES: usize = 1024;
/// How many accesses pass between two looks at the clock.
const TIME_CHECK: u64 = 1 << 16;

/// What an instruction did last. It mostly does the same for the next thread.
#[derive(Clone, Copy, Default)]
pub struct SiteCache {
    /// The instruction and the kind of access.
    key: usize,
    moment: Moment,
    stamp: Record,
    area: usize,
}

/// A block, a time, and a group of threads: all of a stamp that does not come from the instruction.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    block: u32,
    time: u32,
    group: u32,
}

/// A write that races unless it leaves the value as it was. That is known only once it has been made.
pub struct PendingWrite {
    address: usize,
    old: [u8; 4],
    bytes: usize,
    earlier: Record,
    later: Record,
    target: Target,
}

/// # Safety
/// The bytes must be readable, and nothing may write them while the result is in use.
unsafe fn memory<'a>(address: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const u8, bytes) }
}

impl Checker {
    #[inline]
    pub fn enter_thread(&mut self, thread: usize) {
        let block = &self.history.block;
        self.moment = Moment {
            block: block.number,
            time: block.time(thread),
            group: (thread >> GROUP_BITS) as u32,
        };
        self.history.thread = thread;
    }

    pub(super) fn code(&self, caller: usize) -> u32 {
        caller.saturating_sub(self.library.as_ref().map_or(0, |library| library.sources.base))
            as u32
    }

    pub(super) fn stamp(&mut self, kind: AccessKind, caller: usize) -> Record {
        let Moment { block, time, group } = self.moment;
        self.history.stamps.push(Stamp {
            code: self.code(caller),
            block,
            time,
            group: group as u8,
            kind,
        })
    }

    /// The area and the offset of an access, or else what to do about one that is in none.
    pub(super) fn locate(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Result<(usize, usize), Verdict> {
        let (area, reason) = match self.areas.locate(address, bytes, kind.writes()) {
            Landing::Elsewhere => return Err(Verdict::Allow),
            Landing::Inside { area, offset } => match self.areas.all[area].allocated_by {
                Some(step) if !self.history.streams.precedes(step) => {
                    (Some(area), Reason::NotYetAllocated)
                }
                _ => return Ok((area, offset)),
            },
            Landing::Stray(area, reason) => (area, reason),
        };
        let actor = self.actor(self.history.thread, caller, kind.name());
        Err(self.report_stray(actor, address, bytes, area, reason))
    }

    /// Says whether an atomic or volatile access may be made. It is noted when its turn comes.
    pub fn permit(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Verdict {
        self.settle_writes();
        match self.find(address, bytes, kind, caller) {
            Ok(_) if !address.is_multiple_of(bytes.min(8)) => {
                self.bad_pointer(address, bytes, kind.name(), false, caller)
            }
            Ok(_) => Verdict::Allow,
            Err(verdict) => verdict,
        }
    }

    #[inline(always)]
    fn find(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Result<(usize, usize, Record), Verdict> {
        let key = caller << 4 | kind as usize;
        let slot = ((caller >> 2) + kind as usize) % SITES;
        let site = &self.sites[slot];
        let has_stamp = site.key == key && site.moment == self.moment;
        if has_stamp && let Some(offset) = self.areas.all[site.area].offset_of(address, bytes) {
            return Ok((site.area, offset, site.stamp));
        }
        let stamp = has_stamp.then_some(site.stamp);
        let (area, offset) = self.locate(address, bytes, kind, caller)?;
        let stamp = stamp.unwrap_or_else(|| self.stamp(kind, caller));
        self.sites[slot] = SiteCache { key, moment: self.moment, stamp, area };
        Ok((area, offset, stamp))
    }

    /// Checks and notes an access that a kernel is about to make.
    #[inline(always)]
    pub fn access(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Verdict {
        self.coverage.accesses += 1;
        if self.coverage.accesses.is_multiple_of(TIME_CHECK) {
            self.check_time();
        }
        if self.state == State::Abandoned {
            return Verdict::Forbid;
        }
        // A large struct's write is reported twice before it is made: by the compiler, and by `memcpy`.
        if !self.pending.is_empty()
            && kind.writes()
            && self.pending.first().is_some_and(|pending| pending.target.address != address)
        {
            self.settle_writes();
        }
        let (area, offset, stamp) = match self.find(address, bytes, kind, caller) {
            Ok(found) => found,
            Err(verdict) => return verdict,
        };
        if kind.writes() && self.journal.is_complete && !self.areas.all[area].is_shared() {
            // SAFETY: the bytes are in an area, and the journal is given up if a kernel frees one.
            unsafe { self.journal.note(address, bytes) };
        }
        if self.state == State::InTrial {
            // What the journal lacks could not be undone.
            return if self.journal.is_complete { Verdict::Allow } else { Verdict::Forbid };
        }
        let record = stamp.with_thread(self.history.thread);
        let target = Target { area, address, bytes };
        // With the kind as a constant, each of the usual two compiles to far fewer branches.
        match kind {
            AccessKind::Read => self.note(target, offset, AccessKind::Read, record),
            AccessKind::Write => self.note(target, offset, AccessKind::Write, record),
            _ => self.unusual_access(target, offset, kind, record),
        }
    }

    #[inline(never)]
    fn unusual_access(
        &mut self,
        target: Target,
        offset: usize,
        kind: AccessKind,
        record: Record,
    ) -> Verdict {
        if kind.is_strong() {
            self.synchronize(target, offset, kind);
        }
        self.note(target, offset, kind, record)
    }

    /// Acquires and releases what an atomic or volatile access does.
    fn synchronize(&mut self, target: Target, offset: usize, kind: AccessKind) {
        let thread = self.history.thread;
        let is_global = !self.areas.all[target.area].is_shared();
        let words = target.address / 4..(target.address + target.bytes).div_ceil(4);
        for word in words {
            if kind != AccessKind::VolatileWrite {
                self.history.block.acquire(thread, word, is_global.then_some(&self.releases));
            }
            if kind.writes() {
                self.history.block.release(thread, word, is_global.then_some(&mut self.releases));
            }
        }
        let word = target.address / 4;
        if kind == AccessKind::AtomicCompare {
            self.note_first_looks(target);
        }
        if kind.is_update() && (self.releases.has(word) || self.history.block.has_released(word)) {
            self.supersede(target, offset);
        }
    }

    /// Notes the running thread's reads of `target` that it has followed only with other reads.
    fn note_first_looks(&mut self, target: Target) {
        let History { stamps, block, thread, .. } = &self.history;
        for read in self.recent_reads.ending_at(target.address + target.bytes) {
            let stamp = stamps.get(read);
            if stamp.block == block.number && stamps.thread(read) == *thread {
                self.sightings.first_looks.insert(stamp.code);
            }
        }
    }

    /// An update of a counter that hands data over comes after the updates before it. So the thread
    /// that takes the last ticket may reset the counter with a plain write.
    fn supersede(&mut self, target: Target, offset: usize) {
        let shadow = &mut self.areas.all[target.area].shadow;
        for granule in shadow.granules(offset, target.bytes) {
            let is_update = |other| self.history.stamps.get(other).kind.is_update();
            shadow.retain(Class::StrongWrite, granule, |other| !is_update(other));
        }
    }

    /// Puts the access into the shadow of its area, and reports what it shows.
    #[inline(always)]
    pub(super) fn note(
        &mut self,
        target: Target,
        offset: usize,
        kind: AccessKind,
        record: Record,
    ) -> Verdict {
        let area = &mut self.areas.all[target.area];
        // Only an access to a virtual buffer can go on past its backing, into another.
        let granules = area.shadow.granules(offset, target.bytes.min(area.bytes - offset));
        let mut is_unset = kind.uses_value() && (!area.starts_set || area.has_unset_copies);
        let mut has_raced = false;
        for granule in granules {
            let area = &mut self.areas.all[target.area];
            let last_write = area.shadow.last_write(granule);
            let conflict = self.history.note(&mut area.shadow, granule, kind, record);
            let shift = area.shadow.shift;
            is_unset = is_unset && self.is_unset(target.area, last_write);
            if let Some(conflict) = conflict {
                let start = target.address + ((granule << shift) - offset);
                has_raced =
                    self.judge(conflict, record, target, start..start + (1 << shift), has_raced);
            }
        }
        if kind == AccessKind::Write {
            *self.recent_write(target.address) = (self.moment, target.address, target.bytes);
        }
        if kind == AccessKind::Read {
            self.recent_reads.push(target.address + target.bytes, record);
        } else if kind.writes() {
            self.recent_reads.clear();
        }
        let previous =
            std::mem::replace(&mut self.previous, (target.address + target.bytes, record));
        if is_unset && self.holds_poison(target) && !self.is_padding(target, record, previous) {
            self.report_unset(record, target)
        } else {
            Verdict::Allow
        }
    }

    /// Deals with a conflict at one granule. Says whether the access has been reported for a race by now.
    #[cold]
    fn judge(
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
    fn holds_poison(&self, target: Target) -> bool {
        // SAFETY: the bytes are in an area, and only this system thread is running.
        self.is_in_kernel
            && unsafe { memory(target.address, target.bytes) }.iter().all(|&byte| byte == POISON)
    }

    /// Clang may copy a struct in pieces, and then reads its padding by itself: with `memcpy`, or right
    /// after the field before it, with another instruction from the same place in the source.
    #[cold]
    fn is_padding(
        &self,
        target: Target,
        record: Record,
        (previous_end, previous): (usize, Record),
    ) -> bool {
        let [own, other] = [record, previous].map(|record| self.history.stamps.get(record));
        let is_same_place = |library: &Arc<Library>| {
            let sources = &library.sources;
            sources.path(sources.base + own.code as usize)
                == sources.path(sources.base + other.code as usize)
        };
        let follows_a_field = previous_end == target.address
            && other.kind == AccessKind::Read
            && own.code != other.code;
        target.bytes < 8
            && (own.kind == AccessKind::BulkRead
                || follows_a_field && self.library.as_ref().is_some_and(is_same_place))
    }

    /// The element of a wide access that has this address.
    fn narrowed(&self, target: Target, address: usize) -> Target {
        let has_elements =
            matches!(self.areas.all[target.area].space, Space::Buffer | Space::Backing);
        if has_elements { Target { address, ..target } } else { target }
    }

    #[inline(always)]
    fn recent_write(&mut self, address: usize) -> &mut (Moment, usize, usize) {
        let writes = &mut self.recent_writes[self.history.thread];
        &mut writes[(address >> 2 ^ address >> 14) % 4]
    }

    /// A thread may read back what it wrote, when others write the same value. If they write
    /// another, that race has been reported.
    #[cold]
    fn has_just_written(&self, address: usize) -> bool {
        let covers = |&(moment, start, bytes): &(Moment, usize, usize)| {
            moment == self.moment && (start..start + bytes).contains(&address)
        };
        self.recent_writes[self.history.thread].iter().any(covers)
    }

    fn defer(
        &mut self,
        address: usize,
        bytes: usize,
        earlier: Record,
        later: Record,
        target: Target,
    ) {
        let mut old = [0; 4];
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
        // SAFETY: as in `holds_poison`. Writes are settled before anything is freed.
        let has_changed = |write: &PendingWrite| unsafe { memory(write.address, write.bytes) } != &write.old[..write.bytes];
        let changed = self.pending.drain(..).find(has_changed);
        if let Some(write) = changed {
            self.report_race(
                write.earlier,
                write.later,
                self.narrowed(write.target, write.address),
            );
        }
    }
}
