//! Pairing expected elements with observed ones, when they may come in any order.

use std::collections::{HashMap, VecDeque};

use itertools::Itertools;
use rayon::prelude::*;

use super::tolerance::agree;
use crate::scenario::recipe::Tolerance;
use crate::scenario::{Scalar, Type};

/// Reorders two equally long buffers so that their elements agree pairwise, if any order makes
/// them.
pub fn pair_up(kind: Type, expected: &mut [u8], observed: &mut [u8], tolerance: Option<Tolerance>) {
    sort(kind, expected);
    sort(kind, observed);
    // Sorting is enough for scalars. Vectors whose first components are nearly equal may have swapped places.
    if kind.components > 1 && tolerance.is_some() {
        let partners = Matching::new(kind, expected, observed, tolerance).solve();
        let reordered =
            partners.iter().flat_map(|partner| &observed[partner * kind.size()..][..kind.size()]);
        let reordered = reordered.copied().collect_vec();
        observed.copy_from_slice(&reordered);
    }
}

/// NaNs of either sign go last.
fn rank(scalar: Scalar, bits: u64) -> i128 {
    if scalar.is_float() && scalar.float_of(bits).is_nan() { i128::MAX } else { scalar.rank(bits) }
}

fn sort(kind: Type, bytes: &mut [u8]) {
    /// Sorts in place, which needs the element's size as a constant.
    fn sort_by_size<const SIZE: usize>(scalar: Scalar, bytes: &mut [u8]) {
        // The bits break the tie between 0 and -0. They must not order NaNs, which all match each
        // other.
        let key = |value: &[u8]| {
            let bits = scalar.load(value);
            let rank = rank(scalar, bits);
            (rank, if rank == 0 { bits } else { 0 })
        };
        let elements = bytes.as_chunks_mut::<SIZE>().0;
        elements.par_sort_unstable_by(|a, b| {
            a.chunks(scalar.size()).map(key).cmp(b.chunks(scalar.size()).map(key))
        });
    }
    let sort = match kind.size() {
        1 => sort_by_size::<1>,
        2 => sort_by_size::<2>,
        3 => sort_by_size::<3>,
        4 => sort_by_size::<4>,
        6 => sort_by_size::<6>,
        8 => sort_by_size::<8>,
        12 => sort_by_size::<12>,
        16 => sort_by_size::<16>,
        24 => sort_by_size::<24>,
        _ => sort_by_size::<32>,
    };
    sort(kind.scalar, bytes);
}

/// A search for a perfect matching by augmenting paths, which starts from the sorted pairs that agree.
struct Matching<'a> {
    kind: Type,
    expected: &'a [u8],
    observed: &'a [u8],
    tolerance: Option<Tolerance>,
    /// For each observed element, the expected one that it is paired with.
    owners: Vec<Option<usize>>,
}

impl<'a> Matching<'a> {
    fn new(
        kind: Type,
        expected: &'a [u8],
        observed: &'a [u8],
        tolerance: Option<Tolerance>,
    ) -> Self {
        let mut matching = Self { kind, expected, observed, tolerance, owners: Vec::new() };
        let count = expected.len() / kind.size();
        matching.owners =
            (0..count).map(|index| matching.agree(index, index).then_some(index)).collect();
        matching
    }

    fn component(&self, elements: &[u8], index: usize, c: usize) -> u64 {
        self.kind.scalar.load(&elements[index * self.kind.size() + c * self.kind.scalar.size()..])
    }

    fn agree_in(&self, c: usize, expected: usize, observed: usize) -> bool {
        let expected = self.component(self.expected, expected, c);
        let observed = self.component(self.observed, observed, c);
        agree(self.kind.scalar, expected, observed, self.tolerance)
    }

    fn agree(&self, expected: usize, observed: usize) -> bool {
        (0..self.kind.components).all(|c| self.agree_in(c, expected, observed))
    }

