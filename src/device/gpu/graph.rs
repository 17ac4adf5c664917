//! Capturing a stream's calls as a graph, and replaying it.

use std::ffi::c_int;
use std::ptr;

use super::api::Handle;
use super::{Gpu, existing};
use crate::device::Result;
use crate::device::command::{GraphId, Stream};

const CAPTURE_GLOBAL: c_int = 0; // hipStreamCaptureModeGlobal CU_STREAM_CAPTURE_MODE_GLOBAL

pub struct GpuGraph {
    /// Some HIP releases read the graph whenever its executable is launched, so both are kept.
    captured: Handle,
    executable: Handle,
}

impl Gpu {
    pub(super) fn begin_capture(&mut self, stream: Option<Stream>) -> Result<()> {
        let handle = self.enter_stream(stream)?;
        // SAFETY: the stream lives until the reset.
        unsafe { self.api.begin_capture(handle, CAPTURE_GLOBAL) }?;
        self.case.capturing = stream;
        Ok(())
    }

    /// A graph of the same name from an earlier capture is replaced.
    pub(super) fn end_capture(&mut self, id: GraphId) -> Result<()> {
        let mut graph = GpuGraph { captured: self.take_capture()?, executable: ptr::null_mut() };
        // SAFETY: the runtime has just returned this graph.
        let instantiated =
            unsafe { self.api.instantiate_graph(&mut graph.executable, graph.captured, 0) };
        if let Err(error) = instantiated {
            self.destroy(graph);
            return Err(error.into());
        }
        // The earlier one may still be running, so it is set aside until the reset.
        self.case.replaced_graphs.extend(self.case.graphs.insert(id, graph));
        Ok(())
    }

    fn take_capture(&mut self) -> Result<Handle> {
        let stream = self.case.capturing.take();
        let stream = self.enter_stream(stream)?;
        let mut graph = ptr::null_mut();
        // SAFETY: the stream lives until the reset.
        unsafe { self.api.end_capture(stream, &mut graph) }?;
        Ok(graph)
    }

    /// Ends a capture that a failed step left open, since nothing can be waited for during one.
    pub(super) fn abandon_capture(&mut self) {
        if self.case.capturing.is_some()
            && let Ok(captured) = self.take_capture()
        {
            self.destroy(GpuGraph { captured, executable: ptr::null_mut() });
        }
    }

    pub(super) fn replay(&mut self, id: GraphId, stream: Option<Stream>) -> Result<()> {
        let stream = self.enter_stream(stream)?;
        let graph = existing(&self.case.graphs, &id, "graph")?;
        // SAFETY: both handles live until the reset.
        Ok(unsafe { self.api.launch_graph(graph.executable, stream) }?)
    }

    pub(super) fn destroy_graphs(&mut self) {
        let graphs = std::mem::take(&mut self.case.graphs).into_values();
        for graph in graphs.chain(std::mem::take(&mut self.case.replaced_graphs)) {
            self.destroy(graph);
        }
    }

    fn destroy(&self, GpuGraph { captured, executable }: GpuGraph) {
        // SAFETY: the graph is consumed, and none of its launches is still running.
        unsafe {
            if !executable.is_null() {
                let _ = self.api.destroy_executable_graph(executable);
            }
            if !captured.is_null() {
                let _ = self.api.destroy_graph(captured);
            }
        }
    }
}
