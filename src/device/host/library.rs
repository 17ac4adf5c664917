//! A program, loaded as a library.

use std::error::Error;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use object::{Object, ObjectSymbol, SymbolKind};
use rustix::fs::{MemfdFlags, memfd_create};

use super::block::Code;
use super::status;
use crate::compile::Program;
use crate::device::command::KernelId;
use crate::device::{DeviceError, ErrorCode, Result};
use crate::vendor::LoadError;

pub struct Library {
    pub program: Arc<Program>,
    kernels: Vec<Code>,
    variables: Vec<Variable>,
    _handle: libloading::Library,
}

struct Variable {
    /// As C++ names it.
    name: String,
    addresses: Range<usize>,
}

impl Library {
    pub fn load(program: &Arc<Program>) -> Result<Self> {
        Self::open(program)
            .map_err(|error| DeviceError::Refused(format!("cannot load the kernel: {error}")))
    }

    /// Loads from memory, since the temporary folder may forbid execution. The link gives each load a
    /// name of its own, without which the loader could hand back an earlier library.
    fn open(program: &Arc<Program>) -> std::result::Result<Self, Box<dyn Error>> {
        let mut file = File::from(memfd_create("kernel", MemfdFlags::CLOEXEC)?);
        file.write_all(&program.code)?;
        let link = tempfile::Builder::new().make(|link| {
            std::os::unix::fs::symlink(format!("/proc/self/fd/{}", file.as_raw_fd()), link)
        })?;
        // SAFETY: the library was built around `host.h`, which gives these symbols these types, and it
        // is kept with them so that it outlives them.
        let (handle, switch, kernels) = unsafe {
            let handle = libloading::Library::new(link.path()).map_err(LoadError::from)?;
            let (switch, shared) =
                (*handle.get("hipscope_switch")?, *handle.get("hipscope_shared")?);
            let mut kernels = Vec::new();
            for kernel in &program.kernels {
                kernels.push(Code { entry: *handle.get(&kernel.symbol)?, switch, shared });
            }
            (handle, switch as usize, kernels)
        };
        let elf = object::File::parse(&program.code[..])?;
        let base = switch
            - elf.symbol_by_name("hipscope_switch").ok_or("it has no symbols")?.address() as usize;
        let variables =
            elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data).map(|symbol| {
                let start = base + symbol.address() as usize;
                Variable {
                    name: demangle(symbol.name().unwrap_or_default()),
                    addresses: start..start + symbol.size() as usize,
                }
            });
        Ok(Self {
            program: Arc::clone(program),
            kernels,
            variables: variables.collect(),
            _handle: handle,
        })
    }

    pub fn code(&self, kernel: KernelId) -> Result<Code> {
        self.kernels.get(kernel.0).copied().ok_or_else(|| status::missing("kernel"))
    }

    pub fn static_shared(&self, kernel: KernelId) -> Result<u64> {
        let kernel = self.program.kernels.get(kernel.0).ok_or_else(|| status::missing("kernel"))?;
        Ok(kernel.metadata.static_shared.unwrap_or(0))
    }

    pub fn variable(&self, name: &str) -> Result<Range<usize>> {
        let variable = self.variables.iter().find(|variable| variable.name == name);
        variable
            .map(|variable| variable.addresses.clone())
            .ok_or_else(|| status::failure("finding the variable", ErrorCode::NOT_FOUND))
    }
}

fn demangle(symbol: &str) -> String {
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}
