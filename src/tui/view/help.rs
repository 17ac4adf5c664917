//! The keys of the current tab, and what its symbols mean.

use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::Clear;

use super::canvas::Canvas;
use crate::execute::Status;
use crate::present::result;
use crate::present::styled::{Line, Tone, table};
use crate::tui::keys::{self, Binding};
use crate::tui::state::{Scroll, Tab};

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect, scroll: &Scroll) {
    let row = |binding: &Binding| {
        vec![Line::of(Tone::Accent, binding.keys.join(" ")), Line::plain(binding.help)]
    };
    let mut rows: Vec<_> = keys::bindings(canvas.app.tab).map(row).collect();
    rows.extend(symbols(canvas.app.tab));
    let mut lines = table(rows);
    let widest = |lines: &[Line]| lines.iter().map(Line::width).max().unwrap_or(0);
    let (left, right) = lines.split_at(lines.len().div_ceil(2));
    if widest(left) + widest(right) + 8 <= area.width.into() {
        let beside = |(index, line): (usize, &Line)| {
            line.clone()
                .padded(widest(left) + 4)
                .join(right.get(index).cloned().unwrap_or_default())
        };
        lines = left.iter().enumerate().map(beside).collect();
    }
    let area = area.centered(
        Constraint::Length(widest(&lines) as u16 + 4),
        Constraint::Length(lines.len() as u16 + 2),
    );
    canvas.frame.render_widget(Clear, area);
    let inner = canvas.pane(
        area,
        None,
        Line::of(Tone::Strong, format!("Keys and symbols: {}", canvas.app.tab)),
        Line::of(Tone::Dim, "j k scroll · Esc closes"),
    );
    canvas.text(inner, &lines, scroll);
}

fn symbols(tab: Tab) -> Vec<Vec<Line>> {
    let status = |status, meaning| (result::status(status), meaning);
    let mark = |symbol, meaning| (Line::of(Tone::Accent, symbol), meaning);
    let symbols = match tab {
        Tab::Devices => vec![mark("●", "cases run on this device")],
        Tab::Kernel => vec![
            mark("▌", "a source line and its instructions"),
            mark("*", "a match of the search"),
            mark("~", "the same instruction with other operands"),
            mark("≠ < >", "another instruction, or on one side only"),
        ],
        _ => vec![
            status(Status::Pass, "every check held"),
            status(Status::Quirk, "unusual, but documented or a known bug"),
            status(Status::Skip, "cannot run on this device"),
            status(Status::Fail, "a check did not hold"),
            status(Status::Error, "did not compile, or a call failed"),
            status(Status::Crash, "the kernel faulted"),
            status(Status::Timeout, "ran for too long"),
            mark("Δ", "another status than last time"),
            mark("•", "marked"),
        ],
    };
    let rows = symbols.into_iter().map(|(symbol, meaning)| vec![symbol, Line::plain(meaning)]);
    [Vec::new()].into_iter().chain(rows).collect()
}
