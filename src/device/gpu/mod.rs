//! AMD's and NVIDIA's GPUs. HIP and the CUDA driver are so alike that one implementation serves
//! both, with a table of entry points for each.
#![allow(unsafe_code)]

#[cfg(test)]
mod abi;
mod api;
mod attribute;
mod grain;
mod graph;
mod memory;
mod module;
mod nvml;
mod peer;
mod runtime;
mod spares;
mod staging;
mod stream;
mod transfer;
mod virtual_memory;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use module::variable_symbol;
pub use runtime::Runtime;

use self::api::{Address, Api, Handle};
use self::graph::GpuGraph;
use self::memory::GpuBuffer;
use self::module::Module;
use self::spares::Spares;
use self::stream::{GpuEvent, GpuStream};
use super::command::{
    Accessor, BackingId, BufferId, Call, Command, EventId, GraphId, KernelId, Place, Question,
    Stream, Work,
};
use super::{Device, DeviceError, DeviceInfo, KernelAttributes, Result, VisitPiece};
use crate::Value;
use crate::compile::{Digest, Program};
use crate::vendor::Backend;

/// A GPU that this thread has made current, and what the running case has created on it.
pub struct Gpu {
    api: &'static Api,
    info: DeviceInfo,
    /// The compiler's target for each GPU of this runtime, by ordinal.
    targets: Vec<String>,
    /// The GPU that the runtime's calls go to now. It is the case's own unless a step uses another.
    current: u16,
    /// The GPUs that have been made current so far, each with its context on CUDA.
    contexts: HashMap<u16, Handle>,
    program: Option<Arc<Program>>,
    /// The program on each GPU. The cases of one program come together, so these outlive a case.
    modules: HashMap<u16, Module>,
    spares: Spares,
    spare_events: Vec<GpuEvent>,
    /// Pinned memory for large copies. It is null until the first of them.
    staging: *mut u8,
    /// The time by which the driver should have finished clearing the memory that was freed.
    cleared_by: Instant,
    case: CaseResources,
}

/// What the running case has created, all of which a reset releases.
#[derive(Default)]
struct CaseResources {
    buffers: HashMap<BufferId, GpuBuffer>,
    backings: HashMap<BackingId, Address>,
    streams: HashMap<usize, GpuStream>,
    events: HashMap<EventId, GpuEvent>,
    graphs: HashMap<GraphId, GpuGraph>,
    replaced_graphs: Vec<GpuGraph>,
    capturing: Option<Stream>,
    /// The other GPUs that the case has used.
    visited: Vec<u16>,
    enabled_peers: Vec<u16>,
    /// Whether work may have been issued since the last wait for all of it.
    is_busy: bool,
}

impl Gpu {
    fn open(api: &'static Api, info: DeviceInfo, targets: Vec<String>) -> Result<Self> {
        let own = info.id.index;
        let mut gpu = Self {
            api,
            info,
            targets,
            current: own,
            contexts: HashMap::new(),
            program: None,
            modules: HashMap::new(),
            spares: Spares::default(),
            spare_events: Vec::new(),
            staging: std::ptr::null_mut(),
            cleared_by: Instant::now(),
            case: CaseResources::default(),
        };
        gpu.make_current(own)?;
        gpu.start_queue()?;
        Ok(gpu)
    }

    fn is_amd(&self) -> bool {
        self.info.backend == Backend::Hip
    }

    fn ordinal(&self) -> u16 {
        self.info.id.index
    }
}

