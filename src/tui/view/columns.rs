//! The columns of a grid: which are in view, how wide each is, and the two lines above them.

use std::ops::Range;

use itertools::Itertools;

use super::axes::AxisLabels;
use crate::present::styled::{Line, Tone};
use crate::tui::state::{CellId, Grid, GridStyle};

/// A mark, a symbol, a space, the longest common status and a gap.
const TABLE_CELL: usize = 10;
const WIDEST_TITLE: usize = 24;

pub struct Column {
    /// Its number among all of the grid's columns.
    pub number: usize,
    pub width: usize,
}

pub struct Columns<'a> {
    labels: AxisLabels<'a>,
    pub shown: Vec<Column>,
    /// Arrows towards the columns that are out of view.
    arrows: String,
}

impl<'a> Columns<'a> {
    /// The columns that fit in `room`, with the cursor's among them.
    pub fn new(labels: AxisLabels<'a>, room: usize) -> Self {
        let grid = &labels.sheet.grid;
        let map_widths =
            (labels.app.scenarios.style == GridStyle::Map).then(|| map_widths(labels, room));
        let width = |index: usize| match &map_widths {
            Some(widths) => widths[index],
            None => table_width(labels, grid.columns[index]),
        };
        let range = in_view(grid, room, width);
        let arrows = [(range.start > 0, "‹"), (range.end < grid.columns.len(), "›")]
            .map(|(is_hidden, arrow)| if is_hidden { arrow } else { "" })
            .concat();
        let column = |index| Column { number: grid.columns[index], width: width(index) };
        Self { labels, shown: range.map(column).collect(), arrows }
    }

    pub fn width(&self) -> usize {
        self.shown.iter().map(|column| column.width).sum()
    }

    /// The two lines above a panel that is `width` wide, and whose cells start at `indent`.
    pub fn header(&self, indent: usize, width: usize, has_cursor: bool) -> [Line; 2] {
        let grid = &self.labels.sheet.grid;
        let arrows = Line::of(Tone::Accent, &self.arrows).fitted(indent);
        if self.labels.app.scenarios.style == GridStyle::Map {
            return [arrows.join(self.group_titles()), self.pointer(indent, width, has_cursor)];
        }
        let [upper, lower] = [0, 1].map(|row| {
            let title = |column: &Column| {
                let title = &table_title(self.labels, column.number)[row];
                Line::of(Tone::Strong, title).indented(1).fitted(column.width)
            };
            self.shown.iter().map(title).fold(Line::default(), Line::join)
        });
        // Values such as 1 and 64 mean little without their axes' names.
        let is_upper_free = upper.to_string().trim().is_empty();
        let across = Line::of(Tone::Dim, self.labels.names(&grid.across)).indented(1);
        let down = grid.down.as_ref().filter(|_| grid.sections.is_empty());
        let down = Line::of(Tone::Dim, self.labels.names(down)).fitted(indent);
        [arrows.join(if is_upper_free { across } else { upper }), down.join(lower)]
    }

    /// The outermost dimension's values, each above its group of cells.
    fn group_titles(&self) -> Line {
        let is_nested = self.labels.sheet.grid.across.len() > 1;
        let mut line = Line::default();
        let mut x = 0;
        for (value, group) in &self.shown.iter().chunk_by(|it| outer_value(self.labels, it.number))
        {
            let width: usize = group.map(|column| column.width).sum();
            let title = Line::of(Tone::Strong, value);
            // Single cells have no room for a title each, so some go without, as on a ruler.
            if is_nested {
                line = line.padded(x).join(title.clipped(width.saturating_sub(1)));
            } else if x == 0 || line.width() < x {
                line = line.padded(x).join(title);
            }
            x += width;
        }
        line
    }

    /// A map has no room to name every column, so this names the cursor's.
    fn pointer(&self, indent: usize, width: usize, has_cursor: bool) -> Line {
        let grid = &self.labels.sheet.grid;
        let inner = grid.across.get(1..).unwrap_or_default();
        if !has_cursor {
            return Line::of(Tone::Dim, self.labels.names(inner)).indented(indent);
        }
        let before = self.shown.iter().take_while(|column| column.number != grid.column());
        let x = indent + before.map(|column| column.width).sum::<usize>();
        let values =
            self.labels.describe(grid.cursor, if inner.is_empty() { &grid.across } else { inner });
        if x + 2 + values.width() > width && x > width / 2 {
            let values = values.clipped(x - 1);
            let start = x - 1 - values.width();
            values.indented(start).and(Tone::Accent, " ▾")
        } else {
            Line::of(Tone::Accent, "▾ ").indented(x).join(values)
        }
    }
}

/// The value that a column has in the outermost dimension across.
fn outer_value(labels: AxisLabels<'_>, column: usize) -> String {
    let grid = &labels.sheet.grid;
    let cell_id = grid.cell(CellId::default(), column);
    grid.across.first().map(|outer| labels.value_of(cell_id, *outer)).unwrap_or_default()
}

/// A column's title in two rows, broken at a space or a hyphen if it is long.
fn table_title(labels: AxisLabels<'_>, column: usize) -> [String; 2] {
    let title = outer_value(labels, column);
    match title.find(' ').or_else(|| title.find('-')).filter(|_| title.len() >= TABLE_CELL) {
        Some(at) => [title[..=at].to_owned(), title[at + 1..].to_owned()],
        None => [String::new(), title],
    }
}

fn table_width(labels: AxisLabels<'_>, column: usize) -> usize {
    let widths = table_title(labels, column).map(|part| Line::plain(part).width() + 2);
    widths.into_iter().fold(TABLE_CELL, usize::max).min(WIDEST_TITLE)
}

/// One character for each column. The last of a group also has the gap, and room for a long title.
fn map_widths(labels: AxisLabels<'_>, room: usize) -> Vec<usize> {
    let grid = &labels.sheet.grid;
    let groups = grid.columns.iter().map(|column| outer_value(labels, *column)).dedup_with_count();
    let groups = groups.map(|(cells, title)| (cells, Line::plain(title).width())).collect_vec();
    let titles_fit =
        groups.iter().map(|(cells, title)| (cells + 1).max(title + 2)).sum::<usize>() <= room;
    let widths = |(cells, title): (usize, usize)| {
        let gap = if titles_fit {
            (title + 2).saturating_sub(cells).max(1)
        } else {
            (grid.across.len() > 1).into()
        };
        std::iter::repeat_n(1, cells - 1).chain([1 + gap])
    };
    groups.into_iter().flat_map(widths).collect()
}

/// The columns that fit in `room`, scrolled as little as will show the cursor's.
fn in_view(grid: &Grid, room: usize, width: impl Fn(usize) -> usize) -> Range<usize> {
    let fitting = |indices: &mut dyn Iterator<Item = usize>| {
        let mut used = 0;
        let fits = |index: &usize| {
            used += width(*index);
            used <= room
        };
        indices.take_while(fits).count().max(1)
    };
    let Ok(cursor) = grid.columns.binary_search(&grid.column()) else { return 0..0 };
    let count = grid.columns.len();
    let earliest = cursor + 1 - fitting(&mut (0..=cursor).rev());
    let latest = cursor.min(count - fitting(&mut (0..count).rev())).max(earliest);
    let first = grid.horizontal.keep_within(earliest..=latest);
    first..first + fitting(&mut (first..count))
}
