//! A source's kernels, above the scenario that would be written for the one under the cursor.

use itertools::Itertools;
use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, key_hints, spread};
use crate::present::styled::{Line, Tone};
use crate::tui::state::{Pane, Picker};

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect, picker: &Picker) {
    let kernels = picker.kernels();
    let height = (kernels.len().min(100) as u16 + 2).min(area.height / 2);
    let [list, draft] =
        Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);

    let title =
        Line::of(Tone::Strong, "Kernels").and(Tone::Dim, format!("  {}", picker.scenario.name));
    let keys =
        key_hints([("Enter", "names its scenario, and runs it"), ("3", "shows its instructions")]);
    let inner = canvas.pane(list, Some(Pane::Grid), title, keys);
    canvas.list(inner, Pane::Grid, &picker.scroll, picker.cursor, kernels.len(), |index| {
        let kernel = &kernels[index];
        spread(Line::plain(&kernel.name), Line::of(Tone::Dim, &kernel.place), inner.width)
    });

    let title = Line::of(Tone::Strong, "Its scenario").and(Tone::Dim, "  not written yet");
    let inner = canvas.pane(draft, Some(Pane::Result), title, Line::default());
    let lines = picker.draft.lines().skip(1).map(highlight).collect_vec();
    canvas.text(inner, &lines, &canvas.app.scenarios.detail);
}

fn highlight(line: &str) -> Line {
    let (code, comment) = line.split_at(line.rfind(" # ").unwrap_or(line.len()));
    let tone = if comment.contains("guessed") { Tone::NOTABLE } else { Tone::Dim };
    Line::of(if code.starts_with('[') { Tone::Accent } else { Tone::Plain }, code)
        .and(tone, comment)
}
