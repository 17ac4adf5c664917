//! The grid of a scenario's cases.

use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;

use super::canvas::{Canvas, spinner};
use super::chrome;
use crate::execute::Status;
use crate::present::result;
use crate::present::styled::{Line, Tone};
use crate::tui::state::{
    Activity, App, Cell, CellId, Dimension, GridRow, MouseTarget, Pane, ScenarioList, Sheet,
};

/// A mark, a symbol, a space and the longest common status, and a gap.
const CELL_WIDTH: usize = 10;
const MAX_LABEL: usize = 24;
const HEADER_ROWS: u16 = 2;

/// The height at which the whole grid shows.
pub fn height(scenarios: &ScenarioList) -> u16 {
    let rows = scenarios.sheet().map_or(1, |sheet| {
        sheet.grid.rows.len().min(1000) as u16
            + if sheet.grid.across.is_some() { HEADER_ROWS } else { 0 }
    });
    rows + 2
}

pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) {
    let (app, scenarios) = (canvas.app, &canvas.app.scenarios);
    let Some(sheet) = scenarios.sheet() else {
        let inner = canvas.pane(
            area,
            Some(Pane::Grid),
            Line::of(Tone::Strong, "Cases"),
            chrome::filter_note(app),
        );
        return canvas.empty(
            inner,
            match () {
                () if scenarios.problem().is_some() => {
                    "This file cannot be read. Press e to edit it."
                }
                () if scenarios.failures_only => {
                    "Nothing listed has failed. Press f to list everything."
                }
                () => "No case matches the filter. Esc clears it.",
            },
        );
    };
    let view = View { app, sheet };
    let inner = canvas.pane(area, Some(Pane::Grid), view.title(), view.note());
    let grid = &sheet.grid;

    let labels = grid.down.map_or(0, |down| {
        (0..grid.size(down).min(256))
            .map(|position| view.label(down, position).chars().count())
            .max()
            .unwrap_or(0)
    });
    let gutter = labels.min(MAX_LABEL.max(usize::from(inner.width) / 2))
        + usize::from(!grid.sections.is_empty()) * 2
        + 1;
    let (shown, widths) = view.columns(usize::from(inner.width).saturating_sub(gutter));
    let header = if grid.across.is_some() { HEADER_ROWS.min(inner.height) } else { 0 };
    canvas.lines(Rect { height: header, ..inner }, view.header(gutter, &shown, &widths));

    let body = Rect { y: inner.y + header, height: inner.height - header, ..inner };
    let window = grid.vertical.follow(grid.row, grid.rows.len(), body.height.into());
    canvas.scrollbar(body, &window, grid.rows.len());
    for (area, row) in body.rows().zip(&grid.rows[window]) {
        let start = match *row {
            GridRow::Heading(cell_id) => {
                canvas.line(area, view.heading(cell_id));
                continue;
            }
            GridRow::Cells(start) => start,
        };
        let label = grid
            .down
            .map(|down| view.label(down, grid.position(start, grid.down)))
            .unwrap_or_default();
        let mut line = Line::plain(label)
            .indented(usize::from(!grid.sections.is_empty()) * 2)
            .fitted(gutter - 1)
            .padded(gutter);
        let mut cursor = None;
        for (column, width) in grid.columns[shown.clone()].iter().zip(&widths) {
            let cell_id = grid.cell(start, *column);
            let place = Rect { x: area.x + line.width() as u16, width: *width as u16, ..area }
                .intersection(area);
            let is_shown = sheet.shows(cell_id, scenarios.failures_only);
            line = line.join(
                if is_shown {
                    cell(sheet.cell(cell_id), app.changed_from(sheet, cell_id).is_some())
                } else {
                    Line::default()
                }
                .fitted(*width),
            );
            if is_shown {
                canvas.hit(place, MouseTarget::Cell(cell_id));
                cursor = cursor.or((cell_id == grid.cursor).then_some(place));
            }
        }
        // A single column leaves room to say more of each case.
        if let Some(result) = sheet.cell(start).result.as_ref().filter(|_| grid.across.is_none()) {
            line = line
                .join(result::measures(&result.outcome).indented(1).padded(10))
                .and(Tone::Dim, format!(" {}", result.outcome.reason));
        }
        canvas.line(area, line);
        let tone = sheet
            .cell(grid.cursor)
            .status()
            .filter(|status| *status != Status::Skip)
            .map_or(Tone::Accent, Tone::Status);
        cursor.into_iter().for_each(|place| canvas.cursor(place, Pane::Grid, tone));
    }
}

fn cell(cell: &Cell, has_changed: bool) -> Line {
    let mark = Line::of(
        Tone::Accent,
        if cell.marked {
            "•"
        } else if has_changed {
            "Δ"
        } else {
            " "
        },
    );
    mark.join(match (cell.activity, cell.status()) {
        (Activity::Running(_), _) => Line::of(Tone::Accent, format!("{} running", spinner())),
        (Activity::Queued, _) => Line::of(Tone::Dim, "… queued"),
        (Activity::Idle, Some(status)) if cell.is_outdated => {
            Line::of(Tone::Dim, format!("was {status}"))
        }
        (Activity::Idle, Some(status)) => result::status(status),
        (Activity::Idle, None) => Line::of(Tone::Dim, "·"),
    })
}

