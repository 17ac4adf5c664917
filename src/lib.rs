//! What does this GPU, with this runtime, really do?
//!
//! `docs/architecture.md` lists the modules in the order in which they depend on each other. The
//! library exists for the binary, its tests and its benchmarks, and is not a stable interface.

mod cli;
mod compile;
mod config;
mod device;
mod doctor;
mod document;
mod engine;
mod execute;
mod export;
mod files;
mod inspect;
mod present;
mod report;
mod reproducer;
mod scenario;
mod search;
mod signals;
mod sync;
pub mod text;
mod tui;
mod value;
mod vendor;

use std::process::ExitCode;

use value::Value;

/// The whole program: one of its own helpers if it was started as such, or else the command line.
pub fn main() -> ExitCode {
    engine::serve_if_helper().unwrap_or_else(cli::main)
}
