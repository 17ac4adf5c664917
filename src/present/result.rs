//! A case's result, explained.

use std::time::Duration;

use itertools::Itertools;

use super::finding;
use super::steps::{self, MOST_STEPS};
use super::styled::{Line, Tone, paragraph, table};
use crate::engine::CaseResult;
use crate::execute::{
    Check, LargestError, Mismatch, Mismatches, Outcome, Status, Timing, ValueSource,
};
use crate::report::Tally;
use crate::text;

/// The width to lay details out for where there is no pane.
pub const PAGE_WIDTH: usize = 110;

/// `✓ pass`.
pub fn status(status: Status) -> Line {
    Line::of(Tone::Status(status), format!("{} {status}", status.symbol()))
}

/// A case's status in words, which tell a known bug from other quirks.
pub fn verdict_name(outcome: &Outcome) -> String {
    if outcome.bug { "known bug".into() } else { outcome.status.to_string() }
}

/// `✓ pass`, or `▲ known bug`.
pub fn verdict(outcome: &Outcome) -> Line {
    let status = outcome.status;
    Line::of(Tone::Status(status), format!("{} {}", status.symbol(), verdict_name(outcome)))
}

/// The reason, for use right after the [`verdict`], whose words it does not repeat.
pub fn reason(outcome: &Outcome) -> &str {
    let rest = outcome.reason.strip_prefix("known bug").filter(|_| outcome.bug);
    rest.map_or(&outcome.reason, |rest| rest.trim_start_matches([':', ',', ' ']))
}

/// `18 pass, 2 fail`.
pub fn tally(tally: &Tally) -> Line {
    let parts = tally
        .counts()
        .map(|(status, count)| Line::of(Tone::Status(status), format!("{count} {status}")));
    Line::separated(parts, ", ")
}

/// `✓ 18 pass  ✗ 2 fail`, which also says what each symbol means.
pub fn legend(tally: &Tally) -> Line {
    let part = |(status, count): (Status, usize)| {
        Line::of(Tone::Status(status), format!("{} {count} {status}", status.symbol()))
    };
    Line::separated(tally.counts().map(part), "  ")
}

/// `✓ pass  ✗ fail`: the meaning of each symbol in some [`counts`], in lines of at most `width`.
pub fn symbols(tally: &Tally, width: usize) -> Vec<Line> {
    let mut lines: Vec<Line> = Vec::new();
    for part in tally.counts().map(|(it, _)| status(it)) {
        match lines.pop_if(|last| last.width() + 2 + part.width() <= width) {
            Some(last) => lines.push(Line::separated([last, part], "  ")),
            None => lines.push(part),
        }
    }
    lines
}

/// `18✓ 2✗`, with as many counts as fit in `room`. Skips are dropped first, and the worst status
/// last. An ellipsis stands for what was dropped.
pub fn counts(tally: &Tally, room: usize) -> Line {
    let mut shown = tally.counts().collect_vec();
    let mut ellipsis = "";
    loop {
        let line = shown.iter().fold(Line::default(), |line, (status, count)| {
            line.and(Tone::Status(*status), format!(" {count}{}", status.symbol()))
        });
        let line = line.and(Tone::Dim, ellipsis);
        if line.width() <= room || shown.len() <= 1 {
            return line;
        }
        shown.remove(shown.iter().position(|(status, _)| *status == Status::Skip).unwrap_or(0));
        ellipsis = "…";
    }
}

/// The kernel's time, and how the repeats went.
pub fn measures(outcome: &Outcome) -> Line {
    let time = |nanoseconds| text::duration(Duration::from_nanos(nanoseconds));
    let line = match (outcome.time, outcome.repeats) {
        _ if !outcome.metrics.is_empty() => {
            Line::plain(outcome.metrics.iter().map(super::speed::figure).join("  "))
        }
        (Some(Timing { median_ns, min_ns, max_ns }), Some(_)) => Line::of(
            Tone::Dim,
            format!("median {} ({} to {})", time(median_ns), time(min_ns), time(max_ns)),
        ),
        (Some(once), None) => Line::of(Tone::Dim, time(once.median_ns)),
        (None, _) => Line::default(),
    };
    let Some(repeats) = outcome.repeats else { return line };
    let rate = f64::from(repeats.failures) * 100.0 / f64::from(repeats.runs.max(1));
    let tone = if repeats.failures > 0 { Tone::BAD } else { Tone::Dim };
    let gap = if line.width() > 0 { "  " } else { "" };
    line.and(
        tone,
        format!(
            "{gap}failed {} of {} ({rate:.1}%)",
            repeats.failures,
            text::count(repeats.runs as usize, "run")
        ),
    )
}

