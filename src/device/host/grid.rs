//! A launch's blocks, on one processor while they are checked and on all of them afterwards.
//!
//! A processor runs one block after another. When a block stalls, it stays resident and others are
//! started beside it, since it may be waiting for any of them.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::block::{AbsentLanes, Block, Status};
use super::checker::Checker;
use super::library::{Entry, Library};
use super::thread::{Context, IdleThreads, Position};
use super::wave::Chooser;
use crate::compile::HOST_SHARED_GUARD;
use crate::device::{DeviceError, Dim, Launch as Shape, POISON, Result};

/// Each waiting thread's stack takes two of the 65,530 mappings that Linux allows a process.
pub const MAX_RESIDENT_THREADS: u64 = 24 << 10;
/// After this many rounds in which no block finished, the grid counts as stuck.
const IDLE_ROUNDS: u32 = 64;
/// What absent lanes give in trials: zero as on AMD, and a large number of the other sign than poison.
const ABSENT_VALUES: [u64; 2] = [0, 0x5b5b_5b5b_5b5b_5b5b];

pub struct Launch<'a> {
    pub library: &'a Library,
    pub entry: Entry,
    pub shape: Shape,
    pub wave_size: usize,
    pub arguments: &'a [u8],
    pub is_cooperative: bool,
}

/// The block that begins after `turn` others. Mistakes are mostly at the edges, so the last comes second.
pub fn block_at(grid: Dim, turn: u64) -> Dim {
    grid.point(match turn {
        0 => 0,
        1 => grid.volume() - 1,
        _ => turn - 1,
    })
}

pub fn run(launch: &Launch<'_>, checker: &RefCell<Checker>) -> Result<()> {
    let turns = AtomicU64::new(0);
    let mut processor = Processor::new(launch, Some(checker), &turns)?;
    launch.library.set_hooks(checker.borrow().is_watching());
    while checker.borrow().is_watching() || launch.is_cooperative {
        if checker.borrow().is_abandoned() || !processor.advance(MAX_RESIDENT_THREADS)? {
            return Ok(());
        }
    }
    launch.library.set_hooks(false);
    let blocks_left = launch.shape.grid.volume().saturating_sub(turns.load(Ordering::Relaxed));
    let processors = (rayon::current_num_threads() as u64).min(blocks_left).max(1);
    let room = MAX_RESIDENT_THREADS / processors;
    let outcome = Mutex::new(Ok(()));
    let report = |result: Result<()>| {
        if result.is_err() {
            turns.store(u64::MAX / 2, Ordering::Relaxed);
            *outcome.lock().unwrap_or_else(PoisonError::into_inner) = result;
        }
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..processors {
            scope.spawn(|_| {
                report(
                    Processor::new(launch, None, &turns).and_then(|mut other| other.finish(room)),
                )
            });
        }
        report(processor.finish(room));
    });
    outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// One system thread's share of a launch.
pub struct Processor<'a> {
    pub launch: &'a Launch<'a>,
    pub context: Context<'a>,
    pub position: *mut Position,
    pub chooser: Chooser<'a>,
    pub idle: IdleThreads,
    /// Each thread's place in a block, by its index.
    pub places: Vec<Dim>,
    /// How many blocks have been begun, by all processors.
    turns: &'a AtomicU64,
    /// The addresses of shared memory. The last are the dynamic part and its guard.
    shared: Vec<Range<usize>>,
    resident: Vec<(Block, Status)>,
    /// How many blocks may become resident before the stalled ones are tried again.
    next_round_at: usize,
    idle_rounds: u32,
}

impl<'a> Processor<'a> {
    fn new(
        launch: &'a Launch<'a>,
        checker: Option<&'a RefCell<Checker>>,
        turns: &'a AtomicU64,
    ) -> Result<Self> {
        let library = launch.library;
        let base = library.thread_memory()?;
        let dynamic = library.dynamic_shared.addresses.start;
        let dynamic = dynamic..dynamic + launch.shape.shared as usize + HOST_SHARED_GUARD;
        let shared = library.shared.iter().map(|array| array.addresses.clone()).chain([dynamic]);
        let block = launch.shape.block;
        let share = MAX_RESIDENT_THREADS as usize / 4 / rayon::current_num_threads();
        Ok(Self {
            launch,
            context: Context { entry: launch.entry, arguments: launch.arguments.as_ptr(), checker },
            position: (base + library.position_offset) as *mut Position,
            chooser: Chooser::new(&library.sources),
            idle: IdleThreads::new(share.max(block.volume() as usize)),
            places: (0..block.volume()).map(|index| block.point(index)).collect(),
            turns,
            shared: shared.map(|offsets| base + offsets.start..base + offsets.end).collect(),
            resident: Vec::new(),
            next_round_at: 2,
            idle_rounds: 0,
        })
    }

    /// Tells the checker, if it is still watching.
    #[inline(always)]
    pub fn checker<T>(&self, tell: impl FnOnce(&mut Checker) -> T) -> Option<T> {
        let mut checker = self.context.checker?.borrow_mut();
        if checker.is_watching() { Some(tell(&mut checker)) } else { None }
    }

    fn finish(&mut self, room: u64) -> Result<()> {
        while self.advance(room)? {}
        Ok(())
    }

