//! The grid of a scenario's cases, as a table or as a map, in as many panels as fit side by side.

use std::ops::Range;

use itertools::Itertools;
use ratatui::layout::Rect;

use super::axes::AxisLabels;
use super::canvas::{Canvas, Corner, key_hints, spinner};
use super::chrome;
use super::columns::Columns;
use crate::execute::Status;
use crate::present::result;
use crate::present::styled::{Line, Tone};
use crate::tui::state::{
    Activity, Cell, CellId, Dimension, GridRow, GridStyle, MouseTarget, Pane, panels,
};

/// Row labels may always be this wide, and wider where they leave half of the pane.
const LABEL_WIDTH: usize = 24;
/// The room for a time and a reason beside a table's single column.
const REASON_WIDTH: usize = 40;
/// A line between two panels, and a space on each side.
const PANEL_GAP: usize = 3;
/// The columns and the rows that a pane's border takes.
const BORDER: (u16, u16) = (4, 2);

/// Draws at the top of `area`, and returns how many of its rows that took.
pub fn draw(canvas: &mut Canvas<'_, '_>, area: Rect) -> u16 {
    let app = canvas.app;
    let Some(sheet) = app.scenarios.sheet() else { return draw_empty(canvas, area) };
    let view = GridView::new(AxisLabels { app, sheet }, area);
    let height = (view.header_height + view.height) as u16 + BORDER.1;
    let area = Rect { height: height.min(area.height), ..area };
    let inner = canvas.pane(area, Some(Pane::Grid), view.title(), chrome::narrowing_note(app));

    let grid = &sheet.grid;
    let shown = if view.panels.len() > 1 {
        let shown = grid.panels.show(view.panels.clone(), grid.row, view.panel_count);
        grid.vertical.set_page(shown.iter().map(Range::len).sum());
        shown
    } else {
        grid.panels.show(view.panels.clone(), grid.row, 1);
        vec![grid.vertical.follow(grid.row, grid.rows.len(), view.height)]
    };
    let mut has_changes = false;
    for (index, rows) in shown.iter().enumerate() {
        let x = inner.x + (index * (view.panel_width + PANEL_GAP)) as u16;
        let panel = Rect { x, width: view.panel_width as u16, ..inner }.intersection(inner);
        if index > 0 {
            let rule = std::iter::repeat(Line::of(Tone::Dim, "│"));
            canvas.lines(Rect { x: x - 2, width: 1, ..inner }, rule);
        }
        has_changes |= view.draw_panel(canvas, panel, rows.clone());
    }
    let window = shown[0].start..shown[shown.len() - 1].end;
    canvas.scrollbar(inner, &window, grid.rows.len());
    let other_style = if view.is_map() { "table" } else { "map" };
    canvas.corner(area, Corner::TopRight, key_hints([("v", other_style), ("w", "causes")]));
    canvas.corner(area, Corner::BottomLeft, view.legend(has_changes));
    area.height
}

fn draw_empty(canvas: &mut Canvas<'_, '_>, area: Rect) -> u16 {
    let scenarios = &canvas.app.scenarios;
    let why = if scenarios.problem().is_some() {
        "This file cannot be read. Press e to edit it."
    } else if scenarios.sheets.is_empty() {
        "No report is open. Press 4, and Enter on one."
    } else if scenarios.failures_only {
        "Nothing listed has failed. Press f to list everything."
    } else {
        "No case matches the filter. Esc clears it."
    };
    let area = Rect { height: area.height.min(1 + BORDER.1), ..area };
    let note = chrome::narrowing_note(canvas.app);
    let inner = canvas.pane(area, Some(Pane::Grid), Line::of(Tone::Strong, "Cases"), note);
    canvas.empty(inner, why);
    area.height
}

/// A grid, measured for the room that it has.
struct GridView<'a> {
    labels: AxisLabels<'a>,
    columns: Columns<'a>,
    /// Where the cells start, after the rows' labels.
    indent: usize,
    header_height: usize,
    /// The dimensions that each line of a section's heading names.
    heading_lines: Vec<Vec<Dimension>>,
    /// The rows of every panel. A single panel scrolls by lines, and several scroll by panels.
    panels: Vec<Range<usize>>,
    /// How many panels are in view at once.
    panel_count: usize,
    panel_width: usize,
    /// The lines below the header.
    height: usize,
}

impl<'a> GridView<'a> {
    fn new(labels: AxisLabels<'a>, area: Rect) -> Self {
        let grid = &labels.sheet.grid;
        let width = usize::from(area.width.saturating_sub(BORDER.0));
        let label_width =
            grid.down.map_or(0, |down| labels.width(down).max(labels.name(down).len()));
        let has_sections = !grid.sections.is_empty();
        let indent =
            label_width.min(LABEL_WIDTH.max(width / 2)) + usize::from(has_sections) * 2 + 1;
        let header_height = if grid.across.is_empty() { 0 } else { 2 };
        let room = usize::from(area.height.saturating_sub(BORDER.1)).saturating_sub(header_height);
        let mut view = Self {
            labels,
            columns: Columns::new(labels, width.saturating_sub(indent)),
            indent,
            header_height,
            heading_lines: has_sections.then(|| grid.sections.clone()).into_iter().collect(),
            panels: std::iter::once(0..grid.rows.len()).collect(),
            panel_count: 1,
            panel_width: width,
            height: grid.rows.len().min(room),
        };
        if has_sections || grid.rows.len() > room {
            view.divide(width, room);
        }
        view
    }

