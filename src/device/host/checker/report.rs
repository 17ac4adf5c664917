//! Putting what the checker sees into words.

use super::areas::{Area, Reason, Space};
use super::findings::{Key, Sighting};
use super::stamps::{AccessKind, Record};
use super::streams::Action;
use super::{Checker, Permission, State};
use crate::device::host::launch::block_at;
use crate::device::host::wave::Wait;
use crate::device::{Finding, FindingKind, Site};
use crate::text;

const CHECK_THE_INDEX: &str =
    "Check the index against the length before the access, or make the array larger.";

/// One side of a finding.
#[derive(Clone, Copy)]
pub struct Actor {
    block: u32,
    thread: usize,
    /// Where in the library it was.
    code: u32,
    access: &'static str,
    is_atomic: bool,
}

/// Some bytes in or near an area.
#[derive(Clone, Copy)]
pub struct Target {
    pub area: usize,
    pub address: usize,
    pub bytes: usize,
}

/// An index that the compiler found to be outside its array.
pub struct Subscript<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    /// As in `'int [4]'`.
    pub array_type: &'a str,
    pub index: i64,
}

impl Checker {
    pub(super) fn actor(&self, thread: usize, caller: usize, access: &'static str) -> Actor {
        Actor {
            block: self.history.block.number,
            thread,
            code: self.code(caller),
            access,
            is_atomic: false,
        }
    }

    fn actor_of(&self, record: Record) -> Actor {
        let stamps = &self.history.stamps;
        let stamp = stamps.get(record);
        Actor {
            block: stamp.block,
            thread: stamps.thread(record),
            code: stamp.code,
            access: stamp.kind.name(),
            is_atomic: stamp.kind.is_atomic(),
        }
    }

    fn site(&self, actor: Actor) -> Site {
        let step = self.history.streams.step_of(actor.block);
        let access = actor.access.to_owned();
        match (step.action, &self.library) {
            (Action::Launch(shape), Some(library)) => {
                let line = library.sources.line(library.sources.base + actor.code as usize);
                Site {
                    file: line.file,
                    line: line.number,
                    access,
                    block: Some(block_at(shape.grid, (actor.block - step.first_block).into())),
                    thread: Some(shape.block.point(actor.thread as u64)),
                    text: line.text,
                }
            }
            _ => Site {
                file: String::new(),
                line: step.line,
                access,
                block: None,
                thread: None,
                text: String::new(),
            },
        }
    }

