//! A built file's kernels, beside its targets and the GPUs here.

use itertools::Itertools;
use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::Canvas;
use crate::inspect::Contents;
use crate::present::contents;
use crate::present::styled::{Line, Tone};
use crate::text;
use crate::tui::state::{App, KernelList, Pane};

/// Takes the top of `area`, and returns what is left for the kernel under the cursor.
pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect, list: &KernelList) -> Rect {
    let app = canvas.app;
    let has_focus = matches!(app.pane(), Pane::Kernels | Pane::Targets);
    let height = match (app.inspector.is_zoomed, has_focus) {
        (true, true) => area.height,
        (true, false) => return area,
        (false, _) => (list.kernels().len().clamp(6, 100) as u16 + 2).min(area.height * 2 / 5),
    };
    let [top, rest] =
        Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]).areas(area);
    let targets_width = match app.pane() {
        Pane::Targets if app.inspector.is_zoomed => area.width,
        _ if app.inspector.is_zoomed => 0,
        _ => (area.width / 2).min(56),
    };
    let [kernels, targets] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(targets_width)]).areas(top);
    draw_kernels(canvas, kernels, list);

    let title = Line::of(Tone::Strong, "Targets");
    let inner = canvas.pane(targets, Some(Pane::Targets), title, Line::default());
    let lines = list.contents.iter().flat_map(|contents| target_lines(app, contents)).collect_vec();
    canvas.text(inner, &lines, &app.inspector.targets_scroll);
    rest
}

fn draw_kernels(canvas: &mut Canvas<'_, '_>, area: Rect, list: &KernelList) {
    let filter = &canvas.app.inspector.kernel_filter;
    let title =
        Line::of(Tone::Strong, "Kernels").and(Tone::Dim, format!("  {}", list.scenario.name));
    let count = text::count(list.kernels().len(), "kernel");
    let note = if filter.is_empty() {
        Line::of(Tone::Dim, count)
    } else {
        Line::of(Tone::Accent, format!("/{}", filter.text()))
            .and(Tone::Dim, format!(" {} of {count}", list.rows.len()))
    };
    let inner = canvas.pane(area, Some(Pane::Kernels), title, note);
    match &list.contents {
        Err(error) => canvas.empty(inner, error),
        Ok(_) if list.kernels().is_empty() => canvas.empty(inner, "This file has no kernel."),
        Ok(_) if list.rows.is_empty() => canvas.empty(inner, "No kernel's name has those words."),
        Ok(Contents { kernels, .. }) => {
            let name = |row: usize| Line::plain(&kernels[list.rows[row]].name);
            canvas.list(inner, Pane::Kernels, &list.scroll, list.cursor, list.rows.len(), name);
        }
    }
}

fn target_lines(app: &App, contents: &Contents) -> Vec<Line> {
    let mut lines = Vec::new();
    for gpu in app.device_list.gpus().map(|member| &member.info).unique_by(|gpu| gpu.target()) {
        let (label, target) = (format!("{} {}", gpu.id, gpu.arch), gpu.target());
        lines.extend(contents::coverage(&label, &target, &contents.coverage(&target)));
    }
    lines.extend(contents::targets(&contents.targets));
    lines
}