    /// Does some work with at most `room` threads resident. Gives `false` once there is none left.
    fn advance(&mut self, room: u64) -> Result<bool> {
        let shape = self.launch.shape;
        let has_room = self.launch.is_cooperative
            || (self.resident.len() as u64) < (room / shape.block.volume()).max(2);
        let turn = has_room.then(|| self.turns.fetch_add(1, Ordering::Relaxed));
        if let Some(turn) = turn.filter(|&turn| turn < shape.grid.volume()) {
            self.begin(Block::new(turn, block_at(shape.grid, turn)))?;
            if self.resident.len() < self.next_round_at {
                return Ok(true);
            }
        } else if self.resident.is_empty() {
            return Ok(false);
        } else {
            self.idle_rounds += 1;
            // The thread that they wait for may be one that was stopped.
            if self.idle_rounds > 2 * IDLE_ROUNDS
                && self.checker(|checker| checker.has_killed()) == Some(true)
            {
                return Ok(false);
            }
            self.checker(Checker::check_time);
            std::thread::yield_now();
        }
        let has_all = turn.is_some_and(|turn| turn >= shape.grid.volume());
        self.run_round(has_all)?;
        Ok(true)
    }

    fn begin(&mut self, mut block: Block) -> Result<()> {
        self.checker(|checker| checker.begin_block(block.turn));
        self.poison_shared();
        let status = block.run(self, false)?;
        if status == Status::Finished {
            self.try_absent_lanes(&block)?;
        }
        self.set_aside(block, status)
    }

    /// Gives each resident block another turn.
    fn run_round(&mut self, has_all: bool) -> Result<()> {
        let passes_barrier =
            has_all && self.resident.iter().all(|(_, status)| *status == Status::AtGridBarrier);
        if passes_barrier {
            self.idle_rounds = 0;
            self.checker(Checker::grid_barrier);
        }
        let mut blocks = std::mem::take(&mut self.resident);
        // Blocks mostly wait for earlier ones, and the last block of the grid was begun early.
        blocks.sort_by_key(|(block, _)| block.turn == 1);
        for (mut block, status) in blocks {
            if status == Status::AtGridBarrier && !passes_barrier {
                self.resident.push((block, status));
                continue;
            }
            self.checker(|checker| checker.resume_block(block.turn));
            let mut saved = &block.saved_shared[..];
            for part in self.shared_memory() {
                let (own, rest) = saved.split_at(part.len());
                part.copy_from_slice(own);
                saved = rest;
            }
            if passes_barrier {
                block.pass_barrier(self);
            }
            let status = block.run(self, self.idle_rounds > IDLE_ROUNDS)?;
            self.set_aside(block, status)?;
        }
        self.next_round_at = 2 * self.resident.len().max(1);
        Ok(())
    }

    fn set_aside(&mut self, mut block: Block, status: Status) -> Result<()> {
        if status == Status::Finished {
            self.idle_rounds = 0;
            self.checker(Checker::end_block);
            return self.check_guard();
        }
        if status == Status::AtGridBarrier && !self.launch.is_cooperative {
            return Err(DeviceError::Violation(
                "the kernel waits for its whole grid, which needs a cooperative launch".into(),
            ));
        }
        self.checker(|checker| checker.suspend_block(block.turn));
        block.saved_shared.clear();
        for part in self.shared_memory() {
            block.saved_shared.extend_from_slice(part);
        }
        self.resident.push((block, status));
        Ok(())
    }

    fn shared_memory(&mut self) -> impl Iterator<Item = &mut [u8]> {
        // SAFETY: these are disjoint parts of this system thread's own memory, and no kernel is running on it.
        self.shared.iter().map(|part| unsafe {
            std::slice::from_raw_parts_mut(part.start as *mut u8, part.len())
        })
    }

    /// A GPU's shared memory starts as rubbish, and a kernel that relies on zeros must not pass here.
    fn poison_shared(&mut self) {
        for part in self.shared_memory() {
            part.fill(POISON);
        }
    }

    /// Notices an overrun of the dynamic shared memory where the checker was not watching.
    fn check_guard(&mut self) -> Result<()> {
        let bytes = self.launch.shape.shared;
        if self
            .shared_memory()
            .last()
            .is_some_and(|dynamic| dynamic.ends_with(&[POISON; HOST_SHARED_GUARD]))
        {
            return Ok(());
        }
        Err(DeviceError::Violation(format!(
            "the kernel wrote past the {bytes} bytes of dynamic shared memory that it was launched with"
        )))
    }

    /// Reading an absent lane is common and harmless, unless the value matters. To see whether it
    /// does, the block runs again with other values, and what it writes is compared.
    fn try_absent_lanes(&mut self, block: &Block) -> Result<()> {
        for &(thread, wait) in &block.absent_reads {
            let Some(written) = self.checker(|checker| checker.begin_trials(wait.caller)).flatten()
            else {
                continue;
            };
            let mut differs = |absent| {
                self.poison_shared();
                let mut again =
                    Block::new(block.turn, block_at(self.launch.shape.grid, block.turn));
                again.absent = absent;
                let is_finished = again.run(self, false)? == Status::Finished;
                Ok::<_, DeviceError>(
                    self.checker(Checker::undo_trial)
                        .flatten()
                        .is_none_or(|other| !is_finished || other != written),
                )
            };
            let mut matters = false;
            for value in ABSENT_VALUES {
                matters = matters || differs(Some(AbsentLanes { caller: wait.caller, value }))?;
            }
            // A block that reads the clock differs every time.
            let matters = matters && !differs(None)?;
            self.checker(|checker| checker.end_trials(&written, matters.then_some((thread, wait))));
            if matters {
                break;
            }
        }
        Ok(())
    }
}
