//! Finding the wrong elements of a buffer, and describing them.

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::tolerance::{agree, error, steps};
use crate::device::POISON;
use crate::execute::guards::Guards;
use crate::execute::{Check, LargestError, Mismatch, Mismatches, ValueSource};
use crate::scenario::expr::{Buffer, EvalError, EvalFrame, Expr, Formula, Point, Scope};
use crate::scenario::npy::Shape;
use crate::scenario::recipe::Tolerance;
use crate::scenario::{ElementGenerator, Scalar, load_at};

const SHOWN_MISMATCHES: usize = 8;
const SHOWN_VALUES: usize = 3;
const MAP_PARTS: usize = 64;

/// How each component is tested: against an expected value, or by a condition.
pub enum Criterion<'a> {
    Equals(&'a ElementGenerator<'a>, Option<Tolerance>),
    Holds(&'a Formula),
}

/// One component that was compared.
#[derive(Clone, Copy)]
struct ComparedValue {
    i: usize,
    c: usize,
    expected: u64,
    observed: u64,
}

#[derive(Clone, Default)]
pub struct Differences {
    pub checked: usize,
    wrong: usize,
    /// The largest error of a wrong value, in units in the last place.
    worst: u64,
    /// Present if there is a tolerance. It covers the values that passed too.
    largest_error: Option<LargestError>,
    /// The number of wrong elements in each equal part of the buffer. Empty while there are none.
    map: Vec<usize>,
    first_checked: Vec<ComparedValue>,
    first_wrong: Vec<ComparedValue>,
}

