//! A kernel in a freshly loaded library, and a launch spread over the processors.

use std::cell::Cell;
use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustix::fs::{MemfdFlags, memfd_create};

use super::MAX_THREADS;
use super::block::{self, Code};
use crate::compile::{HOST_DYNAMIC_SHARED, Kernel, Program};
use crate::device::{DeviceError, ErrorCode, Function, KernelAttributes, Launch, Result};
use crate::vendor::{CallError, LoadError};

pub struct HostFunction {
    code: Code,
    wave_size: usize,
    static_shared: u64,
    guessed: Cell<bool>,
    _library: libloading::Library,
}

impl HostFunction {
    pub fn load(program: &Program, kernel: &Kernel, wave_size: usize) -> Result<Self> {
        let (library, code) = open(&program.code, &kernel.symbol)
            .map_err(|error| DeviceError::Refused(format!("cannot load the kernel: {error}")))?;
        Ok(Self {
            code,
            wave_size,
            static_shared: kernel.metadata.static_shared.unwrap_or(0),
            guessed: Cell::new(false),
            _library: library,
        })
    }

    fn max_dynamic_shared(&self) -> u64 {
        HOST_DYNAMIC_SHARED.saturating_sub(self.static_shared)
    }
}

/// Loads from memory, since the temporary folder may forbid execution. The link gives each load a
/// name of its own, without which the loader could hand back an earlier library.
fn open(
    image: &[u8],
    symbol: &str,
) -> std::result::Result<(libloading::Library, Code), Box<dyn Error>> {
    let mut file = File::from(memfd_create("kernel", MemfdFlags::CLOEXEC)?);
    file.write_all(image)?;
    let link = tempfile::Builder::new().make(|link| {
        std::os::unix::fs::symlink(format!("/proc/self/fd/{}", file.as_raw_fd()), link)
    })?;
    // SAFETY: the library was built around `host.h`, which gives these symbols these types, and it
    // is returned with them so that it outlives them.
    unsafe {
        let library = libloading::Library::new(link.path()).map_err(LoadError::from)?;
        let code = Code {
            entry: *library.get(symbol)?,
            switch: *library.get("hipscope_switch")?,
            shared: *library.get("hipscope_shared")?,
        };
        Ok((library, code))
    }
}

fn require(holds: bool, call: &'static str) -> Result<()> {
    let invalid = ErrorCode::INVALID_VALUE;
    if holds {
        Ok(())
    } else {
        Err(CallError::Failed { call, code: invalid.0, name: invalid.to_string() }.into())
    }
}

impl Function for HostFunction {
    fn attributes(&self) -> Result<KernelAttributes> {
        let (static_shared, max_dynamic_shared) = (self.static_shared, self.max_dynamic_shared());
        Ok(KernelAttributes {
            registers: None,
            scratch: None,
            static_shared,
            max_dynamic_shared,
            max_threads: MAX_THREADS,
        })
    }

    fn allow_dynamic_shared(&self, bytes: u32) -> Result<()> {
        require(
            self.static_shared + u64::from(bytes) <= HOST_DYNAMIC_SHARED,
            "asking for that much shared memory",
        )
    }

    fn launch(&self, launch: &Launch, arguments: &[u8]) -> Result<Duration> {
        self.allow_dynamic_shared(launch.shared)?;
        require(
            (1..=MAX_THREADS).contains(&launch.block.volume()) && launch.grid.volume() > 0,
            "the launch",
        )?;
        let start = Instant::now();
        let (code, wave_size) = (self.code, self.wave_size);
        let blocks = (0..launch.grid.volume())
            .into_par_iter()
            .map(|index| block::run(code, launch, index, wave_size, arguments));
        self.guessed.set(blocks.try_reduce(|| false, |a, b| Ok(a || b))?);
        Ok(start.elapsed())
    }

    fn guessed(&self) -> bool {
        self.guessed.get()
    }

    fn resident_blocks(&self, _threads: u32, _dynamic_shared: u32) -> Result<u32> {
        Err(DeviceError::Unsupported("the host has no multiprocessors to occupy".into()))
    }
}
