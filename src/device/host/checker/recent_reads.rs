//! The plain reads since the last write, among which an atomic finds its thread's first look.

use super::stamps::Record;

const KEPT: usize = 256;

/// A ring, with the address at which each read ended and its record.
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

    pub fn ending_at(&self, end: usize) -> impl Iterator<Item = Record> {
        self.reads.iter().take(self.count).filter(move |read| read.0 == end).map(|read| read.1)
    }
}
