//! The doctor's findings.

use std::sync::Arc;

use super::styled::{Line, Tone};
use crate::device::Discovery;
use crate::doctor::{self, Chain, Link, LinkState};
use crate::execute::Status;

pub fn chains(chains: &[Chain]) -> Vec<Line> {
    let lines = |chain: &Chain| {
        let mut lines = vec![Line::of(Tone::Strong, chain.backend.title())];
        lines.extend(chain.links.iter().flat_map(link));
        lines
    };
    chains.iter().flat_map(lines).collect()
}

fn link(link: &Link) -> impl Iterator<Item = Line> {
    let status = match link.state {
        LinkState::Ok => Status::Pass,
        LinkState::Warning => Status::Quirk,
        LinkState::Broken => Status::Fail,
        LinkState::Absent => Status::Skip,
    };
    let line = Line::of(Tone::Status(status), format!("  {} {:<9}", status.symbol(), link.name))
        .and(Tone::Plain, format!(" {}", link.detail));
    let fix = link.fix.as_ref().map(|fix| Line::of(Tone::Accent, format!("    fix       {fix}")));
    [line].into_iter().chain(fix)
}

/// Why there are no devices, for a report: what is broken and its fix, or else what is absent.
pub fn diagnosis(discoveries: &[Arc<Discovery>]) -> Vec<String> {
    let links: Vec<_> = doctor::explain(discoveries).into_iter().flat_map(|it| it.links).collect();
    let is_broken = links.iter().any(|link| link.state == LinkState::Broken);
    let wanted = if is_broken { LinkState::Broken } else { LinkState::Absent };
    let lines =
        |link: Link| [link.detail].into_iter().chain(link.fix.map(|it| format!("fix: {it}")));
    links.into_iter().filter(|link| link.state == wanted).flat_map(lines).collect()
}

/// Why these backends have no devices.
pub fn why_absent(discoveries: &[Arc<Discovery>]) -> Vec<Line> {
    chains(&doctor::explain(discoveries))
}
