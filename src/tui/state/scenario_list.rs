//! All the scenarios, and which of their cases are listed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::cause_list::{CauseList, SheetCell};
use super::filter::{StatusFilter, split_statuses};
use super::grid::{CellId, Grid, GridStyle};
use super::scroll::Scroll;
use super::sheet::Sheet;
use crate::Value;
use crate::document::FileError;
use crate::engine::CaseResult;
use crate::execute::Status;
use crate::report::Tally;
use crate::scenario::{Case, Origin, Scenario, Selected};
use crate::search::Filter;

/// A line of the list of scenarios.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListEntry {
    Sheet(usize),
    /// A file that has never been read successfully.
    Broken(usize),
}

#[derive(Default)]
pub struct ScenarioList {
    pub sheets: Vec<Sheet>,
    pub broken: Vec<FileError>,
    pub entries: Vec<ListEntry>,
    /// An index into the entries.
    pub cursor: usize,
    /// What the user typed after `/`.
    pub filter_text: String,
    /// The words of that text that name statuses, and the other words.
    typed_statuses: StatusFilter,
    id_filter: Filter,
    pub failures_only: bool,
    pub style: GridStyle,
    /// Present while the causes are shown in place of the grid.
    pub causes: Option<CauseList>,
    /// The devices in use, as indices into the list of all devices.
    pub devices: Vec<usize>,
    /// False when the entries, the causes or the current grid have to be worked out again.
    pub is_arranged: bool,
    pub list: Scroll,
    pub detail: Scroll,
}

impl ScenarioList {
    pub fn new(selected: Vec<Selected>, broken: Vec<FileError>) -> Self {
        Self { sheets: selected.into_iter().map(Sheet::new).collect(), broken, ..Self::default() }
    }

    pub fn entry(&self) -> Option<ListEntry> {
        self.entries.get(self.cursor).copied()
    }

    /// The index of the sheet under the cursor.
    pub fn current(&self) -> Option<usize> {
        match self.entry()? {
            ListEntry::Sheet(index) => Some(index),
            ListEntry::Broken(_) => None,
        }
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        self.sheets.get(self.current()?)
    }

    pub fn current_cell(&self) -> Option<SheetCell> {
        self.current().map(|sheet| (sheet, self.sheets[sheet].grid.cursor))
    }

    /// The case under the cursor.
    pub fn case(&self) -> Option<Case> {
        self.sheet().map(|sheet| sheet.scenario.case(sheet.grid.cursor.case))
    }

    /// Why the file under the cursor cannot be read.
    pub fn problem(&self) -> Option<&FileError> {
        match self.entry()? {
            ListEntry::Sheet(index) => self.sheets[index].problem.as_ref(),
            ListEntry::Broken(index) => self.broken.get(index),
        }
    }

    /// Whether there is nothing to choose between, even with no filter.
    pub fn is_single(&self) -> bool {
        self.sheets.len() + self.broken.len() == 1
    }

    /// The results of all scenarios on the devices in use.
    pub fn tally(&self) -> Tally {
        let tallies: Vec<_> = self.sheets.iter().map(|sheet| sheet.tally(&self.devices)).collect();
        tallies.iter().sum()
    }

    pub fn select(&mut self, cursor: usize) {
        self.cursor = cursor;
        self.is_arranged = false;
        self.detail.jump(0);
    }

    /// Shows one of the cases that have a cause, counting round from its last to its first.
    /// The groups stay as they are, which saves a pass over all results.
    pub fn select_example(&mut self, cause: usize, example: isize) {
        let Some(causes) = self.causes.as_mut().filter(|it| cause < it.groups.len()) else {
            return;
        };
        causes.cursor = cause;
        causes.example = example.rem_euclid(causes.cells().len().cast_signed()).cast_unsigned();
        if let Some(cell) = causes.current() {
            self.select_cell(cell);
            self.arrange_grid();
        }
    }

    /// Moves the cursor to the cell that holds this very result.
    pub fn go_to_result(&mut self, result: &Arc<CaseResult>) {
        let found = self.sheets.iter().enumerate().find_map(|(index, sheet)| {
            let holds_it = |it: &CellId| {
                sheet.cell(*it).result.as_ref().is_some_and(|own| Arc::ptr_eq(own, result))
            };
            Some((index, sheet.cell_ids(&self.devices, StatusFilter::ALL).find(holds_it)?))
        });
        if let Some(cell) = found {
            self.select_cell(cell);
            self.arrange_grid();
        }
    }

    /// Moves the cursor to a cell of any listed scenario, whose grid must then be arranged.
    fn select_cell(&mut self, (sheet, cell_id): SheetCell) {
        if let Some(entry) = self.entries.iter().position(|it| *it == ListEntry::Sheet(sheet)) {
            self.cursor = entry;
            self.detail.jump(0);
            self.sheets[sheet].grid.cursor = cell_id;
        }
    }

