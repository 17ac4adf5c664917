//! Making a case's streams and buffers, and freeing those that a step frees.

use super::Interpreter;
use crate::Value;
use crate::device::command::{
    Accessor, Allocation, BufferId, Call, Command, Question, Stream, StreamOptions, Work,
};
use crate::device::{DeviceError, MemoryKind};
use crate::execute::contents;
use crate::execute::guards::GUARD_BYTES;

impl Interpreter<'_, '_> {
    pub(super) fn set_up(&mut self) -> Result<(), DeviceError> {
        for number in 0..self.plan.streams.len() {
            let options = self.plan.streams[number];
            let gpu = options.gpu.filter(|_| self.host_kernels.is_none());
            self.device.command(Command::CreateStream(number, StreamOptions { gpu, ..options }))?;
        }
        for id in (0..self.plan.buffers.len()).map(BufferId) {
            let buffer = &self.plan.buffers[id.0];
            if buffer.recipe.is_none() {
                self.device.command(Command::BindVariable(
                    id,
                    self.plan.scope.buffers[id.0].name.clone(),
                ))?;
            } else if !buffer.is_allocated_by_step {
                self.allocate(id, None, 0)?;
            }
        }
        // A blocking copy may return before its data has arrived, and only the null stream waits for it.
        let uses_other_gpu = self.plan.buffers.iter().any(|buffer| buffer.gpu.is_some());
        if !self.plan.streams.is_empty() || uses_other_gpu {
            self.wait_for_device()?;
        }
        Ok(())
    }

    /// Allocates a buffer, and writes its contents and guards. `line` is that of the `allocate`
    /// step, or 0 for a buffer that is allocated before the first step.
    pub(super) fn allocate(
        &mut self,
        id: BufferId,
        stream: Option<Stream>,
        line: u32,
    ) -> Result<(), DeviceError> {
        let planned = &self.plan.buffers[id.0];
        let buffer = &self.plan.scope.buffers[id.0];
        let is_reference = self.host_kernels.is_some();
        let memory = if is_reference && planned.memory.is_amd_only() {
            MemoryKind::Managed
        } else {
            planned.memory
        };
        let guard_bytes = if planned.is_guarded() { GUARD_BYTES } else { 0 };
        let stream = stream.filter(|_| planned.is_in_stream_order());
        let allocation = Allocation {
            name: buffer.name.clone(),
            memory,
            bytes: buffer.bytes(),
            element_bytes: buffer.kind.size(),
            guard_bytes,
            has_contents: buffer.contents.is_some(),
            fingerprint: buffer.fingerprint,
            gpu: planned.gpu.filter(|_| !is_reference),
        };
        self.device.issue(&Call {
            command: Command::Allocate(id, Box::new(allocation)),
            stream,
            line,
        })?;
        self.live[id.0] = Some(guard_bytes);
        if memory.chooses_grain() && !planned.is_grain_queried {
            self.require_grain(id, memory)?;
        }

        let buffer = &self.plan.scope.buffers[id.0];
        if guard_bytes > 0 {
            contents::upload(self.device, id, buffer, self.guards.bytes(id.0), Accessor::Harness)?;
        } else if buffer.contents.is_some() {
            contents::upload(self.device, id, buffer, &[], Accessor::Step { stream, line })?;
        }
        if line > 0 && stream.is_none() && !self.plan.streams.is_empty() {
            self.device.command(Command::Synchronize(Work::Stream(Stream::Null)))?;
        }
        Ok(())
    }

    /// Skips the case if the runtime returned coarse-grained memory when asked for fine-grained, or
    /// the reverse. The results would say nothing about the kind that was asked for.
    fn require_grain(&mut self, id: BufferId, kind: MemoryKind) -> Result<(), DeviceError> {
        match self.device.ask(&Question::FineGrained(id)) {
            Ok(Value::Bool(is_fine))
                if is_fine != kind.is_fine_grained() && self.host_kernels.is_none() =>
            {
                let grain = if is_fine { "fine" } else { "coarse" };
                Err(DeviceError::Unsupported(format!(
                    "asked for {kind} memory, the runtime silently gave {grain}-grained memory"
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn free(
        &mut self,
        id: BufferId,
        stream: Option<Stream>,
        line: u32,
    ) -> Result<(), DeviceError> {
        let stream = stream.filter(|_| self.plan.buffers[id.0].is_in_stream_order());
        if self.plan.buffers[id.0].is_guarded() {
            // The runtime waits for the device before such a free anyway.
            self.wait_for_device()?;
            let contents = self.contents_at_rest(id)?;
            self.check_guards(id, &contents)?;
        }
        self.device.issue(&Call { command: Command::Free(id), stream, line })?;
        self.live[id.0] = None;
        Ok(())
    }
}
