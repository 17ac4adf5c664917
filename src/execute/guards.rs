//! The values that lie on each side of a buffer, to expose a kernel that goes past its ends.
//!
//! No one value exposes every kernel: `max(x[n], 0)` leaves a high one alone, and a minimum that
//! reads too far ignores it. So a case runs once with high guards and once with low ones.

use rayon::prelude::*;

use crate::scenario::Scalar;
use crate::scenario::expr::Buffer;

/// A multiple of 256, so that the contents are as aligned as the allocation.
pub const GUARD_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GuardValues {
    High,
    Low,
}

/// The guard of each buffer.
pub struct Guards(Vec<Guard>);

struct Guard {
    scalar: Scalar,
    /// A short sequence of values.
    values: Vec<u64>,
    /// That sequence, repeated to fill one side of the buffer.
    bytes: Vec<u8>,
}

impl Guard {
    fn new(scalar: Scalar, values: Vec<u64>) -> Self {
        let mut run = vec![0; values.len() * scalar.size()];
        for (bits, place) in values.iter().zip(run.chunks_mut(scalar.size())) {
            scalar.store(*bits, place);
        }
        let mut bytes = run.repeat(GUARD_BYTES.div_ceil(run.len()));
        bytes.truncate(GUARD_BYTES);
        Self { scalar, values, bytes }
    }
}

impl Guards {
    pub fn new(values: GuardValues, buffers: &[Buffer]) -> Self {
        let floors = (values == GuardValues::Low).then(|| float_floors(buffers));
        let run = |(slot, buffer): (usize, &Buffer)| {
            let scalar = buffer.kind.scalar;
            // The values differ along a guard and between buffers, so that copying one to another shows.
            let distances = match scalar.size() {
                1 | 2 => {
                    (0..13).map(|place| 1 + (place + 5 * slot as u64) % 13).collect::<Vec<_>>()
                }
                _ => (1..62).map(|place| place + 64 * slot as u64).collect(),
            };
            let value = |distance| match &floors {
                None => scalar.largest() - distance,
                Some(floors) if scalar.is_float() => scalar.round(floors[slot]) + distance,
                Some(_) if scalar.is_unsigned() => 0,
                Some(_) => scalar.largest() + 1 + distance,
            };
            Guard::new(scalar, distances.into_iter().map(value).collect())
        };
        Self(buffers.iter().enumerate().map(run).collect())
    }

    pub fn values(&self, slot: usize) -> &[u64] {
        &self.0[slot].values
    }

    /// What lies on each side of this buffer.
    pub fn bytes(&self, slot: usize) -> &[u8] {
        &self.0[slot].bytes
    }

    /// Whether a value almost certainly came from a guard. Zeros and single bytes are too common to
    /// tell.
    pub fn contains(&self, scalar: Scalar, bits: u64) -> bool {
        let is_telling = scalar.size() > 1 && bits != 0;
        is_telling
            && self.0.iter().any(|guard| guard.scalar == scalar && guard.values.contains(&bits))
    }
}

/// For each buffer, a float just below all of its values. A huge negative one would not do, because
/// a stray `+=` to it would be lost in rounding.
fn float_floors(buffers: &[Buffer]) -> Vec<f64> {
    let ranges: Vec<_> = buffers.iter().map(float_range).collect();
    let (lowest, highest) = ranges.iter().flatten().copied().fold((0.0, 0.0), widen);
    let scale = highest.max(-lowest);
    let step = if scale > 0.0 { scale.min(1.0) } else { 1.0 };
    let floor = |(buffer, range): (&Buffer, &Option<(f64, f64)>)| {
        let scalar = buffer.kind.scalar;
        let limit = scalar.float_of(scalar.largest()) / 4.0;
        (2.0 * range.map_or(lowest, |(own, _)| own) - step).max(-limit)
    };
    buffers.iter().zip(&ranges).map(floor).collect()
}

/// The least and the greatest of a buffer's finite initial values and zero.
fn float_range(buffer: &Buffer) -> Option<(f64, f64)> {
    const BATCH_BYTES: usize = 1 << 18;
    let scalar = buffer.kind.scalar;
    let contents = buffer.contents.as_deref().filter(|_| scalar.is_float())?;
    let range = |batch: &[u8]| {
        let values =
            batch.chunks_exact(scalar.size()).map(|value| scalar.float_of(scalar.load(value)));
        values
            .filter(|value| value.is_finite())
            .fold((0.0, 0.0), |range, value| widen(range, (value, value)))
    };
    if contents.len() <= BATCH_BYTES {
        return Some(range(contents));
    }
    contents.par_chunks(BATCH_BYTES).map(range).reduce_with(widen)
}

fn widen(one: (f64, f64), other: (f64, f64)) -> (f64, f64) {
    // Plain comparisons are faster than `min` and `max`, which must handle NaN.
    (if other.0 < one.0 { other.0 } else { one.0 }, if other.1 > one.1 { other.1 } else { one.1 })
}

#[cfg(test)]
mod tests {
    use strum::VariantNames;

    use super::*;

    #[test]
    fn the_two_sets_of_guards_lie_on_either_side_of_the_data() {
        for name in Scalar::VARIANTS {
            let mut buffer = Buffer::new("x", name.parse().unwrap(), 2);
            let scalar = buffer.kind.scalar;
            let most = if scalar.fp8().is_some() { 10.0 } else { 100.0 };
            let least = if scalar.is_unsigned() { 1.0 } else { -most };
            let encode =
                |value| scalar.encode_float(value).unwrap().to_le_bytes()[..scalar.size()].to_vec();
            buffer.contents = Some([encode(least), encode(most)].concat().into());
            let values = |which| {
                let bytes = Guards::new(which, std::slice::from_ref(&buffer)).bytes(0).to_vec();
                bytes
                    .chunks(scalar.size())
                    .map(|value| scalar.float_of(scalar.load(value)))
                    .collect::<Vec<_>>()
            };
            assert!(
                values(GuardValues::High).iter().all(|value| value.is_finite() && *value > most),
                "{name}"
            );
            assert!(
                values(GuardValues::Low).iter().all(|value| value.is_finite() && *value < least),
                "{name}"
            );
        }
    }

    #[test]
    fn a_low_float_guard_feels_an_addition_as_small_as_the_data() {
        let mut buffer = Buffer::new("x", "float".parse().unwrap(), 1);
        buffer.contents = Some(1e-12_f32.to_le_bytes().to_vec().into());
        let guard = f32::from_bits(Guards::new(GuardValues::Low, &[buffer]).values(0)[0] as u32);
        assert_ne!(guard + 1e-12, guard);
    }
}
