//! The listed cases that did not pass, grouped by their cause.

use std::cmp::Reverse;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::cause::Cause;
use super::grid::CellId;
use super::scroll::Scroll;
use crate::execute::Status;

/// A sheet's index, and one of its cells.
pub type SheetCell = (usize, CellId);

pub struct CauseGroup {
    pub status: Status,
    /// Never empty. The cells of one sheet are together.
    pub cells: Vec<SheetCell>,
}

#[derive(Default)]
pub struct CauseList {
    /// Failures, then quirks, then skips, with the largest group of each first.
    pub groups: Vec<CauseGroup>,
    pub cursor: usize,
    /// Which cell of the cursor's group is shown.
    pub example: usize,
    pub scroll: Scroll,
}

impl CauseList {
    /// Groups the cells again. The cursor stays on `current` if that is among them.
    pub fn regroup(
        &mut self,
        cells: impl Iterator<Item = (SheetCell, Cause)>,
        current: Option<SheetCell>,
    ) {
        let mut by_cause = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (cell, cause) in cells.filter(|(_, cause)| cause.status != Status::Pass) {
            by_cause.entry(cause).or_default().push(cell);
        }
        let group = |(cause, cells): (Cause, _)| CauseGroup { status: cause.status, cells };
        self.groups = by_cause.into_iter().map(group).collect();
        self.groups.sort_by_key(|CauseGroup { status, cells }| {
            Reverse((status.is_failure(), *status == Status::Quirk, cells.len()))
        });
        let found = self.groups.iter().enumerate().find_map(|(index, group)| {
            Some((index, group.cells.iter().position(|cell| Some(*cell) == current)?))
        });
        let nearest = self.cursor.min(self.groups.len().saturating_sub(1));
        (self.cursor, self.example) = found.unwrap_or((nearest, 0));
    }

    /// The cells of the group under the cursor.
    pub fn cells(&self) -> &[SheetCell] {
        self.groups.get(self.cursor).map_or(&[], |group| &group.cells)
    }

    pub fn current(&self) -> Option<SheetCell> {
        self.cells().get(self.example).copied()
    }
}
