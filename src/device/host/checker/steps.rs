//! Checking the steps that are no kernel: copies, fills, the CPU's own accesses, allocations and frees.

use std::ops::Range;

use super::areas::Reason;
use super::block_order::BlockOrder;
use super::report::Target;
use super::stamps::AccessKind;
use super::streams::{Action, Queue};
use super::{Checker, Permission, State};
use crate::device::command::BufferId;
use crate::device::host::memory::{Buffer, MAP_GRANULARITY};

/// A step, and where it is queued.
#[derive(Clone, Copy)]
pub struct Origin {
    pub queue: Queue,
    pub line: u32,
}

impl Checker {
    /// Starts a step that accesses memory as one thread would.
    pub fn begin_step(&mut self, name: &'static str, origin: Origin) {
        if self.begin(Action::Other(name), origin) {
            self.history.enter_block(BlockOrder::new(self.history.first_block, 1, 1), false);
            self.enter_thread(0);
        }
    }

    /// Ends a step or a launch, once its accesses have been made.
    pub fn end_step(&mut self) {
        self.settle_writes();
        self.stop_timer();
    }

    pub fn allocate(&mut self, id: BufferId, buffer: &Buffer, ordered: Option<Origin>) {
        let step = ordered.map(|origin| {
            self.begin_step("allocation", origin);
            self.end_step();
            self.history.first_block
        });
        if self.state == State::Checking {
            self.areas.add_buffer(id, buffer, step);
        }
    }

    pub fn remap(&mut self, id: BufferId, buffer: &Buffer) {
        if self.state == State::Checking {
            self.areas.remap(id, buffer);
        }
    }

    /// Every access to the buffer must come before its free.
    pub fn free(&mut self, id: BufferId, origin: Origin) {
        self.begin_step("free", origin);
        if let Some(index) = self.areas.of_buffer(id).filter(|_| self.state == State::Checking) {
            let record = self.stamp(AccessKind::Free, 0);
            let area = &mut self.areas.all[index];
            area.is_freed = true;
            let (start, shadow) = (area.start, area.shadow.take());
            let unordered = |granule| {
                let earlier =
                    shadow.all_at(granule).find(|earlier| !self.history.precedes(*earlier))?;
                Some((earlier, start + (granule << shadow.shift)))
            };
            let may_race = self.history.settled < record;
            let granules =
                if may_race { self.areas.all[index].bytes.div_ceil(1 << shadow.shift) } else { 0 };
            if let Some((earlier, address)) = (0..granules).find_map(unordered) {
                self.report_race(earlier, record, Target { area: index, address, bytes: 1 });
            }
        }
        self.end_step();
    }

    /// Checks and notes that the running step reads or writes these bytes.
    pub fn touch(&mut self, addresses: Range<usize>, writes: bool) -> Permission {
        let kind = if writes { AccessKind::Write } else { AccessKind::Read };
        self.pieces(addresses, kind, |_, _, _| {})
    }

    /// The same for a copy. What nothing has written may be copied, and stays unwritten.
    pub fn copy(&mut self, from: usize, to: usize, bytes: usize) -> Permission {
        let mut runs: Vec<(Range<usize>, bool)> = Vec::new();
        let permission =
            self.pieces(from..from + bytes, AccessKind::Read, |checker, target, offset| {
                let area = &checker.areas.all[target.area];
                let may_be_unset = !area.starts_set || area.has_unset_copies;
                let size = if may_be_unset { 1 << area.shadow.shift } else { target.bytes };
                for at in (0..target.bytes).step_by(size) {
                    let is_unset = checker.is_unset(
                        target.area,
                        area.shadow.last_write((offset + at) >> area.shadow.shift),
                    );
                    let start = to + (target.address - from) + at;
                    match runs.last_mut() {
                        Some((run, was_unset)) if *was_unset == is_unset => run.end = start + size,
                        _ => runs.push((start..start + size, is_unset)),
                    }
                }
            });
        if runs.is_empty() {
            runs.push((to..to + bytes, false));
        }
        let mut write = |(run, is_unset): (Range<usize>, bool)| {
            self.pieces(
                run,
                if is_unset { AccessKind::CopyOfUnset } else { AccessKind::Write },
                |_, _, _| {},
            )
        };
        let is_allowed = permission == Permission::Allow
            && runs.into_iter().all(|run| write(run) == Permission::Allow);
        if is_allowed { Permission::Allow } else { Permission::Forbid }
    }

    /// Notes an access in pieces that each lie in one granule of virtual memory, and shows each to `visit`.
    fn pieces(
        &mut self,
        addresses: Range<usize>,
        kind: AccessKind,
        mut visit: impl FnMut(&Self, Target, usize),
    ) -> Permission {
        let mut address = addresses.start;
        let mut stamp = None;
        while address < addresses.end && self.state == State::Checking {
            let bytes = (addresses.end - address).min(MAP_GRANULARITY - address % MAP_GRANULARITY);
            // A runtime refuses a call on memory that is not mapped, which a scenario may expect.
            if self.areas.locate(address, bytes, kind.writes()).is_stray_by(Reason::Unmapped) {
                return Permission::Allow;
            }
            match self.locate(address, bytes, kind, 0) {
                Ok((area, offset)) => {
                    let target = Target { area, address, bytes };
                    let record = *stamp.get_or_insert_with(|| self.stamp(kind, 0));
                    self.areas.all[area].has_unset_copies |= kind == AccessKind::CopyOfUnset;
                    self.note(target, offset, kind, record);
                    visit(self, target, offset);
                }
                Err(Permission::Allow) => {}
                Err(Permission::Forbid) => return Permission::Forbid,
            }
            address += bytes;
            self.check_time();
        }
        Permission::Allow
    }
}
