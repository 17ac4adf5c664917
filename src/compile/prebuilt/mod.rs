//! Files that hipcc or nvcc built: executables, libraries, bundles, fatbins, code objects and PTX.
//!
//! A library can be gigabytes long, so opening one reads only its tables of contents. Code is read
//! when it is needed, and only for one target.

mod binary;
mod bundle;
mod fatbin;
mod index;
mod kernels;
mod part;
mod stored;
#[cfg(test)]
mod tests;

pub use self::binary::{Binary, TargetShare};
pub use self::kernels::BuiltKernel;