    /// Puts panels side by side, if at least two fit.
    fn divide(&mut self, width: usize, room: usize) {
        const FEWEST_ROWS: usize = 3;
        let grid = &self.labels.sheet.grid;
        let heading_width =
            |it: &Dimension| self.labels.name(*it).len() + 1 + self.labels.width(*it);
        let headings = grid.sections.iter().map(|it| (*it, heading_width(it))).collect_vec();
        let cells =
            self.indent + self.columns.width() + usize::from(self.has_reasons()) * REASON_WIDTH;
        let narrowest = headings.iter().map(|(_, width)| *width).fold(cells, usize::max);
        let sections = sections(&grid.rows);
        let tallest = sections.iter().map(Range::len).max().unwrap_or(0);
        let mut most = (width + PANEL_GAP) / (narrowest + PANEL_GAP);
        if tallest + headings.len() <= room {
            most = most.min(sections.len());
        }
        // Narrower panels need more lines for a heading, so the most panels may not show the most rows.
        let width_of = |count: usize| (width + PANEL_GAP) / count - PANEL_GAP;
        let heading_of = |count| pack(&headings, width_of(count)).len();
        let rows_shown = |count: &usize| {
            let rows = tallest.min(room - heading_of(*count));
            count * room * rows / (rows + heading_of(*count)).max(1)
        };
        let counts = (2..=most).filter(|count| room >= 2 * heading_of(*count) + FEWEST_ROWS);
        let Some(count) = counts.max_by_key(rows_shown) else { return };
        let heading = heading_of(count);
        let split = |height| panels::split(&sections, heading, height);
        // To leave room for the result, use the smallest height that pushes no more panels out of view.
        let lowest = if tallest + heading <= room { tallest + heading } else { heading + 1 };
        let allowed = split(room).len().max(count);
        let heights = (lowest..room).collect_vec();
        let height = lowest + heights.partition_point(|it| split(*it).len() > allowed);
        let panels = split(height);
        if panels.len() > 1 {
            self.panels = panels;
            self.panel_count = count;
            self.panel_width = width_of(count);
            self.heading_lines = pack(&headings, self.panel_width);
            self.height = height;
        }
    }

    fn is_map(&self) -> bool {
        self.labels.app.scenarios.style == GridStyle::Map
    }

    /// A table with a single column has room to say more of each case.
    fn has_reasons(&self) -> bool {
        !self.is_map() && self.labels.sheet.grid.across.is_empty()
    }

    fn title(&self) -> Line {
        let AxisLabels { sheet, .. } = self.labels;
        let parts = [("down", sheet.grid.down.as_slice()), ("across", &sheet.grid.across)];
        let parts = parts.into_iter().filter(|(_, dimensions)| !dimensions.is_empty());
        let axes = parts.map(|(way, it)| format!("{} {way}", self.labels.names(it))).join(", ");
        let gap = if axes.is_empty() { "" } else { "  " };
        Line::of(Tone::Strong, &sheet.scenario.name).and(Tone::Dim, format!("{gap}{axes}"))
    }

    /// The scenario's counts with each symbol's meaning, and the other marks that are in view.
    fn legend(&self, has_changes: bool) -> Line {
        let AxisLabels { app, sheet } = self.labels;
        let tally = sheet.tally(&app.scenarios.devices);
        let is_partly_run = tally.total() < sheet.listed_count * app.scenarios.devices.len();
        let parts = [
            Some(result::legend(&tally)).filter(|_| tally.total() > 0),
            is_partly_run.then(|| Line::of(Tone::Dim, "· not run")),
            has_changes.then(|| Line::of(Tone::Accent, "Δ").and(Tone::Dim, " changed")),
        ];
        Line::separated(parts.into_iter().flatten(), "  ")
    }

    /// Returns whether it marked a cell as changed.
    fn draw_panel(&self, canvas: &mut Canvas<'_, '_>, area: Rect, rows: Range<usize>) -> bool {
        let grid = &self.labels.sheet.grid;
        let mut lines = area.rows();
        let header = self.columns.header(self.indent, area.width.into(), rows.contains(&grid.row));
        for (line, area) in header.into_iter().take(self.header_height).zip(&mut lines) {
            canvas.line(area, line);
        }
        let mut rows = grid.rows[rows].to_vec();
        // A section that began out of view repeats its heading. In a single panel, that covers a row.
        if let Some(GridRow::Cells(start)) =
            rows.first().copied().filter(|_| !grid.sections.is_empty())
        {
            if self.panels.len() > 1 {
                rows.insert(0, GridRow::Heading(start));
            } else if rows.len() > 1 {
                rows[0] = GridRow::Heading(start);
            }
        }
        let mut has_changes = false;
        for row in rows {
            match row {
                GridRow::Heading(start) => {
                    for (dimensions, area) in self.heading_lines.iter().zip(&mut lines) {
                        canvas.line(area, self.labels.describe(start, dimensions));
                    }
                }
                GridRow::Cells(start) => {
                    let Some(area) = lines.next() else { break };
                    has_changes |= self.draw_row(canvas, area, start);
                }
            }
        }
        has_changes
    }

