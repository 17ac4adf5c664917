//! Comparing a buffer with what was expected of it.

use itertools::Itertools;
use rayon::prelude::*;

use super::buffer::{Guarded, WINDOW_BYTES};
use super::{Check, Expectation, Mismatch, Mismatches, Stop};
use crate::device::POISON;
use crate::document::Mistake;
use crate::scenario::expr::{Buffer, Expr, Fault, Formula, Scope};
use crate::scenario::recipe::{BufferRecipe, Expected, Tolerance};
use crate::scenario::{Elements, Producer, Scalar, Type};

const SHOWN_MISMATCHES: usize = 8;
const SHOWN_VALUES: usize = 3;
const MAP_PARTS: usize = 64;

pub struct Comparison<'a> {
    pub scope: &'a Scope<'a>,
    pub buffer: &'a Buffer,
    pub recipe: &'a BufferRecipe,
    /// The same buffer after the kernel ran on the host.
    pub reference: Option<&'a Guarded>,
}

/// One component that was compared.
#[derive(Clone, Copy)]
struct Pair {
    i: usize,
    c: usize,
    expected: u64,
    observed: u64,
}

#[derive(Default)]
struct Tally {
    checked: usize,
    wrong: usize,
    /// The most steps that a wrong value is off by.
    worst: u64,
    /// Empty while nothing is wrong.
    map: Vec<usize>,
    first_checked: Vec<Pair>,
    first_wrong: Vec<Pair>,
}

impl Tally {
    fn merge(mut self, later: Self) -> Self {
        self.checked += later.checked;
        self.wrong += later.wrong;
        self.worst = self.worst.max(later.worst);
        self.map = self
            .map
            .into_iter()
            .zip_longest(later.map)
            .map(|counts| counts.reduce(|a, b| a + b))
            .collect();
        self.first_checked
            .extend(later.first_checked.into_iter().take(SHOWN_VALUES - self.first_checked.len()));
        self.first_wrong
            .extend(later.first_wrong.into_iter().take(SHOWN_MISMATCHES - self.first_wrong.len()));
        self
    }
}

