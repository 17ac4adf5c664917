//! The checker, which watches every access of a case and finds races, stray accesses and unset reads.
//!
//! It keeps, for each few bytes of memory, the last write and two accesses of each other class (`shadow`). A new
//! access races with one of those unless it comes before it (`history`), by the order within a
//! launch (`block_order`) or between steps (`streams`). So a race is found whichever side ran first.

mod access;
mod areas;
mod block_order;
mod clock;
mod findings;
mod history;
mod journal;
mod recent;
mod report;
mod shadow;
mod sites;
mod stamps;
mod steps;
mod streams;
mod suspects;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};

pub use history::Order;
pub use report::Subscript;
pub use stamps::AccessKind;
pub use steps::Origin;
pub use streams::{Queue, Streams};

use self::areas::{Area, Areas, Space};
use self::block_order::{BlockOrder, Releases};
use self::findings::Sightings;
use self::history::History;
use self::journal::{Changes, Journal};
use self::recent::{RecentReads, RecentWrites};
use self::shadow::Shadow;
use self::sites::Sites;
use self::stamps::Stamps;
use self::streams::Action;
use self::suspects::PendingWrite;
use super::launch::HostLaunch;
use super::library::Library;
use super::wave::Wait;
use crate::device::{Allowed, CheckerOptions, CheckerOutput, Coverage};

/// Unused stamps are not worth collecting while there are fewer than this.
const FEW_STAMPS: usize = 1 << 17;
/// How many blocks are run again for each shuffle that reads an absent lane.
const TRIALS: u32 = 8;

/// Whether an access may be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    Allow,
    Forbid,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum State {
    /// Kernels run unwatched: no check was asked for, or its time has run out.
    #[default]
    Off,
    Checking,
    /// A block is running again. Its accesses are kept in bounds, and nothing else.
    InTrial,
    /// The time has run out, and nothing more is to run.
    Abandoned,
}

#[derive(Default)]
pub struct Checker {
    state: State,
    must_finish: bool,
    time_left: Duration,
    /// While a step runs, when the time will be up.
    deadline: Option<Instant>,
    coverage: Coverage,
    sightings: Sightings,

    library: Option<Arc<Library>>,
    areas: Areas,
    history: History,
    releases: Releases,
    next_block: u32,
    /// How many stamps were in use after the last collection.
    live_stamps: usize,
    /// Whether a thread has been stopped, so that what it would have written is missing.
    has_stopped_a_thread: bool,
    /// The threads that have read poison, by block and index.
    poisoned: FxHashSet<(u32, usize)>,
    /// The blocks whose threads have waited at different barriers.
    out_of_step: FxHashSet<u32>,
    trials: FxHashMap<usize, u32>,

    is_in_kernel: bool,
    block_size: usize,
    wave_size: usize,
    /// The resident blocks that are not running, by turn, with the shadows of their shared memory.
    suspended: FxHashMap<u64, (BlockOrder, Vec<Shadow>)>,
    journal: Journal,

    sites: Sites,
    pending: Vec<PendingWrite>,
    recent_reads: RecentReads,
    recent_writes: RecentWrites,
}

impl Checker {
    pub fn new(checking: CheckerOptions, allowed: Allowed) -> Self {
        Self { sightings: Sightings::new(allowed), ..Self::watching(checking) }
    }

    fn watching(CheckerOptions { budget, must_finish }: CheckerOptions) -> Self {
        Self {
            state: State::Checking,
            must_finish,
            time_left: budget,
            coverage: Coverage { complete: true, ..Coverage::default() },
            ..Self::default()
        }
    }

    /// Forgets the buffers, streams and variables of what has run, and keeps what was found in it.
    /// `loaded` is the program for what follows, with its thread-local memory.
    pub fn reset(&mut self, loaded: Option<(&Arc<Library>, usize)>) {
        if self.state == State::Checking {
            *self = Self {
                coverage: self.coverage,
                sightings: std::mem::take(&mut self.sightings),
                library: loaded.map(|(library, _)| Arc::clone(library)),
                areas: loaded
                    .map(|(library, memory)| Areas::new(library, memory))
                    .unwrap_or_default(),
                ..Self::watching(CheckerOptions {
                    budget: self.time_left,
                    must_finish: self.must_finish,
                })
            };
        }
    }

    pub fn finish(self) -> CheckerOutput {
        CheckerOutput { findings: self.sightings.findings(), coverage: self.coverage }
    }

