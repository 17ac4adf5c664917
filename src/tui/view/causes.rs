//! The causes of the cases that did not pass, each with what its cases have in common.

use itertools::Itertools;
use ratatui::layout::Rect;

use super::canvas::{Canvas, Corner, key_hints};
use super::chrome;
use crate::present::result;
use crate::present::styled::{Line, Tone};
use crate::text;
use crate::tui::state::{App, CauseGroup, CauseList, MouseTarget, Pane, describe_cause};

/// A cause, and below it where it occurs.
const LINES_EACH: usize = 2;
/// The room for the status and the number of cases.
const INDENT: usize = 24;
/// An axis is named only if the cases have at most this many of its values.
const MOST_VALUES: usize = 3;

/// Draws at the top of `area`, and returns how many of its rows that took.
pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect, causes: &CauseList) -> u16 {
    let app = canvas.app;
    let groups = &causes.groups;
    let needed = (groups.len() * LINES_EACH).clamp(1, 1000) as u16 + 2;
    let area = Rect { height: needed.min(area.height), ..area };
    let cases = text::count(groups.iter().map(|group| group.cells.len()).sum(), "case");
    let title = Line::of(Tone::Strong, text::count(groups.len(), "cause"))
        .and(Tone::Dim, format!("  of {cases} that did not pass"));
    let inner = canvas.pane(area, Some(Pane::Causes), title, chrome::narrowing_note(app));
    canvas.corner(area, Corner::TopRight, key_hints([("w", "back to the grid")]));
    if groups.is_empty() {
        canvas.empty(inner, "No listed case has failed, been skipped or shown a quirk.");
        return area.height;
    }
    let position = format!("case {} of {}", causes.example + 1, causes.cells().len());
    let keys = key_hints([("← →", position.as_str()), ("Enter", "rerun all")]);
    canvas.corner(area, Corner::BottomLeft, keys);

    let fitting = (usize::from(inner.height) / LINES_EACH).max(1);
    let window = causes.scroll.follow(causes.cursor, groups.len(), fitting);
    canvas.scrollbar(inner, &window, groups.len());
    let counts = groups.iter().map(|group| count(group).width() + 2).max().unwrap_or(0).min(INDENT);
    for (mut rows, index) in inner.rows().chunks(LINES_EACH).into_iter().zip(window) {
        let group = &groups[index];
        let (sheet, cell_id) = group.cells[0];
        let result = app.scenarios.sheets[sheet].cell(cell_id).result.as_deref();
        let cause = count(group)
            .padded(counts)
            .and(Tone::Plain, result.map(|it| describe_cause(&it.outcome)).unwrap_or_default());
        let lines = [cause, in_common(app, group).indented(counts)];
        for (number, (line, row)) in lines.into_iter().zip(&mut rows).enumerate() {
            canvas.line(row, line);
            canvas.hit(row, MouseTarget::Item(Pane::Causes, index));
            if index == causes.cursor && number == 0 {
                canvas.cursor(row, Pane::Causes, Tone::Accent);
            }
        }
    }
    area.height
}

/// `▲ quirk ×104`.
fn count(group: &CauseGroup) -> Line {
    result::status(group.status).and(Tone::Strong, format!(" ×{}", group.cells.len()))
}

/// The scenarios that have this cause, and the few devices and values that it is confined to.
fn in_common(app: &App, CauseGroup { cells, .. }: &CauseGroup) -> Line {
    let scenarios = &app.scenarios;
    let sheets = cells.iter().map(|(sheet, _)| *sheet).dedup().collect_vec();
    let names = sheets.iter().map(|sheet| &scenarios.sheets[*sheet].scenario.name).join(", ");
    let mut parts = vec![Line::of(Tone::Dim, "in ").and(Tone::Accent, names)];
    let mut add = |name: &str, values: Vec<String>| {
        parts.push(Line::of(Tone::Dim, format!("{name} ")).and(Tone::Accent, values.join(", ")));
    };

    if let Some(devices) = few(cells.iter().map(|(_, it)| it.device), scenarios.devices.len()) {
        add("only on", devices.iter().map(|it| app.device_list.members[*it].label()).collect());
    }
    if let [sheet] = sheets[..] {
        let scenario = &scenarios.sheets[sheet].scenario;
        for (index, axis) in scenario.axes.iter().enumerate() {
            let (stride, size) = (scenario.stride(index), axis.values.len());
            if let Some(values) = few(cells.iter().map(|(_, it)| it.case / stride % size), size) {
                add(&axis.name, values.iter().map(|it| axis.values[*it].to_string()).collect());
            }
        }
    }
    Line::separated(parts, " · ")
}

/// The distinct values in order, if they are few and not all of the `possible` ones.
fn few(values: impl Iterator<Item = usize>, possible: usize) -> Option<Vec<usize>> {
    let mut distinct = Vec::new();
    for value in values {
        if !distinct.contains(&value) {
            distinct.push(value);
            if distinct.len() > MOST_VALUES || distinct.len() >= possible {
                return None;
            }
        }
    }
    distinct.sort_unstable();
    Some(distinct)
}
