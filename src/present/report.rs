//! A finished run's report, as lines of text.

use indexmap::IndexMap;
use itertools::Itertools;

use super::styled::{Line, Tone, paragraph, table};
use super::{device, result};
use crate::report::{BriefReport, Problem, Report, Tally};
use crate::text;

/// When and where a report was made.
pub fn origin<R>(report: &Report<R>) -> Line {
    let time = report
        .created
        .to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime("%Y-%m-%d %H:%M:%S");
    let problems = match report.problems.len() {
        0 => String::new(),
        count => format!("  {}", text::count(count, "problem")),
    };
    Line::plain(time)
        .and(Tone::Accent, format!("  {}", report.node()))
        .and(Tone::NOTABLE, if report.complete { "" } else { "  incomplete" })
        .and(Tone::BAD, problems)
}

/// What went wrong outside any case, with an empty line after each.
pub fn problems(report: &Report) -> Vec<Line> {
    let mut lines = Vec::new();
    for problem in &report.problems {
        lines.extend(paragraph(Tone::BAD, &problem.message));
        lines.extend(problem.diagnosis.iter().map(Line::plain));
        lines.push(Line::default());
    }
    lines
}

/// A run in one line: when and where, what came of it, what ran, and on what.
pub fn caption(report: &BriefReport) -> Line {
    const COUNTS_WIDTH: usize = 17;
    let results = report.results();
    let tally = results.iter().map(|result| result.status).collect();
    let names = results.iter().filter_map(|result| result.id.split('/').next());
    let what = match (results, &names.dedup().unique().collect_vec()[..]) {
        ([], _) => report.problems.first().map_or("nothing ran", Problem::summary).to_owned(),
        ([only], _) => only.id.clone(),
        (_, [only]) => (*only).to_owned(),
        (_, names) => text::count(names.len(), "scenario"),
    };
    let archs = report.devices.iter().map(|device| &device.arch).unique().join(" ");
    origin(report)
        .join(result::counts(&tally, COUNTS_WIDTH).padded(COUNTS_WIDTH).indented(1))
        .and(Tone::Dim, format!(" {archs}  "))
        .and(Tone::Accent, if report.has_metrics() { "bench " } else { "" })
        .and(Tone::Plain, what)
}

/// The problems, the devices, each scenario's counts, and the failures.
pub fn summary(report: &Report) -> Vec<Line> {
    const SHOWN_FAILURES: usize = 200;
    let mut lines = problems(report);
    lines.extend(report.devices.iter().map(device::title));
    lines.push(Line::default());
    lines.extend(tallies(&Tally::by_scenario(report.results())));
    for failed in report
        .results()
        .iter()
        .filter(|result| result.outcome.status.is_failure())
        .take(SHOWN_FAILURES)
    {
        let title = result::verdict(&failed.outcome)
            .and(Tone::Dim, format!("  {}  ", failed.device))
            .and(Tone::Plain, &failed.id);
        lines.extend([Line::default(), title, Line::of(Tone::Dim, &failed.outcome.reason)]);
    }
    lines
}

/// A row for each scenario.
pub fn tallies(tallies: &IndexMap<&str, Tally>) -> Vec<Line> {
    table(
        tallies.iter().map(|(name, tally)| vec![Line::plain(name), result::tally(tally)]).collect(),
    )
}