    #[inline(always)]
    pub fn is_watching(&self) -> bool {
        self.state != State::Off
    }

    pub fn is_abandoned(&self) -> bool {
        self.state == State::Abandoned
    }

    pub fn is_in_trial(&self) -> bool {
        self.state == State::InTrial
    }

    pub fn has_stopped_a_thread(&self) -> bool {
        self.has_stopped_a_thread
    }

    pub fn streams(&mut self) -> &mut Streams {
        &mut self.history.streams
    }

    /// Stops checking if the time is up, or a record could no longer tell accesses apart.
    pub fn check_time(&mut self) {
        let is_late = self.deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let is_full = self.history.stamps.len() > Stamps::LIMIT || self.next_block > u32::MAX / 2;
        self.journal.is_complete &= !is_late;
        if self.state == State::Checking && (is_late || is_full) {
            self.coverage.complete = false;
            self.pending.clear();
            // Unwatched, a kernel that is known to stray would make those accesses. One with any
            // other finding may hang or crash, which would lose the finding.
            let goes_on = self.must_finish
                && !self.has_stopped_a_thread
                && self.sightings.findings().is_empty();
            self.state = if goes_on { State::Off } else { State::Abandoned };
        }
    }

    fn stop_timer(&mut self) {
        if let Some(deadline) = self.deadline.take() {
            self.time_left = deadline.saturating_duration_since(Instant::now());
        }
    }

    /// Says whether the step is to be checked.
    fn begin(&mut self, action: Action, Origin { queue, line }: Origin) -> bool {
        if self.state != State::Checking {
            return false;
        }
        self.deadline = Instant::now().checked_add(self.time_left);
        self.collect_stamps();
        self.next_block += 1;
        self.is_in_kernel = matches!(action, Action::Launch(_));
        let history = &mut self.history;
        let first_record = history.stamps.next();
        history.first_block = self.next_block;
        history.settled = history.streams.begin(queue, action, line, self.next_block, first_record);
        history.has_unsettled_steps = history.settled != first_record;
        if !history.has_unsettled_steps {
            self.releases = Releases::default();
        }
        true
    }

    pub fn begin_launch(&mut self, launch: &HostLaunch<'_>, origin: Origin) {
        self.coverage.total_blocks =
            self.coverage.total_blocks.saturating_add(launch.shape.grid.volume());
        if self.begin(Action::Launch(launch.shape), origin) {
            self.areas.begin_launch(launch.shape.shared as usize, launch.arguments);
            self.block_size = launch.shape.block.volume() as usize;
            self.wave_size = launch.wave_size;
            self.suspended.clear();
        }
    }

    /// Blocks begin in the order of their turns.
    pub fn begin_block(&mut self, turn: u64) {
        self.collect_stamps();
        self.next_block = self.history.first_block + turn as u32;
        self.history
            .enter_block(BlockOrder::new(self.next_block, self.block_size, self.wave_size), false);
        for &area in &self.areas.shared {
            self.areas.all[area].shadow.clear();
        }
        self.journal.restart(self.library.as_ref().is_some_and(|library| library.has_shuffles));
        // The first and the last block are always checked, unless they take too long themselves.
        if turn > 1 {
            self.check_time();
        }
    }

    pub fn suspend_block(&mut self, turn: u64) {
        let shadows =
            self.areas.shared.iter().map(|&area| self.areas.all[area].shadow.take()).collect();
        self.suspended.insert(turn, (std::mem::take(&mut self.history.block), shadows));
    }

    pub fn resume_block(&mut self, turn: u64) {
        self.journal.restart(false);
        if let Some((order, shadows)) = self.suspended.remove(&turn) {
            self.history.enter_block(order, true);
            for (&area, shadow) in self.areas.shared.iter().zip(shadows) {
                self.areas.all[area].shadow = shadow;
            }
        }
    }

    pub fn end_block(&mut self) {
        self.coverage.blocks += u64::from(self.state == State::Checking);
    }

    /// The order within the running block, unless that is only running again.
    fn order(&mut self) -> Option<&mut BlockOrder> {
        (self.state == State::Checking).then_some(&mut self.history.block)
    }

    pub fn barrier(&mut self) {
        if let Some(order) = self.order() {
            order.barrier();
            self.history.begin_interval();
            self.collect_stamps();
            self.check_time();
        }
    }

    pub fn grid_barrier(&mut self) {
        self.history.before_grid_barrier = self.history.stamps.next();
    }

