//! The CPU as a device. It runs the same kernel source and imitates no GPU.
//!
//! Each call runs at once, in the order of issue, which is one of the orders that streams allow.
#![allow(unsafe_code)]

mod block;
mod capture;
mod grid;
mod library;
mod memory;
mod pages;
mod status;
#[cfg(test)]
mod tests;
mod wave;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use self::capture::{Capture, Graph};
use self::library::Library;
use self::memory::Memory;
use self::status::{failure, require};
use super::command::{
    Accessor, Call, Command, EventId, GraphId, KernelId, KernelLaunch, Place, Priority, Question,
    Stream, Work,
};
use super::{Device, DeviceError, DeviceId, DeviceInfo, ErrorCode, KernelAttributes, Result};
use crate::Value;
use crate::compile::{HOST_DYNAMIC_SHARED, Program, Target};
use crate::vendor::Backend;

const MAX_THREADS: u64 = 1024;
const WAVE_SIZE: u64 = 32;
/// What one processor holds of a cooperative launch.
const RESIDENT_THREADS: u64 = 1024;
const RESIDENT_BLOCKS: u64 = 16;
const FEATURES: [&str; 6] = [
    "can_map_host_memory",
    "managed_memory",
    "pageable_memory_access",
    "memory_pools",
    "virtual_memory_management",
    "cooperative_launch",
];

pub struct Host {
    info: DeviceInfo,
    library: Option<Library>,
    case: Resources,
}

/// All that a reset releases.
#[derive(Default)]
struct Resources {
    memory: Memory,
    priorities: HashMap<Stream, Priority>,
    /// The streams that take turns with the null stream.
    blocking: HashSet<Stream>,
    events: HashMap<EventId, Instant>,
    graphs: HashMap<GraphId, Rc<Graph>>,
    capture: Option<Capture>,
}

pub fn info() -> DeviceInfo {
    let processor = fs::File::open("/proc/cpuinfo").ok().and_then(|file| {
        let mut lines =
            std::io::BufRead::lines(std::io::BufReader::new(file)).map_while(std::io::Result::ok);
        lines.find_map(|line| {
            Some(line.strip_prefix("model name")?.split_once(':')?.1.trim().to_owned())
        })
    });
    let system = rustix::system::sysinfo();
    let numbers = [
        ("warp_size", WAVE_SIZE),
        (
            "multiprocessor_count",
            std::thread::available_parallelism().map_or(1, |count| count.get() as u64),
        ),
        ("max_threads_per_block", MAX_THREADS),
        ("max_shared_per_block", HOST_DYNAMIC_SHARED),
        ("total_memory", system.totalram * u64::from(system.mem_unit)),
    ];
    let flags = FEATURES.map(|name| (name, Value::Bool(true)));
    let properties = numbers.map(|(name, number)| (name, number.into())).into_iter().chain(flags);
    let target = Target { backend: Backend::Host, name: std::env::consts::ARCH.into() };
    DeviceInfo {
        properties: properties.map(|(name, value)| (name.to_owned(), value)).collect(),
        ..DeviceInfo::new(DeviceId::HOST, processor.unwrap_or_else(|| "CPU".into()), &target)
    }
}

impl Host {
    /// The host, with the wave size and limits that `info` gives.
    pub fn new(info: DeviceInfo) -> Self {
        Self { info, library: None, case: Resources::default() }
    }

    fn library(&self) -> Result<&Library> {
        self.library.as_ref().ok_or_else(|| status::missing("program"))
    }

