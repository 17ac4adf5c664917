//! Reads as much of C++ as it takes to tell a program's device code from the rest.
//!
//! This is no compiler. It knows brackets, macros and the shape of a declaration, so it needs none
//! of the headers that a program includes, and code that it cannot follow does no harm.

mod arithmetic;
mod brackets;
mod control;
mod declarations;
mod device_code;
pub(super) mod directives;
mod frame;
mod history;
mod kernels;
mod lambdas;
mod launches;
mod lexer;
mod libraries;
mod macros;
mod pointers;
mod preprocessor;
mod search;
mod source_kernel;
mod structs;
#[cfg(test)]
mod tests;
mod types;
mod undefined;
mod values;

pub use arithmetic::Integer;
pub(super) use device_code::{DeviceCode, LeftOut};
pub use source_kernel::{SourceKernel, SourceParameter};
pub use types::CppType;
pub(super) use undefined::undefined_functions;