    pub fn sync_wave(&mut self, wave: Range<usize>, lanes: u64) {
        if let Some(order) = self.order() {
            order.sync_wave(wave, lanes);
            self.collect_stamps();
        }
    }

    pub fn exchange(&mut self, first: usize, lanes: u64) {
        if let Some(order) = self.order() {
            order.exchange(first, lanes);
        }
    }

    pub fn fence(&mut self, is_device_wide: bool) {
        self.settle_writes();
        let thread = self.history.thread;
        if let Some(order) = self.order() {
            order.fence(thread, is_device_wide);
            self.enter_thread(thread);
            self.collect_stamps();
        }
    }

    /// An assertion has failed. Ending the process is right only if that loses no finding, and
    /// the run is for its values. Otherwise the thread is stopped.
    pub fn assertion_failed(&mut self) -> Permission {
        if self.must_finish && self.sightings.findings().is_empty() && !self.is_in_trial() {
            Permission::Allow
        } else {
            self.stop_thread()
        }
    }

    fn stop_thread(&mut self) -> Permission {
        if self.is_in_trial() {
            self.journal.is_complete = false;
        } else {
            self.has_stopped_a_thread = true;
        }
        Permission::Forbid
    }

    /// A kernel has called `malloc`.
    pub fn allocated(&mut self, address: usize, bytes: usize) {
        self.journal.restart(false);
        self.areas.add(Area::new("memory from malloc", Space::Heap, address..address + bytes));
    }

    /// The memory is kept, so that a later use of it is known for what it is.
    pub fn released(&mut self, address: usize, caller: usize) -> Permission {
        self.journal.restart(false);
        let is_allocation = |area: &usize| self.areas.all[*area].space == Space::Heap;
        match self.areas.starting_at(address).filter(is_allocation) {
            Some(area) if !self.areas.all[area].is_freed => {
                self.areas.all[area].is_freed = true;
                self.sites = Sites::default();
                Permission::Allow
            }
            area => self.report_bad_free(area, caller),
        }
    }

    /// Undoes the block that has just ended, if it is to be run again for this shuffle. Gives what it changed.
    pub fn begin_trials(&mut self, caller: usize) -> Option<Changes> {
        let trials = self.trials.entry(caller).or_default();
        *trials += 1;
        (self.state == State::Checking
            && self.journal.is_complete
            && !self.has_stopped_a_thread
            && *trials <= TRIALS)
            .then(|| {
                self.state = State::InTrial;
                self.journal.undo()
            })
    }

    /// Undoes a trial. Gives what it changed, or `None` if it strayed.
    pub fn undo_trial(&mut self) -> Option<Changes> {
        let is_complete = self.journal.is_complete;
        Some(self.journal.undo()).filter(|_| is_complete)
    }

    /// `culprit` is the thread and the shuffle whose absent lane made a difference.
    pub fn end_trials(&mut self, changes: &Changes, culprit: Option<(usize, Wait)>) {
        // SAFETY: the changes come from `begin_trials`.
        unsafe { self.journal.redo(changes) };
        self.state = State::Checking;
        if let Some((thread, wait)) = culprit {
            self.report_absent_lane(thread, wait);
        }
    }

    /// Keeps the stamps of a long kernel from outgrowing its buffers. No write may be pending.
    fn collect_stamps(&mut self) {
        let count = self.history.stamps.len();
        if count < FEW_STAMPS + 2 * self.live_stamps {
            return;
        }
        let suspended = self.suspended.values_mut().flat_map(|(_, shadows)| shadows);
        let mut shadows: Vec<_> =
            self.areas.all.iter_mut().map(|area| &mut area.shadow).chain(suspended).collect();
        // Each collection reads every shadow, which must be paid for by the room that it can free.
        self.live_stamps = shadows.iter().map(|shadow| shadow.capacity()).sum::<usize>() / 32;
        if count < 2 * self.live_stamps {
            return;
        }
        let recent = self.recent_writes.records().map(|record| *record);
        let kept = shadows.iter().flat_map(|shadow| shadow.records());
        let renumbered = self.history.stamps.compact(&mut kept.chain(recent));
        for shadow in &mut shadows {
            shadow.renumber(&renumbered);
        }
        for record in self.history.marks().chain(self.recent_writes.records()) {
            *record = renumbered(*record);
        }
        self.live_stamps = self.live_stamps.max(self.history.stamps.len());
        self.recent_reads.clear();
        self.sites = Sites::default();
    }
}
