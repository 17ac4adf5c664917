//! The list of scenarios, and the layout of their tab.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner, spread};
use super::{chrome, grid, picker, result};
use crate::present;
use crate::present::styled::{Line, Tone};
use crate::tui::state::{ListEntry, Pane, ScenarioList, Scroll, Sheet};

/// Below this width, the list is there only while it has the focus.
const ROOMY: u16 = 110;
/// The rows that a result needs; on a tall screen, the grid may have all the others.
const RESULT_HEIGHT: u16 = 15;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let (scenarios, pane) = (&canvas.app.scenarios, canvas.app.pane());
    let list_width = match area.width {
        150.. => 42,
        ROOMY.. => 34,
        _ if pane == Pane::Scenarios => 32.min(area.width / 2),
        _ => 0,
    };
    let [list, rest] =
        Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]).areas(area);
    if list_width > 0 {
        draw_list(canvas, list, scenarios);
    }
    if let Some(kernels) = canvas.app.picker.as_ref().filter(|_| scenarios.problem().is_none()) {
        return picker::draw(canvas, rest, kernels);
    }
    let share = match pane {
        Pane::Result => rest.height / 4,
        _ => (rest.height * 11 / 20).max(rest.height.saturating_sub(RESULT_HEIGHT)),
    };
    let [cases, detail] = Layout::vertical([
        Constraint::Length(grid::height(scenarios).min(share.max(6))),
        Constraint::Fill(1),
    ])
    .areas(rest);
    grid::draw(canvas, cases);
    result::draw(canvas, detail);
}

fn draw_list(canvas: &mut Canvas<'_, '_>, area: Rect, scenarios: &ScenarioList) {
    let title = Line::of(Tone::Strong, "Scenarios")
        .and(Tone::BAD, if scenarios.failures_only { " failures only" } else { "" });
    let inner = canvas.pane(area, Some(Pane::Scenarios), title, chrome::filter_note(canvas.app));
    let about: Vec<_> = scenarios
        .sheet()
        .map(|sheet| Line::of(Tone::Dim, &sheet.scenario.summary))
        .into_iter()
        .collect();
    let spare = usize::from(inner.height)
        .saturating_sub(scenarios.entries.len() + 1)
        .min(canvas.height_of(&about, inner.width).into());
    let [list, summary] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(spare as u16)]).areas(inner);
    canvas.text(summary, &about, &Scroll::default());
    canvas.list(
        list,
        Pane::Scenarios,
        &scenarios.list,
        scenarios.cursor,
        scenarios.entries.len(),
        |index| match scenarios.entries[index] {
            ListEntry::Sheet(sheet) => {
                let sheet = &scenarios.sheets[sheet];
                let name = Line::of(Tone::Accent, if sheet.marks > 0 { "•" } else { "" })
                    .and(Tone::Plain, &sheet.scenario.name);
                let room = usize::from(inner.width).saturating_sub(name.width() + 1);
                spread(name, counts(sheet, &scenarios.devices, room), inner.width)
            }
            ListEntry::Broken(file) => {
                let name = Line::plain(
                    scenarios.broken[file].path.file_stem().unwrap_or_default().display(),
                );
                spread(name, Line::of(Tone::BAD, "! bad file"), inner.width)
            }
        },
    );
}

fn counts(sheet: &Sheet, devices: &[usize], room: usize) -> Line {
    let busy =
        Line::of(Tone::Accent, if sheet.is_busy() { spinner().to_string() } else { String::new() });
    match sheet.tally(devices) {
        _ if sheet.problem.is_some() => Line::of(Tone::BAD, "! bad save"),
        tally if tally.total() == 0 => busy.and(Tone::Dim, format!(" {}", sheet.listed_count)),
        tally => busy.join(present::result::counts(&tally, room.saturating_sub(1))),
    }
}
