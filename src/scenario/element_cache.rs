//! Keeps the elements of large buffers, so that cases with the same inputs or expectations
//! compute them once.

use std::sync::Mutex;

use bytes::Bytes;
use lru::LruCache;

use crate::compile::Digest;
use crate::sync::lock;

/// The most that one worker keeps.
const MAX_BYTES: usize = 512 << 20;

/// Elements by their [fingerprint](super::ElementSource::fingerprint).
pub struct ElementCache(Mutex<LruCache<Digest, Bytes>>);

impl Default for ElementCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl ElementCache {
    /// A case has at least an input and an expectation, and the cache is of no use unless both fit.
    pub fn takes(bytes: usize) -> bool {
        bytes <= MAX_BYTES / 2
    }

    /// Returns the `bytes` bytes that have this fingerprint, computing them first if need be.
    pub fn get_or_compute<E>(
        &self,
        fingerprint: Digest,
        bytes: usize,
        compute: impl FnOnce() -> Result<Bytes, E>,
    ) -> Result<Bytes, E> {
        let mut cache = lock(&self.0);
        if let Some(known) = cache.get(&fingerprint) {
            return Ok(known.clone());
        }
        // Small entries count as a megabyte, which bounds their number and so the cost of this sum.
        while cache.iter().map(|(_, kept)| kept.len().max(1 << 20)).sum::<usize>() + bytes
            > MAX_BYTES
        {
            cache.pop_lru();
        }
        let elements = compute()?;
        cache.put(fingerprint, elements.clone());
        Ok(elements)
    }
}
