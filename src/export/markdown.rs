//! A report as Markdown, to paste into a bug report.
//!
//! All text from outside stands in code blocks, where Markdown and HTML mean nothing.

use std::fmt::Write as _;

use indexmap::IndexMap;
use itertools::Itertools;

use super::privacy::anonymous;
use crate::engine::CaseResult;
use crate::execute::Status;
use crate::present::styled::{Line, Tone, table};
use crate::present::{self, result};
use crate::report::{Report, Tally};
use crate::text;

pub const MARKDOWN_OPENING: &str = "## hipscope report";

/// Trackers limit the length of a comment.
const SHOWN_GROUPS: usize = 20;
const SHOWN_CASES: usize = 8;
const SHOWN_LINES: usize = 80;
const SHOWN_METRICS: usize = 300;

pub fn markdown(report: &Report) -> String {
    let block = |lines: Vec<Line>| {
        let text = anonymous(
            &lines.iter().map(|line| line.to_string().trim_end().to_owned()).join("\n"),
            &report.host,
        );
        let fence =
            "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
        format!("{fence}text\n{text}\n{fence}\n")
    };
    let mut page = format!("{MARKDOWN_OPENING}\n\n{}\n\n", headline(report));
    if !report.problems.is_empty() {
        let lines = present::report::problems(report).into_iter().take(SHOWN_LINES).collect();
        let _ = writeln!(page, "### Problems\n\n{}", block(lines));
    }
    let _ = write!(page, "### Environment\n\n{}", block(environment(report)));
    let measurements = measurements(report);
    if !measurements.is_empty() {
        let _ = write!(page, "\n### Measurements\n\n{}", block(measurements));
    }

    let passes = report.results().iter().filter(|result| result.outcome.status == Status::Pass);
    let caveats = passes.flat_map(|result| {
        let name = Line::plain(format!("{}  {}  ", result.device, result.id));
        present::finding::caveats(&result.outcome)
            .into_iter()
            .map(move |caveat| name.clone().join(caveat))
    });
    let caveats = caveats.take(SHOWN_GROUPS).collect_vec();
    if !caveats.is_empty() {
        let _ = write!(page, "\n### Passes with a caveat\n\n{}", block(caveats));
    }

    // Cases that went wrong in the same way share one section.
    let mut groups = IndexMap::<_, Vec<_>>::new();
    let wrong = report
        .results()
        .iter()
        .filter(|result| !matches!(result.outcome.status, Status::Pass | Status::Skip));
    for result in wrong.sorted_by_key(|result| !result.outcome.status.is_failure()) {
        groups
            .entry((
                result.outcome.status,
                &result.scenario,
                &result.outcome.reason,
                &result.expected_failure,
            ))
            .or_default()
            .push(result);
    }
    for ((_, _, reason, _), results) in groups.iter().take(SHOWN_GROUPS) {
        let cases = results
            .iter()
            .take(SHOWN_CASES)
            .map(|result| Line::plain(format!("{}  {}", result.device, result.id)));
        let more = (results.len() > SHOWN_CASES)
            .then(|| Line::plain(format!("and {} more", results.len() - SHOWN_CASES)));
        let details =
            result::details(&results[0].outcome, result::PAGE_WIDTH).into_iter().take(SHOWN_LINES);
        let lines = cases
            .chain(more)
            .chain([Line::default(), Line::plain(reason)])
            .chain(result::expectation(results[0]))
            .chain([Line::default()])
            .chain(details);
        let _ = write!(
            page,
            "\n### {}: {}\n\n{}",
            result::verdict_name(&results[0].outcome),
            text::count(results.len(), "case"),
            block(lines.collect())
        );
        page.extend(
            results[0].rerun.iter().map(|command| {
                format!("\nTo run it again:\n\n{}", block(vec![Line::plain(command)]))
            }),
        );
    }
    if groups.len() > SHOWN_GROUPS {
        let _ = writeln!(
            page,
            "\n{} left out.",
            text::count(groups.len() - SHOWN_GROUPS, "other result")
        );
    }
    page
}

fn headline(report: &Report) -> String {
    let tally: Tally = report.results().iter().map(|result| result.outcome.status).collect();
    let problems = match report.problems.len() {
        0 => String::new(),
        count => format!("**The run had {}.** ", text::count(count, "problem")),
    };
    let counts = match tally.total() {
        0 => String::new(),
        _ => format!(": {}", result::tally(&tally)),
    };
    let cut = if report.complete { "" } else { " The run was cut short." };
    format!("{problems}{}{counts}.{cut}", text::count(tally.total(), "case"))
}

/// A row for each measured case, with its first metric.
fn measurements(report: &Report) -> Vec<Line> {
    let row = |result: &CaseResult| {
        let metric = result.outcome.headline()?;
        let [low, high] = [metric.low, metric.high].map(|value| metric.unit.show(value));
        let spread = format!("{low} to {high}{}", if metric.unsteady { ", unsteady" } else { "" });
        let cells = [result.device.to_string(), result.id.clone(), metric.to_string(), spread];
        Some(Vec::from(cells.map(Line::plain)))
    };
    let mut rows = report.results().iter().filter_map(|result| row(result)).collect_vec();
    if rows.len() > SHOWN_METRICS {
        let more = Line::plain(format!("and {} more", rows.len() - SHOWN_METRICS));
        rows.splice(SHOWN_METRICS.., [vec![more]]);
    }
    if !rows.is_empty() {
        rows.insert(
            0,
            ["", "", "median", "the middle half of the samples"].map(Line::plain).into(),
        );
    }
    table(rows)
}

fn environment(report: &Report) -> Vec<Line> {
    let mut rows = vec![
        ("hipscope".to_owned(), report.hipscope.clone()),
        ("system".into(), report.system.clone()),
    ];
    for device in &report.devices {
        rows.push((device.id.to_string(), format!("{} ({})", device.name, device.target)));
        let health = device.health.as_deref().map(|it| present::health::glance(it).to_string());
        rows.extend(health.filter(|it| !it.is_empty()).map(|health| (String::new(), health)));
    }
    for (backend, runtime) in report
        .devices
        .iter()
        .filter_map(|device| Some((device.backend, device.runtime.as_ref()?)))
        .unique_by(|(backend, _)| *backend)
    {
        rows.push((
            backend.title().into(),
            format!("{} at {}", runtime.version, runtime.library.display()),
        ));
        rows.extend(runtime.driver.clone().map(|driver| ("driver".into(), driver)));
    }
    rows.extend(
        report.compilers.values().map(|compiler| ("compiler".into(), compiler.version.clone())),
    );
    rows.extend(report.environment.clone());
    table(
        rows.into_iter()
            .map(|(name, value)| vec![Line::of(Tone::Dim, name), Line::plain(value)])
            .collect(),
    )
}
