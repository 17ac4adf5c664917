//! One scenario, with what has become of each case on each device.

use std::sync::Arc;

use super::cause::Cause;
use super::filter::{IdParts, StatusFilter};
use super::grid::{CellId, Grid};
use crate::document::FileError;
use crate::engine::{CaseResult, Stage};
use crate::execute::Status;
use crate::report::Tally;
use crate::scenario::{Case, Origin, Scenario, Selected};
use crate::search::Filter;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Activity {
    #[default]
    Idle,
    Queued,
    Running(Stage),
}

#[derive(Clone, Debug, Default)]
pub struct Cell {
    /// The last result, which stays while the case runs again.
    pub result: Option<Arc<CaseResult>>,
    /// The status of the result before that.
    pub earlier: Option<Status>,
    pub activity: Activity,
    pub marked: bool,
    /// Whether the files have been saved since the result.
    pub is_outdated: bool,
    /// Whether its last run was cancelled before it had a result.
    pub was_cancelled: bool,
    /// Whether the result is only the GPU's answer so far.
    pub awaits_checker: bool,
}

impl Cell {
    pub fn status(&self) -> Option<Status> {
        self.result.as_ref().map(|result| result.outcome.status)
    }
}

/// One device's cells.
#[derive(Default)]
struct Column {
    cells: Vec<Cell>,
    /// Each cell's status and cause, side by side so that a pass over all of them is quick.
    causes: Vec<Option<Cause>>,
    tally: Tally,
    busy: usize,
}

pub struct Sheet {
    pub scenario: Arc<Scenario>,
    /// Why the last save could not be read. The sheet stays as it was before.
    pub problem: Option<FileError>,
    pub grid: Grid,
    /// By case: whether the command line selected it, and whether the filter also lets it through.
    chosen: Vec<bool>,
    listed: Vec<bool>,
    pub listed_count: usize,
    /// By a device's place, as far as any has been used.
    columns: Vec<Column>,
    pub ids: IdParts,
    pub marks: usize,
}

impl Sheet {
    pub fn new(Selected { scenario, chosen }: Selected) -> Self {
        let listed_count = chosen.iter().filter(|chosen| **chosen).count();
        Self {
            grid: Grid::default(),
            ids: IdParts::of(&scenario),
            scenario,
            problem: None,
            listed: chosen.clone(),
            chosen,
            listed_count,
            columns: Vec::new(),
            marks: 0,
        }
    }

    pub fn cell(&self, cell_id: CellId) -> &Cell {
        static EMPTY: Cell = Cell {
            result: None,
            earlier: None,
            activity: Activity::Idle,
            marked: false,
            is_outdated: false,
            was_cancelled: false,
            awaits_checker: false,
        };
        self.columns
            .get(cell_id.device)
            .and_then(|column| column.cells.get(cell_id.case))
            .unwrap_or(&EMPTY)
    }

    /// Changes a cell, and keeps the counts right.
    pub fn change(&mut self, cell_id: CellId, change: impl FnOnce(&mut Cell)) {
        if self.columns.len() <= cell_id.device {
            self.columns.resize_with(cell_id.device + 1, Column::default);
        }
        let Column { cells, causes, tally, busy } = &mut self.columns[cell_id.device];
        cells.resize_with(self.chosen.len(), Cell::default);
        let cell = &mut cells[cell_id.case];
        if let Some(status) = cell.status() {
            tally.remove(status);
        }
        *busy -= usize::from(cell.activity != Activity::Idle);
        self.marks -= usize::from(cell.marked);
        let before = cell.result.clone();
        change(cell);
        if before.as_ref().map(Arc::as_ptr) != cell.result.as_ref().map(Arc::as_ptr) {
            causes.resize(self.chosen.len(), None);
            causes[cell_id.case] = cell.result.as_deref().map(Cause::of);
        }
        if let Some(status) = cell.status() {
            tally.add(status);
        }
        *busy += usize::from(cell.activity != Activity::Idle);
        self.marks += usize::from(cell.marked);
    }

    /// Takes a result from a report, and lists its case.
    pub fn record(&mut self, cell_id: CellId, result: &Arc<CaseResult>) {
        self.chosen[cell_id.case] = true;
        self.change(cell_id, |cell| cell.result = Some(Arc::clone(result)));
    }

    /// Lists every case, whatever the command line selected.
    pub fn choose_all(&mut self) {
        self.chosen = Selected::all(Arc::clone(&self.scenario)).chosen;
    }

