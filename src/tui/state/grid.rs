//! A scenario's cases laid out with one axis across and one down. The other axes divide the rows
//! into sections, so that every case is always somewhere in view.

use itertools::Itertools;

use super::scroll::{Motion, Scroll};
use crate::scenario::Scenario;

/// The most values that are put across without being asked for.
const COMFORTABLE_COLUMNS: usize = 12;
/// As many as fit in 80 characters. Of the axes that fill them, the last goes across.
const AMPLE_COLUMNS: usize = 6;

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

/// Each holds the cell in the dimension across's first position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GridRow {
    Heading(CellId),
    Cells(CellId),
}

#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub cursor: CellId,
    /// What the user put across and down, while those are still there.
    chosen: Option<(Option<Dimension>, Option<Dimension>)>,
    pub across: Option<Dimension>,
    pub down: Option<Dimension>,
    /// The dimensions that the headings name.
    pub sections: Vec<Dimension>,
    pub rows: Vec<GridRow>,
    /// The positions across at which there is anything to see.
    pub columns: Vec<usize>,
    /// The cursor's row.
    pub row: usize,
    pub vertical: Scroll,
    pub horizontal: Scroll,
    /// Each axis's size and stride.
    shape: Vec<(usize, usize)>,
    devices: Vec<usize>,
}

impl Grid {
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

    pub fn position(&self, cell_id: CellId, dimension: Option<Dimension>) -> usize {
        match dimension {
            Some(Dimension::Axis(axis)) => cell_id.case / self.shape[axis].1 % self.shape[axis].0,
            Some(Dimension::Device) => {
                self.devices.iter().position(|device| *device == cell_id.device).unwrap_or(0)
            }
            None => 0,
        }
    }

    /// `cell_id`, which must be at the start of `dimension`, moved along it.
    fn along(&self, cell_id: CellId, dimension: Option<Dimension>, position: usize) -> CellId {
        match dimension {
            Some(Dimension::Axis(axis)) => {
                CellId { case: cell_id.case + position * self.shape[axis].1, ..cell_id }
            }
            Some(Dimension::Device) => CellId { device: self.devices[position], ..cell_id },
            None => cell_id,
        }
    }

    pub fn cell(&self, row: CellId, column: usize) -> CellId {
        self.along(row, self.across, column)
    }

    pub fn column(&self) -> usize {
        self.position(self.cursor, self.across)
    }

    /// The dimensions that vary, with the devices first.
    fn dimensions(&self) -> Vec<Dimension> {
        [Dimension::Device]
            .into_iter()
            .chain((0..self.shape.len()).map(Dimension::Axis))
            .filter(|dimension| self.size(*dimension) > 1)
            .collect()
    }

    pub fn arrange(
        &mut self,
        scenario: &Scenario,
        devices: &[usize],
        shows: impl Fn(CellId) -> bool,
    ) {
        self.shape = scenario
            .axes
            .iter()
            .enumerate()
            .map(|(index, axis)| (axis.values.len(), scenario.stride(index)))
            .collect();
        self.devices = if devices.is_empty() { vec![usize::MAX] } else { devices.to_vec() };
        let dimensions = self.dimensions();
        let is_there = |dimension: &Option<Dimension>| {
            dimension.is_none_or(|dimension| dimensions.contains(&dimension))
        };
        let (across, down) = self
            .chosen
            .filter(|(across, down)| is_there(across) && is_there(down))
            .unwrap_or_else(|| {
                let narrow = dimensions
                    .iter()
                    .skip(1)
                    .filter(|dimension| self.size(**dimension) <= COMFORTABLE_COLUMNS)
                    .max_by_key(|dimension| self.size(**dimension).min(AMPLE_COLUMNS));
                (
                    dimensions
                        .first()
                        .filter(|first| **first == Dimension::Device)
                        .or(narrow)
                        .copied(),
                    None,
                )
            });
        let rest =
            dimensions.into_iter().filter(|dimension| Some(*dimension) != across).collect_vec();
        // The longest axis makes for the fewest headings.
        self.down = down.or_else(|| {
            rest.iter()
                .rev()
                .copied()
                .max_by_key(|dimension| (*dimension != Dimension::Device, self.size(*dimension)))
        });
        self.sections =
            rest.into_iter().filter(|dimension| Some(*dimension) != self.down).collect();
        self.across = across;
        self.lay_out(&shows);
        self.find_cursor(&shows);
    }

