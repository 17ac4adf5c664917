//! The whole text that a compiler is given: prelude, source, and a description of each kernel.

use std::fmt::Write as _;

use super::cpp::{DeviceCode, LeftOut};
use super::options::{definition, is_for_headers};
use super::prelude::{extras, prelude};
use super::{Header, Source, Unit, kernel_name, signature};
use crate::vendor::Backend;

const HIP: &str = prelude!("standard.h", "hip.h", "aliases.h");
const CUDA: &str = prelude!("standard.h", "cuda.h", "vector_operators.h", "aliases.h");
const HOST: &str = prelude!(
    "host.h",
    "host_lanes.h",
    "host_atomics.h",
    "host_math.h",
    "vector_operators.h",
    "aliases.h",
    "host_hooks.h"
);
const SIGNATURE: &str = prelude!("signature.h");

/// What a compiler is given.
pub struct Assembled {
    pub text: String,
    /// What `text` includes of the user's files.
    pub headers: Vec<Header>,
    pub options: Vec<String>,
    pub(super) left_out: LeftOut,
    /// Whether it has no optional part of the prelude, and no header but the user's.
    pub(super) is_plain: bool,
}

/// The unit's source as `backend` compiles it.
pub fn assemble(source: &Source, backend: Backend, unit: &Unit) -> Assembled {
    let mut assembled = assemble_with(source, backend, unit, "");
    // A compiler's name expression cannot choose an overload, so this is what instantiates one.
    let overloads = unit.kernels.iter().filter_map(|name| kernel_name::overload_address(name));
    for (index, address) in overloads.enumerate() {
        let _ = writeln!(
            assembled.text,
            "__device__ const void* {} = (const void*){address};",
            entry_symbol(index)
        );
    }
    assembled
}

/// `support` goes after the prelude, where the kernel's own macros cannot reach it.
fn assemble_with(source: &Source, backend: Backend, unit: &Unit, support: &str) -> Assembled {
    let DeviceCode { main, headers, mentioned, left_out } = DeviceCode::of(source, unit);
    let mut text = String::new();
    text.push_str(match backend {
        Backend::Hip if source.prelude => HIP,
        Backend::Cuda if source.prelude => CUDA,
        Backend::Hip | Backend::Cuda => "",
        Backend::Host => HOST,
    });
    let extras = extras(backend, &mentioned, &unit.kernels);
    if source.prelude || backend == Backend::Host {
        text.push_str(&extras);
    }
    let is_plain = extras.is_empty() && !mentioned.contains("#include <");
    text.push_str(support);

    // On the command line, a macro called `N` or `T` would break every header that uses that name.
    // Those that are meant for the headers stay there.
    let mut options = Vec::new();
    for option in &unit.options {
        if let Some(name) = option.strip_prefix("-U").filter(|name| !name.is_empty()) {
            let _ = writeln!(text, "#undef {name}");
        }
        match definition(option).filter(|(name, _)| !is_for_headers(name)) {
            Some((name, value)) => {
                let _ = writeln!(text, "#line 1 \"defines\"\n#define {name} {value}");
            }
            None => options.push(option.clone()),
        }
    }
    Assembled { text: text + &main, headers, options, left_out, is_plain }
}

/// [`assemble`], with constants from which [`signature::decode`] reads each kernel's signature.
pub(super) fn with_signatures(source: &Source, backend: Backend, unit: &Unit) -> Assembled {
    let mut assembled = assemble_with(source, backend, unit, SIGNATURE);
    let text = &mut assembled.text;
    text.push_str("#line 1 \"kernel name\"\n");
    for (index, kernel) in unit.kernels.iter().enumerate() {
        let address = kernel_name::overload_address(kernel);
        let kernel = address.map_or_else(|| kernel.clone(), |address| format!("*{address}"));
        let _ = write!(text, "HIPSCOPE_DESCRIBE({}, {kernel})", signature::symbol(index));
        if backend != Backend::Cuda {
            let _ = write!(text, " HIPSCOPE_ENTRY({}, {kernel})", entry_symbol(index));
        }
        text.push('\n');
    }
    assembled
}

/// On the host, a function that calls the kernel. On AMD, a pointer to the kernel.
pub(super) fn entry_symbol(index: usize) -> String {
    format!("hipscope_entry_{index}")
}
