//! The Measure tab, drawn from an H100's report.

use std::sync::Arc;

use itertools::Itertools;

use super::Replay;
use crate::report::Report;

const H100: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/assets/screenshots/h100.json");

fn opened(report: &Report) -> Replay {
    let mut replay = Replay::new();
    replay.app.open_report(report, None);
    replay
}

#[test]
fn a_report_with_times_opens_on_its_charts() {
    let mut replay = opened(&Report::read(H100.as_ref()).unwrap());
    let wide = replay.screen(200, 50);
    for shown in ["% of 3352 GB/s", "within-device", "near part of L2", "claimed 50 MiB", "half2"] {
        assert!(wide.contains(shown), "{shown} is missing from\n{wide}");
    }
    let narrow = replay.press("jjj\tG").screen(80, 24);
    assert!(narrow.contains("ends at 48 MiB–64 MiB, claimed 50 MiB"), "{narrow}");
}

#[test]
fn no_figure_at_any_size_panics() {
    let recorded = Report::read(H100.as_ref()).unwrap();
    for factor in [1.0, 0.0, -1.0, 1e300] {
        let mut report: Report = recorded.clone();
        for result in report.results.iter_mut().flatten().step_by(2) {
            Arc::make_mut(result).outcome.metrics[0].median *= factor;
        }
        let mut replay = opened(&report);
        for _ in 0..7 {
            for (width, height) in [(40, 12), (41, 30), (80, 24), (200, 50)] {
                assert_eq!(replay.screen(width, height).lines().count(), usize::from(height));
            }
            replay = replay.press("j");
        }
    }
}

#[test]
fn a_wide_ranking_keeps_one_line_for_each_variant() {
    let mut report: Report = Report::read(H100.as_ref()).unwrap();
    let results = report.results.as_mut().unwrap();
    results.truncate(3);
    for (result, value) in results.iter_mut().map(Arc::make_mut).zip(1001_u64..) {
        let axes = ["tile_width", "tile_height", "per_thread", "unroll_count"];
        result.variant = axes.map(|axis| (axis.to_owned(), value.into())).into();
        result.outcome.work = Some(String::new());
    }
    let screen = opened(&report).screen(80, 24);
    let rows = screen.lines().filter(|line| line.contains("1002"));
    assert!(rows.exactly_one().is_ok_and(|row| row.contains('×')), "{screen}");
}