    /// The statuses that are listed.
    pub fn statuses(&self) -> StatusFilter {
        self.typed_statuses.and(if self.failures_only {
            StatusFilter::failures()
        } else {
            StatusFilter::ALL
        })
    }

    /// Whether a new result can change what is listed.
    pub fn depends_on_results(&self) -> bool {
        self.statuses() != StatusFilter::ALL || self.causes.is_some()
    }

    /// How many cases the filter lets through. With statuses, a case counts once on each device.
    pub fn listed_count(&self) -> usize {
        let count = |sheet: &Sheet| match self.statuses() {
            StatusFilter::ALL => sheet.listed_count,
            statuses => sheet.cell_ids(&self.devices, statuses).count(),
        };
        self.sheets.iter().map(count).sum()
    }

    pub fn set_filter(&mut self, text: &str) {
        let is_in_an_id = |word: &str| self.sheets.iter().any(|sheet| sheet.ids.contain(word));
        (self.typed_statuses, self.id_filter) = split_statuses(text, is_in_an_id);
        text.clone_into(&mut self.filter_text);
        for sheet in &mut self.sheets {
            sheet.filter(&self.id_filter);
        }
        self.is_arranged = false;
    }

    /// Lists every case, in the grid.
    pub fn list_everything(&mut self) {
        self.failures_only = false;
        self.causes = None;
        self.set_filter("");
    }

    pub fn fit_to(&mut self, gpus: usize) {
        for sheet in &mut self.sheets {
            sheet.fit_to(gpus);
            sheet.filter(&self.id_filter);
        }
        self.is_arranged = false;
    }

    /// Lets `change` work on the current grid, with a test for the cells that are listed.
    pub fn with_grid<R>(
        &mut self,
        change: impl FnOnce(&mut Grid, &dyn Fn(CellId) -> bool) -> R,
    ) -> Option<R> {
        self.with_grid_of(self.statuses(), change)
    }

    fn with_grid_of<R>(
        &mut self,
        statuses: StatusFilter,
        change: impl FnOnce(&mut Grid, &dyn Fn(CellId) -> bool) -> R,
    ) -> Option<R> {
        let index = self.current()?;
        let sheet = &mut self.sheets[index];
        let mut grid = std::mem::take(&mut sheet.grid);
        let before = grid.cursor;
        let result = change(&mut grid, &|cell_id| sheet.shows(cell_id, statuses));
        if grid.cursor != before {
            self.detail.jump(0);
        }
        sheet.grid = grid;
        Some(result)
    }

    pub fn arrange(&mut self) {
        if self.is_arranged {
            return;
        }
        let statuses = self.statuses();
        let is_listed = |index: &usize| match statuses {
            // A recorded scenario cannot be run, so it is of no use without its report's devices.
            StatusFilter::ALL if self.sheets[*index].scenario.origin != Origin::Recorded => {
                self.sheets[*index].listed_count > 0
            }
            _ => self.has_any(*index, statuses),
        };
        let sheets = (0..self.sheets.len()).filter(is_listed).map(ListEntry::Sheet);
        let (current, current_cell) = (self.entry(), self.current_cell());
        self.entries = sheets.chain((0..self.broken.len()).map(ListEntry::Broken)).collect();
        self.cursor = self.entries.iter().position(|entry| Some(*entry) == current).unwrap_or(0);
        self.arrange_causes(current_cell);
        self.arrange_grid();
        self.is_arranged = true;
    }

    fn has_any(&self, sheet: usize, statuses: StatusFilter) -> bool {
        let sheet = &self.sheets[sheet];
        sheet.tally(&self.devices).counts().any(|(status, _)| statuses.may_admit(status))
            && sheet.cell_ids(&self.devices, statuses).next().is_some()
    }

    fn arrange_causes(&mut self, current: Option<SheetCell>) {
        let statuses = self.statuses();
        let Some(causes) = &mut self.causes else { return };
        let cells = self.sheets.iter().enumerate().flat_map(|(index, sheet)| {
            let cell_ids = sheet.cell_ids(&self.devices, statuses);
            cell_ids.filter_map(move |cell_id| Some(((index, cell_id), sheet.cause(cell_id)?)))
        });
        causes.regroup(cells, current);
        if let Some(cell) = causes.current().filter(|cell| Some(*cell) != current) {
            self.select_cell(cell);
        }
    }

    fn arrange_grid(&mut self) {
        let Some(scenario) = self.sheet().map(|sheet| Arc::clone(&sheet.scenario)) else { return };
        let (devices, style) = (self.devices.clone(), self.style);
        self.with_grid(|grid, is_listed| grid.arrange(&scenario, &devices, style, is_listed));
    }