    /// Returns whether it marked a cell as changed.
    fn draw_row(&self, canvas: &mut Canvas<'_, '_>, area: Rect, start: CellId) -> bool {
        let AxisLabels { app, sheet } = self.labels;
        let grid = &sheet.grid;
        let statuses = app.scenarios.statuses();
        let is_cursors = grid.rows.get(grid.row) == Some(&GridRow::Cells(start));
        let label = grid.down.map(|down| self.labels.value_of(start, down)).unwrap_or_default();
        let mut line = Line::of(if is_cursors { Tone::Strong } else { Tone::Plain }, label)
            .indented(usize::from(!grid.sections.is_empty()) * 2)
            .fitted(self.indent - 1)
            .padded(self.indent);

        let mut x = area.x + self.indent as u16;
        let mut cursor = None;
        let mut has_changes = false;
        for column in &self.columns.shown {
            let cell_id = grid.cell(start, column.number);
            let width = if self.is_map() { 1 } else { column.width as u16 };
            let place = Rect { x, width, ..area }.intersection(area);
            x += column.width as u16;
            if !sheet.shows(cell_id, statuses) {
                line = line.and(Tone::Plain, " ".repeat(column.width));
                continue;
            }
            let has_changed = !self.is_map() && app.changed_from(sheet, cell_id).is_some();
            let cell = sheet.cell(cell_id);
            let text = if self.is_map() { map_cell(cell) } else { table_cell(cell, has_changed) };
            line = line.join(text.fitted(column.width));
            has_changes |= has_changed;
            canvas.hit(place, MouseTarget::Cell(cell_id));
            cursor = cursor.or((cell_id == grid.cursor).then_some(place));
        }
        if let Some(result) = sheet.cell(start).result.as_ref().filter(|_| self.has_reasons()) {
            line = line
                .join(result::measures(&result.outcome).indented(1).padded(10))
                .and(Tone::Dim, format!(" {}", result.outcome.reason));
        }
        canvas.line(area, line);
        if let Some(place) = cursor {
            let status = sheet.cell(grid.cursor).status().filter(|it| *it != Status::Skip);
            let tone = status.map_or(Tone::Accent, Tone::Status);
            // A pointer beside a map's cell would cover its neighbour.
            if self.is_map() {
                canvas.highlight(place, tone);
            } else {
                canvas.cursor(place, Pane::Grid, tone);
            }
        }
        has_changes
    }
}

/// The rows of cells under each heading.
fn sections(rows: &[GridRow]) -> Vec<Range<usize>> {
    let mut start = 0;
    let mut sections = Vec::new();
    for end in rows.iter().positions(|row| matches!(row, GridRow::Heading(_))).chain([rows.len()]) {
        sections.extend((end > start).then_some(start..end));
        start = end + 1;
    }
    sections
}

/// Fills lines of `width` with the parts of a heading, each of which comes with its width.
fn pack(parts: &[(Dimension, usize)], width: usize) -> Vec<Vec<Dimension>> {
    let mut lines: Vec<Vec<_>> = Vec::new();
    let mut used = 0;
    for (dimension, part) in parts {
        match lines.last_mut().filter(|_| used + 2 + part <= width) {
            Some(line) => {
                line.push(*dimension);
                used += 2 + part;
            }
            None => {
                lines.push(vec![*dimension]);
                used = *part;
            }
        }
    }
    lines
}

fn table_cell(cell: &Cell, has_changed: bool) -> Line {
    let mark = match (cell.marked, has_changed) {
        (true, _) => "•",
        (false, true) => "Δ",
        (false, false) => " ",
    };
    Line::of(Tone::Accent, mark).join(match (cell.activity, cell.status()) {
        (Activity::Running(_), _) => Line::of(Tone::Accent, format!("{} running", spinner())),
        (Activity::Queued, _) => Line::of(Tone::Dim, "… queued"),
        (Activity::Idle, Some(status)) if cell.is_outdated => {
            Line::of(Tone::Dim, format!("was {status}"))
        }
        (Activity::Idle, Some(status)) => result::status(status),
        (Activity::Idle, None) => Line::of(Tone::Dim, "·"),
    })
}

fn map_cell(cell: &Cell) -> Line {
    match (cell.activity, cell.status()) {
        (Activity::Running(_), _) => Line::of(Tone::Accent, spinner()),
        (Activity::Queued, _) => Line::of(Tone::Dim, "…"),
        _ if cell.marked => Line::of(Tone::Accent, "•"),
        (_, Some(status)) if cell.is_outdated => Line::of(Tone::Dim, status.symbol()),
        (_, Some(status)) => Line::of(Tone::Status(status), status.symbol()),
        (_, None) => Line::of(Tone::Dim, "·"),
    }
}
