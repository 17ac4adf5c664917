//! Whether two values agree.

use crate::execute::LargestError;
use crate::scenario::Scalar;
use crate::scenario::recipe::Tolerance;

/// The distance between two values in units in the last place (ulp), which for integers is their
/// difference. `None` if either is an infinity or a NaN.
pub fn steps(scalar: Scalar, from: u64, to: u64) -> Option<u64> {
    let steps = scalar.rank(from).abs_diff(scalar.rank(to));
    u64::try_from(steps)
        .ok()
        .filter(|_| scalar.float_of(from).is_finite() && scalar.float_of(to).is_finite())
}

#[inline]
pub fn agree(scalar: Scalar, expected: u64, observed: u64, tolerance: Option<Tolerance>) -> bool {
    expected == observed || is_close(scalar, expected, observed, tolerance)
}

/// For values whose bits differ. Any NaN matches any other, and an infinity only itself.
fn is_close(scalar: Scalar, expected: u64, observed: u64, tolerance: Option<Tolerance>) -> bool {
    let (a, b) = (scalar.float_of(expected), scalar.float_of(observed));
    let Some(steps) = steps(scalar, expected, observed) else { return a.is_nan() && b.is_nan() };
    let gap = gap(scalar, a, b, steps);
    let within = |Tolerance { ulp, abs, rel }| steps <= ulp || gap <= abs || gap <= rel * a.abs();
    tolerance.is_some_and(within)
}

fn gap(scalar: Scalar, expected: f64, observed: f64, steps: u64) -> f64 {
    if scalar.is_float() { (expected - observed).abs() } else { steps as f64 }
}

/// How far apart two values are. It is zero unless both are finite, and the relative error is zero
/// if the expected value is.
pub fn error(scalar: Scalar, expected: u64, observed: u64) -> LargestError {
    let Some(ulp) = steps(scalar, expected, observed) else { return LargestError::default() };
    let size = scalar.float_of(expected);
    // A report's JSON has no infinity.
    let abs = gap(scalar, size, scalar.float_of(observed), ulp).min(f64::MAX);
    LargestError { ulp, abs, rel: if size == 0.0 { 0.0 } else { (abs / size.abs()).min(f64::MAX) } }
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
