//! Repeating part of a plan, and timing it by the device's events.

use std::time::{Duration, Instant};

use itertools::Itertools;

use super::Interpreter;
use crate::device::command::{
    Allocation, BufferId, Call, Command, EventId, Place, Region, Stream, Work,
};
use crate::device::{DeviceError, MemoryKind};
use crate::execute::sampling::{Round, RoundTimes, Samples};
use crate::execute::{Phase, Progress, Stop};
use crate::scenario::plan::{Instruction, Operation, TimedPart};

/// Asks a run to repeat and time part of its plan.
#[derive(Clone, Copy)]
pub struct TimingRequest<'r> {
    pub part: &'r TimedPart,
    pub warm_up: Duration,
}

/// One repetition of the timed part.
struct Repetition<'r, 'a> {
    instructions: Vec<&'r Instruction<'a>>,
    /// The stream on which samples start and end. The `followers` wait for it at the start of each
    /// repetition, and it waits for them at the end.
    lead: Stream,
    followers: &'r [Stream],
    /// The copies that put back what the last repetition changed. They are not timed.
    restores: Vec<Command>,
    has_cpu_writes: bool,
}

impl<'a> Interpreter<'_, 'a> {
    /// Issues the instructions, with the timed part many times over. The buffers end as they would
    /// after a single pass. Returns whether every instruction was issued.
    pub(super) fn issue_repeatedly(
        &mut self,
        instructions: &[Instruction<'a>],
        TimingRequest { part, warm_up }: TimingRequest<'_>,
    ) -> Result<bool, Stop> {
        if !self.issue(instructions, 0..part.range.start)? {
            return Ok(false);
        }
        self.wait_for_device()?;
        let mut restores = Vec::new();
        for &id in &part.overwritten {
            restores.push((id, self.keep_a_copy(id)?));
        }
        self.wait_for_device()?;
        if !self.issue(instructions, part.range.clone())? {
            return Ok(false);
        }
        self.wait_for_device()?;

        let (&lead, followers) = part.streams.split_first().expect("the part has an instruction");
        let mut repetition = Repetition {
            instructions: part.repeated.iter().map(|index| &instructions[*index]).collect(),
            lead,
            followers,
            restores: Vec::new(),
            has_cpu_writes: part.has_cpu_writes,
        };
        for (id, restore) in restores {
            // A kernel that takes an input without `const` is assumed to change it. If the first
            // pass did not, the restore is dropped, since restores prevent batching.
            let starts_as_declared = self.plan.buffers[id.0]
                .changed_at
                .as_ref()
                .is_some_and(|it| it.start >= part.range.start);
            if !(starts_as_declared && self.is_unchanged(id)?) {
                repetition.restores.push(restore);
            }
        }
        let can_batch = repetition.restores.is_empty() && !part.has_cpu_writes;
        let warm_up = warm_up.max(self.device.time_to_settle());
        let samples = Samples::take(warm_up, can_batch, |round| self.time(&repetition, round))?;
        self.samples = Some(samples);

        // One more pass is checked, on fresh poison, to expose repetitions that do nothing.
        for &id in &part.outputs {
            self.device.poison(id, self.plan.scope.buffers[id.0].bytes())?;
        }
        self.restore(&repetition)?;
        self.wait_for_device()?;
        self.fork(&repetition)?;
        let checks = part.range.clone();
        let checks =
            checks.filter(|it| matches!(instructions[*it].operation, Operation::Check { .. }));
        for index in part.repeated.iter().copied().merge(checks) {
            if !self.step(index, &instructions[index])? {
                return Ok(false);
            }
        }
        self.join(&repetition)?;
        self.wait_for_device()?;
        self.issue(instructions, part.range.end..instructions.len())
    }

    /// Copies a buffer within the device, and returns the command that copies it back.
    fn keep_a_copy(&mut self, id: BufferId) -> Result<Command, DeviceError> {
        let buffer = &self.plan.scope.buffers[id.0];
        let copy = BufferId(self.live.len() + id.0);
        let bytes = buffer.bytes();
        let allocation = Allocation {
            name: format!("the copy of {}", buffer.name),
            memory: MemoryKind::Device,
            bytes: bytes.max(1),
            element_bytes: buffer.kind.size(),
            guard_bytes: 0,
            has_contents: true,
            fingerprint: None,
            gpu: self.plan.buffers[id.0].gpu,
        };
        let whole = |buffer| Region { start: Place { buffer, offset: 0 }, bytes, rows: None };
        self.device.command(Command::Allocate(copy, Box::new(allocation)))?;
        self.device.command(Command::Copy { from: whole(id), to: whole(copy) })?;
        Ok(Command::Copy { from: whole(copy), to: whole(id) })
    }

    fn time(&mut self, repetition: &Repetition<'_, 'a>, round: Round) -> Result<RoundTimes, Stop> {
        // Each round has the case's whole time limit.
        (self.context.reporter.report)(Progress::Starting(Phase::Timed));
        let started = Instant::now();
        if round.has_lead_in {
            self.restore(repetition)?;
            self.repeat(repetition)?;
        }
        let mut spans: Vec<(EventId, EventId)> = Vec::new();
        for sample in 0..round.samples {
            let [mut start, end] = [1, 2].map(|offset| self.own_event(2 * sample + offset));
            match (self.restore(repetition)?, spans.last()) {
                (false, Some(&(_, last_end))) => start = last_end,
                _ => self.on_stream(repetition.lead, Command::Record(start))?,
            }
            for _ in 0..round.batch {
                self.repeat(repetition)?;
            }
            self.on_stream(repetition.lead, Command::Record(end))?;
            spans.push((start, end));
        }
        let issuing = started.elapsed();
        self.wait_for_device()?;
        let total = started.elapsed();
        let mut nanoseconds = Vec::new();
        for (start, end) in spans {
            nanoseconds.push(self.milliseconds_between(start, end)? * 1e6 / round.batch as f64);
        }
        Ok(RoundTimes { nanoseconds, issuing, total })
    }

    /// Gives the buffers the contents that the timed part starts from. Returns whether there was
    /// anything to do.
    fn restore(&mut self, repetition: &Repetition<'_, 'a>) -> Result<bool, DeviceError> {
        for restore in &repetition.restores {
            self.on_stream(repetition.lead, restore.clone())?;
        }
        if repetition.has_cpu_writes {
            self.device.command(Command::Synchronize(Work::Stream(repetition.lead)))?;
        }
        Ok(repetition.has_cpu_writes || !repetition.restores.is_empty())
    }

    fn repeat(&mut self, repetition: &Repetition<'_, 'a>) -> Result<(), Stop> {
        self.fork(repetition)?;
        for instruction in &repetition.instructions {
            self.perform(instruction)?;
        }
        Ok(self.join(repetition)?)
    }

    fn fork(&mut self, repetition: &Repetition<'_, 'a>) -> Result<(), DeviceError> {
        repetition.followers.iter().try_for_each(|follower| self.order(repetition.lead, *follower))
    }

    fn join(&mut self, repetition: &Repetition<'_, 'a>) -> Result<(), DeviceError> {
        repetition.followers.iter().try_for_each(|follower| self.order(*follower, repetition.lead))
    }

    /// Makes `later` wait for the work that `earlier` has so far.
    fn order(&mut self, earlier: Stream, later: Stream) -> Result<(), DeviceError> {
        // An event belongs to one GPU, so each stream has its own. Their numbers count down from
        // the largest, to stay clear of all other events.
        let event = match earlier {
            Stream::Null => EventId(usize::MAX),
            Stream::Created(number) => EventId(usize::MAX - 1 - number),
        };
        self.on_stream(earlier, Command::Record(event))?;
        self.on_stream(later, Command::Wait(event))
    }

    fn on_stream(&mut self, stream: Stream, command: Command) -> Result<(), DeviceError> {
        self.device.issue(&Call { command, stream: Some(stream), line: 0 })
    }
}
