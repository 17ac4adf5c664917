//! The doctor's findings.

use std::sync::Arc;

use super::styled::{Line, Tone};
use crate::device::Discovery;
use crate::doctor::{self, Chain, Link, State};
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
        State::Ok => Status::Pass,
        State::Warning => Status::Quirk,
        State::Broken => Status::Fail,
        State::Absent => Status::Skip,
    };
    let line = Line::of(Tone::Status(status), format!("  {} {:<9}", status.symbol(), link.name))
        .and(Tone::Plain, format!(" {}", link.detail));
    let fix = link.fix.as_ref().map(|fix| Line::of(Tone::Accent, format!("    fix       {fix}")));
    [line].into_iter().chain(fix)
}

/// Why these backends have no devices.
pub fn why_absent(discoveries: &[Arc<Discovery>]) -> Vec<Line> {
    chains(&doctor::explain(discoveries))
}
