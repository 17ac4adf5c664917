//! From kernel source to a [`Program`] that a device can load, and what the compiler says of it.

mod amdgpu;
mod assemble;
mod cache;
mod comgr;
mod cpp;
mod cubin;
mod cxx;
mod cxx_errors;
mod digest;
mod elf;
mod error;
mod log;
mod mangled;
mod options;
mod parameter;
mod prebuilt;
mod prelude;
mod program;
mod ptx;
mod rtc;
mod signature;
mod source;
mod target;
mod toolchain;
mod toolchain_info;
mod unit;
mod vendor_headers;

pub use assemble::assemble;
pub use cache::Cache;
pub use cpp::{CppType, Integer, SourceKernel, SourceParameter};
pub use cxx::{DYNAMIC_SHARED as HOST_DYNAMIC_SHARED, SHARED_GUARD as HOST_SHARED_GUARD};
pub use digest::Digest;
pub use error::BuildError;
pub use mangled::name as demangle;
pub use options::translate as translate_options;
pub use parameter::{Class, Number, Parameter};
pub use prebuilt::{Binary, BuiltKernel, TargetShare};
pub use program::{Kernel, Metadata, Program};
pub use source::{Files, Header, Source};
pub use target::Target;
pub use toolchain::Toolchain;
pub use toolchain_info::{INFLUENTIAL_VARIABLES, ToolchainInfo};
pub use unit::{Code, Input, Unit};
#[cfg(test)]
pub(crate) use {comgr::Comgr, rtc::Rtc};
