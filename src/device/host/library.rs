//! A program, loaded as a library.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use rustix::fs::{MemfdFlags, memfd_create};

use super::source::SourceMap;
use super::status;
use crate::compile::{HOST_POSITION, Program};
use crate::device::command::KernelId;
use crate::device::{DeviceError, Dim, ErrorCode, Result};
use crate::vendor::LoadError;

const HOOKS: &str = "hipscope_hooks";
const DYNAMIC_SHARED: &str = "hipscope_dynamic_shared";

/// Runs one thread of a kernel.
pub type Entry = unsafe extern "C" fn(arguments: *const u8);

/// What a kernel reads as `threadIdx` and the like.
#[repr(C)]
pub struct Position {
    pub thread: Dim,
    pub block: Dim,
    pub block_size: Dim,
    pub grid_size: Dim,
    pub wave_size: c_int,
    pub lane: u32,
}

pub struct Library {
    pub program: Arc<Program>,
    pub sources: SourceMap,
    entries: Vec<Entry>,
    /// The address of the table through which kernels call hipscope.
    pub hooks: usize,
    /// The `__device__` and `__constant__` variables.
    pub variables: Vec<Variable>,
    /// The library's constants, such as literals and tables of virtual functions.
    pub constants: Vec<Range<usize>>,
    /// The `__shared__` variables. Their addresses count from [`Self::thread_memory`].
    pub shared: Vec<Variable>,
    /// This has no size, since each launch gives it one.
    pub dynamic_shared: Variable,
    /// What else is thread-local: a thread's position, and the compiler's own flags.
    pub thread_state: Vec<Range<usize>>,
    pub position_offset: usize,
    pub has_shuffles: bool,
    pub is_from_clang: bool,
    handle: libloading::Library,
}

pub struct Variable {
    /// As C++ names it.
    pub name: String,
    pub addresses: Range<usize>,
    pub is_constant: bool,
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
        let (handle, hooks, entries) = unsafe {
            let handle = libloading::Library::new(link.path()).map_err(LoadError::from)?;
            let hooks: *mut c_void = *handle.get(HOOKS)?;
            let entries =
                program.kernels.iter().map(|kernel| handle.get(&kernel.symbol).map(|entry| *entry));
            let entries = entries.collect::<std::result::Result<_, _>>()?;
            (handle, hooks as usize, entries)
        };

        let elf = object::File::parse(&program.code[..])?;
        let offset = |name| {
            elf.symbol_by_name(name)
                .map(|symbol| symbol.address() as usize)
                .ok_or("it has no symbols")
        };
        let base = hooks - offset(HOOKS)?;
        let span = |start: usize, bytes: u64| start..start + bytes as usize;
        let is_constant = |section: &object::Section<'_, '_>| {
            matches!(section.name(), Ok(".rodata" | ".data.rel.ro"))
        };
        let constants = elf.sections().filter(is_constant);
        let constants: Vec<_> = constants
            .map(|section| span(base + section.address() as usize, section.size()))
            .collect();
        let dynamic_start = offset(DYNAMIC_SHARED)?;
        let position_offset = offset(HOST_POSITION)?;
        let mut thread_state = vec![span(position_offset, size_of::<Position>() as u64)];
        let (mut variables, mut shared, mut dynamic_names) = (Vec::new(), Vec::new(), Vec::new());
        for symbol in elf.symbols() {
            let name = symbol.name().unwrap_or_default();
            let variable = |base: usize| {
                let addresses = span(base + symbol.address() as usize, symbol.size());
                let is_constant =
                    constants.iter().any(|constants| constants.contains(&addresses.start));
                Variable { name: demangle(name), addresses, is_constant }
            };
            match symbol.kind() {
                SymbolKind::Data if symbol.size() > 0 && !name.starts_with("hipscope_") => {
                    variables.push(variable(base))
                }
                SymbolKind::Tls if name.starts_with("_ZGV") || name == "__tls_guard" => {
                    thread_state.push(variable(0).addresses)
                }
                SymbolKind::Tls if symbol.size() > 0 => shared.push(variable(0)),
                SymbolKind::Tls
                    if symbol.address() as usize == dynamic_start && name != DYNAMIC_SHARED =>
                {
                    dynamic_names.push(name)
                }
                _ => {}
            }
        }
        let name = if let [name] = dynamic_names[..] {
            demangle(name)
        } else {
            "dynamic shared memory".into()
        };
        let compilers = elf.section_by_name(".comment").and_then(|section| section.data().ok());
        Ok(Self {
            program: Arc::clone(program),
            sources: SourceMap::new(Arc::clone(program), base),
            entries,
            hooks,
            variables,
            constants,
            shared,
            dynamic_shared: Variable {
                name,
                addresses: span(dynamic_start, 0),
                is_constant: false,
            },
            thread_state,
            position_offset,
            has_shuffles: elf.symbol_by_name("hipscope_shuffle").is_some(),
            is_from_clang: String::from_utf8_lossy(compilers.unwrap_or_default()).contains("clang"),
            handle,
        })
    }

    /// Where the library's thread-local memory starts for the calling system thread.
    pub fn thread_memory(&self) -> Result<usize> {
        // SAFETY: the symbol is only used as an address.
        let position = unsafe { self.handle.get::<*mut u8>(HOST_POSITION) };
        Ok(*position.map_err(|error| DeviceError::Refused(error.to_string()))? as usize
            - self.position_offset)
    }

    pub fn entry(&self, kernel: KernelId) -> Result<Entry> {
        self.entries.get(kernel.0).copied().ok_or_else(|| status::missing("kernel"))
    }

    pub fn static_shared(&self, kernel: KernelId) -> Result<u64> {
        let kernel = self.program.kernels.get(kernel.0).ok_or_else(|| status::missing("kernel"))?;
        Ok(kernel.metadata.static_shared.unwrap_or(0))
    }

    pub fn variable(&self, name: &str) -> Result<&Variable> {
        let variable = self.variables.iter().find(|variable| variable.name == name);
        variable.ok_or_else(|| status::failure("finding the variable", ErrorCode::NOT_FOUND))
    }
}

fn demangle(symbol: &str) -> String {
    let parsed = cpp_demangle::Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}
