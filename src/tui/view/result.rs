//! The case under the cursor: what became of it, and its kernel.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, Corner, key_hints, spinner};
use crate::engine::Stage;
use crate::execute::{Outcome, Status};
use crate::present::styled::{Line, Tone, paragraph};
use crate::present::{resources, result, steps};
use crate::report::LastStatus;
use crate::tui::state::{Activity, Cell, ListedDevice, Pane, Scroll};

const KERNEL_WIDTH: u16 = 48;
/// From this width on, the kernel has a pane of its own.
const WIDE: u16 = KERNEL_WIDTH + 72;
/// The same for a case of steps, whose lanes need more.
const WIDE_FOR_STEPS: u16 = KERNEL_WIDTH + 96;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let (app, scenarios) = (canvas.app, &canvas.app.scenarios);
    if let Some(problem) = scenarios.problem() {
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
        return canvas.text(inner, &lines, &scenarios.detail);
    }
    let Some((sheet, case)) = scenarios.sheet().zip(scenarios.case()) else {
        canvas.pane(area, Some(Pane::Result), Line::default(), Line::default());
        return;
    };
    let cell = sheet.cell(sheet.grid.cursor);
    let outcome = cell.result.as_ref().map(|result| &result.outcome);
    let kernels = case.kernels();
    let recipe = &sheet.scenario.recipe;
    // A report from elsewhere has results, but not their scenarios.
    let has_steps = (recipe.launch.is_none() && !recipe.steps.is_empty())
        || outcome.is_some_and(|it| !it.steps.is_empty());
    let has_kernel = !kernels.is_empty() || outcome.is_some_and(|it| it.kernel.is_some());
    let has_side = has_kernel && area.width >= if has_steps { WIDE_FOR_STEPS } else { WIDE };
    let side_width = if has_side { KERNEL_WIDTH } else { 0 };
    let [main, side] =
        Layout::horizontal([Constraint::Fill(1), Constraint::Length(side_width)]).areas(area);

    // The grid's title names the scenario, but the list of causes has no such title.
    let id = cell.result.as_ref().map_or_else(|| case.id(), |it| it.id.clone()).replace('/', " ");
    let variant = id.split_once(' ').filter(|_| scenarios.causes.is_none());
    let name = Line::of(Tone::Strong, variant.map_or(&*id, |(_, variant)| variant));
    let device = app.device_list.members.get(sheet.grid.cursor.device);
    let note = Line::of(Tone::Dim, device.map(ListedDevice::label).unwrap_or_default());
    let is_name_cut = name.width() + 4 > main.width.into();
    let title = if is_name_cut { Line::of(Tone::Strong, "Case") } else { name.clone() };
    let inner = canvas.pane(main, Some(Pane::Result), title, note);
    canvas.corner(
        main,
        Corner::BottomLeft,
        keys(outcome.filter(|_| device.is_some_and(ListedDevice::is_here))),
    );

    let mut lines = Vec::from_iter(is_name_cut.then_some(name));
    lines.extend(verdict(
        cell,
        &sheet.scenario.summary,
        app.changed_from(sheet, sheet.grid.cursor),
    ));
    if let Some(outcome) = outcome {
        lines.extend(details(canvas, inner, &lines, outcome));
    }
    let kernel_title = match (&kernels[..], outcome.map_or(0, |it| it.kernels.len())) {
        (_, count @ 2..) => format!("{count} kernels"),
        ([only], _) => only.clone(),
        ([], _) => "Kernel".into(),
        ([first, ..], _) if outcome.is_some_and(|it| it.kernel.is_some()) => first.clone(),
        (all, _) => format!("{} kernels", all.len()),
    };
    let kernel_title = Line::of(Tone::Strong, kernel_title);
    if has_side {
        let note = Line::of(Tone::Dim, "press ").join(key_hints([("3", "for the instructions")]));
        let side = canvas.pane(side, None, kernel_title, note);
        match &kernel(cell, side.width)[..] {
            [] if outcome.is_some() => {
                canvas.empty(side, "The case ended before its kernel was loaded.")
            }
            [] => canvas.empty(side, "The runtime describes the kernel when a case has run."),
            kernel => canvas.text(side, kernel, &Scroll::default()),
        }
    } else if let kernel @ [_, ..] = &kernel(cell, inner.width)[..] {
        lines.extend([Line::default(), kernel_title]);
        lines.extend_from_slice(kernel);
    }
    lines.dedup_by(|next, last| next.width() == 0 && last.width() == 0);
    canvas.text(inner, &lines, &scenarios.detail);
}

/// What the user is likely to do next about a case that went wrong.
fn keys(outcome: Option<&Outcome>) -> Line {
    match outcome.filter(|it| it.status.is_failure() || it.status == Status::Quirk) {
        Some(outcome) if !outcome.findings.is_empty() => key_hints([("o", "edit at the finding")]),
        Some(_) => key_hints([("S", "save a reproducer")]),
        None => Line::default(),
    }
}

fn verdict(cell: &Cell, summary: &str, earlier: Option<LastStatus>) -> Vec<Line> {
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
        result::verdict(outcome)
            .and(Tone::NOTABLE, format!("  {age}"))
            .join(result::measures(outcome))
    });
    // Rows are scarce, so a reason that stands under its step is not given here as well.
    let is_under_step = outcome
        .decisive_step()
        .is_some_and(|step| outcome.steps[step].reason.starts_with(&outcome.reason));
    let reason =
        (!outcome.reason.is_empty() && !is_under_step && !result::is_reason_a_finding(outcome))
            .then(|| Line::plain(result::reason(outcome)));
    let change = earlier.map(|LastStatus { status, runtime }| {
        let release =
            runtime.map(|version| format!(", on another release of the runtime ({version})"));
        Line::of(Tone::Accent, "Δ last time: ")
            .join(result::status(status))
            .and(Tone::Plain, release.unwrap_or_default())
    });
    let expectation = cell.result.as_deref().and_then(result::expectation);
    [status]
        .into_iter()
        .chain(reason)
        .chain(change)
        .chain(expectation)
        .chain([Line::default()])
        .collect()
}

/// The rest of a result, to go below the lines `above`. If the failing step would be out of view, only those near it come
/// first, and the whole list comes last.
fn details(canvas: &Canvas<'_, '_>, area: Rect, above: &[Line], outcome: &Outcome) -> Vec<Line> {
    let width = usize::from(area.width);
    if outcome.decisive_step().is_none() {
        return result::full_details(outcome, width);
    }
    let hint = result::hint(outcome).map_or(0, |hint| canvas.height_of(&[hint], area.width) + 1);
    let room = area.height.saturating_sub(canvas.height_of(above, area.width)).saturating_sub(hint);
    let near = steps::listing(outcome, width, room.into());
    let mut lines = result::details_around(near.lines, outcome, width);
    if !near.is_complete {
        lines.extend([Line::default(), Line::of(Tone::Strong, "All steps")]);
        lines.extend(steps::listing(outcome, width, steps::MOST_STEPS).lines);
    }
    lines
}

fn kernel(cell: &Cell, width: u16) -> Vec<Line> {
    match (cell.activity, &cell.result) {
        (Activity::Running(Stage::Trying(shared)), _) => {
            resources::shared_memory(shared, width.into())
        }
        (_, Some(finished)) => resources::of_case(&finished.outcome, width.into()),
        (_, None) => Vec::new(),
    }
}
