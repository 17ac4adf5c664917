//! From kernel source to a [`Program`] that a device can load, and what the compiler says of it.

mod advice;
mod amdgpu;
mod assemble;
mod cache;
mod comgr;
mod cpp;
mod cubin;
mod cxx;
mod digest;
mod elf;
mod error;
pub mod kernel_name;
mod libraries;
mod line_table;
mod load;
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
pub use cxx::{
    DYNAMIC_SHARED as HOST_DYNAMIC_SHARED, POSITION as HOST_POSITION,
    SHARED_GUARD as HOST_SHARED_GUARD, SOURCE_SECTION as HOST_SOURCE_SECTION,
};
pub use digest::{Digest, digest_of};
pub use error::BuildError;
pub use line_table::option as line_table_option;
pub use mangled::name as demangle;
pub use options::{is_for_headers, translate as translate_options};
pub use parameter::{Class, Number, Parameter};
pub use prebuilt::{Binary, BuiltKernel, TargetShare};
pub use program::{Kernel, Metadata, Program, SourceLine};
pub use source::{Files, Header, Source};
pub use target::Target;
pub use toolchain::Toolchain;
pub use toolchain_info::{INFLUENTIAL_VARIABLES, ToolchainInfo};
pub use unit::{Code, Input, Unit};
#[cfg(test)]
pub(crate) use {comgr::Comgr, rtc::Rtc};