/// Whether the user's list of expected failures names this case, and the reason that it gives.
pub fn expectation(result: &CaseResult) -> Option<Line> {
    let label = match result.outcome.status {
        Status::Pass | Status::Quirk => "no longer fails, but is listed as expected to: ",
        Status::Skip => return None,
        _ => "expected to fail: ",
    };
    Some(Line::of(Tone::NOTABLE, label).and(Tone::Plain, result.expected_failure.as_ref()?))
}

/// Whether the reason only sums up the first finding, which the details give in full.
pub fn is_reason_a_finding(outcome: &Outcome) -> bool {
    outcome.findings.first().is_some_and(|finding| finding.summary() == outcome.reason)
}

pub fn hint(outcome: &Outcome) -> Option<Line> {
    Some(Line::of(Tone::Dim, "likely cause: ").and(Tone::NOTABLE, outcome.hint.as_ref()?))
}

/// How close each check with a tolerance came.
pub fn largest_errors(outcome: &Outcome) -> impl Iterator<Item = Line> {
    outcome.checks.iter().filter_map(|check| {
        let LargestError { abs, rel, ulp } = check.largest_error?;
        let sizes = match ulp {
            0 => "none".into(),
            _ => format!("abs {abs:.2e}, rel {rel:.2e}, ulp {ulp}"),
        };
        let label = format!("largest error in {}: ", check.name);
        (check.passed || ulp > 0).then(|| Line::of(Tone::Dim, label).and(Tone::Plain, sizes))
    })
}

/// All that follows the status and the reason. If there are many steps, only those near the failing one are listed.
pub fn details(outcome: &Outcome, width: usize) -> Vec<Line> {
    const STEPS_HEIGHT: usize = 24;
    details_around(steps::listing(outcome, width, STEPS_HEIGHT).lines, outcome, width)
}

/// The [`details`] with every step.
pub fn full_details(outcome: &Outcome, width: usize) -> Vec<Line> {
    details_around(steps::listing(outcome, width, MOST_STEPS).lines, outcome, width)
}

/// The [`details`], with steps that the caller has laid out.
pub fn details_around(steps: Vec<Line>, outcome: &Outcome, width: usize) -> Vec<Line> {
    let source =
        outcome.source.iter().map(|source| Line::of(Tone::Dim, format!("source: {source}")));
    let measured = outcome
        .measured
        .iter()
        .map(|(name, value)| vec![Line::of(Tone::Dim, name.replace('_', " ")), Line::plain(value)]);
    let titled = |title, text: &str| match text.trim_end() {
        "" => Vec::new(),
        text => [Line::of(Tone::Strong, title)]
            .into_iter()
            .chain(paragraph(Tone::Plain, text))
            .collect(),
    };
    let wrong = outcome.checks.iter().filter_map(|check| {
        Some((check, check.mismatches.as_ref().filter(|it| it.len > 1 || it.first.len() > 1)?))
    });
    let sections = (outcome.findings.iter().map(finding::finding))
        .chain([
            hint(outcome).into_iter().collect(),
            finding::caveats(outcome),
            steps,
            notable_checks(outcome, width),
        ])
        .chain(wrong.map(|(check, found)| mismatches(check, found, width)))
        .chain([
            largest_errors(outcome).collect(),
            table(measured.collect()),
            titled("Output", &outcome.output),
            titled("Log", &outcome.log),
            source.collect(),
        ]);
    Itertools::intersperse(
        sections.filter(|section: &Vec<Line>| !section.is_empty()),
        vec![Line::default()],
    )
    .flatten()
    .collect()
}

