//! A scenario's cases laid out in rows and columns, and the cursor among them.
//!
//! One axis runs down, and one or more run across. The remaining axes divide the rows into
//! sections, so that every case has a cell. The devices count as an axis.

use itertools::Itertools;

use super::panels::Panels;
use super::scroll::{Motion, Scroll};
use crate::scenario::Scenario;

/// By default, an axis with more values than this does not give a table its columns.
const MOST_COLUMNS: usize = 12;
/// Six columns fill 80 characters. By default, the columns are the last axis with that many values.
const ENOUGH_COLUMNS: usize = 6;
/// A map nests axes in its columns up to this many cells, which fit in 80 characters.
const MAP_COLUMNS: usize = 64;
/// A map may have more columns than that if they are all of one axis.
const LONGEST_MAP_AXIS: usize = 256;

/// A case on a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CellId {
    pub case: usize,
    /// An index into the list of all devices.
    pub device: usize,
}

/// One of the scenario's axes, or the devices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Axis(usize),
    Device,
}

/// Each holds the cell in its first column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridRow {
    Heading(CellId),
    Cells(CellId),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GridStyle {
    /// One axis across, and a word in each cell.
    #[default]
    Table,
    /// As many axes across as fit, and one character in each cell.
    Map,
}

/// What the user put across and down.
#[derive(Clone, Copy, Debug)]
struct ChosenAxes {
    across: Option<Dimension>,
    down: Option<Dimension>,
}

#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub cursor: CellId,
    chosen: Option<ChosenAxes>,
    /// The outermost first.
    pub across: Vec<Dimension>,
    pub down: Option<Dimension>,
    /// The dimensions that the headings name.
    pub sections: Vec<Dimension>,
    pub rows: Vec<GridRow>,
    /// The columns that have a listed cell.
    pub columns: Vec<usize>,
    /// The cursor's row.
    pub row: usize,
    pub vertical: Scroll,
    pub horizontal: Scroll,
    pub panels: Panels,
    /// For each column, what it adds to its row's case, and its device if the devices run across.
    column_offsets: Vec<(usize, Option<usize>)>,
    /// Each axis's size and stride.
    shape: Vec<(usize, usize)>,
    devices: Vec<usize>,
}

impl Grid {
    /// The grid for a new version of the scenario, with the cursor on `case`.
    pub fn restarted_at(&self, case: usize) -> Self {
        Self {
            cursor: CellId { case, ..self.cursor },
            chosen: self.chosen,
            vertical: self.vertical.clone(),
            ..Self::default()
        }
    }

    pub fn size(&self, dimension: Dimension) -> usize {
        match dimension {
            Dimension::Axis(axis) => self.shape[axis].0,
            Dimension::Device => self.devices.len(),
        }
    }

    /// Which of the dimension's values a cell has.
    pub fn position(&self, cell_id: CellId, dimension: Dimension) -> usize {
        match dimension {
            Dimension::Axis(axis) => cell_id.case / self.shape[axis].1 % self.shape[axis].0,
            Dimension::Device => {
                self.devices.iter().position(|device| *device == cell_id.device).unwrap_or(0)
            }
        }
    }

    /// Every combination of the dimensions' values, from a cell that has the first of each.
    fn combinations(&self, origin: CellId, dimensions: &[Dimension]) -> Vec<CellId> {
        dimensions.iter().fold(vec![origin], |cell_ids, dimension| {
            let positions = cell_ids.into_iter().cartesian_product(0..self.size(*dimension));
            let moved = |(cell_id, position): (CellId, usize)| match *dimension {
                Dimension::Axis(axis) => {
                    CellId { case: cell_id.case + position * self.shape[axis].1, ..cell_id }
                }
                Dimension::Device => CellId { device: self.devices[position], ..cell_id },
            };
            positions.map(moved).collect()
        })
    }

    pub fn cell(&self, row: CellId, column: usize) -> CellId {
        let (cases, device) = self.column_offsets[column];
        CellId { case: row.case + cases, device: device.unwrap_or(row.device) }
    }

    /// The cursor's column.
    pub fn column(&self) -> usize {
        self.across.iter().fold(0, |column, dimension| {
            column * self.size(*dimension) + self.position(self.cursor, *dimension)
        })
    }

    /// The dimensions that vary, with the devices first.
    fn dimensions(&self) -> Vec<Dimension> {
        [Dimension::Device]
            .into_iter()
            .chain((0..self.shape.len()).map(Dimension::Axis))
            .filter(|dimension| self.size(*dimension) > 1)
            .collect()
    }

