//! Earlier runs, and what differs between them.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner};
use crate::present::styled::{Line, Tone};
use crate::text;
use crate::tui::state::{Pane, Reading};

/// From this width on, the list stands beside the detail rather than above it.
const ROOMY: u16 = 150;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let archive = &canvas.app.archive;
    let [list, detail] = if area.width >= ROOMY {
        Layout::horizontal([Constraint::Percentage(52), Constraint::Fill(1)]).areas(area)
    } else {
        Layout::vertical([
            Constraint::Length(
                (archive.runs.len().clamp(1, 100) as u16 + 2).min(area.height * 2 / 5),
            ),
            Constraint::Fill(1),
        ])
        .areas(area)
    };
    let title =
        Line::of(Tone::Strong, if archive.named.is_empty() { "History" } else { "Reports" });
    let count = archive.runs.iter().filter(|run| run.path().is_some()).count();
    let inner =
        canvas.pane(list, Some(Pane::Runs), title, Line::of(Tone::Dim, text::count(count, "run")));
    if archive.runs.is_empty() {
        canvas.empty(inner, "No run has been kept yet.");
    }
    canvas.list(inner, Pane::Runs, &archive.list, archive.cursor, archive.runs.len(), |index| {
        let Some(path) = archive.runs[index].path() else {
            return Line::of(Tone::Strong, format!("All {count} reports: the odd ones"))
                .and(Tone::Dim, "  Enter opens the first");
        };
        let pin = if archive.pinned.as_ref() == Some(path) { "pinned " } else { "" };
        let caption = archive.captions.get(path).cloned();
        Line::of(Tone::NOTABLE, pin).join(caption.unwrap_or_else(|| Line::of(Tone::Dim, "…")))
    });

    let (title, note) = match archive.shown.as_ref().map(|(reading, _)| reading) {
        Some(Reading::One(path)) => {
            ("Summary", path.file_name().unwrap_or_default().display().to_string())
        }
        Some(Reading::Two(..)) => ("Changes since the pinned run", String::new()),
        Some(Reading::All(_)) => ("Devices that behave alike", String::new()),
        None => ("", String::new()),
    };
    let busy = if archive.is_waiting { format!(" {}", spinner()) } else { String::new() };
    let inner = canvas.pane(
        detail,
        Some(Pane::Report),
        Line::of(Tone::Strong, title).and(Tone::Accent, busy),
        Line::of(Tone::Dim, note),
    );
    let lines = archive.shown.as_ref().map_or(&[][..], |(_, lines)| lines);
    let window = archive.detail.window(lines.len(), inner.height.into());
    canvas.scrollbar(inner, &window, lines.len());
    canvas.lines(inner, lines[window].iter().cloned());
}