struct View<'a> {
    app: &'a App,
    sheet: &'a Sheet,
}

impl View<'_> {
    fn name(&self, dimension: Dimension) -> &str {
        match dimension {
            Dimension::Axis(axis) => &self.sheet.scenario.axes[axis].name,
            Dimension::Device => "device",
        }
    }

    fn label(&self, dimension: Dimension, position: usize) -> String {
        match dimension {
            Dimension::Axis(axis) => self.sheet.scenario.axes[axis].values[position].to_string(),
            Dimension::Device => {
                self.app.fleet.members[self.app.scenarios.devices[position]].label()
            }
        }
    }

    fn title(&self) -> Line {
        let axes = [self.sheet.grid.down, self.sheet.grid.across]
            .into_iter()
            .flatten()
            .map(|dimension| self.name(dimension))
            .join(" × ");
        Line::of(Tone::Strong, &self.sheet.scenario.name)
            .and(Tone::Dim, if axes.is_empty() { axes } else { format!("  {axes}") })
    }

    fn note(&self) -> Line {
        let scenarios = &self.app.scenarios;
        let marks: usize = scenarios.sheets.iter().map(|sheet| sheet.marks).sum();
        let is_paused = self.app.runs.is_paused && self.sheet.scenario.origin.is_on_disk();
        let notes = [
            is_paused.then(|| Line::of(Tone::NOTABLE, "rerun on save is paused")),
            (marks > 0).then(|| Line::of(Tone::Accent, format!("{marks} marked"))),
            scenarios.failures_only.then(|| Line::of(Tone::BAD, "failures only")),
            Some(chrome::filter_note(self.app)).filter(|note| note.width() > 0),
        ];
        notes
            .into_iter()
            .flatten()
            .reduce(|line, note| line.and(Tone::Dim, " · ").join(note))
            .unwrap_or_default()
    }

    fn heading(&self, cell_id: CellId) -> Line {
        let grid = &self.sheet.grid;
        let part = |line: Line, dimension: &Dimension| {
            let value = self.label(*dimension, grid.position(cell_id, Some(*dimension)));
            line.and(Tone::Dim, format!("{} ", self.name(*dimension)))
                .and(Tone::Accent, format!("{value}  "))
        };
        grid.sections.iter().fold(Line::default(), part)
    }

    /// A column's title in two rows, broken at a hyphen or a space if it is long.
    fn column_title(&self, column: usize) -> [String; 2] {
        let label =
            self.sheet.grid.across.map(|across| self.label(across, column)).unwrap_or_default();
        match label.find(' ').or_else(|| label.find('-')).filter(|_| label.len() >= CELL_WIDTH) {
            Some(at) => [label[..=at].to_owned(), label[at + 1..].to_owned()],
            None => [String::new(), label],
        }
    }

    /// The columns that fit in `room` with the cursor's among them, and their widths.
    fn columns(&self, room: usize) -> (Range<usize>, Vec<usize>) {
        let grid = &self.sheet.grid;
        let width = |index: usize| {
            self.column_title(grid.columns[index])
                .iter()
                .map(|part| part.chars().count() + 2)
                .fold(CELL_WIDTH, usize::max)
                .min(MAX_LABEL)
        };
        let fitting = |indices: &mut dyn Iterator<Item = usize>| {
            let mut used = 0;
            let fits = |index: &usize| {
                used += width(*index);
                used <= room
            };
            indices.take_while(fits).count().max(1)
        };
        let Some(cursor) = grid.columns.iter().position(|column| *column == grid.column()) else {
            return (0..0, Vec::new());
        };
        let earliest = cursor + 1 - fitting(&mut (0..=cursor).rev());
        let first = grid.horizontal.keep_within(
            earliest
                ..=cursor
                    .min(grid.columns.len() - fitting(&mut (0..grid.columns.len()).rev()))
                    .max(earliest),
        );
        let shown = first..first + fitting(&mut (first..grid.columns.len()));
        (shown.clone(), shown.map(width).collect())
    }

    fn header(&self, gutter: usize, shown: &Range<usize>, widths: &[usize]) -> [Line; 2] {
        let columns = &self.sheet.grid.columns;
        let more = [(shown.start > 0, "‹"), (shown.end < columns.len(), "›")]
            .map(|(hidden, arrow)| if hidden { arrow } else { "" })
            .concat();
        [0, 1].map(|row| {
            let start =
                Line::of(Tone::Accent, if row == 1 { more.as_str() } else { "" }).fitted(gutter);
            let title = |(column, width): (&usize, &usize)| {
                Line::of(Tone::Strong, &self.column_title(*column)[row]).indented(1).fitted(*width)
            };
            columns[shown.clone()].iter().zip(widths).map(title).fold(start, Line::join)
        })
    }
}