    /// For each expected element, the observed one to compare it with.
    fn solve(mut self) -> Vec<usize> {
        let scalar = self.kind.scalar;
        let count = self.owners.len();
        let unpaired = self.owners.iter().positions(Option::is_none).collect_vec();
        if !unpaired.is_empty() {
            // Candidates are looked up by the component that varies most, so that each has few.
            let spread = |c: &usize| {
                let ranks =
                    (0..count).map(|index| rank(scalar, self.component(self.expected, index, *c)));
                ranks.minmax().into_option().map(|(least, most)| most.abs_diff(least))
            };
            let key = (0..self.kind.components).max_by_key(spread).unwrap_or(0);
            let by_key = (0..count).sorted_by_cached_key(|index| {
                rank(scalar, self.component(self.observed, *index, key))
            });
            let by_key = by_key.collect_vec();
            // One element without a partner is enough to fail the check.
            let _ = unpaired.iter().all(|start| self.augment(*start, key, &by_key));
        }
        let mut partners = vec![None; count];
        for (observed, owner) in self.owners.iter().enumerate() {
            if let Some(owner) = owner {
                partners[*owner] = Some(observed);
            }
        }
        let mut left_over = self.owners.iter().positions(Option::is_none);
        partners.into_iter().filter_map(|partner| partner.or_else(|| left_over.next())).collect()
    }

    /// Finds a partner for `start`, moving other pairs along if it has to.
    fn augment(&mut self, start: usize, key: usize, by_key: &[usize]) -> bool {
        let scalar = self.kind.scalar;
        // For each observed element that the search has reached: the expected element that would
        // take it, and the partner which that one would give up.
        let mut wanted_by = HashMap::new();
        let mut seekers = VecDeque::from([(start, None)]);
        while let Some((seeker, gives_up)) = seekers.pop_front() {
            let own = rank(scalar, self.component(self.expected, seeker, key));
            let middle = by_key.partition_point(|index| {
                rank(scalar, self.component(self.observed, *index, key)) < own
            });
            let is_near = |index: &&usize| self.agree_in(key, seeker, **index);
            let near = by_key[middle..]
                .iter()
                .take_while(is_near)
                .chain(by_key[..middle].iter().rev().take_while(is_near));
            for candidate in
                near.copied().filter(|candidate| self.agree(seeker, *candidate)).collect_vec()
            {
                if wanted_by.contains_key(&candidate) {
                    continue;
                }
                wanted_by.insert(candidate, (seeker, gives_up));
                if let Some(owner) = self.owners[candidate] {
                    seekers.push_back((owner, Some(candidate)));
                    continue;
                }
                for taken in std::iter::successors(Some(candidate), |taken| wanted_by[taken].1) {
                    self.owners[taken] = Some(wanted_by[&taken].0);
                }
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agrees_in_some_order(expected: &[(i8, i8)], observed: &[(i8, i8)]) -> bool {
        let bytes =
            |pairs: &[(i8, i8)]| pairs.iter().flat_map(|(x, y)| [*x as u8, *y as u8]).collect_vec();
        let (mut expected, mut observed) = (bytes(expected), bytes(observed));
        pair_up(
            "char2".parse().unwrap(),
            &mut expected,
            &mut observed,
            Some(Tolerance { ulp: 1, ..Tolerance::default() }),
        );
        expected.iter().zip(&observed).all(|(a, b)| a.abs_diff(*b) <= 1)
    }

    proptest::proptest! {
        #[test]
        fn a_pairing_is_found_exactly_when_one_exists(pairs in proptest::collection::vec(((0..4_i8, 0..4_i8), (0..4_i8, 0..4_i8)), 1..6)) {
            let (expected, observed): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
            let fits = |order: Vec<&(i8, i8)>| order.iter().zip(&expected).all(|(a, b)| a.0.abs_diff(b.0) <= 1 && a.1.abs_diff(b.1) <= 1);
            let exists = observed.iter().permutations(observed.len()).any(fits);
            proptest::prop_assert_eq!(agrees_in_some_order(&expected, &observed), exists);
        }
    }
}
