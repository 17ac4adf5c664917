//! A comparison of two runs, or of a fleet.

use indexmap::IndexMap;
use itertools::Itertools;

use super::difference::{RowOptions, rows, wrapped};
use super::result;
use super::styled::{Line, Tone};
use crate::report::compare::RunComparison;
use crate::report::difference::{Difference, Kind, Margin};
use crate::report::fleet::{DeviceGroup, FleetComparison, GroupMember, OddReport};
use crate::text;

/// An upgrade can change the registers of every kernel, which nobody reads to the end.
const SHOWN_KERNEL_ROWS: usize = 30;
const SHOWN_ROWS_OF_GROUP: usize = 12;
const SHOWN_MEMBERS: usize = 8;

pub fn two_runs(comparison: &RunComparison, is_verbose: bool) -> Vec<Line> {
    let mut lines = Vec::new();
    if comparison.differences.is_empty() {
        lines.push(Line::of(Tone::GOOD, "Nothing differs."));
    }
    for section in comparison.differences.chunk_by(|a, b| heading(a) == heading(b)) {
        let tone = if section[0].regression { Tone::BAD } else { Tone::Strong };
        let max_rows = if section[0].kind == Kind::Kernel { SHOWN_KERNEL_ROWS } else { usize::MAX };
        let count = format!("  {}", section.len());
        lines.push(Line::of(tone, heading(&section[0])).and(Tone::Dim, count));
        lines.extend(rows(
            section,
            section.len(),
            RowOptions { is_verbose, shows_devices: true, max_rows },
        ));
        lines.push(Line::default());
    }
    lines.extend(comparison.margin.map(margin_note));
    lines
}

fn heading(difference: &Difference) -> &'static str {
    match difference.kind {
        _ if difference.regression => "Regressions",
        Kind::Problem => "Problems that are gone",
        Kind::Device => "Devices",
        Kind::Health => "Health",
        Kind::Status => "Other changes of status",
        Kind::Metric => "Faster",
        Kind::Version => "Versions and environment",
        Kind::Property => "Properties",
        Kind::Kernel => "Kernel attributes",
        Kind::Coverage => "Not compared",
    }
}

fn margin_note(margin: Margin) -> Line {
    Line::of(Tone::Dim, format!("Speeds differ only beyond their noise and a margin of {margin}."))
}

pub fn fleet(fleet: &FleetComparison, is_verbose: bool) -> Vec<Line> {
    let mut lines = vec![headline(fleet)];
    let max_members = if is_verbose { usize::MAX } else { SHOWN_MEMBERS };

    let mut by_cause = IndexMap::<_, Vec<_>>::new();
    for report in &fleet.odd_reports {
        by_cause.entry((&report.why, &report.diagnosis)).or_default().push(report);
    }
    for ((why, diagnosis), reports) in by_cause {
        let place = |it: &&OddReport| {
            Line::of(Tone::Accent, &it.node).and(Tone::Dim, format!("  {}", it.report)).indented(2)
        };
        let subject = match reports.len() {
            1 => reports[0].node.clone(),
            count => format!("each of {count} reports"),
        };
        lines.push(Line::default());
        lines.push(Line::of(Tone::BAD, "odd  ").and(Tone::Strong, format!("{subject} {why}")));
        lines.extend(reports.iter().take(max_members).map(place));
        lines.extend(more(reports.len(), max_members).map(|more| Line::plain(more).indented(2)));
        lines.extend(diagnosis.iter().flat_map(|line| wrapped(line)).map(|line| line.indented(6)));
    }

    for group in &fleet.groups {
        let options =
            RowOptions { is_verbose, shows_devices: false, max_rows: SHOWN_ROWS_OF_GROUP };
        let label =
            if group.odd { Line::of(Tone::BAD, "odd  ") } else { Line::of(Tone::GOOD, "usual  ") };
        let title = label.and(Tone::Strong, format!("{} × {}  ", group.members.len(), group.model));
        lines.extend([Line::default(), title.join(result::tally(&group.tally))]);
        lines.extend(members(group, max_members).into_iter().map(|line| line.indented(2)));
        lines.extend(rows(&group.differences, group.difference_count, options));
    }
    lines.extend(fleet.margin.into_iter().flat_map(|it| [Line::default(), margin_note(it)]));
    lines
}

/// Such as `5 reports, 4 devices: 1 odd device and 1 odd report`.
fn headline(fleet: &FleetComparison) -> Line {
    let size = |group: &DeviceGroup| group.members.len();
    let devices = text::count(fleet.groups.iter().map(size).sum(), "device");
    let odd_devices = fleet.groups.iter().filter(|group| group.odd).map(size).sum();
    let odd = [(odd_devices, "odd device"), (fleet.odd_reports.len(), "odd report")]
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::count(count, noun))
        .join(" and ");
    let line =
        Line::of(Tone::Strong, format!("{}, {devices}: ", text::count(fleet.reports, "report")));
    if odd.is_empty() {
        line.and(Tone::GOOD, "those of one model all behave alike")
    } else {
        line.and(Tone::BAD, odd)
    }
}

/// A line for each odd device, or one line for all the usual ones.
fn members(group: &DeviceGroup, limit: usize) -> Vec<Line> {
    let name = |it: &GroupMember| format!("{} {}", it.node, it.device);
    let shown = group.members.iter().take(limit);
    let more = more(group.members.len(), limit);
    if !group.odd {
        return vec![Line::of(Tone::Dim, shown.map(name).chain(more).join(", "))];
    }
    let line = |it: &GroupMember| {
        let address = it.pci.as_deref().unwrap_or_default();
        Line::of(Tone::Accent, name(it)).and(Tone::Dim, format!("  {address}  {}", it.report))
    };
    shown.map(line).chain(more.map(Line::plain)).collect()
}

fn more(count: usize, limit: usize) -> Option<String> {
    (count > limit).then(|| format!("and {} more", count - limit))
}
