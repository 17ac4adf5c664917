//! Streams and events, and waiting for them.

use std::ffi::{c_int, c_uint};
use std::ptr;

use super::api::Handle;
use super::{Gpu, existing};
use crate::device::command::{EventId, Priority, Stream, StreamOptions, Work};
use crate::device::{DeviceError, ErrorCode, Result};

const STREAM_BLOCKING: c_uint = 0; // hipStreamDefault CU_STREAM_DEFAULT
const STREAM_NON_BLOCKING: c_uint = 1; // hipStreamNonBlocking CU_STREAM_NON_BLOCKING

pub struct GpuStream {
    handle: Handle,
    gpu: u16,
}

pub struct GpuEvent {
    handle: Handle,
    gpu: u16,
}

impl Gpu {
    /// The runtime's handle for a stream. This makes the stream's GPU the current one.
    pub(super) fn enter_stream(&mut self, stream: Option<Stream>) -> Result<Handle> {
        let &GpuStream { handle, gpu } = match stream {
            Some(Stream::Created(number)) => existing(&self.case.streams, &number, "stream")?,
            Some(Stream::Null) | None => {
                &GpuStream { handle: ptr::null_mut(), gpu: self.ordinal() }
            }
        };
        self.enter(gpu)?;
        Ok(handle)
    }

    pub(super) fn create_stream(&mut self, number: usize, options: StreamOptions) -> Result<()> {
        let gpu = options.gpu.unwrap_or(self.ordinal());
        self.enter(gpu)?;
        let (mut least, mut greatest) = (0, 0);
        self.api.priority_range(&mut least, &mut greatest)?;
        let priority = match options.priority {
            Priority::Low => least,
            Priority::Normal => 0,
            Priority::High => greatest,
        };
        let flags = if options.blocking { STREAM_BLOCKING } else { STREAM_NON_BLOCKING };
        let mut handle = ptr::null_mut();
        self.api.create_stream(&mut handle, flags, priority)?;
        self.case.streams.insert(number, GpuStream { handle, gpu });
        Ok(())
    }

    pub(super) fn priority(&mut self, stream: Stream) -> Result<c_int> {
        let stream = self.enter_stream(Some(stream))?;
        let mut priority = 0;
        // SAFETY: the stream lives until the reset.
        unsafe { self.api.stream_priority(stream, &mut priority) }?;
        Ok(priority)
    }

    /// An event belongs to the GPU on which it is first recorded.
    pub(super) fn record(&mut self, id: EventId, stream: Option<Stream>) -> Result<()> {
        let stream = self.enter_stream(stream)?;
        if !self.case.events.contains_key(&id) {
            let spare = self.spare_events.pop_if(|event| event.gpu == self.current);
            let mut handle = spare.map_or(ptr::null_mut(), |event| event.handle);
            if handle.is_null() {
                self.api.create_event(&mut handle, 0)?;
            }
            self.case.events.insert(id, GpuEvent { handle, gpu: self.current });
        }
        // SAFETY: both handles live until the reset.
        Ok(unsafe { self.api.record_event(self.event(id)?, stream) }?)
    }

    fn event(&self, id: EventId) -> Result<Handle> {
        Ok(existing(&self.case.events, &id, "event")?.handle)
    }

    pub(super) fn wait(&mut self, event: EventId, stream: Option<Stream>) -> Result<()> {
        let stream = self.enter_stream(stream)?;
        // SAFETY: both handles live until the reset.
        Ok(unsafe { self.api.wait_for_event(stream, self.event(event)?, 0) }?)
    }

    pub(super) fn synchronize(&mut self, work: Work) -> Result<()> {
        match work {
            Work::Device => {
                for gpu in self.case.visited.clone().into_iter().chain([self.ordinal()]) {
                    self.enter(gpu)?;
                    self.api.synchronize()?;
                }
                self.case.is_busy = false;
            }
            Work::Stream(stream) => {
                let stream = self.enter_stream(Some(stream))?;
                // SAFETY: the stream lives until the reset.
                unsafe { self.api.synchronize_stream(stream) }?;
            }
            // SAFETY: the event lives until the reset.
            Work::Event(event) => unsafe { self.api.synchronize_event(self.event(event)?) }?,
        }
        Ok(())
    }

    pub(super) fn is_done(&mut self, work: Work) -> Result<bool> {
        let answer = match work {
            Work::Device => {
                return Err(DeviceError::Refused(
                    "only a stream or an event can be asked this".into(),
                ));
            }
            Work::Stream(stream) => {
                let stream = self.enter_stream(Some(stream))?;
                // SAFETY: the stream lives until the reset.
                unsafe { self.api.query_stream(stream) }
            }
            // SAFETY: the event lives until the reset.
            Work::Event(event) => unsafe { self.api.query_event(self.event(event)?) },
        };
        match answer.map_err(DeviceError::from) {
            Err(error) if error.code() == Some(ErrorCode::NOT_READY) => Ok(false),
            answer => answer.map(|()| true),
        }
    }

    pub(super) fn elapsed(&self, start: EventId, end: EventId) -> Result<f32> {
        let mut milliseconds = 0.0;
        // SAFETY: both events live until the reset.
        unsafe { self.api.elapsed(&mut milliseconds, self.event(start)?, self.event(end)?) }?;
        Ok(milliseconds)
    }

    pub(super) fn destroy_streams_and_events(&mut self) {
        // Every case records two events to time itself. Those can be reused if the case had no
        // streams or events of its own, since they then carry no state over.
        if self.case.streams.is_empty() && self.case.events.len() <= 2 {
            self.spare_events.extend(self.case.events.drain().map(|(_, event)| event));
        }
        for GpuEvent { handle, gpu } in std::mem::take(&mut self.case.events).into_values() {
            let _ = self.enter(gpu);
            // SAFETY: the handle has left the table, so it is not used again.
            let _ = unsafe { self.api.destroy_event(handle) };
        }
        for GpuStream { handle, gpu } in std::mem::take(&mut self.case.streams).into_values() {
            let _ = self.enter(gpu);
            // SAFETY: the handle has left the table, so it is not used again.
            let _ = unsafe { self.api.destroy_stream(handle) };
        }
    }
}
