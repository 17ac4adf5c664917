//! The case under the cursor: what became of it, and its kernel.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner};
use crate::engine::Stage;
use crate::execute::Status;
use crate::present::result;
use crate::present::styled::{Line, Tone, paragraph};
use crate::tui::state::{Activity, Cell, Pane, Scroll};

const KERNEL_WIDTH: u16 = 48;
/// From this width on, the kernel has a pane of its own.
const ROOMY: u16 = 96;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let (app, board) = (canvas.app, &canvas.app.board);
    if let Some(problem) = board.problem() {
        let inner = canvas.pane(
            area,
            Some(Pane::Result),
            Line::of(Tone::BAD, "The file cannot be read"),
            Line::of(Tone::Dim, "e edits; saving tries again"),
        );
        let lines: Vec<_> = [Line::of(Tone::BAD, &problem.summary)]
            .into_iter()
            .chain(paragraph(Tone::Plain, &problem.excerpt))
            .collect();
        return canvas.text(inner, &lines, &board.detail);
    }
    let Some((sheet, case)) = board.sheet().zip(board.case()) else {
        canvas.pane(area, Some(Pane::Result), Line::default(), Line::default());
        return;
    };
    let cell = sheet.cell(sheet.grid.cursor);
    let side = if area.width >= ROOMY { KERNEL_WIDTH } else { 0 };
    let [main, side] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(side)]).areas(area);
    let device = app
        .fleet
        .members
        .get(sheet.grid.cursor.place)
        .map(|member| member.label())
        .unwrap_or_default();
    let id = case.id();
    let title = Line::of(
        Tone::Strong,
        id.split_once('/').map_or(id.clone(), |(_, variant)| variant.replace('/', " ")),
    );
    let inner = canvas.pane(main, Some(Pane::Result), title, Line::of(Tone::Dim, device));

    let mut lines = verdict(
        cell,
        &sheet.scenario.summary,
        app.changed_from(sheet, sheet.grid.cursor),
        inner.width,
    );
    let kernel_name = case.kernels().into_iter().next().unwrap_or_else(|| "Kernel".into());
    if side.width > 0 {
        let side = canvas.pane(
            side,
            None,
            Line::of(Tone::Strong, kernel_name),
            Line::of(Tone::Dim, "3 inspects"),
        );
        match &kernel(cell, side.width)[..] {
            [] => canvas.empty(side, "The runtime describes the kernel when a case has run."),
            kernel => canvas.text(side, kernel, &Scroll::default()),
        }
    } else if let kernel @ [_, ..] = &kernel(cell, inner.width)[..] {
        // In little room, what is wrong comes first; after a pass, the kernel says the most.
        let passed = cell.result.as_ref().is_none_or(|it| it.outcome.status == Status::Pass);
        let at = if passed { 1 } else { lines.len() };
        let gap = (!passed).then(Line::default);
        let title = Line::of(Tone::Strong, kernel_name);
        lines.splice(at..at, gap.into_iter().chain([title]).chain(kernel.iter().cloned()));
    }
    canvas.text(inner, &lines, &board.detail);
}

fn verdict(cell: &Cell, summary: &str, earlier: Option<Status>, width: u16) -> Vec<Line> {
    let busy = |what: String| Line::of(Tone::Accent, format!("{} {what}", spinner()));
    let activity = match cell.activity {
        Activity::Idle => None,
        Activity::Queued => Some(busy("compiling, or waiting its turn".into())),
        Activity::Running(Stage::Running(repeats)) if repeats.runs > 0 => {
            Some(busy(format!("run {}, {} failed so far", repeats.runs + 1, repeats.failures)))
        }
        Activity::Running(_) => Some(busy("running".into())),
    };
    let Some(outcome) = cell.result.as_ref().map(|result| &result.outcome) else {
        return vec![
            activity.unwrap_or_else(|| {
                Line::of(Tone::Dim, "Not run yet: r runs this case, a runs all.")
            }),
            Line::plain(summary),
        ];
    };
    let status = activity.unwrap_or_else(|| {
        let age = if cell.is_outdated { "before the last save  " } else { "" };
        result::status(outcome.status)
            .and(Tone::NOTABLE, format!("  {age}"))
            .join(result::measures(outcome))
    });
    let reason = (!outcome.reason.is_empty()).then(|| Line::plain(&outcome.reason));
    let change =
        earlier.map(|status| Line::of(Tone::Accent, "Δ last time: ").join(result::status(status)));
    let expectation = cell.result.as_deref().and_then(result::expectation);
    [status]
        .into_iter()
        .chain(reason)
        .chain(change)
        .chain(expectation)
        .chain([Line::default()])
        .chain(result::details(outcome, width.into()))
        .collect()
}

fn kernel(cell: &Cell, width: u16) -> Vec<Line> {
    match (cell.activity, &cell.result) {
        (Activity::Running(Stage::Trying(shared)), _) => {
            result::shared_section(shared, width.into())
        }
        (_, Some(finished)) => result::kernel(&finished.outcome, width.into()),
        (_, None) => Vec::new(),
    }
}
