//! Keeps the memory of finished cases for reuse, because allocating and freeing take longer than
//! most cases do.

use std::collections::VecDeque;

use itertools::Itertools;
use memmap2::MmapMut;

use super::api::Address;
use crate::compile::Digest;
use crate::device::MemoryKind;

/// Memory as the runtime gave it.
pub struct MemoryBlock {
    pub kind: MemoryKind,
    pub gpu: u16,
    pub bytes: usize,
    pub address: Address,
    /// Null unless the CPU reads and writes the block directly.
    pub host: *mut u8,
    /// The pages of pageable memory, which the runtime knows nothing of.
    pub _pages: Option<MmapMut>,
}

pub struct Spare {
    pub block: MemoryBlock,
    /// The fingerprint of its contents, if they are known. Otherwise a case overwrites all of it.
    pub label: Option<Digest>,
}

/// The oldest comes first.
#[derive(Default)]
pub struct Spares(VecDeque<Spare>);

impl Spares {
    const MAX_COUNT: usize = 32;
    pub const MAX_BYTES: usize = 256 << 20;

    /// Takes a block of exactly this kind and size. It prefers one that holds the wanted contents,
    /// and then one with no label, so that other labelled contents survive.
    pub fn take(
        &mut self,
        kind: MemoryKind,
        gpu: u16,
        bytes: usize,
        wanted: Option<Digest>,
    ) -> Option<Spare> {
        let fits = |Spare { block, .. }: &Spare| {
            (block.kind, block.gpu, block.bytes) == (kind, gpu, bytes)
        };
        let fitting = self.0.iter().positions(fits);
        let best =
            fitting.min_by_key(|at| (self.0[*at].label != wanted, self.0[*at].label.is_some()));
        self.0.remove(best?)
    }

    pub fn take_all(&mut self) -> Vec<MemoryBlock> {
        self.0.drain(..).map(|spare| spare.block).collect()
    }

    /// Keeps a block for reuse, and returns those that there is no room for, which the caller must
    /// free.
    pub fn offer(&mut self, spare: Spare) -> Vec<MemoryBlock> {
        // Managed pages stay where they were last used, which would affect the next case. Pool and
        // virtual memory are not reused because allocating them is what their cases test.
        let kind = spare.block.kind;
        let has_history =
            kind.is_managed() || matches!(kind, MemoryKind::Pool | MemoryKind::Virtual);
        if has_history || spare.block.bytes > Self::MAX_BYTES {
            return vec![spare.block];
        }
        self.0.push_back(spare);
        let mut unwanted = Vec::new();
        while self.0.len() > Self::MAX_COUNT
            || self.0.iter().map(|spare| spare.block.bytes).sum::<usize>() > Self::MAX_BYTES
        {
            unwanted.extend(self.0.pop_front().map(|spare| spare.block));
        }
        unwanted
    }
}
