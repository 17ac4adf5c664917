//! What the checker found, and how far it got.

use super::styled::{Line, Tone};
use crate::device::{Coverage, Dim, Finding, Site};
use crate::execute::Outcome;
use crate::text;

/// What it is, each of its sites with that line of source, and the usual fix.
pub fn finding(finding: &Finding) -> Vec<Line> {
    let times =
        if finding.count > 1 { format!("  ({} times)", finding.count) } else { String::new() };
    let title = Line::of(Tone::BAD, format!("{}: ", finding.kind))
        .and(Tone::Strong, &finding.message)
        .and(Tone::Dim, times);
    let fix = Line::of(Tone::Dim, "  fix: ").and(Tone::NOTABLE, &finding.fix);
    let sites = finding.sites.iter().flat_map(|own| site(own, &finding.sites));
    [title].into_iter().chain(sites).chain([fix]).collect()
}

fn site(site: &Site, all: &[Site]) -> Vec<Line> {
    let who = site.thread.zip(site.block).map(|(thread, block)| {
        let thread = point(thread, all.iter().filter_map(|it| it.thread));
        let block = point(block, all.iter().filter_map(|it| it.block));
        format!(" by thread {thread} of block {block}")
    });
    let place = Line::of(Tone::Accent, format!("  {}:{}", site.file, site.line))
        .and(Tone::Dim, format!("  {}{}", site.access, who.unwrap_or_default()));
    let text =
        (!site.text.is_empty()).then(|| Line::of(Tone::Dim, "    │ ").and(Tone::Plain, &site.text));
    [place].into_iter().chain(text).collect()
}

/// `5`, or `(5, 2)`, with as many coordinates as any of `all` needs.
fn point(Dim([x, y, z]): Dim, all: impl Iterator<Item = Dim>) -> String {
    match all.filter_map(|Dim(coordinates)| coordinates.iter().rposition(|it| *it > 0)).max() {
        None | Some(0) => x.to_string(),
        Some(1) => format!("({x}, {y})"),
        Some(_) => format!("({x}, {y}, {z})"),
    }
}

/// What must be said even of a pass: that it was not wholly checked, or rests on something doubtful.
pub fn caveats(outcome: &Outcome) -> Vec<Line> {
    let line = |label, text: &str| Line::of(Tone::NOTABLE, label).and(Tone::Plain, text);
    let partial = outcome.coverage.filter(|coverage| !coverage.complete).map(
        |Coverage { blocks, total_blocks, .. }| {
            let total = text::count(total_blocks as usize, "block");
            line("partly checked: ", &format!("the time ran out after {blocks} of {total}"))
        },
    );
    let not_checked = outcome.not_checked.iter().map(|why| line("not checked: ", why));
    not_checked
        .chain(partial)
        .chain(outcome.notes.iter().map(|note| line("note: ", note)))
        .collect()
}