    fn run(&mut self, call: &Call) -> Result<()> {
        let stream = call.stream.unwrap_or(Stream::Null);
        let case = &mut self.case;
        match call.command {
            Command::Allocate(id, ref allocation) => case.memory.allocate(id, allocation)?,
            Command::Free(id) => case.memory.free(id)?,
            Command::BindVariable(id, ref name) => {
                let addresses = self.library()?.variable(name)?;
                self.case.memory.bind_variable(id, name, addresses);
            }
            Command::CreateStream(number, options) => {
                status::refuse_gpu(options.gpu)?;
                case.priorities.insert(Stream::Created(number), options.priority);
                case.blocking.extend(options.blocking.then_some(Stream::Created(number)));
            }
            Command::Launch(ref launch) => self.launch(launch)?,
            Command::Copy { from, to } => case.memory.copy(from, to)?,
            Command::Fill { region, byte } => case.memory.fill(region, byte)?,
            Command::Record(event) => drop(case.events.insert(event, Instant::now())),
            Command::Wait(_) | Command::Synchronize(_) => {}
            Command::BeginCapture => case.capture = Some(Capture::begin(stream)?),
            Command::EndCapture(id) => self.end_capture(id, call.stream)?,
            Command::Replay(id) => {
                let graph =
                    Rc::clone(case.graphs.get(&id).ok_or_else(|| status::missing("graph"))?);
                for call in &graph.calls {
                    self.run(call)?;
                }
            }
            Command::AdviseReadMostly(region) => {
                let buffer = case.memory.buffer_mut(region.start.buffer)?;
                require(buffer.allocation.memory.is_managed(), "the advice")?;
                buffer.is_read_mostly = true;
            }
            Command::Prefetch { region, .. } => {
                require(
                    case.memory.buffer(region.start.buffer)?.allocation.memory.is_managed(),
                    "the prefetch",
                )?;
            }
            Command::Map(region, backing) => case.memory.map(region, backing)?,
            Command::SetAccess(region, access) => case.memory.set_access(region, access)?,
            Command::Unmap(region) => case.memory.unmap(region)?,
            Command::EnablePeer(gpu) => status::refuse_gpu(Some(gpu))?,
        }
        Ok(())
    }

    fn end_capture(&mut self, id: GraphId, stream: Option<Stream>) -> Result<()> {
        let capture = self.case.capture.take();
        let capture =
            capture.ok_or_else(|| failure("ending the capture", status::ILLEGAL_STATE))?;
        if stream.is_some_and(|stream| stream != capture.origin()) {
            return Err(failure("ending the capture", status::CAPTURE_UNMATCHED));
        }
        self.case.graphs.insert(id, Rc::new(capture.end()?));
        Ok(())
    }

    fn resident_blocks(&self, kernel: KernelId, threads: u64, shared: u32) -> Result<u64> {
        let fits =
            self.library()?.static_shared(kernel)? + u64::from(shared) <= HOST_DYNAMIC_SHARED;
        Ok(if fits { (RESIDENT_THREADS / threads.max(1)).min(RESIDENT_BLOCKS) } else { 0 })
    }

    fn launch(&mut self, launch: &KernelLaunch) -> Result<()> {
        let KernelLaunch { kernel, ref shape, .. } = *launch;
        let resident = self.resident_blocks(kernel, shape.block.volume(), shape.shared)?;
        require(resident > 0 && shape.block.volume() > 0 && shape.grid.volume() > 0, "the launch")?;
        let code = self.library()?.code(kernel)?;
        let arguments = launch.arguments.resolve(|place| self.case.memory.address(place))?;
        let wave_size = self.info.number("warp_size").unwrap_or(WAVE_SIZE) as usize;
        if !launch.cooperative {
            return grid::run(code, shape, wave_size, &arguments);
        }
        if shape.grid.volume() > resident * self.info.number("multiprocessor_count").unwrap_or(1) {
            return Err(failure("the launch", status::COOPERATIVE_TOO_LARGE));
        }
        grid::run_cooperatively(code, shape, wave_size, &arguments)
    }

    /// Fails if a capture forbids the CPU to wait for the work, or to ask about it.
    fn allow_waiting(&mut self, work: Work) -> Result<()> {
        let Resources { capture, blocking, .. } = &mut self.case;
        capture.as_mut().map_or(Ok(()), |capture| capture.allow_waiting(work, blocking))
    }

