//! Capturing calls as a graph, with the rules that HIP and CUDA document for their global mode.

use std::collections::{HashMap, HashSet};

use super::status::{self, failure};
use crate::device::command::{Call, Command, EventId, Stream, Work};
use crate::device::{DeviceError, ErrorCode, Result};

/// The calls that were captured. Records and waits among them give its forks and joins.
pub struct Graph {
    pub origin: Stream,
    pub calls: Vec<Call>,
}

/// For each stream, how many of the captured calls come up to its last piece of work that is covered.
type Covered = HashMap<Stream, usize>;

pub struct Capture {
    graph: Graph,
    /// The streams that take part, each with the work that its next call would follow.
    streams: HashMap<Stream, Covered>,
    events: HashMap<EventId, Covered>,
    is_invalidated: bool,
}

impl Capture {
    pub fn begin(origin: Stream) -> Result<Self> {
        if origin == Stream::Null {
            return Err(failure("capturing the null stream", status::CAPTURE_UNSUPPORTED));
        }
        Ok(Self {
            graph: Graph { origin, calls: Vec::new() },
            streams: HashMap::from([(origin, Covered::new())]),
            events: HashMap::new(),
            is_invalidated: false,
        })
    }

    pub fn origin(&self) -> Stream {
        self.graph.origin
    }

    /// Takes the call into the graph, or says with `false` that it is to run now.
    /// `blocking` has the streams that take turns with the null stream.
    pub fn offer(&mut self, call: &Call, blocking: &HashSet<Stream>) -> Result<bool> {
        let stream = call.stream.unwrap_or(Stream::Null);
        let is_inside = self.streams.contains_key(&stream);
        match call.command {
            Command::BeginCapture => {
                return Err(failure("a second capture", status::ILLEGAL_STATE));
            }
            Command::Synchronize(work) => {
                return self.allow_waiting(work, blocking).map(|()| false);
            }
            Command::Allocate(..) | Command::Free(_) if call.stream.is_none() => {
                return Err(self.invalidate(status::CAPTURE_UNSUPPORTED));
            }
            Command::EndCapture(_)
            | Command::BindVariable(..)
            | Command::CreateStream(..)
            | Command::AdviseReadMostly(_)
            | Command::Map(..)
            | Command::SetAccess(..)
            | Command::Unmap(_)
            | Command::EnablePeer(_) => return Ok(false),
            _ if is_inside && self.is_invalidated => {
                return Err(self.invalidate(status::CAPTURE_INVALIDATED));
            }
            Command::Wait(event) if self.events.contains_key(&event) => {
                if stream == Stream::Null {
                    return Err(self.invalidate(status::CAPTURE_IMPLICIT));
                }
                let covered = self.streams.entry(stream).or_default();
                for (&other, &count) in &self.events[&event] {
                    let known = covered.entry(other).or_default();
                    *known = count.max(*known);
                }
            }
            _ if !is_inside => {
                if let Command::Record(event) = call.command {
                    self.events.remove(&event);
                }
                return self.allow_null_stream(stream, blocking).map(|()| false);
            }
            Command::Wait(_) => return Err(self.invalidate(status::CAPTURE_ISOLATION)),
            Command::Replay(_) | Command::Prefetch { .. } => {
                return Err(self.invalidate(status::CAPTURE_UNSUPPORTED));
            }
            Command::Record(event) => {
                drop(self.events.insert(event, self.streams[&stream].clone()))
            }
            _ => drop(
                self.streams.entry(stream).or_default().insert(stream, self.graph.calls.len() + 1),
            ),
        }
        self.graph.calls.push(call.clone());
        Ok(true)
    }

    /// Captured work never runs by itself, so it can neither be waited for nor asked about.
    pub fn allow_waiting(&mut self, work: Work, blocking: &HashSet<Stream>) -> Result<()> {
        match work {
            Work::Event(event) if self.events.contains_key(&event) => {
                Err(self.invalidate(status::CAPTURED_EVENT))
            }
            Work::Event(_) => Ok(()),
            Work::Stream(stream) if !self.streams.contains_key(&stream) => {
                self.allow_null_stream(stream, blocking)
            }
            Work::Stream(_) | Work::Device => Err(self.invalidate(status::CAPTURE_UNSUPPORTED)),
        }
    }

    fn allow_null_stream(&mut self, stream: Stream, blocking: &HashSet<Stream>) -> Result<()> {
        if stream == Stream::Null && self.streams.keys().any(|stream| blocking.contains(stream)) {
            return Err(self.invalidate(status::CAPTURE_IMPLICIT));
        }
        Ok(())
    }

    pub fn invalidate(&mut self, code: ErrorCode) -> DeviceError {
        self.is_invalidated = true;
        failure("a call during a capture", code)
    }

    pub fn end(self) -> Result<Graph> {
        let joined = &self.streams[&self.graph.origin];
        if self.is_invalidated {
            Err(failure("ending the capture", status::CAPTURE_INVALIDATED))
        } else if self
            .streams
            .iter()
            .any(|(stream, covered)| covered.get(stream) > joined.get(stream))
        {
            Err(failure("ending the capture", status::CAPTURE_UNJOINED))
        } else {
            Ok(self.graph)
        }
    }
}