impl Differences {
    pub fn merge(mut self, later: Self) -> Self {
        self.checked += later.checked;
        self.wrong += later.wrong;
        self.worst = self.worst.max(later.worst);
        self.largest_error =
            self.largest_error.into_iter().chain(later.largest_error).reduce(LargestError::max);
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

    /// Notes the wrong components of some whole elements, in a buffer of `len`.
    fn add_wrong(&mut self, scalar: Scalar, len: usize, wrong: &[ComparedValue]) {
        let distances = wrong
            .iter()
            .map(|pair| steps(scalar, pair.expected, pair.observed).unwrap_or(u64::MAX));
        self.worst = distances.fold(self.worst, u64::max);
        self.first_wrong.extend(wrong.iter().take(SHOWN_MISMATCHES - self.first_wrong.len()));
        for i in wrong.iter().map(|pair| pair.i).dedup() {
            self.wrong += 1;
            self.map.resize(len.min(MAP_PARTS), 0);
            self.map[i * len.min(MAP_PARTS) / len] += 1;
        }
    }

    /// Tests `observed`, which are the buffer's elements from `start` on.
    pub fn find(
        scope: &Scope<'_>,
        buffer: &Buffer,
        criterion: &Criterion<'_>,
        only: Option<&Formula>,
        start: usize,
        observed: &[u8],
    ) -> Result<Self, EvalError> {
        let &Buffer { kind, len, .. } = buffer;
        let batch = |(number, observed): (usize, &[u8])| {
            let first = start + number * ElementGenerator::BATCH;
            let count = observed.len() / kind.size();
            let has_tolerance = matches!(criterion, Criterion::Equals(_, Some(_)));
            let largest_error = has_tolerance.then(LargestError::default);
            let mut found = Self { largest_error, ..Self::default() };
            // Equal bytes settle it at once. The first batch is always compared value by value,
            // because the report shows its first few values.
            if let Criterion::Equals(ElementGenerator::Stored(expected), _) = criterion
                && number > 0
                && only.is_none()
                && expected[first * kind.size()..].starts_with(observed)
            {
                return Ok(Self { checked: count, ..found });
            }
            let mut frame = scope.frame(len * kind.components);
            for points in Point::blocks(first..first + count, kind.components) {
                let points = Formula::select_if(only, &mut frame, points)?;
                let observed = load_at(kind, observed, first, &points);
                found.add_block(buffer, criterion, &mut frame, &points, &observed)?;
            }
            Ok(found)
        };
        let batch_bytes = ElementGenerator::BATCH * kind.size();
        if observed.len() <= batch_bytes {
            return batch((0, observed));
        }
        let batches: Vec<Result<_, EvalError>> =
            observed.par_chunks(batch_bytes).enumerate().map(batch).collect();
        batches.into_iter().fold_ok(Self::default(), Self::merge)
    }

    /// Compares one block of points, at which the buffer has the values `observed`.
    fn add_block(
        &mut self,
        buffer: &Buffer,
        criterion: &Criterion<'_>,
        frame: &mut EvalFrame<'_>,
        points: &[Point],
        observed: &[u64],
    ) -> Result<(), EvalError> {
        let &Buffer { kind, len, .. } = buffer;
        let (expected, holds) = match criterion {
            Criterion::Equals(generator, _) => (generator.bits(kind, frame, points)?, Vec::new()),
            Criterion::Holds(condition) => (observed.to_vec(), condition.holds(frame, points)?),
        };
        let pairs = izip!(points, &expected, observed).map(|(point, &expected, &observed)| {
            ComparedValue { i: point.i, c: point.c, expected, observed }
        });
        self.first_checked.extend(pairs.clone().take(SHOWN_VALUES - self.first_checked.len()));
        self.checked += match kind.components {
            1 => points.len(),
            _ => points.iter().map(|point| point.i).dedup().count(),
        };
        let wrong = match criterion {
            Criterion::Equals(..) if expected == observed => return Ok(()),
            Criterion::Equals(_, tolerance) => {
                let differing = pairs.filter(|pair| pair.expected != pair.observed);
                if let Some(largest) = &mut self.largest_error {
                    let errors =
                        differing.clone().map(|it| error(kind.scalar, it.expected, it.observed));
                    *largest = errors.fold(*largest, LargestError::max);
                }
                differing
                    .filter(|it| !agree(kind.scalar, it.expected, it.observed, *tolerance))
                    .collect_vec()
            }
            Criterion::Holds(_) => {
                pairs.zip(holds).filter_map(|(pair, holds)| (!holds).then_some(pair)).collect()
            }
        };
        self.add_wrong(kind.scalar, len, &wrong);
        Ok(())
    }

    /// The check that a report shows. If there is a `condition`, it stands in place of the expected value.
    pub fn describe(
        self,
        buffer: &Buffer,
        condition: Option<&Expr>,
        is_sorted: bool,
        shape: Option<&Shape>,
        guards: &Guards,
    ) -> Check {
        let Buffer { name, kind, len, contents, .. } = buffer;
        let scalar = kind.scalar;
        let poison_bits = scalar.load(&[POISON; 8]);
        let mismatch = |pair: &ComparedValue| {
            let component = if kind.components > 1 { [".x", ".y", ".z", ".w"][pair.c] } else { "" };
            let place = match shape {
                _ if *len == 1 => format!("{name}{component}"),
                _ if is_sorted => format!("{name} (sorted)[{}]{component}", pair.i),
                Some(shape) => {
                    format!("{name}{}", shape.indices(pair.i * kind.components + pair.c))
                }
                None => format!("{name}[{}]{component}", pair.i),
            };
            let is_poison = pair.observed == poison_bits;
            let unwritten = is_poison && contents.is_none();
            let poison =
                (is_poison && !unwritten && scalar.size() > 1).then_some(ValueSource::Poison);
            Mismatch {
                place,
                expected: match condition {
                    Some(condition) => condition.to_string(),
                    None if contents.is_none()
                        && scalar.size() > 1
                        && pair.expected == poison_bits =>
                    {
                        "no write".into()
                    }
                    None => scalar.show(pair.expected),
                },
                observed: scalar.show(pair.observed),
                expected_bits: if condition.is_some() {
                    String::new()
                } else {
                    scalar.show_bits(pair.expected)
                },
                observed_bits: scalar.show_bits(pair.observed),
                unwritten,
                from: poison
                    .or(guards.contains(scalar, pair.observed).then_some(ValueSource::Guard)),
            }
        };
        let first = self.first_wrong.iter().map(mismatch).collect_vec();
        if let Some(Mismatch { expected, observed, .. }) = first.first() {
            let check = Check::new(name, false, expected, observed);
            let max_ulp = Some(self.worst)
                .filter(|worst| scalar.is_float() && condition.is_none() && *worst < u64::MAX);
            let mismatches = Mismatches {
                count: self.wrong,
                checked: self.checked,
                len: *len,
                map: self.map,
                max_ulp,
                first,
            };
            return Check {
                mismatches: Some(mismatches),
                largest_error: self.largest_error,
                ..check
            };
        }
        let more =
            (self.checked * kind.components > self.first_checked.len()).then(|| "…".to_owned());
        let preview = |side: fn(&ComparedValue) -> u64| {
            self.first_checked
                .iter()
                .map(|pair| scalar.show(side(pair)))
                .chain(more.clone())
                .join(", ")
        };
        let expected = condition.map_or_else(|| preview(|pair| pair.expected), Expr::to_string);
        let check = Check::new(name, true, expected, preview(|pair| pair.observed));
        Check { largest_error: self.largest_error, ..check }
    }
}
