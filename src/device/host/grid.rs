//! A launch's blocks, on one processor while they are checked and on all of them afterwards.
//!
//! A processor runs one block after another. When a block stalls, it stays resident and others are
//! started beside it, since it may be waiting for any of them.

use std::cell::RefCell;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use super::block::{AbsentLanes, Block, Status};
use super::checker::Checker;
use super::launch::{HostLaunch, block_at};
use super::processor::{MAX_RESIDENT_THREADS, Processor};
use crate::device::{DeviceError, Result};
use crate::sync::lock;

/// After this many rounds in which no block finished, the grid counts as stuck.
const IDLE_ROUNDS: u32 = 64;
/// What absent lanes give in trials: zero as on AMD, and a large number of the other sign than poison.
const ABSENT_VALUES: [u64; 2] = [0, 0x5b5b_5b5b_5b5b_5b5b];

pub fn run(launch: &HostLaunch<'_>, checker: &RefCell<Checker>) -> Result<()> {
    let turns = AtomicU64::new(0);
    let mut scheduler = Scheduler::new(launch, Some(checker), &turns)?;
    launch.library.set_hooks(checker.borrow().is_watching());
    while checker.borrow().is_watching() || launch.is_cooperative {
        if checker.borrow().is_abandoned() || !scheduler.advance(MAX_RESIDENT_THREADS)? {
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
            *lock(&outcome) = result;
        }
    };
    rayon::in_place_scope(|scope| {
        for _ in 1..processors {
            scope.spawn(|_| {
                report(
                    Scheduler::new(launch, None, &turns).and_then(|mut other| other.finish(room)),
                )
            });
        }
        report(scheduler.finish(room));
    });
    outcome.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Chooses the block that one processor runs next.
struct Scheduler<'a> {
    /// These come first, so that their threads are dropped before the processor that they refer to.
    resident: Vec<(Block, Status)>,
    processor: Processor<'a>,
    /// How many blocks have been begun, by all processors.
    turns: &'a AtomicU64,
    /// How many blocks may become resident before the stalled ones are tried again.
    next_round_at: usize,
    idle_rounds: u32,
}

impl<'a> Scheduler<'a> {
    fn new(
        launch: &'a HostLaunch<'a>,
        checker: Option<&'a RefCell<Checker>>,
        turns: &'a AtomicU64,
    ) -> Result<Self> {
        let processor = Processor::new(launch, checker)?;
        Ok(Self { resident: Vec::new(), processor, turns, next_round_at: 2, idle_rounds: 0 })
    }

    fn finish(&mut self, room: u64) -> Result<()> {
        while self.advance(room)? {}
        Ok(())
    }

    /// Does some work with at most `room` threads resident. Gives `false` once there is none left.
    fn advance(&mut self, room: u64) -> Result<bool> {
        let shape = self.processor.launch.shape;
        let has_room = self.processor.launch.is_cooperative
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
                && self.processor.checker(|checker| checker.has_stopped_a_thread()) == Some(true)
            {
                return Ok(false);
            }
            self.processor.checker(Checker::check_time);
            std::thread::yield_now();
        }
        let has_all = turn.is_some_and(|turn| turn >= shape.grid.volume());
        self.run_round(has_all)?;
        Ok(true)
    }

    fn begin(&mut self, mut block: Block) -> Result<()> {
        self.processor.checker(|checker| checker.begin_block(block.turn));
        self.processor.poison_shared();
        let status = block.run(&mut self.processor, false)?;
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
            self.processor.checker(Checker::grid_barrier);
        }
        let mut blocks = std::mem::take(&mut self.resident);
        // Turn 1 is the grid's last block. It is resumed last, since it may wait for all the others.
        blocks.sort_by_key(|(block, _)| block.turn == 1);
        for (mut block, status) in blocks {
            if status == Status::AtGridBarrier && !passes_barrier {
                self.resident.push((block, status));
                continue;
            }
            self.processor.checker(|checker| checker.resume_block(block.turn));
            let mut saved = &block.saved_shared[..];
            for part in self.processor.shared_memory() {
                let (own, rest) = saved.split_at(part.len());
                part.copy_from_slice(own);
                saved = rest;
            }
            if passes_barrier {
                block.pass_barrier(&mut self.processor);
            }
            let status = block.run(&mut self.processor, self.idle_rounds > IDLE_ROUNDS)?;
            self.set_aside(block, status)?;
        }
        self.next_round_at = 2 * self.resident.len().max(1);
        Ok(())
    }

    fn set_aside(&mut self, mut block: Block, status: Status) -> Result<()> {
        if status == Status::Finished {
            self.idle_rounds = 0;
            self.processor.checker(Checker::end_block);
            return self.processor.check_guard();
        }
        if status == Status::AtGridBarrier && !self.processor.launch.is_cooperative {
            return Err(DeviceError::Violation(
                "the kernel waits for its whole grid, which needs a cooperative launch".into(),
            ));
        }
        self.processor.checker(|checker| checker.suspend_block(block.turn));
        block.saved_shared.clear();
        for part in self.processor.shared_memory() {
            block.saved_shared.extend_from_slice(part);
        }
        self.resident.push((block, status));
        Ok(())
    }

    /// Reading an absent lane is common and harmless, unless the value matters. To see whether it
    /// does, the block runs again with other values, and what it writes is compared.
    fn try_absent_lanes(&mut self, block: &Block) -> Result<()> {
        for &(thread, wait) in &block.absent_reads {
            let Some(written) =
                self.processor.checker(|checker| checker.begin_trials(wait.caller)).flatten()
            else {
                continue;
            };
            let mut differs = |absent| {
                self.processor.poison_shared();
                let mut again =
                    Block::new(block.turn, block_at(self.processor.launch.shape.grid, block.turn));
                again.absent = absent;
                let is_finished = again.run(&mut self.processor, false)? == Status::Finished;
                Ok::<_, DeviceError>(
                    self.processor
                        .checker(Checker::undo_trial)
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
            self.processor
                .checker(|checker| checker.end_trials(&written, matters.then_some((thread, wait))));
            if matters {
                break;
            }
        }
        Ok(())
    }
}