/// The table of checks. Where the steps already show many that passed, it has only those that failed.
fn notable_checks(outcome: &Outcome, width: usize) -> Vec<Line> {
    const MANY: usize = 8;
    let (passed, failed): (Vec<_>, Vec<_>) = outcome.checks.iter().partition(|check| check.passed);
    if outcome.steps.is_empty() || failed.is_empty() || passed.len() <= MANY {
        return checks(&outcome.checks.iter().collect_vec(), width);
    }
    let mut lines = checks(&failed, width);
    lines.push(
        Line::of(Tone::GOOD, Status::Pass.symbol())
            .and(Tone::Dim, format!(" {} other checks", passed.len())),
    );
    lines
}

fn checks(checks: &[&Check], width: usize) -> Vec<Line> {
    let row = |check: &&Check| {
        let (status, tone) =
            if check.passed { (Status::Pass, Tone::Plain) } else { (Status::Fail, Tone::BAD) };
        let place = check
            .mismatches
            .as_ref()
            .and_then(|found| found.first.first())
            .map_or(&check.name, |first| &first.place);
        let name =
            Line::of(Tone::Status(status), status.symbol()).and(Tone::Plain, format!(" {place}"));
        [name, Line::plain(&check.expected), Line::of(tone, &check.observed)]
    };
    let header = (!checks.is_empty()).then(|| heading(["", "expected", "observed"]));
    let beside = table(header.into_iter().chain(checks.iter().map(row).map(Vec::from)).collect());
    if beside.iter().all(|row| row.width() <= width) {
        return beside;
    }
    let below = |[name, expected, observed]: [Line; 3]| {
        [
            name,
            Line::of(Tone::Dim, "  expected  ").join(expected),
            Line::of(Tone::Dim, "  observed  ").join(observed),
        ]
    };
    checks.iter().map(row).flat_map(below).collect()
}

fn heading<const N: usize>(titles: [&str; N]) -> Vec<Line> {
    titles.map(|title| Line::of(Tone::Dim, title)).into()
}

fn origin_in_a_word(mismatch: &Mismatch) -> &'static str {
    match mismatch.from {
        _ if mismatch.unwritten => " unwritten",
        Some(ValueSource::Poison) => " poison",
        Some(ValueSource::Guard) => " guard",
        None => "",
    }
}

fn mismatches(check: &Check, found: &Mismatches, width: usize) -> Vec<Line> {
    // The map is merged down to 32 characters, which fit in a narrow pane.
    let parts = found
        .map
        .chunks(found.map.len().div_ceil(32).max(1))
        .map(|parts| (parts.iter().copied().fold(0, usize::saturating_add), parts.len()))
        .collect_vec();
    let cell = |line: Line, (wrong, parts): (usize, usize)| match wrong as f64
        * found.map.len() as f64
        / (found.len as f64 * parts as f64)
    {
        _ if wrong == 0 => line.and(Tone::Dim, "·"),
        share => line.and(
            Tone::BAD,
            if share >= 0.9 {
                "█"
            } else if share >= 0.3 {
                "▓"
            } else {
                "░"
            },
        ),
    };
    let map = parts
        .into_iter()
        .fold(Line::of(Tone::Dim, "index 0 "), cell)
        .and(Tone::Dim, format!(" {}", found.len.saturating_sub(1)));
    let values = |it: &Mismatch| {
        vec![Line::plain(&it.place), Line::plain(&it.expected), Line::of(Tone::BAD, &it.observed)]
    };
    let bits = |it: &Mismatch| {
        let observed = format!("{}{}", it.observed_bits, origin_in_a_word(it));
        [it.expected_bits.clone(), observed].map(|bits| Line::of(Tone::Dim, bits))
    };
    let beside = found.first.iter().map(|it| [values(it), bits(it).into()].concat());
    let mut rows = table(
        [heading(["", "expected", "observed", "as bits", ""])].into_iter().chain(beside).collect(),
    );
    if rows.iter().any(|row| row.width() > width) {
        let below = found
            .first
            .iter()
            .flat_map(|it| [values(it), [vec![Line::default()], bits(it).into()].concat()]);
        rows = table([heading(["", "expected", "observed"])].into_iter().chain(below).collect());
    }
    let title = format!(
        "{}: {} of {} wrong",
        check.name,
        found.count,
        text::count(found.checked, "element")
    );
    [Line::of(Tone::Strong, title), map].into_iter().chain(rows).collect()
}
