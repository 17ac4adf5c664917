//! The latest plain accesses, which tell some harmless idioms from bugs.

use super::stamps::Record;
use crate::device::host::MAX_THREADS;

const KEPT: usize = 256;

/// The reads since the last write, among which an atomic finds its thread's first look. It is a ring,
/// with the address at which each read ended and its record.
pub struct RecentReads {
    reads: [(usize, Record); KEPT],
    count: usize,
}

impl Default for RecentReads {
    fn default() -> Self {
        Self { reads: [Default::default(); KEPT], count: 0 }
    }
}

impl RecentReads {
    #[inline(always)]
    pub fn push(&mut self, end: usize, record: Record) {
        self.reads[self.count % KEPT] = (end, record);
        self.count += 1;
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.count = 0;
    }

    pub fn last(&self) -> Option<(usize, Record)> {
        Some(self.reads[self.count.checked_sub(1)? % KEPT])
    }

    pub fn ending_at(&self, end: usize) -> impl Iterator<Item = Record> {
        self.reads.iter().take(self.count).filter(move |read| read.0 == end).map(|read| read.1)
    }
}

/// For each thread of a block, up to four of its last writes.
pub struct RecentWrites(Vec<[Write; 4]>);

#[derive(Clone, Copy, Default)]
struct Write {
    address: usize,
    bytes: u32,
    record: Record,
}

impl Default for RecentWrites {
    fn default() -> Self {
        Self(vec![Default::default(); MAX_THREADS as usize])
    }
}

impl RecentWrites {
    #[inline(always)]
    pub fn push(&mut self, thread: usize, address: usize, bytes: usize, record: Record) {
        self.0[thread][(address >> 2 ^ address >> 14) % 4] =
            Write { address, bytes: bytes as u32, record };
    }

    pub fn covering(&self, thread: usize, address: usize) -> impl Iterator<Item = Record> {
        let covers =
            move |write: &&Write| address.wrapping_sub(write.address) < write.bytes as usize;
        self.0[thread].iter().filter(covers).map(|write| write.record)
    }

    pub fn records(&mut self) -> impl Iterator<Item = &mut Record> {
        self.0.iter_mut().flatten().map(|write| &mut write.record)
    }
}
