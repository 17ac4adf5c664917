//! One launch of a kernel, and the order in which its blocks begin.

use super::library::{Entry, Library};
use crate::device::{Dim, Launch};

pub struct HostLaunch<'a> {
    pub library: &'a Library,
    pub entry: Entry,
    pub shape: Launch,
    pub wave_size: usize,
    pub arguments: &'a [u8],
    pub is_cooperative: bool,
}

/// The block that begins after `turn` others. Mistakes are mostly at the edges, so the last comes second.
pub fn block_at(grid: Dim, turn: u64) -> Dim {
    grid.point(match turn {
        0 => 0,
        1 => grid.volume() - 1,
        _ => turn - 1,
    })
}
