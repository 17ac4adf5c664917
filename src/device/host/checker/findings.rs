//! Counting what is found, and making one finding of each bug.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::device::{Allowed, Finding, FindingKind, Site};

/// A broken kernel can have a different race at every pair of its lines.
const MAX_SIGHTINGS: usize = 256;

/// Sightings with the same key are counted and not described again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    pub kind: FindingKind,
    /// For each side, its code in the library and the line of its step.
    pub places: [(u32, u32); 2],
    pub area: Option<usize>,
    pub has_atomic: bool,
    /// Whether the thread had read unset memory before, so that its address may come from that value.
    pub follows_unset_read: bool,
}

pub struct Sighting {
    pub key: Key,
    pub finding: Finding,
    pub is_in_shared: bool,
    pub is_allowed: bool,
}

#[derive(Default)]
pub struct Sightings {
    all: Vec<Sighting>,
    by_key: FxHashMap<Key, usize>,
    /// The plain reads that lead up to an atomic which looks at the same value again, as the
    /// first read of a compare-and-swap loop does. A stale value does them no harm.
    pub reads_before_compare: FxHashSet<u32>,
    allowed: Option<Allowed>,
}

impl Sightings {
    pub fn new(allowed: Allowed) -> Self {
        Self { allowed: Some(allowed), ..Self::default() }
    }

    pub fn allows(&self, kind: FindingKind, buffer: Option<&str>) -> bool {
        self.allowed.as_ref().is_some_and(|allowed| allowed(kind, buffer))
    }

    /// Counts a sighting, and says whether it is yet to be [added](Self::add).
    pub fn is_new(&mut self, key: &Key, buffer: Option<&str>) -> bool {
        if let Some(&index) = self.by_key.get(key) {
            self.all[index].finding.count += 1;
            return false;
        }
        // When the list is full, still add the first reportable finding of each kind.
        let is_reported = |known: &Sighting| known.key.kind == key.kind && self.is_reported(known);
        self.all.len() < MAX_SIGHTINGS
            || !self.allows(key.kind, buffer)
                && !self.is_harmless(key)
                && !self.all.iter().any(is_reported)
    }

    fn is_harmless(&self, key: &Key) -> bool {
        key.kind == FindingKind::Race
            && key.has_atomic
            && key.places.iter().any(|(code, _)| self.reads_before_compare.contains(code))
    }

    fn is_reported(&self, sighting: &Sighting) -> bool {
        !sighting.is_allowed && !self.is_harmless(&sighting.key)
    }

    pub fn add(&mut self, sighting: Sighting) {
        self.by_key.insert(sighting.key, self.all.len());
        self.all.push(sighting);
    }

    /// The findings that are not allowed, with causes before their likely effects.
    pub fn findings(&self) -> Vec<Finding> {
        let reported = self.all.iter().filter(|sighting| self.is_reported(sighting));
        let is_own_bug =
            |sighting: &&Sighting| !reported.clone().any(|cause| cause.explains(sighting));
        let mut own_bugs = reported.clone().filter(is_own_bug).collect_vec();
        if own_bugs.iter().any(|sighting| !sighting.key.follows_unset_read) {
            own_bugs.retain(|sighting| !sighting.key.follows_unset_read);
        }
        let mut bugs: Vec<Vec<&Sighting>> = Vec::new();
        for sighting in own_bugs {
            let same =
                bugs.extract_if(.., |bug| bug.iter().any(|known| known.is_same_bug(sighting)));
            let bug = same.flatten().chain([sighting]).collect();
            bugs.push(bug);
        }
        let merge = |bug: Vec<&Sighting>| {
            let count = bug.iter().map(|sighting| sighting.finding.count).sum();
            Some(Finding { count, ..bug.first()?.finding.clone() })
        };
        let first_line = |finding: &Finding| finding.sites.first().map(|site| site.line);
        bugs.into_iter()
            .filter_map(merge)
            .sorted_by_key(|finding| (finding.kind, first_line(finding)))
            .collect()
    }
}

impl Sighting {
    fn shares_a_line(&self, other: &Self) -> bool {
        let is_same =
            |(own, other): (&Site, &Site)| (&own.file, own.line) == (&other.file, other.line);
        self.finding.sites.iter().cartesian_product(&other.finding.sites).any(is_same)
    }

    fn is_same_bug(&self, other: &Self) -> bool {
        let is_same_buffer = self.finding.buffer == other.finding.buffer;
        self.finding.kind == other.finding.kind
            && match self.finding.kind {
                // One missing barrier shows in every shared array that it should have guarded.
                FindingKind::Race => {
                    self.shares_a_line(other)
                        && (is_same_buffer || self.is_in_shared && other.is_in_shared)
                }
                FindingKind::Uninitialized => is_same_buffer,
                _ => self.shares_a_line(other) && is_same_buffer,
            }
    }

    /// Whether `effect` would go away if this were mended.
    fn explains(&self, effect: &Self) -> bool {
        match (self.finding.kind, effect.finding.kind) {
            // The read merely ran before the write that it races with.
            (FindingKind::Race, FindingKind::Uninitialized) => {
                self.finding.buffer == effect.finding.buffer && self.shares_a_line(effect)
            }
            (FindingKind::Barrier, FindingKind::Race | FindingKind::Uninitialized) => {
                effect.is_in_shared
            }
            _ => false,
        }
    }
}