    /// Moves to the next or the previous problem, through all scenarios and round the end.
    /// Returns whether there is one.
    ///
    /// A problem is a failure, or a quirk if nothing failed. A filter's statuses replace both.
    pub fn go_to_problem(&mut self, forwards: bool) -> bool {
        let choices = match self.statuses() {
            StatusFilter::ALL => vec![StatusFilter::failures(), StatusFilter::of([Status::Quirk])],
            statuses => vec![statuses],
        };
        let occurs =
            |it: &StatusFilter| (0..self.sheets.len()).any(|sheet| self.has_any(sheet, *it));
        let Some(wanted) = choices.into_iter().find(occurs) else { return false };
        let (start, count) = (self.cursor, self.entries.len());
        // The last round searches the first scenario again, from its edge.
        for distance in 0..=count {
            let entry = if forwards { start + distance } else { start + count - distance } % count;
            if !matches!(self.entries[entry], ListEntry::Sheet(it) if self.has_any(it, wanted)) {
                continue;
            }
            self.select(entry);
            self.arrange_grid();
            let seek = |grid: &mut Grid, is_wanted: &dyn Fn(CellId) -> bool| {
                grid.seek(forwards, distance == 0, is_wanted)
            };
            if self.with_grid_of(wanted, seek) == Some(true) {
                break;
            }
        }
        true
    }

    /// Takes a scenario that has been read, as a new sheet or a new version of one. Returns its index.
    pub fn accept(&mut self, scenario: Arc<Scenario>) -> usize {
        let path = scenario.document.path.clone();
        let was_current = self.problem().is_some_and(|problem| problem.path == path);
        self.broken.retain(|problem| problem.path != path);
        let index = match self.sheet_of(&path) {
            Some(index) => {
                self.sheets[index].replace(scenario);
                index
            }
            None => {
                self.sheets.push(Sheet::new(Selected::all(scenario)));
                self.sheets.len() - 1
            }
        };
        self.sheets[index].filter(&self.id_filter);
        self.is_arranged = false;
        if was_current {
            self.show(index);
        }
        self.arrange();
        index
    }

    /// The sheet of a built-in or a recorded scenario. If there is none yet, one is made that lists
    /// no case.
    pub fn sheet_for(&mut self, scenario: &Arc<Scenario>) -> &mut Sheet {
        let index = self.index_for(scenario);
        &mut self.sheets[index]
    }

    /// Moves the cursor to a built-in scenario, which is added if need be. Returns its sheet.
    pub fn show_built_in(&mut self, scenario: &Arc<Scenario>) -> usize {
        let index = self.index_for(scenario);
        self.sheets[index].choose_all();
        self.list_everything();
        self.show(index);
        index
    }

    fn index_for(&mut self, scenario: &Arc<Scenario>) -> usize {
        fn values(scenario: &Scenario) -> impl Iterator<Item = &Value> {
            scenario.axes.iter().flat_map(|axis| &axis.values)
        }
        let is_own = |Sheet { scenario: own, .. }: &Sheet| {
            (own.origin, &own.name) == (scenario.origin, &scenario.name)
                && (own.origin == Origin::BuiltIn || values(own).eq(values(scenario)))
        };
        self.sheets.iter().position(is_own).unwrap_or_else(|| {
            self.sheets.push(Sheet::new(Selected {
                scenario: Arc::clone(scenario),
                chosen: vec![false; scenario.case_count()],
            }));
            self.sheets.len() - 1
        })
    }

    pub fn reject(&mut self, problem: FileError) {
        match self.sheet_of(&problem.path) {
            Some(index) => self.sheets[index].problem = Some(problem),
            None => {
                for old in self.broken.iter_mut().filter(|old| old.path == problem.path) {
                    old.clone_from(&problem);
                }
            }
        }
    }

    /// Moves the cursor to a sheet, if it is listed.
    pub fn show(&mut self, sheet: usize) {
        self.entries = vec![ListEntry::Sheet(sheet)];
        self.select(0);
    }

    fn sheet_of(&self, path: &Path) -> Option<usize> {
        let is_own = |sheet: &Sheet| {
            sheet.scenario.document.path == path && sheet.scenario.origin.is_on_disk()
        };
        self.sheets.iter().position(is_own)
    }

    /// The files to watch. A scenario that cannot be read may only lack its kernel, so that is watched too.
    pub fn files(&self) -> Vec<PathBuf> {
        let own = self
            .sheets
            .iter()
            .filter(|sheet| sheet.scenario.origin.is_on_disk())
            .flat_map(|sheet| sheet.scenario.files());
        own.map(Path::to_owned)
            .chain(
                self.broken
                    .iter()
                    .flat_map(|problem| [problem.path.clone(), problem.path.with_extension("hip")]),
            )
            .collect()
    }
}
