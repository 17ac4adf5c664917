//! Checking one access. This runs tens of millions of times a second.

use super::areas::{Landing, Reason};
use super::history::{History, Moment, Order};
use super::report::Target;
use super::shadow::Class;
use super::stamps::{AccessKind, Record, Stamp};
use super::{Checker, Permission, State};

/// How many accesses pass between two looks at the clock.
const TIME_CHECK: u64 = 1 << 16;

impl Checker {
    #[inline(always)]
    pub fn enter_thread(&mut self, thread: usize) {
        self.history.enter_thread(thread);
    }

    pub(super) fn code(&self, caller: usize) -> u32 {
        caller.saturating_sub(self.library.as_ref().map_or(0, |library| library.sources.base))
            as u32
    }

    pub(super) fn stamp(&mut self, kind: AccessKind, caller: usize) -> Record {
        let Moment { block, time, group } = self.history.moment;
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
    ) -> Result<(usize, usize), Permission> {
        let (area, reason) = match self.areas.locate(address, bytes, kind.writes()) {
            Landing::Elsewhere => return Err(Permission::Allow),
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
    ) -> Permission {
        self.settle_writes();
        match self.find(address, bytes, kind, caller) {
            Ok(_) if !address.is_multiple_of(bytes.min(8)) => {
                self.bad_pointer(address, bytes, kind.name(), false, caller)
            }
            Ok(_) => Permission::Allow,
            Err(permission) => permission,
        }
    }

    #[inline(always)]
    fn find(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Result<(usize, usize, Record), Permission> {
        let site = self.sites.get(caller, kind, self.history.moment_start);
        if let Some(site) = site
            && let Some(offset) = self.areas.all[site.area as usize].offset_of(address, bytes)
        {
            return Ok((site.area as usize, offset, site.stamp));
        }
        let (area, offset) = self.locate(address, bytes, kind, caller)?;
        let stamp = site.map_or_else(|| self.stamp(kind, caller), |site| site.stamp);
        self.sites.insert(caller, kind, stamp, area);
        Ok((area, offset, stamp))
    }

    /// A short cut for [`Self::access`], for a plain read or write of one granule that has nothing
    /// to report. Says whether it was one. If not, nothing has been noted.
    #[inline(always)]
    pub fn try_usual_access(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
        order: Order,
    ) -> bool {
        if self.state != State::Checking || !self.history.has_order(order) {
            return false;
        }
        let Some(site) = self.sites.get(caller, kind, self.history.moment_start) else {
            return false;
        };
        if self.is_time_check_next() || kind.writes() && !self.pending.is_empty() {
            return false;
        }
        let area = &mut self.areas.all[site.area as usize];
        let Some(granule) = area.usual_granule(address, bytes) else { return false };
        let needs_care = if kind.writes() {
            self.journal.is_complete && !area.is_shared()
        } else {
            !area.starts_set && area.shadow.last_write(granule) == Record::NONE
        };
        let record = site.stamp.with_thread(self.history.thread);
        if needs_care
            || !self.history.try_note_ordered(&mut area.shadow, granule, kind, record, order)
        {
            return false;
        }
        self.remember(address, bytes, kind, record);
        self.coverage.accesses += 1;
        true
    }

    /// A cheap count of a thread's plain accesses: [`TIME_CHECK`] for one access in that many, and
    /// 0 for the others. That one never takes the short cut, so the short cut needs no counter.
    pub fn sample_accesses(&self) -> u32 {
        if self.is_time_check_next() { TIME_CHECK as u32 } else { 0 }
    }

    #[inline(always)]
    fn is_time_check_next(&self) -> bool {
        (self.coverage.accesses + 1).is_multiple_of(TIME_CHECK)
    }

    /// Checks and notes an access that a kernel is about to make.
    pub fn access(
        &mut self,
        address: usize,
        bytes: usize,
        kind: AccessKind,
        caller: usize,
    ) -> Permission {
        if self.is_time_check_next() {
            self.check_time();
        }
        self.coverage.accesses += 1;
        if self.state == State::Abandoned {
            return Permission::Forbid;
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
            Err(permission) => return permission,
        };
        if kind.writes() && self.journal.is_complete && !self.areas.all[area].is_shared() {
            // SAFETY: the bytes are in an area, and the journal is given up if a kernel frees one.
            unsafe { self.journal.note(address, bytes) };
        }
        if self.state == State::InTrial {
            // What the journal lacks could not be undone.
            return if self.journal.is_complete { Permission::Allow } else { Permission::Forbid };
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
    ) -> Permission {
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
            self.note_reads_before_compare(target);
        }
        if kind.is_update() && (self.releases.has(word) || self.history.block.has_released(word)) {
            self.supersede(target, offset);
        }
    }

    /// Notes the running thread's reads of `target` that it has followed only with other reads.
    fn note_reads_before_compare(&mut self, target: Target) {
        let History { stamps, block, thread, .. } = &self.history;
        for read in self.recent_reads.ending_at(target.address + target.bytes) {
            let stamp = stamps.get(read);
            if stamp.block == block.number && stamps.thread(read) == *thread {
                self.sightings.reads_before_compare.insert(stamp.code);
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
    ) -> Permission {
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
        let is_unset = is_unset && self.holds_poison(target) && !self.is_padding(target, record);
        self.remember(target.address, target.bytes, kind, record);
        if is_unset { self.report_unset(record, target) } else { Permission::Allow }
    }

    #[inline(always)]
    fn remember(&mut self, address: usize, bytes: usize, kind: AccessKind, record: Record) {
        if kind == AccessKind::Write {
            self.recent_writes.push(self.history.thread, address, bytes, record);
        }
        if kind == AccessKind::Read {
            self.recent_reads.push(address + bytes, record);
        } else if kind.writes() {
            self.recent_reads.clear();
        }
    }
}