impl Comparison<'_> {
    /// `None` if there turned out to be no element to check.
    pub fn check(&self, expected: &Expected, observed: &Guarded) -> Result<Option<Check>, Stop> {
        let Some((producer, len)) = self.producer(expected)? else { return Ok(None) };
        let tally = if self.recipe.unordered {
            self.in_any_order(&producer, len, observed)?
        } else {
            self.in_order(&producer, len, observed)?
        };
        Ok((tally.checked > 0).then(|| self.describe(tally)))
    }

    /// Every value that [`Self::check`] would look for.
    pub fn expectation(&self, expected: &Expected) -> Result<Option<Expectation>, Stop> {
        let Some((producer, len)) = self.producer(expected)? else { return Ok(None) };
        let (kind, only) = (self.buffer.kind, self.only()?);
        let (mut frame, mut found) =
            (self.scope.frame(len), Expectation { places: Vec::new(), values: Vec::new() });
        for place in 0..len * kind.components {
            (frame.i, frame.c) = (place / kind.components, place % kind.components);
            if only.as_ref().map_or(Ok(true), |only| only.holds(&mut frame))? {
                found
                    .values
                    .extend(&producer.bits(kind, &mut frame)?.to_le_bytes()[..kind.scalar.size()]);
                match found.places.last_mut().filter(|run| run.end == place) {
                    Some(run) => run.end += 1,
                    None => found.places.push(place..place + 1),
                }
            }
        }
        Ok(Some(found))
    }

    /// The expected values, and how many elements they cover. The host has none to compare itself with.
    fn producer(&self, expected: &Expected) -> Result<Option<(Producer, usize)>, Stop> {
        let &Buffer { kind, len, .. } = self.buffer;
        Ok(Some(match (expected, self.reference) {
            (Expected::Values(values), _) => (Producer::new(values, kind, len, self.scope)?, len),
            (Expected::Host(_), None) => return Ok(None),
            (Expected::Host(span), Some(reference)) => {
                let bytes = reference.contents()?;
                if bytes.iter().all(|byte| *byte == POISON) && len > 0 {
                    return Err(Mistake::new(
                        span,
                        format!("on the host, the kernel writes nothing to `{}`", self.buffer.name),
                    )
                    .into());
                }
                (Producer::Stored(bytes), len)
            }
            (Expected::Kept { value, condition }, _) => {
                let kept = self.gather(
                    &Producer::Formula(self.scope.bind(value, Some(kind.scalar))?),
                    len,
                    Some(condition),
                )?;
                let len = kept.len() / kind.size();
                (Producer::Stored(kept), len)
            }
        }))
    }

    fn only(&self) -> Result<Option<Formula>, Fault> {
        self.recipe.only.as_ref().map(|expr| self.scope.bind(expr, None)).transpose()
    }

    fn in_order(&self, producer: &Producer, len: usize, observed: &Guarded) -> Result<Tally, Stop> {
        let size = self.buffer.kind.size();
        let only = self.only()?;
        let (mut tally, mut window) = (Tally::default(), Vec::new());
        for start in (0..len).step_by(WINDOW_BYTES / size) {
            window.resize((len - start).min(WINDOW_BYTES / size) * size, 0);
            observed.read(start * size, &mut window)?;
            tally = tally.merge(self.tally(producer, only.as_ref(), start, &window)?);
        }
        Ok(tally)
    }

    fn in_any_order(
        &self,
        producer: &Producer,
        len: usize,
        observed: &Guarded,
    ) -> Result<Tally, Stop> {
        let (kind, only) = (self.buffer.kind, self.recipe.only.as_ref());
        let observed =
            sorted(kind, self.gather(&Producer::Stored(observed.contents()?), len, only)?);
        let expected = sorted(kind, self.gather(producer, len, only)?);
        Ok(self.tally(&Producer::Stored(expected), None, 0, &observed)?)
    }

    /// The elements at which `condition` holds, packed together.
    fn gather(
        &self,
        producer: &Producer,
        len: usize,
        condition: Option<&Expr>,
    ) -> Result<Elements, Fault> {
        let condition = condition.map(|expr| self.scope.bind(expr, None)).transpose()?;
        let (mut frame, mut bytes) = (self.scope.frame(len), Vec::new());
        for i in 0..len {
            (frame.i, frame.c) = (i, 0);
            if condition.as_ref().map_or(Ok(true), |condition| condition.holds(&mut frame))? {
                producer.push(self.buffer.kind, &mut frame, &mut bytes)?;
            }
        }
        Ok(bytes)
    }

    /// Compares `observed`, which are the elements from `start` on.
    fn tally(
        &self,
        producer: &Producer,
        only: Option<&Formula>,
        start: usize,
        observed: &[u8],
    ) -> Result<Tally, Fault> {
        let (&Buffer { kind, len, .. }, scope) = (self.buffer, self.scope);
        let tolerance = self.recipe.tolerance;
        let batch = |(batch, observed): (usize, &[u8])| {
            let (mut frame, mut tally) = (scope.frame(len * kind.components), Tally::default());
            for (i, element) in
                (start + batch * Producer::BATCH..).zip(observed.chunks(kind.size()))
            {
                let (mut checked, mut wrong) = (false, false);
                for c in 0..kind.components {
                    (frame.i, frame.c) = (i, c);
                    if !only.map_or(Ok(true), |only| only.holds(&mut frame))? {
                        continue;
                    }
                    let pair = Pair {
                        i,
                        c,
                        expected: producer.bits(kind, &mut frame)?,
                        observed: kind.scalar.load(&element[c * kind.scalar.size()..]),
                    };
                    let agrees = pair.expected == pair.observed
                        || is_close(kind.scalar, pair.expected, pair.observed, tolerance);
                    (checked, wrong) = (true, wrong || !agrees);
                    if tally.first_checked.len() < SHOWN_VALUES {
                        tally.first_checked.push(pair);
                    }
                    if !agrees {
                        tally.worst = tally.worst.max(
                            steps(kind.scalar, pair.expected, pair.observed).unwrap_or(u64::MAX),
                        );
                        if tally.first_wrong.len() < SHOWN_MISMATCHES {
                            tally.first_wrong.push(pair);
                        }
                    }
                }
                tally.checked += usize::from(checked);
                if wrong {
                    tally.wrong += 1;
                    tally.map.resize(len.min(MAP_PARTS), 0);
                    tally.map[i * len.min(MAP_PARTS) / len] += 1;
                }
            }
            Ok(tally)
        };
        let batch_bytes = Producer::BATCH * kind.size();
        if observed.len() <= batch_bytes {
            return batch((0, observed));
        }
        let tallies: Vec<Result<_, Fault>> =
            observed.par_chunks(batch_bytes).enumerate().map(batch).collect();
        tallies.into_iter().fold_ok(Tally::default(), Tally::merge)
    }

    fn describe(&self, tally: Tally) -> Check {
        let Buffer { name, kind, len, contents } = self.buffer;
        let scalar = kind.scalar;
        let mismatch = |pair: &Pair| {
            let index = match len {
                1 => String::new(),
                _ if self.recipe.unordered => format!(" (sorted)[{}]", pair.i),
                _ => format!("[{}]", pair.i),
            };
            Mismatch {
                place: format!(
                    "{name}{index}{}",
                    if kind.components > 1 { [".x", ".y", ".z", ".w"][pair.c] } else { "" }
                ),
                expected: scalar.show(pair.expected),
                observed: scalar.show(pair.observed),
                expected_bits: scalar.show_bits(pair.expected),
                observed_bits: scalar.show_bits(pair.observed),
                unwritten: contents.is_none() && pair.observed == scalar.load(&[POISON; 8]),
            }
        };
        let first = tally.first_wrong.iter().map(mismatch).collect_vec();
        if let Some(Mismatch { expected, observed, .. }) = first.first() {
            let check = Check::new(name, false, expected, observed);
            return Check {
                mismatches: Some(Mismatches {
                    count: tally.wrong,
                    checked: tally.checked,
                    len: *len,
                    map: tally.map,
                    max_ulp: Some(tally.worst)
                        .filter(|worst| scalar.is_float() && *worst < u64::MAX),
                    first,
                }),
                ..check
            };
        }
        let more =
            (tally.checked * kind.components > tally.first_checked.len()).then(|| "…".to_owned());
        let preview = |side: fn(&Pair) -> u64| {
            tally
                .first_checked
                .iter()
                .map(|pair| scalar.show(side(pair)))
                .chain(more.clone())
                .join(", ")
        };
        Check::new(name, true, preview(|pair| pair.expected), preview(|pair| pair.observed))
    }
}

