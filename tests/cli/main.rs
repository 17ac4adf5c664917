//! The binary as its users meet it, on a machine with no GPU.
#![allow(clippy::unwrap_used)]

mod arrays;
mod built;
mod check;
mod commands;
mod compare;
mod explorer;
mod faults;
mod files;
mod host;
mod layers;
mod programs;
mod reports;
mod rerun;
#[path = "../support/mod.rs"]
mod support;

const SEVENS: &str = "__global__ void k(int* out) { out[threadIdx.x] = 7; }";
const EIGHTS: &str = "__global__ void k(int* out) { out[threadIdx.x] = 8; }";
/// Passes at once where `HANG` is 0, and otherwise never ends.
const HANGS: &str = "__global__ void k(int* out) { while (HANG) ((volatile int*)out)[threadIdx.x] = 0; out[threadIdx.x] = 7; }";