    /// Drops the cases that there turn out to be too few GPUs for, unless they have a result.
    pub fn fit_to(&mut self, gpus: usize) {
        let mut selected = Selected {
            scenario: Arc::clone(&self.scenario),
            chosen: std::mem::take(&mut self.chosen),
        };
        selected.fit_to(gpus);
        self.chosen = selected.chosen;
        for (case, cell) in self.columns.iter().flat_map(|column| column.cells.iter().enumerate()) {
            self.chosen[case] |= cell.result.is_some();
        }
    }

    pub fn clear_marks(&mut self) {
        if std::mem::take(&mut self.marks) > 0 {
            for cell in self.columns.iter_mut().flat_map(|column| &mut column.cells) {
                cell.marked = false;
            }
        }
    }

    pub fn clear_activity(&mut self) {
        for column in self.columns.iter_mut().filter(|column| column.busy > 0) {
            for cell in &mut column.cells {
                cell.was_cancelled |= std::mem::take(&mut cell.activity) != Activity::Idle;
            }
            column.busy = 0;
        }
    }

    pub fn tally(&self, devices: &[usize]) -> Tally {
        devices
            .iter()
            .filter_map(|device| self.columns.get(*device))
            .map(|column| &column.tally)
            .sum()
    }

    /// False after a save that cannot be read, since results would describe the old file.
    pub fn can_run(&self) -> bool {
        self.problem.is_none() && self.scenario.origin != Origin::Recorded
    }

    pub fn is_busy(&self) -> bool {
        self.columns.iter().any(|column| column.busy > 0)
    }

    pub fn filter(&mut self, filter: &Filter) {
        self.listed.clone_from(&self.chosen);
        self.ids.narrow(&mut self.listed, filter);
        self.listed_count = self.listed.iter().filter(|listed| **listed).count();
    }

    pub fn cause(&self, cell_id: CellId) -> Option<Cause> {
        *self.columns.get(cell_id.device)?.causes.get(cell_id.case)?
    }

    pub fn shows(&self, cell_id: CellId, statuses: StatusFilter) -> bool {
        self.listed[cell_id.case]
            && (statuses == StatusFilter::ALL || statuses.admits(self.cause(cell_id)))
    }

    /// The cases that the command line and the filter let through.
    pub fn listed_cases(&self) -> impl Iterator<Item = Case> {
        self.scenario.cases().filter(|case| self.listed[case.index])
    }

    /// The cells that are in view on these devices.
    pub fn cell_ids(
        &self,
        devices: &[usize],
        statuses: StatusFilter,
    ) -> impl Iterator<Item = CellId> {
        let all = devices
            .iter()
            .flat_map(|device| (0..self.listed.len()).map(|case| CellId { case, device: *device }));
        all.filter(move |cell_id| self.shows(*cell_id, statuses))
    }

    /// The index of a case, if it is of this scenario as it now stands. Typed values only extend
    /// the axes, so a case from before one was typed still has its place.
    pub fn index_of(&self, case: &Case) -> Option<usize> {
        Arc::ptr_eq(&case.scenario.recipe, &self.scenario.recipe)
            .then(|| self.index_of_declared(case))
    }

    /// For a case that is known to be of this scenario, with no more typed values than it has.
    pub fn index_of_declared(&self, case: &Case) -> usize {
        (0..case.scenario.axes.len())
            .map(|axis| case.position(axis) * self.scenario.stride(axis))
            .sum()
    }

    /// Takes a new version of the scenario. Cases keep their results, and new ones are selected.
    pub fn replace(&mut self, scenario: Arc<Scenario>) {
        let old = std::mem::replace(self, Self::new(Selected::all(scenario)));
        let origin = |case: Case| Some(old.scenario.find(&case.variant())?.index);
        let origins: Vec<_> = self.scenario.cases().map(origin).collect();
        let is_extension = Arc::ptr_eq(&old.scenario.recipe, &self.scenario.recipe);
        for (case, origin) in
            origins.iter().enumerate().filter_map(|(case, origin)| Some((case, (*origin)?)))
        {
            self.chosen[case] = old.chosen[origin];
            for device in 0..old.columns.len() {
                let kept = old.cell(CellId { case: origin, device }).clone();
                self.change(CellId { case, device }, |cell| {
                    *cell = Cell {
                        activity: if is_extension { kept.activity } else { Activity::Idle },
                        is_outdated: kept.is_outdated || !is_extension,
                        ..kept
                    }
                });
            }
        }
        let cursor =
            origins.iter().position(|origin| *origin == Some(old.grid.cursor.case)).unwrap_or(0);
        self.grid = old.grid.restarted_at(cursor);
    }
}
