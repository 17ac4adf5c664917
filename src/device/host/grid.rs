//! A launch, spread over the processors.

use std::sync::Barrier;

use rayon::prelude::*;

use super::block::{self, Code};
use crate::device::{Launch, Result};

pub fn run(code: Code, launch: &Launch, wave_size: usize, arguments: &[u8]) -> Result<()> {
    let blocks = (0..launch.grid.volume()).into_par_iter();
    blocks.try_for_each(|index| block::run(code, launch, index, wave_size, arguments, None))
}

/// Gives each block a system thread, so that all can wait at a grid-wide barrier.
pub fn run_cooperatively(
    code: Code,
    launch: &Launch,
    wave_size: usize,
    arguments: &[u8],
) -> Result<()> {
    let barrier = &Barrier::new(launch.grid.volume() as usize);
    std::thread::scope(|scope| {
        let start = |index| {
            scope
                .spawn(move || block::run(code, launch, index, wave_size, arguments, Some(barrier)))
        };
        let blocks: Vec<_> = (0..launch.grid.volume()).map(start).collect();
        blocks.into_iter().try_for_each(|block| {
            block.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
