//! The part of a plan that `bench` repeats, and what must be done between two repetitions.

use std::ops::Range;
use std::ptr;

use itertools::Itertools;

use super::{Instruction, Operation, Plan};
use crate::device::MemoryKind;
use crate::device::command::{BufferId, Command, Stream};

pub struct TimedPart {
    /// From the first timed instruction to the last. Those before and after are issued once.
    pub range: Range<usize>,
    /// The instructions in the range that each repetition issues. Checks and captures are not timed.
    pub repeated: Vec<usize>,
    pub streams: Vec<Stream>,
    /// The buffers whose contents matter at the start of the part, and that it may change.
    pub overwritten: Vec<BufferId>,
    /// The buffers that it finds as poison, and may write.
    pub outputs: Vec<BufferId>,
    /// Whether the CPU writes to memory, which it must not do while the last repetition is running.
    pub has_cpu_writes: bool,
    pub uses_host_memory: bool,
}

impl Plan<'_> {
    /// The error says why the case cannot be timed.
    pub fn timed_part(&self) -> Result<TimedPart, String> {
        let steps = self.recipe.timed_steps();
        let is_timed = |instruction: &Instruction<'_>| {
            let is_its_step = |step: &&_| ptr::eq(*step, instruction.step);
            steps.as_ref().is_none_or(|steps| steps.iter().any(is_its_step))
        };
        let first = self.instructions.iter().position(is_timed).unwrap_or(0);
        let range = first..self.instructions.iter().rposition(is_timed).map_or(0, |last| last + 1);

        let mut repeated = Vec::new();
        let mut is_capturing = false;
        for (index, instruction) in self.instructions[..range.end].iter().enumerate() {
            let is_repeated = match &instruction.operation {
                Operation::Call(call) if call.command == Command::BeginCapture => {
                    is_capturing = true;
                    false
                }
                Operation::Call(call) if matches!(call.command, Command::EndCapture(_)) => {
                    is_capturing = false;
                    false
                }
                Operation::Call(call) => !matches!(call.command, Command::EnablePeer(_)),
                Operation::Check { .. } | Operation::Query { .. } => false,
                Operation::Allocate(_) | Operation::Free(_) | Operation::Write { .. } => true,
            };
            if is_repeated && !is_capturing && index >= first && instruction.expect_error.is_none()
            {
                repeated.push(index);
            }
        }
        let instructions = repeated.iter().map(|index| &self.instructions[*index]);
        if repeated.is_empty() || is_capturing {
            return Err("the timed steps give the device no work".into());
        }
        if let Some(other) = instructions.clone().find(|it| !is_timed(it)) {
            return Err(format!(
                "the step at line {} runs between the rounds of the one to time; name the group that has both",
                other.step.line
            ));
        }
        if let Some(once) = instructions.clone().find(|it| !self.can_repeat(it, &range)) {
            return Err(format!(
                "the step at line {} cannot be repeated; name the steps to time with `step` in [measure]",
                once.step.line
            ));
        }
        let is_in_host_memory = |id: BufferId| {
            let memory = self.buffers[id.0].memory;
            memory.cpu_can_reach() && !memory.is_managed()
        };
        let (overwritten, outputs) = self.changed_by(&range);
        Ok(TimedPart {
            uses_host_memory: instructions.clone().flat_map(buffers_of).any(is_in_host_memory),
            streams: instructions
                .clone()
                .map(|it| it.stream.unwrap_or(Stream::Null))
                .unique()
                .collect(),
            has_cpu_writes: instructions
                .clone()
                .any(|it| matches!(it.operation, Operation::Write { .. })),
            overwritten,
            outputs,
            repeated,
            range,
        })
    }

    /// Whether an instruction can be issued many times. An allocation can only if each repetition
    /// also frees it, and it has no guards to write.
    fn can_repeat(&self, instruction: &Instruction<'_>, timed: &Range<usize>) -> bool {
        match &instruction.operation {
            Operation::Allocate(id) | Operation::Free(id) => {
                let outlives_part = self.exists(*id, timed.start) || self.exists(*id, timed.end);
                !outlives_part && !self.buffers[id.0].is_guarded()
            }
            Operation::Call(call) => !matches!(call.command, Command::Map(..) | Command::Unmap(_)),
            _ => true,
        }
    }

    /// Whether the buffer is allocated just before this instruction.
    fn exists(&self, id: BufferId, before: usize) -> bool {
        let change = |instruction: &Instruction<'_>| match instruction.operation {
            Operation::Allocate(other) if other == id => Some(true),
            Operation::Free(other) if other == id => Some(false),
            _ => None,
        };
        let last_change = self.instructions[..before].iter().rev().find_map(change);
        last_change.unwrap_or(!self.buffers[id.0].is_allocated_by_step)
    }

    /// The buffers that the timed part may change: first those that it finds set, and then those
    /// that it finds as poison.
    fn changed_by(&self, timed: &Range<usize>) -> (Vec<BufferId>, Vec<BufferId>) {
        let is_changed = |id: &BufferId| {
            let planned = &self.buffers[id.0];
            // A kernel can change a device variable without being passed it.
            let overlaps = |changes: &Range<usize>| {
                changes.start < timed.end && (changes.end > timed.start || planned.recipe.is_none())
            };
            planned.changed_at.as_ref().is_some_and(overlaps)
                && planned.memory != MemoryKind::Virtual
                && self.exists(*id, timed.start)
        };
        let is_set = |id: &BufferId| {
            let planned = &self.buffers[id.0];
            let is_written_earlier =
                planned.changed_at.as_ref().is_some_and(|it| it.start < timed.start);
            self.scope.buffers[id.0].contents.is_some() || is_written_earlier
        };
        let changed = (0..self.buffers.len()).map(BufferId).filter(is_changed);
        let (set, mut unset): (Vec<_>, Vec<_>) = changed.partition(is_set);
        unset.retain(|id| self.buffers[id.0].is_guarded());
        (set, unset)
    }
}

/// The buffers that a call hands to the device.
fn buffers_of(instruction: &Instruction<'_>) -> Vec<BufferId> {
    let Operation::Call(call) = &instruction.operation else { return Vec::new() };
    match &call.command {
        Command::Launch(launch) => {
            launch.arguments.pointers.iter().map(|(_, at)| at.buffer).collect()
        }
        Command::Copy { from, to } => vec![from.start.buffer, to.start.buffer],
        Command::Fill { region, .. } => vec![region.start.buffer],
        _ => Vec::new(),
    }
}
