//! The CPU as a device. It runs the same kernel source and imitates no GPU.
#![allow(unsafe_code)]

mod block;
mod function;
mod wave;

use std::fs;

use memmap2::MmapMut;

use self::function::HostFunction;
use super::{Device, DeviceError, DeviceId, DeviceInfo, Function, Memory, MemoryKind, Result};
use crate::Value;
use crate::compile::{HOST_DYNAMIC_SHARED, Kernel, Program, Target};
use crate::vendor::Backend;

const MAX_THREADS: u64 = 1024;
const WAVE_SIZE: u64 = 32;

pub struct Host {
    info: DeviceInfo,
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
    let flags = ["can_map_host_memory", "managed_memory"].map(|name| (name, Value::Bool(true)));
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
        Self { info }
    }
}

impl Device for Host {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, kind: MemoryKind, bytes: usize) -> Result<Box<dyn Memory>> {
        if kind.is_amd_only() {
            return Err(DeviceError::Unsupported(format!("the host has no {kind} memory")));
        }
        // A mapping of its own keeps a stray store away from the worker's heap.
        let pages = MmapMut::map_anon(bytes).map_err(|error| {
            DeviceError::Refused(format!("cannot allocate {bytes} bytes: {error}"))
        })?;
        Ok(Box::new(pages))
    }

    fn load(&self, program: &Program, kernel: &Kernel) -> Result<Box<dyn Function>> {
        let wave_size = self.info.number("warp_size").unwrap_or(WAVE_SIZE);
        Ok(Box::new(HostFunction::load(program, kernel, wave_size as usize)?))
    }
}
