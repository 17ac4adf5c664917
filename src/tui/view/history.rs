//! Earlier runs, and what differs between them.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner};
use crate::present::styled::{Line, Tone};
use crate::text;
use crate::tui::state::{Pane, ReportChoice};

/// From this width on, the list stands beside the detail rather than above it.
const ROOMY: u16 = 150;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let history = &canvas.app.history;
    let [list, detail] = if area.width >= ROOMY {
        Layout::horizontal([Constraint::Percentage(52), Constraint::Fill(1)]).areas(area)
    } else {
        Layout::vertical([
            Constraint::Length(
                (history.runs.len().clamp(1, 100) as u16 + 2).min(area.height * 2 / 5),
            ),
            Constraint::Fill(1),
        ])
        .areas(area)
    };
    let title =
        Line::of(Tone::Strong, if history.named.is_empty() { "History" } else { "Reports" });
    let count = history.runs.iter().filter(|run| run.path().is_some()).count();
    let inner =
        canvas.pane(list, Some(Pane::Runs), title, Line::of(Tone::Dim, text::count(count, "run")));
    if history.runs.is_empty() {
        canvas.empty(inner, "No run has been kept yet.");
    }
    canvas.list(inner, Pane::Runs, &history.list, history.cursor, history.runs.len(), |index| {
        let Some(path) = history.runs[index].path() else {
            return Line::of(Tone::Strong, format!("All {count} reports: the odd ones"))
                .and(Tone::Dim, "  Enter opens the first");
        };
        let pin = if history.pinned.as_ref() == Some(path) { "pinned " } else { "" };
        let caption = history.captions.get(path).cloned();
        Line::of(Tone::NOTABLE, pin).join(caption.unwrap_or_else(|| Line::of(Tone::Dim, "…")))
    });

    let (title, note) = match history.shown.as_ref().map(|(reading, _)| reading) {
        Some(ReportChoice::One(path)) => {
            ("Summary", path.file_name().unwrap_or_default().display().to_string())
        }
        Some(ReportChoice::Two(..)) => ("Changes since the pinned run", String::new()),
        Some(ReportChoice::All(_)) => ("Devices that behave alike", String::new()),
        None => ("", String::new()),
    };
    let busy = if history.is_waiting { format!(" {}", spinner()) } else { String::new() };
    let inner = canvas.pane(
        detail,
        Some(Pane::Report),
        Line::of(Tone::Strong, title).and(Tone::Accent, busy),
        Line::of(Tone::Dim, note),
    );
    let lines = history.shown.as_ref().map_or(&[][..], |(_, lines)| lines);
    let window = history.detail.window(lines.len(), inner.height.into());
    canvas.scrollbar(inner, &window, lines.len());
    canvas.lines(inner, lines[window].iter().cloned());
}
