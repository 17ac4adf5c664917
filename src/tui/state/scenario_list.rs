//! All the scenarios, and which of their cases are listed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::grid::{CellId, Grid};
use super::scroll::Scroll;
use super::sheet::Sheet;
use crate::document::FileError;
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
    /// Among the entries.
    pub cursor: usize,
    pub filter: Filter,
    pub failures_only: bool,
    /// The places of the devices in use.
    pub devices: Vec<usize>,
    /// Whether the entries and the current grid are in step with the rest.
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

    pub fn current(&self) -> Option<usize> {
        match self.entry()? {
            ListEntry::Sheet(index) => Some(index),
            ListEntry::Broken(_) => None,
        }
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        self.sheets.get(self.current()?)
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

    pub fn select(&mut self, cursor: usize) {
        (self.cursor, self.is_arranged) = (cursor, false);
        self.detail.jump(0);
    }

    pub fn set_filter(&mut self, text: &str) {
        self.filter = Filter::new(text);
        self.sheets.iter_mut().for_each(|sheet| sheet.filter(&self.filter));
        self.is_arranged = false;
    }

    pub fn fit_to(&mut self, gpus: usize) {
        for sheet in &mut self.sheets {
            sheet.fit_to(gpus);
            sheet.filter(&self.filter);
        }
        self.is_arranged = false;
    }

    /// Lets `change` work on the current grid, with a test for the cells that are in view.
    pub fn with_grid<R>(
        &mut self,
        change: impl FnOnce(&mut Grid, &dyn Fn(CellId) -> bool) -> R,
    ) -> Option<R> {
        let (failures_only, index) = (self.failures_only, self.current()?);
        let sheet = &mut self.sheets[index];
        let mut grid = std::mem::take(&mut sheet.grid);
        let before = grid.cursor;
        let result = change(&mut grid, &|cell_id| sheet.shows(cell_id, failures_only));
        if grid.cursor != before {
            self.detail.jump(0);
        }
        sheet.grid = grid;
        Some(result)
    }

    pub fn arrange(&mut self) {
        if std::mem::replace(&mut self.is_arranged, true) {
            return;
        }
        let is_listed = |sheet: &Sheet| {
            sheet.listed_count > 0
                && (!self.failures_only || sheet.cell_ids(&self.devices, true).next().is_some())
        };
        let sheets = self
            .sheets
            .iter()
            .enumerate()
            .filter(|(_, sheet)| is_listed(sheet))
            .map(|(index, _)| ListEntry::Sheet(index));
        let current = self.entry();
        self.entries = sheets.chain((0..self.broken.len()).map(ListEntry::Broken)).collect();
        self.cursor = self.entries.iter().position(|entry| Some(*entry) == current).unwrap_or(0);
        if let Some((scenario, devices)) =
            self.sheet().map(|sheet| (Arc::clone(&sheet.scenario), self.devices.clone()))
        {
            self.with_grid(|grid, shows| grid.arrange(&scenario, &devices, shows));
        }
    }

    /// Takes a scenario that has been read, as a new sheet or a new version of one. Returns which.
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
        self.sheets[index].filter(&self.filter);
        self.is_arranged = false;
        if was_current {
            self.show(index);
        }
        self.arrange();
        index
    }

    /// The sheet of a built-in scenario. If there is none yet, one is made that lists no case.
    pub fn built_in(&mut self, scenario: &Arc<Scenario>) -> &mut Sheet {
        let is_own = |sheet: &Sheet| {
            sheet.scenario.origin == Origin::BuiltIn && sheet.scenario.name == scenario.name
        };
        let index = self.sheets.iter().position(is_own).unwrap_or_else(|| {
            self.sheets.push(Sheet::new(Selected {
                scenario: Arc::clone(scenario),
                chosen: vec![false; scenario.case_count()],
            }));
            self.sheets.len() - 1
        });
        &mut self.sheets[index]
    }

    pub fn reject(&mut self, problem: FileError) {
        match self.sheet_of(&problem.path) {
            Some(index) => self.sheets[index].problem = Some(problem),
            None => self
                .broken
                .iter_mut()
                .filter(|old| old.path == problem.path)
                .for_each(|old| old.clone_from(&problem)),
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

    /// The files whose saving matters. A file that cannot be read may be waiting for its kernel.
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
