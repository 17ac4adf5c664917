//! The CPU as a device. It runs the same kernel source and imitates no GPU.
//!
//! Each call runs at once, in the order of issue, which is one of the orders that streams allow.
#![allow(unsafe_code)]

mod block;
mod calls;
mod capture;
mod checker;
mod grid;
mod hooks;
mod launch;
mod library;
mod memory;
mod pages;
mod processor;
mod source;
mod status;
#[cfg(test)]
mod tests;
mod thread;
mod wave;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::fs;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use self::capture::{Capture, Graph};
use self::checker::Checker;
use self::library::Library;
use self::memory::Memory;
use self::status::failure;
use super::command::{
    Accessor, Call, EventId, GraphId, KernelId, Place, Priority, Question, Stream, Work,
};
use super::{
    Allowed, CheckerOptions, CheckerOutput, Device, DeviceError, DeviceId, DeviceInfo, Discovery,
    ErrorCode, KernelAttributes, Result,
};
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
    library: Option<Arc<Library>>,
    checker: RefCell<Checker>,
    /// This stays true after the checker's time has run out.
    is_checking: bool,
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

/// `host`, and `host64`, which differs in having waves of 64.
pub fn discovery() -> Discovery {
    let narrow = info();
    let wide = DeviceInfo { id: DeviceId::HOST64, ..narrow.with_wave_size(64) };
    Discovery { backend: Backend::Host, runtime: None, devices: vec![narrow, wide], failure: None }
}

/// GPUs have waves of two sizes.
pub fn other_wave_size(size: u64) -> u64 {
    if size == 64 { 32 } else { 64 }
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
    /// The host, with the wave size that `info` gives. If that is a GPU's, the host stands in for it,
    /// with all its kinds of memory and for the GPUs beside it.
    pub fn new(info: DeviceInfo) -> Self {
        Self {
            info,
            library: None,
            checker: RefCell::default(),
            is_checking: false,
            case: Resources::default(),
        }
    }

    fn library(&self) -> Result<&Arc<Library>> {
        self.library.as_ref().ok_or_else(|| status::missing("program"))
    }

    fn resident_blocks(&self, kernel: KernelId, threads: u64, shared: u32) -> Result<u64> {
        let fits =
            self.library()?.static_shared(kernel)? + u64::from(shared) <= HOST_DYNAMIC_SHARED;
        Ok(if fits { (RESIDENT_THREADS / threads.max(1)).min(RESIDENT_BLOCKS) } else { 0 })
    }

    /// Fails if a capture forbids the CPU to wait for the work, or to ask about it.
    fn allow_waiting(&mut self, work: Work) -> Result<()> {
        let Resources { capture, blocking, .. } = &mut self.case;
        capture.as_mut().map_or(Ok(()), |capture| capture.allow_waiting(work, blocking))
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
            self.library = Some(Library::load(program)?.into());
        }
        self.reset()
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
        self.run(call, None)
    }

    fn ask(&mut self, question: &Question) -> Result<Value> {
        let unsupported = |what: &str| DeviceError::Unsupported(format!("the host has no {what}"));
        Ok(match *question {
            Question::Gpus => 0.into(),
            Question::FreeMemory => return Err(unsupported("memory apart from the system's")),
            Question::MapGranularity => (memory::MAP_GRANULARITY as u64).into(),
            Question::VariableSize(ref name) => {
                (self.library()?.variable(name)?.addresses.len() as u64).into()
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
        self.access(to, bytes.len(), true, by, |memory| memory.write(to, bytes))
    }

    fn read(&mut self, from: Place, bytes: &mut [u8], by: Accessor) -> Result<()> {
        self.access(from, bytes.len(), false, by, |memory| memory.read(from, bytes))
    }

    fn reset(&mut self) -> Result<()> {
        self.case = Resources::default();
        let memory = self.library.as_deref().map(Library::thread_memory).transpose()?;
        self.checker.get_mut().reset(self.library.as_ref().zip(memory));
        Ok(())
    }

    fn start_checking(&mut self, checking: CheckerOptions, allowed: Allowed) {
        self.checker = Checker::new(checking, allowed).into();
        self.is_checking = true;
    }

    fn finish_checking(&mut self) -> Option<CheckerOutput> {
        std::mem::take(&mut self.is_checking).then(|| self.checker.take().finish())
    }
}