/// How many steps between neighbouring values of the type lead from one to the other. None
/// lead to an infinity or a NaN.
fn steps(scalar: Scalar, from: u64, to: u64) -> Option<u64> {
    let steps = scalar.rank(from).abs_diff(scalar.rank(to));
    u64::try_from(steps)
        .ok()
        .filter(|_| scalar.float_of(from).is_finite() && scalar.float_of(to).is_finite())
}

/// For values whose bits differ. Any NaN matches any other, and an infinity only itself.
fn is_close(scalar: Scalar, expected: u64, observed: u64, tolerance: Option<Tolerance>) -> bool {
    let (a, b) = (scalar.float_of(expected), scalar.float_of(observed));
    let Some(steps) = steps(scalar, expected, observed) else { return a.is_nan() && b.is_nan() };
    let gap = if scalar.is_float() { (a - b).abs() } else { steps as f64 };
    let within = |Tolerance { ulp, abs, rel }| steps <= ulp || gap <= abs || gap <= rel * a.abs();
    tolerance.is_some_and(within)
}

fn sorted(kind: Type, mut bytes: Elements) -> Elements {
    /// Sorts in place, which needs the element's size as a constant.
    fn sort<const SIZE: usize>(scalar: Scalar, bytes: &mut [u8]) {
        // NaNs of either sign go last, and the bits tell the two zeros apart.
        let key = |value: &[u8]| {
            let bits = scalar.load(value);
            (
                if scalar.is_float() && scalar.float_of(bits).is_nan() {
                    i128::MAX
                } else {
                    scalar.rank(bits)
                },
                bits,
            )
        };
        bytes.as_chunks_mut::<SIZE>().0.par_sort_unstable_by(|a, b| {
            a.chunks(scalar.size()).map(key).cmp(b.chunks(scalar.size()).map(key))
        });
    }
    let sort = match kind.size() {
        1 => sort::<1>,
        2 => sort::<2>,
        3 => sort::<3>,
        4 => sort::<4>,
        6 => sort::<6>,
        8 => sort::<8>,
        12 => sort::<12>,
        16 => sort::<16>,
        24 => sort::<24>,
        _ => sort::<32>,
    };
    sort(kind.scalar, &mut bytes);
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    fn close(expected: f32, observed: f32, tolerance: Option<Tolerance>) -> bool {
        is_close(Scalar::Float, expected.to_bits().into(), observed.to_bits().into(), tolerance)
    }

    #[test]
    fn without_a_tolerance_only_nans_may_differ() {
        assert!(close(f32::NAN, -f32::NAN, None));
        assert!(!close(0.0, -0.0, None) && !close(1.0, 1.0_f32.next_up(), None));
    }

    #[test]
    fn a_tolerance_is_exact_and_never_admits_an_infinity_or_a_nan() {
        let ulp = Some(Tolerance { ulp: 1, ..Tolerance::default() });
        assert!(
            close(1.0, 1.0_f32.next_up(), ulp)
                && close(0.0, -0.0, ulp)
                && !close(1.0, 1.0_f32.next_up().next_up(), ulp)
        );
        assert!(
            !close(f32::MAX, f32::INFINITY, ulp)
                && !close(1.0, f32::NAN, Some(Tolerance { abs: 1e30, ..Tolerance::default() }))
        );
        let rel = Some(Tolerance { rel: 0.01, ..Tolerance::default() });
        assert!(close(100.0, 101.0, rel) && !close(100.0, 101.5, rel));
    }
}
