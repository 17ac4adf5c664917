//! What does this GPU, with this runtime, really do?
//!
//! The modules depend one way, from the front ends down:
//!
//! - [`cli`] and [`tui`] are the front ends.
//! - [`export`] and [`present`] put results into words, which [`report`], [`inspect`] and
//!   [`doctor`] gather.
//! - [`engine`] drives helper processes, in which [`execute`] runs a case.
//! - [`scenario`] says what a case is, [`device`] runs code, and [`compile`] builds it.
//! - [`vendor`] finds and calls the vendors' libraries.
//!
//! The library exists for the binary, its tests and its benchmarks. It is not a stable interface.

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
pub mod styled;
pub mod text;
pub mod tui;
mod value;
pub mod vendor;

pub use value::Value;