    /// Lays out the cells that `is_listed` accepts.
    pub fn arrange(
        &mut self,
        scenario: &Scenario,
        devices: &[usize],
        style: GridStyle,
        is_listed: impl Fn(CellId) -> bool,
    ) {
        let axes = scenario.axes.iter().enumerate();
        self.shape = axes.map(|(index, it)| (it.values.len(), scenario.stride(index))).collect();
        // Before any device is found, the cases still get their cells.
        self.devices = if devices.is_empty() { vec![usize::MAX] } else { devices.to_vec() };
        self.assign_dimensions(style);
        self.lay_out(&is_listed);
        self.find_cursor(&is_listed);
    }

    fn assign_dimensions(&mut self, style: GridStyle) {
        let mut rest = self.dimensions();
        let exists = |dimension: Option<Dimension>| dimension.is_none_or(|it| rest.contains(&it));
        self.chosen = self.chosen.filter(|it| exists(it.across) && exists(it.down));
        let chosen = self.chosen;
        let across = chosen.map_or_else(|| self.default_across(&rest), |it| it.across);
        // The longest axis makes for the fewest headings.
        let longest = (rest.iter().rev().copied())
            .filter(|it| Some(*it) != across)
            .max_by_key(|it| (*it != Dimension::Device, self.size(*it)));
        self.down = chosen.and_then(|it| it.down).or(longest);

        let is_fixed = style == GridStyle::Table || chosen.is_some();
        self.across = across.filter(|_| is_fixed).into_iter().collect();
        rest.retain(|it| Some(*it) != self.down && !self.across.contains(it));
        if style == GridStyle::Map {
            self.nest_across(&rest);
            rest.retain(|it| !self.across.contains(it));
        }
        self.sections = rest;
    }

    fn default_across(&self, dimensions: &[Dimension]) -> Option<Dimension> {
        if dimensions.contains(&Dimension::Device) {
            return Some(Dimension::Device);
        }
        (dimensions.iter().skip(1).copied())
            .filter(|dimension| self.size(*dimension) <= MOST_COLUMNS)
            .max_by_key(|dimension| self.size(*dimension).min(ENOUGH_COLUMNS))
    }

    /// Adds as many of these dimensions to the columns as fit, from the last backwards.
    fn nest_across(&mut self, dimensions: &[Dimension]) {
        let fixed = self.across.len();
        for dimension in dimensions.iter().rev() {
            let columns: usize = self.across.iter().map(|it| self.size(*it)).product();
            let limit = if self.across.is_empty() { LONGEST_MAP_AXIS } else { MAP_COLUMNS };
            if columns * self.size(*dimension) <= limit {
                self.across.insert(fixed, *dimension);
            }
        }
    }

    fn lay_out(&mut self, is_listed: &impl Fn(CellId) -> bool) {
        let origin = CellId { case: 0, device: self.devices[0] };
        let are_devices_across = self.across.contains(&Dimension::Device);
        self.column_offsets = (self.combinations(origin, &self.across).into_iter())
            .map(|cell_id| (cell_id.case, are_devices_across.then_some(cell_id.device)))
            .collect();

        let mut rows = Vec::new();
        let mut is_used = vec![false; self.column_offsets.len()];
        for section in self.combinations(origin, &self.sections) {
            let mut heading = (!self.sections.is_empty()).then_some(GridRow::Heading(section));
            for row in self.combinations(section, self.down.as_slice()) {
                let mut has_cells = false;
                for (column, is_used) in is_used.iter_mut().enumerate() {
                    if !(has_cells && *is_used) && is_listed(self.cell(row, column)) {
                        *is_used = true;
                        has_cells = true;
                    }
                }
                if has_cells {
                    rows.extend(heading.take());
                    rows.push(GridRow::Cells(row));
                }
            }
        }
        self.rows = rows;
        self.columns = is_used.into_iter().positions(|is_used| is_used).collect();
    }

    /// Keeps the cursor on its case, or else near where it was.
    fn find_cursor(&mut self, is_listed: &impl Fn(CellId) -> bool) {
        if !self.devices.contains(&self.cursor.device) {
            self.cursor.device = self.devices[0];
        }
        let column = self.column();
        let own = self.rows.iter().position(
            |row| matches!(row, GridRow::Cells(row) if self.cell(*row, column) == self.cursor),
        );
        let row = own.unwrap_or(self.row).min(self.rows.len().saturating_sub(1));
        self.move_to(row, column, false, is_listed);
    }

