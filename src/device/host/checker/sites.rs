//! What each instruction accessed last. It mostly does the same for the next thread.

use super::stamps::{AccessKind, Record};

const SLOTS: usize = 1024;

#[derive(Clone, Copy, Default)]
pub struct CachedSite {
    /// The instruction and the kind of access.
    key: usize,
    pub stamp: Record,
    pub area: u32,
}

pub struct Sites([CachedSite; SLOTS]);

impl Default for Sites {
    fn default() -> Self {
        Self([CachedSite::default(); SLOTS])
    }
}

#[inline(always)]
fn slot_and_key(caller: usize, kind: AccessKind) -> (usize, usize) {
    (((caller >> 2) + kind as usize) % SLOTS, caller << 4 | kind as usize)
}

impl Sites {
    /// A stamp from before `oldest` is of no use.
    #[inline(always)]
    pub fn get(&self, caller: usize, kind: AccessKind, oldest: Record) -> Option<CachedSite> {
        let (slot, key) = slot_and_key(caller, kind);
        let site = &self.0[slot];
        if site.key != key {
            return None;
        }
        (site.stamp >= oldest).then_some(*site)
    }

    #[inline]
    pub fn insert(&mut self, caller: usize, kind: AccessKind, stamp: Record, area: usize) {
        let (slot, key) = slot_and_key(caller, kind);
        self.0[slot] = CachedSite { key, stamp, area: area as u32 };
    }
}
