//! One block's threads, which take turns on one system thread.

use super::checker::Checker;
use super::library::Position;
use super::processor::Processor;
use super::thread::{Stop, Thread};
use super::wave::{self, Group, Lane, Operation, Point, Wait};
use crate::device::{DeviceError, Dim, POISON, Result};

/// What a shuffle gives for a lane that takes no part. A GPU leaves that undefined.
#[derive(Clone, Copy)]
pub struct AbsentLanes {
    /// The shuffle that gives `value`. All others give poison.
    pub caller: usize,
    pub value: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Finished,
    /// Its threads seem to be waiting for another block.
    Stalled,
    AtGridBarrier,
}

pub struct Block {
    /// How many blocks of the launch began before it.
    pub turn: u64,
    place: Dim,
    /// Both are by a thread's index, and are `None` before it starts and after it ends.
    lanes: Vec<Option<Lane>>,
    threads: Vec<Option<Thread>>,
    started: usize,
    ended: usize,
    /// How many threads wait at a barrier, and the sum of their votes.
    at_barrier: usize,
    votes: u64,
    /// Whether any thread has stopped for something other than a barrier.
    has_wave_operations: bool,
    pub absent: Option<AbsentLanes>,
    /// The first thread that read an absent lane at each shuffle, with that lane.
    pub absent_reads: Vec<(usize, Wait)>,
    /// What its shared memory holds while another block has the processor.
    pub saved_shared: Vec<u8>,
}

impl Block {
    pub fn new(turn: u64, place: Dim) -> Self {
        Self {
            turn,
            place,
            lanes: Vec::new(),
            threads: Vec::new(),
            started: 0,
            ended: 0,
            at_barrier: 0,
            votes: 0,
            has_wave_operations: false,
            absent: None,
            absent_reads: Vec::new(),
            saved_shared: Vec::new(),
        }
    }

    /// Runs as far as it can. With `is_stuck`, no other block can make progress.
    pub fn run(&mut self, processor: &mut Processor<'_>, is_stuck: bool) -> Result<Status> {
        let launch = processor.launch;
        let count = launch.shape.block.volume() as usize;
        // SAFETY: the position lies in this system thread's own memory, and no kernel is running on it.
        unsafe {
            processor.position.write(Position {
                thread: Dim([0; 3]),
                block: self.place,
                block_size: launch.shape.block,
                grid_size: launch.shape.grid,
                wave_size: launch.wave_size as _,
                lane: 0,
            });
        }
        loop {
            let ended = self.ended;
            for first in (0..count).step_by(launch.wave_size) {
                self.run_wave(processor, first..count.min(first + launch.wave_size), is_stuck)?;
            }
            if self.ended == count
                || processor.checker(|checker| checker.is_abandoned()) == Some(true)
            {
                return Ok(Status::Finished);
            }
            if self.ended + self.at_barrier < count {
                if self.ended == ended {
                    return Ok(Status::Stalled);
                }
            } else if self
                .lanes
                .iter()
                .flatten()
                .all(|lane| lane.wait.operation == Operation::GridBarrier)
            {
                return Ok(Status::AtGridBarrier);
            } else {
                self.pass_barrier(processor);
            }
        }
    }

    fn run_wave(
        &mut self,
        processor: &mut Processor<'_>,
        wave: std::ops::Range<usize>,
        is_stuck: bool,
    ) -> Result<()> {
        for index in wave.clone() {
            let result = match self.lanes.get(index) {
                Some(Some(Lane { wait, .. })) if wait.operation == Operation::Spin => wait.value,
                _ if index == self.started => {
                    self.started += 1;
                    0
                }
                _ => continue,
            };
            self.resume(processor, index, result)?;
        }
        while self.has_wave_operations
            && let Some(lanes) = self.lanes.get_mut(wave.clone())
            && let Some(group) = processor.chooser.next_group(lanes, is_stuck)
        {
            self.exchange(processor, wave.clone(), &group)?;
        }
        Ok(())
    }

    /// It is inlined because a processor predicts no return that follows a switch of stacks.
    #[inline(always)]
    fn resume(&mut self, processor: &mut Processor<'_>, index: usize, result: u64) -> Result<()> {
        let (mut thread, input) = match self.threads.get_mut(index).and_then(Option::take) {
            Some(thread) => (thread, result),
            None => (processor.idle.take()?, processor.context.handle()),
        };
        // SAFETY: as in `run`.
        unsafe {
            (*processor.position).thread = processor.places[index];
            (*processor.position).lane = (index & (processor.launch.wave_size - 1)) as u32;
        }
        processor.checker(|checker| checker.enter_thread(index));
        // SAFETY: an idle thread is given the context, and a block's threads end before their processor.
        let stop = unsafe { thread.resume(input) };
        processor.checker(Checker::settle_writes);
        match stop {
            Stop::Waits(wait) => {
                if self.lanes.is_empty() {
                    self.lanes.resize(processor.places.len(), None);
                    self.threads.resize_with(self.lanes.len(), || None);
                }
                if wait.is_barrier() {
                    self.at_barrier += 1;
                    self.votes += wait.value;
                } else {
                    self.has_wave_operations = true;
                }
                let lane = &mut self.lanes[index];
                let came_from: Option<Point> = lane.as_ref().map(|lane| lane.wait.point());
                *lane = Some(Lane { wait: *wait, came_from });
                self.threads[index] = Some(thread);
                return Ok(());
            }
            Stop::Finished => processor.idle.recycle(thread),
            Stop::Killed => {}
        }
        if let Some(lane) = self.lanes.get_mut(index) {
            *lane = None;
        }
        self.ended += 1;
        Ok(())
    }