    fn lay_out(&mut self, shows: &impl Fn(CellId) -> bool) {
        let size =
            |dimension: Option<Dimension>| dimension.map_or(1, |dimension| self.size(dimension));
        let (mut rows, mut used) = (Vec::new(), vec![false; size(self.across)]);
        let origin = vec![CellId { case: 0, device: self.devices[0] }];
        let sections = self.sections.iter().fold(origin, |cell_ids, dimension| {
            cell_ids
                .into_iter()
                .cartesian_product(0..self.size(*dimension))
                .map(|(cell_id, position)| self.along(cell_id, Some(*dimension), position))
                .collect()
        });
        for section in sections {
            let mut heading = (!self.sections.is_empty()).then_some(GridRow::Heading(section));
            for row in (0..size(self.down)).map(|position| self.along(section, self.down, position))
            {
                let mut is_shown = false;
                for column in (0..size(self.across)).filter(|column| shows(self.cell(row, *column)))
                {
                    (used[column], is_shown) = (true, true);
                }
                if is_shown {
                    rows.extend(heading.take());
                    rows.push(GridRow::Cells(row));
                }
            }
        }
        (self.rows, self.columns) = (rows, used.into_iter().positions(|used| used).collect());
    }

    /// Keeps the cursor on its case, or else near where it was.
    fn find_cursor(&mut self, shows: &impl Fn(CellId) -> bool) {
        if !self.devices.contains(&self.cursor.device) {
            self.cursor.device = self.devices[0];
        }
        let column = self.column();
        let own = self.rows.iter().position(
            |row| matches!(row, GridRow::Cells(row) if self.cell(*row, column) == self.cursor),
        );
        self.land(own.unwrap_or(self.row).min(self.rows.len().saturating_sub(1)), false, shows);
    }

    /// Puts the cursor on a row, or past it if it is a heading, in the nearest column that has a cell.
    fn land(&mut self, row: usize, upwards: bool, shows: &impl Fn(CellId) -> bool) {
        let row = match self.rows.get(row) {
            Some(GridRow::Heading(_)) if upwards && row > 0 => row - 1,
            Some(GridRow::Heading(_)) => row + 1,
            _ => row,
        };
        let Some(GridRow::Cells(start)) = self.rows.get(row) else { return };
        let cells = self
            .columns
            .iter()
            .map(|column| (column.abs_diff(self.column()), self.cell(*start, *column)));
        if let Some((_, cell_id)) =
            cells.filter(|(_, cell_id)| shows(*cell_id)).min_by_key(|(distance, _)| *distance)
        {
            (self.row, self.cursor) = (row, cell_id);
        }
    }

    pub fn move_cursor(&mut self, motion: Motion, shows: impl Fn(CellId) -> bool) {
        let row = self.vertical.moved(self.row, motion, self.rows.len());
        self.land(row, row < self.row, &shows);
    }

    /// The cells of the cursor's row.
    pub fn row_cell_ids(&self) -> Vec<CellId> {
        let Some(GridRow::Cells(start)) = self.rows.get(self.row) else { return Vec::new() };
        self.columns.iter().map(|column| self.cell(*start, *column)).collect()
    }

    pub fn column_cell_ids(&self) -> Vec<CellId> {
        let cell = |row: &GridRow| match row {
            GridRow::Cells(start) => Some(self.cell(*start, self.column())),
            GridRow::Heading(_) => None,
        };
        self.rows.iter().filter_map(cell).collect()
    }

    /// Returns whether there was a cell to move to.
    pub fn step(&mut self, rightwards: bool, shows: impl Fn(CellId) -> bool) -> bool {
        let mut cell_ids = self.row_cell_ids();
        if !rightwards {
            cell_ids.reverse();
        }
        let next = cell_ids
            .into_iter()
            .skip_while(|cell_id| *cell_id != self.cursor)
            .skip(1)
            .find(|cell_id| shows(*cell_id));
        next.map(|cell_id| self.cursor = cell_id).is_some()
    }

    /// Puts the next dimension across, and after the last one, none.
    pub fn next_column_axis(&mut self) {
        let choices =
            [None].into_iter().chain(self.dimensions().into_iter().map(Some)).collect_vec();
        let across = following(&choices, self.across);
        self.chosen = Some((across, if across == self.down { self.across } else { self.down }));
    }

    pub fn next_row_axis(&mut self) {
        let choices = self
            .dimensions()
            .into_iter()
            .map(Some)
            .filter(|dimension| *dimension != self.across)
            .collect_vec();
        self.chosen = Some((self.across, following(&choices, self.down)));
    }
}

fn following(choices: &[Option<Dimension>], current: Option<Dimension>) -> Option<Dimension> {
    *choices.iter().skip_while(|choice| **choice != current).nth(1).or(choices.first())?
}