impl Device for Gpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&mut self, program: &Arc<Program>) -> Result<()> {
        self.load_program(program)
    }

    fn attributes(&mut self, kernel: KernelId) -> Result<KernelAttributes> {
        Ok(self.function(kernel, self.ordinal())?.attributes.clone())
    }

    fn issue(&mut self, &Call { ref command, stream, line }: &Call) -> Result<()> {
        self.case.is_busy = true;
        match *command {
            // A step that allocates is there to test the allocator, so it never gets a spare block.
            Command::Allocate(id, ref allocation) => {
                self.allocate(id, allocation, stream, line == 0)
            }
            Command::Free(id) => self.free(id, stream),
            Command::BindVariable(id, ref name) => self.bind_variable(id, name),
            Command::CreateStream(number, options) => self.create_stream(number, options),
            Command::Launch(ref launch) => self.launch(launch, stream),
            Command::Copy { from, to } => self.copy(from, to, stream),
            Command::Fill { region, byte } => self.fill(region, byte, stream),
            Command::Record(event) => self.record(event, stream),
            Command::Wait(event) => self.wait(event, stream),
            Command::Synchronize(work) => self.synchronize(work),
            Command::BeginCapture => self.begin_capture(stream),
            Command::EndCapture(graph) => self.end_capture(graph),
            Command::Replay(graph) => self.replay(graph, stream),
            Command::AdviseReadMostly(region) => self.advise_read_mostly(region),
            Command::Prefetch { region, to_host } => self.prefetch(region, to_host, stream),
            Command::Map(region, backing) => self.map(region, backing),
            Command::SetAccess(region, access) => self.set_access(region, access),
            Command::Unmap(region) => self.unmap(region),
            Command::EnablePeer(peer) => self.enable_peer(peer),
        }
    }

    fn ask(&mut self, question: &Question) -> Result<Value> {
        let int = |number: i32| Value::Int(number.into());
        Ok(match *question {
            Question::Gpus => (self.targets.len() as u64).into(),
            Question::FreeMemory => self.api.free_memory()?.into(),
            Question::MapGranularity => (self.map_granularity()? as u64).into(),
            Question::VariableSize(ref name) => (self.variable(name)?.1 as u64).into(),
            Question::ResidentBlocks { kernel, threads, shared } => {
                int(self.resident_blocks(kernel, threads, shared)?)
            }
            Question::Done(work) => Value::Bool(self.is_done(work)?),
            Question::Elapsed(start, end) => Value::Float(self.elapsed(start, end)?.into()),
            Question::Priority(stream) => int(self.priority(stream)?),
            Question::Address(place) => self.address(place, 0)?.into(),
            Question::FineGrained(buffer) => Value::Bool(self.is_fine_grained(buffer)?),
            Question::ReadMostly(buffer) => Value::Bool(self.is_read_mostly(buffer)?),
            Question::KernelAttribute(query) => int(self.kernel_attribute(query)?),
        })
    }

    fn write(&mut self, to: Place, bytes: &[u8], by: Accessor) -> Result<()> {
        self.upload(to, bytes, by)
    }

    fn read(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()> {
        self.download(from, bytes, by)
    }

    fn read_in_pieces(
        &mut self,
        from: Place,
        bytes: usize,
        piece_bytes: usize,
        visit: VisitPiece<'_>,
    ) -> Result<()> {
        self.download_in_pieces(from, bytes, piece_bytes, visit)
    }

    fn poison(&mut self, buffer: BufferId, bytes: usize) -> Result<()> {
        self.fill_with_poison(buffer, bytes)
    }

    fn label(&mut self, buffer: BufferId, contents: Digest) {
        if let Some(buffer) = self.case.buffers.get_mut(&buffer) {
            buffer.final_label = Some(contents);
        }
    }

    fn take_label(&mut self, buffer: BufferId) -> Option<Digest> {
        self.case.buffers.get_mut(&buffer)?.first_label.take()
    }

    fn time_to_settle(&self) -> Duration {
        self.cleared_by - Instant::now()
    }

    fn reset(&mut self) -> Result<()> {
        self.abandon_capture();
        if self.case.is_busy {
            self.synchronize(Work::Device).map_err(DeviceError::into_fault)?;
        }
        // The runtime is healthy, so a failure to release something can only leak it.
        self.destroy_graphs();
        self.release_memory();
        self.destroy_streams_and_events();
        self.disable_peers();
        self.case = CaseResources::default();
        self.restore_modules();
        self.enter(self.ordinal())
    }
}

/// Looks up something that an earlier call of the case should have created.
fn existing<'a, K: Eq + Hash, V>(table: &'a HashMap<K, V>, key: &K, what: &str) -> Result<&'a V> {
    table.get(key).ok_or_else(|| DeviceError::Refused(format!("this {what} does not exist now")))
}
