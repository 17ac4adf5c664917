//! Differences between runs.

use itertools::Itertools;

use super::result;
use super::styled::{Line, Tone, table};
use crate::report::census::{Census, Group, Member};
use crate::report::compare::{Difference, Kind};
use crate::text;

/// An upgrade can change the registers of every kernel, which nobody reads to the end.
const SHOWN_KERNEL_CHANGES: usize = 30;
const SHOWN_FOR_GROUP: usize = 12;
const SHOWN_MEMBERS: usize = 8;

pub fn differences(differences: &[Difference]) -> Vec<Line> {
    if differences.is_empty() {
        return vec![Line::of(Tone::GOOD, "Nothing differs.")];
    }
    let section = |section: &[Difference]| {
        let (tone, title) = match section[0].kind {
            _ if section[0].regression => (Tone::BAD, "Regressions"),
            Kind::Problem => (Tone::Strong, "Problems that are gone"),
            Kind::Device => (Tone::Strong, "Devices"),
            Kind::Status => (Tone::Strong, "Other changes of status"),
            Kind::Version => (Tone::Strong, "Versions and environment"),
            Kind::Property => (Tone::Strong, "Properties"),
            Kind::Kernel => (Tone::Strong, "Kernel attributes"),
            Kind::Coverage => (Tone::Strong, "Not compared"),
        };
        let limit = if section[0].kind == Kind::Kernel { SHOWN_KERNEL_CHANGES } else { usize::MAX };
        let title = Line::of(tone, title).and(Tone::Dim, format!("  {}", section.len()));
        [title]
            .into_iter()
            .chain(rows(section, section.len(), limit, true))
            .chain([Line::default()])
    };
    differences
        .chunk_by(|a, b| a.regression == b.regression && (a.regression || a.kind == b.kind))
        .flat_map(section)
        .collect()
}

fn rows(differences: &[Difference], count: usize, limit: usize, with_device: bool) -> Vec<Line> {
    let row = |it: &Difference| {
        let change = Line::plain(&it.before)
            .and(Tone::Dim, " → ")
            .and(if it.regression { Tone::BAD } else { Tone::NOTABLE }, &it.after);
        with_device
            .then(|| Line::of(Tone::Dim, &it.device))
            .into_iter()
            .chain([Line::plain(&it.what), change])
            .collect()
    };
    let more = (count > limit).then(|| Line::of(Tone::Dim, format!("and {} more", count - limit)));
    table(differences.iter().take(limit).map(row).collect())
        .into_iter()
        .chain(more)
        .map(|line| line.indented(2))
        .collect()
}

pub fn census(census: &Census) -> Vec<Line> {
    let devices = census.groups.iter().map(|group| group.members.len()).sum();
    let odd: usize =
        census.groups.iter().filter(|group| group.odd).map(|group| group.members.len()).sum();
    let verdict = match () {
        () if odd > 0 => Line::of(Tone::BAD, format!("{odd} odd")),
        () if census.has_odd_ones() => {
            Line::of(Tone::BAD, text::count(census.odd_reports.len(), "odd report"))
        }
        () => Line::of(Tone::GOOD, "those of one model all behave alike"),
    };
    let mut lines = vec![
        Line::of(
            Tone::Strong,
            format!(
                "{}, {}: ",
                text::count(census.reports, "report"),
                text::count(devices, "device")
            ),
        )
        .join(verdict),
    ];
    lines.extend(census.odd_reports.iter().map(|odd| {
        Line::of(Tone::BAD, format!("odd  {}", odd.node))
            .and(Tone::Plain, format!(" {}", odd.why))
            .and(Tone::Dim, format!("  {}", odd.report))
    }));
    lines.extend(census.groups.iter().flat_map(group));
    lines
}

fn group(group: &Group) -> Vec<Line> {
    let label =
        if group.odd { Line::of(Tone::BAD, "odd  ") } else { Line::of(Tone::GOOD, "usual  ") };
    let title = label
        .and(Tone::Strong, format!("{} × {}  ", group.members.len(), group.model))
        .join(result::tally(&group.tally));
    let more = (group.members.len() > SHOWN_MEMBERS)
        .then(|| format!("and {} more", group.members.len() - SHOWN_MEMBERS));
    let members = group.members.iter().take(SHOWN_MEMBERS);
    let members = if group.odd {
        let line = |it: &Member| {
            Line::of(Tone::Accent, format!("{} {}", it.node, it.device)).and(
                Tone::Dim,
                format!("  {}  {}", it.pci.as_deref().unwrap_or_default(), it.report),
            )
        };
        members.map(line).chain(more.map(Line::plain)).collect()
    } else {
        vec![Line::of(
            Tone::Dim,
            members.map(|it| format!("{} {}", it.node, it.device)).chain(more).join(", "),
        )]
    };
    let differences = rows(&group.differences, group.difference_count, SHOWN_FOR_GROUP, false);
    [Line::default(), title]
        .into_iter()
        .chain(members.into_iter().map(|line| line.indented(2)))
        .chain(differences)
        .collect()
}