    /// Puts the cursor on the listed cell of `row` that is nearest to `column`. A heading is passed over.
    fn move_to(
        &mut self,
        row: usize,
        column: usize,
        upwards: bool,
        is_listed: &impl Fn(CellId) -> bool,
    ) {
        let row = match self.rows.get(row) {
            Some(GridRow::Heading(_)) if upwards && row > 0 => row - 1,
            Some(GridRow::Heading(_)) => row + 1,
            _ => row,
        };
        let Some(GridRow::Cells(start)) = self.rows.get(row) else { return };
        let listed = self.columns.iter().filter(|it| is_listed(self.cell(*start, **it)));
        if let Some(nearest) = listed.min_by_key(|it| it.abs_diff(column)) {
            self.cursor = self.cell(*start, *nearest);
            self.row = row;
        }
    }

    pub fn move_cursor(&mut self, motion: Motion, is_listed: impl Fn(CellId) -> bool) {
        let row = self.vertical.moved(self.row, motion, self.rows.len());
        self.move_to(row, self.column(), row < self.row, &is_listed);
    }

    /// Moves along the row, and from its end into the next panel. Returns whether the cursor moved.
    pub fn move_sideways(&mut self, rightwards: bool, is_listed: impl Fn(CellId) -> bool) -> bool {
        let before = self.cursor;
        let mut cell_ids = self.row_cell_ids();
        if !rightwards {
            cell_ids.reverse();
        }
        let mut further = cell_ids.into_iter().skip_while(|it| *it != before).skip(1);
        if let Some(next) = further.find(|it| is_listed(*it)) {
            self.cursor = next;
        } else if let Some(row) = self.panels.row_beside(self.row, rightwards) {
            self.move_to(row, if rightwards { 0 } else { usize::MAX }, false, &is_listed);
        }
        self.cursor != before
    }

    /// Moves to the next wanted cell in reading order, or to the previous one. The search starts
    /// after the cursor, or else at the grid's edge. Returns whether there was such a cell.
    pub fn seek(
        &mut self,
        forwards: bool,
        after_cursor: bool,
        is_wanted: impl Fn(CellId) -> bool,
    ) -> bool {
        let width = self.columns.len();
        let all = 0..self.rows.len() * width;
        let cursor = self.row * width + self.columns.partition_point(|it| *it < self.column());
        let wanted_at = |index: usize| match self.rows[index / width] {
            GridRow::Cells(start) => Some(self.cell(start, self.columns[index % width]))
                .filter(|cell_id| is_wanted(*cell_id))
                .map(|cell_id| (index / width, cell_id)),
            GridRow::Heading(_) => None,
        };
        let found = if forwards {
            all.filter(|index| !after_cursor || *index > cursor).find_map(wanted_at)
        } else {
            all.rev().filter(|index| !after_cursor || *index < cursor).find_map(wanted_at)
        };
        let Some(found) = found else { return false };
        (self.row, self.cursor) = found;
        true
    }

    /// The cells of the cursor's row.
    pub fn row_cell_ids(&self) -> Vec<CellId> {
        let Some(GridRow::Cells(start)) = self.rows.get(self.row) else { return Vec::new() };
        self.columns.iter().map(|column| self.cell(*start, *column)).collect()
    }

    /// The cells of the cursor's column.
    pub fn column_cell_ids(&self) -> Vec<CellId> {
        let column = self.column();
        let cell = |row: &GridRow| match row {
            GridRow::Cells(start) => Some(self.cell(*start, column)),
            GridRow::Heading(_) => None,
        };
        self.rows.iter().filter_map(cell).collect()
    }

    /// A map fills its columns even when the user chose none, so `across` alone does not tell.
    fn chosen_across(&self) -> Option<Dimension> {
        self.chosen.map_or(self.across.first().copied(), |chosen| chosen.across)
    }

    /// Puts the next dimension across, and after the last one, none.
    pub fn next_column_axis(&mut self) {
        let choices =
            [None].into_iter().chain(self.dimensions().into_iter().map(Some)).collect_vec();
        let before = self.chosen_across();
        let across = following(&choices, before);
        let down = if across == self.down { before } else { self.down };
        self.chosen = Some(ChosenAxes { across, down });
    }

    pub fn next_row_axis(&mut self) {
        let across = self.chosen_across();
        let choices = self.dimensions().into_iter().map(Some).filter(|it| *it != across);
        let down = following(&choices.collect_vec(), self.down);
        self.chosen = Some(ChosenAxes { across, down });
    }
}

fn following(choices: &[Option<Dimension>], current: Option<Dimension>) -> Option<Dimension> {
    *choices.iter().skip_while(|choice| **choice != current).nth(1).or(choices.first())?
}
