//! The whole text that a compiler is given: prelude, source, and a description of each kernel.

use std::fmt::Write as _;

use super::{Class, Number, Parameter, Source};
use crate::vendor::Backend;

macro_rules! prelude {
    ($($name:literal),*) => {
        concat!($("#line 1 \"hipscope/", $name, "\"\n", include_str!(concat!("../../kernels/prelude/", $name))),*)
    };
}

const HIP: &str = prelude!("standard.h", "hip.h");
const CUDA: &str = prelude!("standard.h", "cuda.h", "vector_operators.h");
const HOST: &str =
    prelude!("host.h", "host_lanes.h", "host_atomics.h", "host_math.h", "vector_operators.h");
const SIGNATURE: &str = prelude!("signature.h");

/// The source as `backend` compiles it.
pub fn assemble(source: &Source, backend: Backend, kernels: &[String]) -> String {
    let mut text = String::new();
    // NVIDIA's headers for these types take longer to parse than most kernels.
    let mentions =
        |word: &str| source.text.contains(word) || kernels.iter().any(|name| name.contains(word));
    for (feature, words) in
        [("HALF", ["__half", "hip_fp16.h"]), ("BFLOAT16", ["bfloat16", "hip_bf16.h"])]
    {
        if words.into_iter().any(mentions) {
            let _ = writeln!(text, "#define HIPSCOPE_{feature}");
        }
    }
    text.push_str(match backend {
        Backend::Hip if source.prelude => HIP,
        Backend::Cuda if source.prelude => CUDA,
        Backend::Hip | Backend::Cuda => "",
        Backend::Host => HOST,
    });
    text + &source.text
}

/// [`assemble`], followed by constants from which [`parameters`] reads each kernel's signature.
pub(super) fn with_signatures(source: &Source, backend: Backend, kernels: &[String]) -> String {
    let mut text = assemble(source, backend, kernels) + SIGNATURE + "#line 1 \"kernel name\"\n";
    for (index, kernel) in kernels.iter().enumerate() {
        let _ = write!(text, "HIPSCOPE_DESCRIBE({}, {kernel})", signature_symbol(index));
        if backend != Backend::Cuda {
            let _ = write!(text, " HIPSCOPE_ENTRY({}, {kernel})", entry_symbol(index));
        }
        text.push('\n');
    }
    text
}

pub(super) fn signature_symbol(index: usize) -> String {
    format!("hipscope_signature_{index}")
}

/// On the host, a function that calls the kernel. On AMD, a pointer to the kernel.
pub(super) fn entry_symbol(index: usize) -> String {
    format!("hipscope_entry_{index}")
}

/// Decodes a `Signature` of `signature.h`, and lays the parameters out as every target does.
pub(super) fn parameters(signature: &[u8]) -> Option<Vec<Parameter>> {
    let words: Vec<_> =
        signature.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word) as usize).collect();
    let (count, entries) = words.split_first()?;
    let mut end = 0_usize;
    let decode = |&[size, align, pointer, kind, width]: &[usize; 5]| {
        let number = (kind != 0).then_some(Number { float: kind == 2, size: width });
        let class = if pointer != 0 {
            Class::Pointer(number)
        } else {
            number.map_or(Class::Aggregate, Class::Number)
        };
        let offset = end.checked_next_multiple_of(align)?;
        end = offset + size;
        Some(Parameter { offset, size, class })
    };
    entries.as_chunks().0.get(..*count)?.iter().map(decode).collect()
}