    /// A step's access to memory that the CPU cannot reach is a copy, which it waits for.
    fn begin_access(&mut self, place: Place, by: Accessor) -> Result<()> {
        let is_direct = self.case.memory.buffer(place.buffer)?.allocation.memory.cpu_can_reach();
        match by {
            Accessor::Step { stream, .. } if !is_direct => {
                self.allow_waiting(Work::Stream(stream.unwrap_or(Stream::Null)))
            }
            _ => Ok(()),
        }
    }

    fn recorded(&mut self, event: EventId) -> Result<Instant> {
        self.allow_waiting(Work::Event(event))?;
        self.case
            .events
            .get(&event)
            .copied()
            .ok_or_else(|| failure("timing the event", ErrorCode::INVALID_HANDLE))
    }
}

impl Device for Host {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn load(&mut self, program: &Arc<Program>) -> Result<()> {
        if program.stateful
            || self.library.as_ref().is_none_or(|loaded| loaded.program.id != program.id)
        {
            // Buffers that were bound to variables point into the library.
            self.reset()?;
            self.library = Some(Library::load(program)?);
        }
        Ok(())
    }

    fn attributes(&mut self, kernel: KernelId) -> Result<KernelAttributes> {
        let static_shared = self.library()?.static_shared(kernel)?;
        Ok(KernelAttributes {
            registers: None,
            scratch: None,
            static_shared,
            max_dynamic_shared: HOST_DYNAMIC_SHARED.saturating_sub(static_shared),
            max_threads: MAX_THREADS,
        })
    }

    fn issue(&mut self, call: &Call) -> Result<()> {
        if let Some(capture) = &mut self.case.capture
            && capture.offer(call, &self.case.blocking)?
        {
            return Ok(());
        }
        self.run(call)
    }

    fn ask(&mut self, question: &Question) -> Result<Value> {
        let unsupported = |what: &str| DeviceError::Unsupported(format!("the host has no {what}"));
        Ok(match *question {
            Question::Gpus => 0.into(),
            Question::MapGranularity => (memory::MAP_GRANULARITY as u64).into(),
            Question::VariableSize(ref name) => {
                (self.library()?.variable(name)?.len() as u64).into()
            }
            Question::ResidentBlocks { kernel, threads, shared } => {
                self.resident_blocks(kernel, threads.into(), shared)?.into()
            }
            Question::Done(work) => self.allow_waiting(work).map(|()| Value::Bool(true))?,
            Question::Elapsed(start, end) => {
                let (start, end) = (self.recorded(start)?, self.recorded(end)?);
                // An instant before another gives zero, so one of the two terms always is.
                Value::Float(((end - start).as_secs_f64() - (start - end).as_secs_f64()) * 1e3)
            }
            Question::Priority(stream) => Value::Int(match self.case.priorities.get(&stream) {
                Some(Priority::High) => -1,
                Some(Priority::Low) => 1,
                Some(Priority::Normal) | None => 0,
            }),
            Question::Address(place) => self.case.memory.address(place)?.into(),
            Question::FineGrained(_) => return Err(unsupported("grains of memory")),
            Question::ReadMostly(buffer) => {
                Value::Bool(self.case.memory.buffer(buffer)?.is_read_mostly)
            }
            Question::KernelAttribute(_) => {
                return Err(unsupported("runtime to ask about a kernel"));
            }
        })
    }

    fn write(&mut self, to: Place, bytes: &[u8], by: Accessor) -> Result<()> {
        self.begin_access(to, by)?;
        self.case.memory.write(to, bytes)
    }

    fn read(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()> {
        self.begin_access(from, by)?;
        self.case.memory.read(from, bytes)
    }

    fn reset(&mut self) -> Result<()> {
        self.case = Resources::default();
        Ok(())
    }
}