    /// Carries out one wave operation.
    fn exchange(
        &mut self,
        processor: &mut Processor<'_>,
        wave: std::ops::Range<usize>,
        group: &Group,
    ) -> Result<()> {
        let first = wave.start;
        let lanes = &self.lanes[wave.clone()];
        let waits =
            || wave::members(group.lanes).filter_map(|lane| Some((lane, lanes[lane]?.wait)));
        let Some((leader, wait)) = waits().next() else { return Ok(()) };
        if let Some(missing) = wave::members(group.missing).next()
            && let Some(other) = lanes[missing]
        {
            processor.checker(|checker| {
                checker.missing_lane((first + leader, wait), (first + missing, other.wait))
            });
        }
        let mut results = [0; 64];
        match wait.operation {
            Operation::Shuffle => {
                for (lane, wait) in waits() {
                    let source = lanes.get(wait.source as usize).copied().flatten();
                    results[lane] = match source.filter(|_| group.lanes >> wait.source & 1 == 1) {
                        Some(source) => source.wait.value,
                        None => {
                            if group.missing == 0
                                && self
                                    .absent_reads
                                    .iter()
                                    .all(|(_, known)| known.caller != wait.caller)
                            {
                                self.absent_reads.push((first + lane, wait));
                            }
                            let chosen = self.absent.filter(|absent| absent.caller == wait.caller);
                            chosen.map_or(u64::from_ne_bytes([POISON; 8]), |absent| absent.value)
                        }
                    };
                }
            }
            Operation::Vote => results.fill(waits().map(|(lane, wait)| wait.value << lane).sum()),
            Operation::Match => {
                for (lane, own) in waits() {
                    results[lane] =
                        group.lanes & wave::set_of(lanes, |other| other.wait.value == own.value);
                }
            }
            Operation::WideTile => {
                let size = processor.launch.wave_size;
                return Err(DeviceError::Unsupported(format!(
                    "the host has no tiles of {} threads in waves of {size}",
                    wait.value
                )));
            }
            _ => {}
        }
        if wait.operation == Operation::SyncWave {
            // A mask of 32 bits is from code for NVIDIA, whose other half of a wide wave is another warp.
            let nameable = if wait.mask >> 32 == 0 { u64::from(u32::MAX) } else { u64::MAX };
            if wait.mask != 0
                && let Some(lane) = wave::members(group.lanes & !wait.mask & nameable).next()
            {
                processor.checker(|checker| checker.unnamed_lane(first + lane, wait));
            }
            // A lane that has returned takes part only if the sync would have waited for it.
            let alive = wave::set_of(lanes, |_| true);
            let returned = u64::MAX >> (64 - wave.len()) & !alive;
            let named = if wait.mask == 0 && group.lanes == alive { u64::MAX } else { wait.mask };
            processor.checker(|checker| checker.sync_wave(wave, group.lanes | returned & named));
        } else if wait.operation != Operation::Step {
            processor.checker(|checker| checker.exchange(first, group.lanes));
        }
        for lane in wave::members(group.lanes) {
            self.resume(processor, first + lane, results[lane])?;
        }
        Ok(())
    }

    /// Lets every thread go on from the barrier that it waits at.
    pub fn pass_barrier(&mut self, processor: &mut Processor<'_>) {
        let mut waits = self
            .lanes
            .iter()
            .enumerate()
            .filter_map(|(index, lane)| Some((index, lane.as_ref()?.wait)));
        if processor.context.checker.is_some()
            && let Some(first) = waits.next()
            && let Some(other) = waits
                .find(|(_, wait)| !processor.chooser.is_same_place(wait.point(), first.1.point()))
        {
            processor.checker(|checker| checker.different_barriers(first, other));
        }
        processor.checker(Checker::barrier);
        // Each wave then runs on by itself, as it does after a spin.
        for lane in self.lanes.iter_mut().flatten() {
            lane.wait.operation = Operation::Spin;
            lane.wait.value = self.votes;
        }
        self.at_barrier = 0;
        self.votes = 0;
    }
}