    /// `describe` gives the message and the fix. It is called only for the first of a kind.
    fn report(
        &mut self,
        kind: FindingKind,
        actors: &[Actor],
        area: Option<usize>,
        describe: impl FnOnce(&Self) -> (String, &'static str),
    ) {
        if self.state != State::Checking {
            return;
        }
        let place = |actor: &Actor| (actor.code, self.history.streams.step_of(actor.block).line);
        let key = Key {
            kind,
            places: [actors.first(), actors.last()].map(|actor| actor.map_or((0, 0), place)),
            area,
            has_atomic: actors.iter().any(|actor| actor.is_atomic),
            follows_unset_read: kind.stops_thread()
                && actors.iter().all(|actor| self.poisoned.contains(&(actor.block, actor.thread))),
        };
        let buffer = area.map(|area| self.areas.all[area].name.as_str());
        if self.sightings.is_new(&key, buffer) {
            let (message, fix) = describe(self);
            let area = area.map(|area| &self.areas.all[area]);
            let sites = actors.iter().map(|actor| self.site(*actor)).collect();
            let finding = Finding {
                kind,
                message,
                count: 1,
                buffer: area.map(|area| area.name.clone()),
                fix: fix.into(),
                sites,
            };
            self.sightings.add(Sighting {
                key,
                finding,
                is_allowed: self.sightings.allows(kind, buffer),
                is_in_shared: area.is_some_and(Area::is_shared),
            });
        }
    }

    /// The element, and its area as the user knows it. For a backing, that is its virtual buffer.
    fn element(&self, target: Target) -> (String, &Area) {
        let is_backing = self.areas.all[target.area].space == Space::Backing;
        let area = &self.areas.all
            [self.areas.nearest(target.address).filter(|_| is_backing).unwrap_or(target.area)];
        (area.element(target.address.wrapping_sub(area.start).cast_signed(), target.bytes), area)
    }

    /// As in "the copy at line 12".
    fn step_name(&self, actor: Actor) -> String {
        let step = self.history.streams.step_of(actor.block);
        let name = match step.action {
            Action::Launch(_) => "launch",
            Action::Other(name) => name,
        };
        format!("the {name} at line {}", step.line)
    }

    #[cold]
    pub(super) fn report_race(&mut self, earlier: Record, later: Record, target: Target) {
        let actors = [earlier, later].map(|record| self.actor_of(record));
        let [first, second] = actors;
        let is_free = self.history.stamps.get(later).kind == AccessKind::Free;
        let kind = if is_free { FindingKind::OutOfBounds } else { FindingKind::Race };
        self.report(kind, &actors, Some(target.area), |checker| {
            let (element, _) = checker.element(target);
            let clash = format!("{} and {} of {element}", first.access, second.access);
            if first.block < checker.history.first_block {
                let steps = format!("{} and {}", checker.step_name(first), checker.step_name(second));
                let fix = "Make the later step wait for the earlier one: with an event, with a sync, or by putting both on one stream.";
                (format!("{clash} by {steps}, which nothing orders"), fix)
            } else if first.block != second.block {
                let fix = "Use an atomic, or a second launch. To hand data over, call __threadfence() before setting an atomic flag.";
                (format!("{clash} by different blocks, which nothing orders"), fix)
            } else if checker.site(first).line == checker.site(second).line {
                let fix = "Use an atomic, or give each thread its own element, or read into a variable and write after a __syncthreads().";
                (format!("{clash} by two threads of a block, with no barrier between them"), fix)
            } else {
                let fix = "Put __syncthreads() between them, or __syncwarp() if both threads are always in one wave.";
                (format!("{clash} by two threads of a block, with no barrier between them"), fix)
            }
        });
    }

    #[cold]
    pub(super) fn report_unset(&mut self, record: Record, target: Target) -> Permission {
        // What a stopped thread left unwritten is no bug of its own, and the poison must not spread.
        if self.has_stopped_a_thread {
            return Permission::Forbid;
        }
        let actor = self.actor_of(record);
        self.report(FindingKind::Uninitialized, &[actor], Some(target.area), |checker| {
            let (element, area) = checker.element(target);
            let fix = match area.space {
                Space::Buffer => "Give the buffer an `init`, or write it before it is read.",
                Space::Shared | Space::DynamicShared => "Shared memory starts as rubbish. Write every element that is read, before the barrier.",
                _ => "Write it before it is read.",
            };
            (format!("{} of {element}, which nothing has written", actor.access), fix)
        });
        self.poisoned.insert((actor.block, actor.thread));
        Permission::Allow
    }

    /// Reports an access that must not be made, and stops its thread.
    fn forbid(
        &mut self,
        kind: FindingKind,
        actor: Actor,
        area: Option<usize>,
        describe: impl FnOnce(&Self) -> (String, &'static str),
    ) -> Permission {
        self.report(kind, &[actor], area, describe);
        self.stop_thread()
    }

    #[cold]
    pub(super) fn report_stray(
        &mut self,
        actor: Actor,
        address: usize,
        bytes: usize,
        area: Option<usize>,
        reason: Reason,
    ) -> Permission {
        self.forbid(FindingKind::OutOfBounds, actor, area, |checker| {
            let access = actor.access;
            let Some((element, area)) =
                area.map(|area| checker.element(Target { area, address, bytes }))
            else {
                return match checker.areas.constant_at(address) {
                    Some(constant) => (
                        format!("{access} of the constant {}", constant.name),
                        "Declare it without `const`.",
                    ),
                    None if reason == Reason::Constant => {
                        (format!("{access} of a constant"), CHECK_THE_INDEX)
                    }
                    None => (
                        format!("{access} at address {address:#x}, which is in no buffer or array"),
                        "Check where the pointer and its index come from.",
                    ),
                };
            };
            let name = &area.name;
            match reason {
                Reason::Freed => (
                    format!("{access} of {element} after it was freed"),
                    "Free it after its last use.",
                ),
                Reason::NotYetAllocated => (
                    format!("{access} of {element}, which nothing orders after its allocation"),
                    "Make this stream wait for an event that is recorded after the allocation.",
                ),
                Reason::Unmapped => (
                    format!("{access} of {element}, which is not mapped for that"),
                    "Map the range and set its access first.",
                ),
                Reason::Outside | Reason::Constant => {
                    let size = match area.element_bytes {
                        Some(size) => text::count(area.bytes / size.max(1), "element"),
                        None => text::count(area.bytes, "byte"),
                    };
                    let starts_inside = area.offset_of(address, 1).is_some();
                    let what = if starts_inside {
                        format!("{access} of {bytes} bytes at {element}")
                    } else {
                        format!("{access} of {element}")
                    };
                    if area.space == Space::DynamicShared {
                        (
                            format!("{what}, but the launch has {size} of dynamic shared memory"),
                            "Check the index, or raise the launch's `shared`, which is in bytes.",
                        )
                    } else {
                        (format!("{what}, but {name} has {size}"), CHECK_THE_INDEX)
                    }
                }
            }
        })
    }

    pub fn bad_index(&mut self, subscript: &Subscript<'_>, caller: usize) -> Permission {
        let &Subscript { file, line, column, array_type, index } = subscript;
        let library = self.library.clone();
        let array =
            library.as_ref().and_then(|library| library.sources.subscript(file, line, column));
        // Forming an address is harmless. If it is used, that access is checked.
        if array.is_some_and(|(_, is_address)| is_address) {
            return Permission::Allow;
        }
        let name = array.map(|(name, _)| name);
        let area = self
            .areas
            .all
            .iter()
            .position(|area| area.space != Space::Buffer && Some(&area.name[..]) == name);
        // The same goes for the address of a row of shared memory.
        if array_type.contains("][") && area.is_some_and(|area| self.areas.all[area].is_shared()) {
            return Permission::Allow;
        }
        let actor = self.actor(self.history.thread, caller, "access");
        self.forbid(FindingKind::OutOfBounds, actor, area, |_| {
            let array_type = array_type.split('\'').nth(1).unwrap_or(array_type).replace(" [", "[");
            (
                format!(
                    "index {index} of {}, where the array is `{array_type}`",
                    name.unwrap_or("an array")
                ),
                CHECK_THE_INDEX,
            )
        })
    }

    /// The compiler found the address misaligned, or else outside the object that it came from.
    pub fn bad_pointer(
        &mut self,
        address: usize,
        alignment: usize,
        access: &'static str,
        is_local: bool,
        caller: usize,
    ) -> Permission {
        let actor = self.actor(self.history.thread, caller, access);
        let area = self.areas.nearest(address).filter(|_| !is_local);
        if address.is_multiple_of(alignment) {
            if is_local {
                return self.forbid(FindingKind::OutOfBounds, actor, None, |_| {
                    (format!("{access} outside a local array"), CHECK_THE_INDEX)
                });
            }
            return self.report_stray(actor, address, alignment, area, Reason::Outside);
        }
        self.forbid(FindingKind::Misaligned, actor, area, |checker| {
            let place = area.map(|area| &checker.areas.all[area]).map_or_else(
                || format!("an address that is {} past a multiple of it", address % alignment),
                |area| format!("byte {} of {}", address.wrapping_sub(area.start).cast_signed(), area.name),
            );
            let fix = "Round the offset to a multiple of the type's alignment, or access the parts one by one.";
            (format!("{access} that needs an alignment of {alignment} bytes, at {place}"), fix)
        })
    }

    /// `area` is the allocation that starts at the address, if there is one.
    pub(super) fn report_bad_free(&mut self, area: Option<usize>, caller: usize) -> Permission {
        let actor = self.actor(self.history.thread, caller, "free");
        self.forbid(FindingKind::OutOfBounds, actor, area, |checker| {
            if area.is_some_and(|area| checker.areas.all[area].is_freed) {
                ("free of memory that was freed already".into(), "Free it once.")
            } else {
                (
                    "free of an address that malloc did not return".into(),
                    "Free the pointer that malloc returned, unchanged.",
                )
            }
        })
    }

    pub fn different_barriers(&mut self, first: (usize, Wait), other: (usize, Wait)) {
        // The barriers that follow are out of step because of this one.
        if self.out_of_step.insert(self.history.block.number) {
            let actors =
                [first, other].map(|(thread, wait)| self.actor(thread, wait.caller, "barrier"));
            self.report(FindingKind::Barrier, &actors, None, |_| {
                let fix = "Move the barrier out of the branch or loop, so that every thread reaches the same one.";
                ("threads of a block wait at different barriers".into(), fix)
            });
        }
    }

    pub fn missing_lane(&mut self, waiting: (usize, Wait), missing: (usize, Wait)) {
        let actors = [waiting, missing]
            .map(|(thread, wait)| self.actor(thread, wait.caller, wait.operation.name()));
        self.report(FindingKind::Wave, &actors, None, |checker| {
            let lane = missing.0 % checker.wave_size;
            let fix = "Name only the lanes that get here: take the mask with __ballot_sync before the branch.";
            (format!("the mask {:#x} names lane {lane}, which waits somewhere else", waiting.1.mask), fix)
        });
    }

    pub fn unnamed_lane(&mut self, thread: usize, wait: Wait) {
        let actor = self.actor(thread, wait.caller, wait.operation.name());
        self.report(FindingKind::Wave, &[actor], None, |checker| {
            let lane = thread % checker.wave_size;
            let fix = "Name the lane in the mask, or keep it out of the sync with a branch.";
            (
                format!("lane {lane} syncs with the mask {:#x}, which does not name it", wait.mask),
                fix,
            )
        });
    }

    pub(super) fn report_absent_lane(&mut self, thread: usize, wait: Wait) {
        let actor = self.actor(thread, wait.caller, wait.operation.name());
        self.report(FindingKind::Wave, &[actor], None, |checker| {
            let (lane, source) = (thread % checker.wave_size, wait.source);
            let fix = "Keep every lane in the shuffle with a neutral value, or ignore what comes from lanes that are not there.";
            (format!("lane {lane} reads lane {source}, which takes no part in the shuffle, and such a value reaches the result"), fix)
        });
    }
}
