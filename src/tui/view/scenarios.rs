//! The layout of the Scenarios tab, and its list of scenarios.

use ratatui::layout::{Constraint, Layout, Rect};

use super::canvas::{Canvas, spinner, spread};
use super::{causes, chrome, grid, picker, result};
use crate::present::styled::{Line, Tone};
use crate::tui::state::{GridStyle, ListEntry, Pane, ScenarioList, Scroll, Sheet};
use crate::{present, text};

/// Below this width, the list is shown only while it has the focus.
const WIDE: u16 = 110;
/// In a narrow window, a list of up to this many scenarios goes above the grid instead of beside it.
const SHORT_LIST: usize = 3;
/// The rows that a result should have. On a tall screen, the grid may have all the others.
const RESULT_HEIGHT: u16 = 15;

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let app = canvas.app;
    let scenarios = &app.scenarios;
    let has_focus = app.pane() == Pane::Scenarios;
    let beside = |width| Layout::horizontal([Constraint::Length(width), Constraint::Fill(1)]);
    let layout = match area.width {
        _ if !app.panes().contains(&Pane::Scenarios) => beside(0),
        150.. => beside(42),
        WIDE.. => beside(34),
        _ if !has_focus => beside(0),
        _ if scenarios.entries.len() <= SHORT_LIST => Layout::vertical([
            Constraint::Length(scenarios.entries.len() as u16 + 2),
            Constraint::Fill(1),
        ]),
        width => beside(32.min(width / 2)),
    };
    let [list, rest] = layout.areas(area);
    if !list.is_empty() {
        draw_list(canvas, list, scenarios);
    }
    if let Some(kernels) = app.picker.as_ref().filter(|_| app.is_picker_shown()) {
        return picker::draw(canvas, rest, kernels);
    }

    let is_map = scenarios.style == GridStyle::Map && scenarios.causes.is_none();
    // A map is for seeing everything, so it leaves a result only its first lines.
    let kept = if is_map { (rest.height / 5).clamp(4, 7) } else { RESULT_HEIGHT };
    let most = match app.pane() {
        Pane::Result => rest.height / 4,
        _ => (rest.height * 11 / 20).max(rest.height.saturating_sub(kept)),
    };
    let top = Rect { height: most.max(6).min(rest.height), ..rest };
    let used = match &scenarios.causes {
        Some(list) => causes::draw(canvas, top, list),
        None => grid::draw(canvas, top),
    };
    result::draw(canvas, Rect { y: rest.y + used, height: rest.height - used, ..rest });
}

fn draw_list(canvas: &mut Canvas<'_, '_>, area: Rect, scenarios: &ScenarioList) {
    let title = Line::of(Tone::Strong, "Scenarios")
        .and(Tone::BAD, if scenarios.failures_only { " failures only" } else { "" });
    let inner = canvas.pane(area, Some(Pane::Scenarios), title, chrome::filter_note(canvas.app));
    let count = scenarios.entries.len();

    // The legend may make a long list scroll, but the summary only gets rows that are left over.
    let legend = present::result::symbols(&scenarios.tally(), inner.width.into());
    let legend_height =
        if usize::from(inner.height) > count.min(8) + legend.len() { legend.len() } else { 0 };
    let summary =
        Vec::from_iter(scenarios.sheet().map(|it| Line::of(Tone::Dim, &it.scenario.summary)));
    let summary_height = usize::from(inner.height)
        .saturating_sub(count + 1 + legend_height)
        .min(canvas.height_of(&summary, inner.width).into());
    let [list, summary_area, legend_area] = Layout::vertical([
        Constraint::Fill(1),
        Constraint::Length(summary_height as u16),
        Constraint::Length(legend_height as u16),
    ])
    .areas(inner);
    canvas.text(summary_area, &summary, &Scroll::default());
    canvas.lines(legend_area, legend);

    let item = |index: usize| match scenarios.entries[index] {
        ListEntry::Sheet(sheet) => {
            let sheet = &scenarios.sheets[sheet];
            let name = Line::of(Tone::Accent, if sheet.marks > 0 { "•" } else { "" })
                .and(Tone::Plain, &sheet.scenario.name);
            let room = usize::from(inner.width).saturating_sub(name.width() + 1);
            spread(name, counts(sheet, &scenarios.devices, room), inner.width)
        }
        ListEntry::Broken(file) => {
            let name = scenarios.broken[file].path.file_stem().unwrap_or_default().display();
            spread(Line::plain(name), Line::of(Tone::BAD, "! bad file"), inner.width)
        }
    };
    canvas.list(list, Pane::Scenarios, &scenarios.list, scenarios.cursor, count, item);
}

fn counts(sheet: &Sheet, devices: &[usize], room: usize) -> Line {
    let busy =
        Line::of(Tone::Accent, if sheet.is_busy() { spinner().to_string() } else { String::new() });
    match sheet.tally(devices) {
        _ if sheet.problem.is_some() => Line::of(Tone::BAD, "! bad save"),
        tally if tally.total() == 0 => {
            busy.and(Tone::Dim, format!(" {}", text::count(sheet.listed_count, "case")))
        }
        tally => busy.join(present::result::counts(&tally, room.saturating_sub(1))),
    }
}
