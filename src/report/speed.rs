//! What the metrics of many cases say together: which variant wins, and where the caches end.

use itertools::Itertools;

use crate::engine::CaseResult;
use crate::execute::Metric;

pub struct Ranked<'a> {
    /// From 1. Variants that are too close to tell apart have the same.
    pub rank: usize,
    pub result: &'a CaseResult,
    pub metric: &'a Metric,
}

/// Ranks results that do the same work, the fastest first. Those without a time are left out.
pub fn rank<'a>(results: impl IntoIterator<Item = &'a CaseResult>) -> Vec<Ranked<'a>> {
    let timed = results.into_iter().filter_map(|it| Some((it, it.outcome.headline()?)));
    let mut ranked: Vec<Ranked<'a>> = Vec::new();
    for (result, metric) in timed.sorted_by(|(_, a), (_, b)| a.by_speed(b)) {
        let first_of_last_rank = ranked.last().map(|last| &ranked[last.rank - 1]);
        let tied = first_of_last_rank.filter(|first| metric.ties_with(first.metric));
        ranked.push(Ranked { rank: tied.map_or(ranked.len() + 1, |it| it.rank), result, metric });
    }
    ranked
}

/// A place on the curve of latency by size where the loads get slower, because a cache is full.
#[derive(Debug, PartialEq)]
pub struct CacheStep {
    pub level: CacheLevel,
    /// The last size that is fast, and the first that is slow.
    pub sizes: [u64; 2],
    /// The latencies at those sizes.
    pub nanoseconds: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum CacheLevel {
    #[strum(to_string = "first-level cache")]
    First,
    #[strum(to_string = "middle cache")]
    Middle,
    /// A large L2 has partitions, and each multiprocessor is near to one of them.
    #[strum(to_string = "near part of L2")]
    NearL2,
    #[strum(to_string = "L2 cache")]
    L2,
    #[strum(to_string = "last-level cache")]
    Last,
}

/// Finds the steps in `(size, nanoseconds)`, sorted by size, and names them by the claimed size of L2.
pub fn cache_steps(curve: &[(u64, f64)], claimed_l2: Option<u64>) -> Vec<CacheStep> {
    const SMALLEST_RISE: f64 = 1.07;
    const SMALLEST_STEP: f64 = 1.2;
    // A larger size is never faster, and noise only adds time. So a spike is no step.
    let mut curve = curve.to_vec();
    for index in (1..curve.len()).rev() {
        curve[index - 1].1 = curve[index - 1].1.min(curve[index].1);
    }
    let rises = curve.chunk_by(|before, after| after.1 >= SMALLEST_RISE * before.1);
    let ends = rises.map(|rise| (rise[0], rise[rise.len() - 1]));
    let steps = ends.filter(|(fast, slow)| slow.1 >= SMALLEST_STEP * fast.1).collect_vec();

    // As a ratio, which is 1 if the claimed size lies within the step.
    let distance_from_claim = |index: usize| {
        let (claimed, (fast, slow)) = (claimed_l2? as f64, steps[index]);
        Some((claimed / slow.0 as f64).max(fast.0 as f64 / claimed).max(1.0))
    };
    let near_claim = (0..steps.len()).filter_map(|it| Some((it, distance_from_claim(it)?)));
    let l2 = near_claim.filter(|it| it.1 <= 2.0).min_by(|a, b| a.1.total_cmp(&b.1)).map(|it| it.0);
    let level = |index: usize| match l2 {
        Some(l2) if index == l2 => CacheLevel::L2,
        Some(l2) if index > l2 => CacheLevel::Last,
        _ if index == 0 => CacheLevel::First,
        _ if distance_from_claim(index).is_some_and(|ratio| ratio <= 4.0) => CacheLevel::NearL2,
        _ => CacheLevel::Middle,
    };
    let named = steps.iter().enumerate().map(|(index, (fast, slow))| CacheStep {
        level: level(index),
        sizes: [fast.0, slow.0],
        nanoseconds: [fast.1, slow.1],
    });
    named.collect()
}

#[cfg(test)]
mod tests {
    use CacheLevel::{First, L2, Last, Middle, NearL2};

    use super::*;

    fn timed(low: f64, high: f64) -> CaseResult {
        let metric = serde_json::json!({
            "name": "time", "unit": "ns", "median": low.midpoint(high), "low": low, "high": high, "samples": 8,
        });
        let result = serde_json::json!({
            "id": low.to_string(), "scenario": "k", "variant": {}, "device": "hip:0", "status": "pass",
            "reason": "", "checks": [], "measured": {}, "kernel": null, "metrics": [metric],
        });
        serde_json::from_value(result).unwrap()
    }

    #[test]
    fn a_rank_is_shared_only_with_those_too_close_to_its_first() {
        // Each of the first three is close to the next, but the third is clearly behind the first.
        let results = [(102.5, 103.5), (200.0, 201.0), (100.0, 101.0), (101.5, 102.5)];
        let results = results.map(|(low, high)| timed(low, high));
        let ranks = rank(&results).iter().map(|it| (it.rank, &*it.result.id)).collect_vec();
        assert_eq!(ranks, [(1, "100"), (1, "101.5"), (3, "102.5"), (4, "200")]);
    }

    /// Sizes are in KiB.
    fn steps(curve: &[(u64, f64)], claimed_l2: u64) -> Vec<(CacheLevel, [u64; 2])> {
        cache_steps(curve, Some(claimed_l2)).into_iter().map(|it| (it.level, it.sizes)).collect()
    }

    #[test]
    fn steps_are_named_by_the_claimed_l2() {
        let partitioned = [
            (128, 20.0),
            (192, 20.5),
            (256, 90.0),
            (512, 142.0),
            (16384, 143.0),
            (24576, 190.0),
            (32768, 268.0),
            (49152, 270.0),
            (65536, 347.0),
            (131072, 350.0),
        ];
        assert_eq!(
            steps(&partitioned, 51200),
            [(First, [192, 512]), (NearL2, [16384, 32768]), (L2, [49152, 65536])]
        );
        let four_levels = [
            (32, 30.0),
            (64, 55.0),
            (256, 56.0),
            (512, 90.0),
            (4096, 91.0),
            (8192, 150.0),
            (65536, 152.0),
            (131072, 230.0),
        ];
        let levels = steps(&four_levels, 6144).into_iter().map(|it| it.0).collect_vec();
        assert_eq!(levels, [First, Middle, L2, Last]);
    }

    #[test]
    fn noise_is_no_step() {
        assert_eq!(steps(&[(4, 100.0), (8, 300.0), (16, 99.0), (32, 112.0)], 16), []);
    }
}
