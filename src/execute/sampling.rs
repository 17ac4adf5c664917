//! How often to repeat some work, and when its median can be trusted.

use std::time::Duration;

/// A sample is at least this many nanoseconds long where repetitions can be queued back to back.
/// The events around it then add under 1%.
const SAMPLE: f64 = 200e3;
/// A repetition of at least this many nanoseconds is long. It needs no lead-in, because the delay
/// before its first call is negligible, and it gets fewer samples, to save time.
const LONG: f64 = 2e6;
const MAX_BATCH: usize = 1000;
/// The largest relative uncertainty of a steady median. It keeps five runs within 2% of each other.
const PRECISION: f64 = 0.007;

/// Some samples that are queued together.
#[derive(Clone, Copy, Debug)]
pub struct Round {
    pub samples: usize,
    /// The repetitions in each sample.
    pub batch: usize,
    /// Whether an untimed repetition goes first, to keep the device busy while the rest is queued.
    pub has_lead_in: bool,
}

pub struct RoundTimes {
    /// For each sample, the time of one repetition.
    pub nanoseconds: Vec<f64>,
    /// How long the CPU took to make the calls.
    pub issuing: Duration,
    /// From the first call until the device was idle.
    pub total: Duration,
}

pub struct Samples {
    /// In the order in which they were taken.
    nanoseconds: Vec<f64>,
    pub is_steady: bool,
    /// Whether the CPU spent so much of the time in making calls that the device may have waited for them.
    pub is_paced_by_cpu: bool,
}

impl Samples {
    /// Takes samples until their median is steady or the time is up. Those of the first `warm_up`
    /// are dropped, since a GPU needs a while to raise its clocks.
    pub fn take<E>(
        warm_up: Duration,
        can_batch: bool,
        mut time: impl FnMut(Round) -> Result<RoundTimes, E>,
    ) -> Result<Self, E> {
        let mut round = Round { samples: 1, batch: 1, has_lead_in: false };
        let mut nanoseconds = Vec::new();
        let [mut warmed, mut issuing, mut total] = [Duration::ZERO; 3];
        loop {
            let times = time(round)?;
            let each = quartiles(&times.nanoseconds)[1].max(1.0);
            let is_long = each >= LONG;
            let batch =
                if can_batch { ((SAMPLE / each).ceil() as usize).min(MAX_BATCH) } else { 1 };
            let is_warming_up = warmed.is_zero() || warmed < warm_up;
            if is_warming_up || batch > 2 * round.batch {
                warmed += times.total.max(Duration::from_nanos(1));
                nanoseconds.clear();
                [issuing, total] = [Duration::ZERO; 2];
                round =
                    Round { samples: if is_long { 1 } else { 4 }, batch, has_lead_in: !is_long };
                continue;
            }
            nanoseconds.extend(times.nanoseconds);
            issuing += times.issuing;
            total += times.total;
            let is_steady =
                nanoseconds.len() >= if is_long { 4 } else { 8 } && is_steady(&nanoseconds);
            let time_limit = Duration::from_secs_f64((8.0 * each / 1e9).clamp(0.02, 1.0));
            if is_steady || total >= time_limit && nanoseconds.len() >= 3 {
                return Ok(Self { nanoseconds, is_steady, is_paced_by_cpu: issuing > total / 3 });
            }
        }
    }

    pub fn len(&self) -> usize {
        self.nanoseconds.len()
    }

    /// The lower quartile, the median and the upper quartile, in nanoseconds.
    pub fn quartiles(&self) -> [f64; 3] {
        quartiles(&self.nanoseconds)
    }
}

/// Whether the median is known to [`PRECISION`], and is not drifting.
fn is_steady(samples: &[f64]) -> bool {
    let [low, median, high] = quartiles(samples);
    // The usual 95% confidence interval of a median, as in a notched box plot.
    let uncertainty = 1.57 * (high - low) / (samples.len() as f64).sqrt();
    let (earlier, later) = samples.split_at(samples.len() / 2);
    let drift = (quartiles(earlier)[1] - quartiles(later)[1]).abs();
    uncertainty.max(drift) <= PRECISION * median
}

fn quartiles(samples: &[f64]) -> [f64; 3] {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    [0.25, 0.5, 0.75].map(|fraction| {
        let place = fraction * (sorted.len() - 1) as f64;
        let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
        below + (above - below) * place.fract()
    })
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    /// Samples a device on which the repetition that starts at `now` takes `time(now)`, and the
    /// events around a sample take 2 µs. Also gives the nanoseconds that it all took.
    fn sample(warm_up: u64, mut time: impl FnMut(f64) -> f64) -> (Samples, f64) {
        let mut now = 0.0;
        let round = |round: Round| {
            let start = now;
            let sample = |_| {
                let before = now;
                now = (0..round.batch).fold(now + 2e3, |now, _| now + time(now));
                (now - before) / round.batch as f64
            };
            let nanoseconds = (0..round.samples).map(sample).collect();
            let total = Duration::from_nanos((now - start) as u64);
            Ok::<_, Infallible>(RoundTimes { nanoseconds, issuing: Duration::ZERO, total })
        };
        let Ok(samples) = Samples::take(Duration::from_millis(warm_up), true, round);
        (samples, now)
    }

    #[test]
    fn short_work_is_batched_until_the_events_no_longer_count() {
        // The first repetition is a hundred times too slow, as a cold launch is.
        let (samples, taken) = sample(0, |now| if now < 3e3 { 300e3 } else { 3e3 });
        assert!((3e3..3.06e3).contains(&samples.quartiles()[1]), "{:?}", samples.quartiles());
        assert!(samples.is_steady && taken < 5e6);
    }

    #[test]
    fn the_time_before_the_clocks_have_risen_is_left_out() {
        let (samples, _) = sample(50, |now| if now < 40e6 { 900e3 } else { 300e3 });
        assert_eq!(samples.quartiles(), [302e3; 3]);
    }

    #[test]
    fn noise_and_drift_are_unsteady_and_end_in_time() {
        let mut count = 0;
        let noisy = sample(0, |_| {
            count += 1;
            300e3 * f64::from(2 + count % 3)
        });
        for (samples, taken) in [noisy, sample(0, |now| 300e3 + now / 50.0)] {
            assert!(!samples.is_steady && taken < 30e6);
        }
    }

    #[test]
    fn work_of_seconds_is_repeated_only_a_few_times() {
        let (samples, taken) = sample(50, |_| 2e9);
        assert_eq!((samples.len(), (taken / 2e9).round()), (3, 4.0));
    }
}
