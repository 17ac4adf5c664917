//! The keys of the current tab.

use ratatui::layout::{Constraint, Rect};
use ratatui::widgets::Clear;

use super::canvas::Canvas;
use crate::present::styled::{Line, Tone, table};
use crate::tui::keys::{self, Binding};
use crate::tui::state::Scroll;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect, scroll: &Scroll) {
    let row = |binding: &Binding| {
        vec![Line::of(Tone::Accent, binding.keys.join(" ")), Line::plain(binding.help)]
    };
    let mut lines = table(keys::bindings(canvas.app.tab).map(row).collect());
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
        Line::of(Tone::Strong, format!("Keys: {}", canvas.app.tab)),
        Line::of(Tone::Dim, "j k scroll · Esc closes"),
    );
    canvas.text(inner, &lines, scroll);
}
