//! What does this GPU, with this runtime, really do?
//!
//! `docs/architecture.md` lists the modules in the order in which they depend on each other. The
//! library exists for the binary, its tests and its benchmarks, and is not a stable interface.

pub mod cli;
pub mod compile;
pub mod config;
pub mod device;
pub mod doctor;
pub mod document;
pub mod engine;
pub mod execute;
pub mod export;
pub mod inspect;
pub mod present;
pub mod report;
pub mod scenario;
mod signals;
pub mod text;
pub mod tui;
mod value;
pub mod vendor;

pub use value::Value;
