//! The names of a grid's dimensions, and of their values.

use itertools::Itertools;

use crate::present::styled::{Line, Tone};
use crate::tui::state::{App, CellId, Dimension, Sheet};

#[derive(Clone, Copy)]
pub struct AxisLabels<'a> {
    pub app: &'a App,
    pub sheet: &'a Sheet,
}

impl AxisLabels<'_> {
    pub fn name(&self, dimension: Dimension) -> &str {
        match dimension {
            Dimension::Axis(axis) => &self.sheet.scenario.axes[axis].name,
            Dimension::Device => "device",
        }
    }

    /// `memory × scope`.
    pub fn names<'d>(&self, dimensions: impl IntoIterator<Item = &'d Dimension>) -> String {
        dimensions.into_iter().map(|dimension| self.name(*dimension)).join(" × ")
    }

    pub fn value(&self, dimension: Dimension, position: usize) -> String {
        match dimension {
            Dimension::Axis(axis) => self.sheet.scenario.axes[axis].values[position].to_string(),
            Dimension::Device => {
                self.app.device_list.members[self.app.scenarios.devices[position]].label()
            }
        }
    }

    pub fn value_of(&self, cell_id: CellId, dimension: Dimension) -> String {
        self.value(dimension, self.sheet.grid.position(cell_id, dimension))
    }

    /// The width of the dimension's longest value. Of a very long axis, only the two ends are measured.
    pub fn width(&self, dimension: Dimension) -> usize {
        const MEASURED: usize = 128;
        let size = self.sheet.grid.size(dimension);
        let positions = (0..size.min(MEASURED)).chain(size.saturating_sub(MEASURED)..size);
        positions.map(|it| Line::plain(self.value(dimension, it)).width()).max().unwrap_or(0)
    }

    /// `memory device  scope system`: the values that a cell has in these dimensions.
    pub fn describe(&self, cell_id: CellId, dimensions: &[Dimension]) -> Line {
        let part = |dimension: &Dimension| {
            Line::of(Tone::Dim, format!("{} ", self.name(*dimension)))
                .and(Tone::Accent, self.value_of(cell_id, *dimension))
        };
        Line::separated(dimensions.iter().map(part), "  ")
    }
}
