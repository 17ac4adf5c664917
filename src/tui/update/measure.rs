//! Starting the Measure tab's runs, and pinning their results.

use std::sync::Arc;

use itertools::Itertools;

use super::runs::NO_DEVICE_IN_USE;
use crate::engine::{Event, RunOptions};
use crate::scenario::{Case, Catalogue, Selected};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, MeasureEntry, Pane, Tab, Trigger};

impl App {
    /// Goes from the Scenarios tab to the times of the scenario under its cursor.
    pub(super) fn measure_sheet(&mut self) -> Vec<Effect> {
        let Some(sheet) = self.scenarios.sheet() else { return Vec::new() };
        let entry = MeasureEntry::Scenario(sheet.scenario.name.clone());
        self.measure(entry)
    }

    /// Shows the Measure tab, at its first entry that has any times.
    pub(super) fn show_times(&mut self) {
        let has_times = |entry: &MeasureEntry| match entry {
            MeasureEntry::Device => {
                Catalogue::measuring().all(|it| !self.times_of(&it.name).is_empty())
            }
            MeasureEntry::Scenario(name) => !self.times_of(name).is_empty(),
        };
        let first = self.measure_entries().iter().position(has_times);
        self.tab = Tab::Measure;
        self.select(Pane::Timed, first.unwrap_or(0));
    }

    pub(super) fn measure_under_cursor(&mut self) -> Vec<Effect> {
        self.measure_entry().map(|entry| self.measure(entry)).unwrap_or_default()
    }

    pub(super) fn measure(&mut self, entry: MeasureEntry) -> Vec<Effect> {
        if !self.device_list.is_ready {
            self.measurements.waiting = Some(entry);
            return Vec::new();
        }
        let places = self.own_devices();
        let cases = match self.cases_to_time(&entry) {
            _ if places.is_empty() => Err(NO_DEVICE_IN_USE),
            _ if self.is_running() => Err("another run would disturb the times; c cancels it"),
            cases => cases,
        };
        let cases = match cases {
            Ok(cases) => cases,
            Err(why) => {
                self.show_error(why);
                return Vec::new();
            }
        };
        let mut work = Vec::new();
        for place in places {
            let device = Arc::clone(&self.device_list.members[place].info);
            for of_scenario in cases.chunk_by(|a, b| Arc::ptr_eq(&a.scenario, &b.scenario)) {
                self.measurements.begin(&device, &of_scenario[0].scenario, of_scenario.len());
            }
            work.push((device, cases.clone()));
        }
        self.tab = Tab::Measure;
        let place = self.measure_entries().iter().position(|listed| *listed == entry);
        self.select(Pane::Timed, place.unwrap_or(0));
        let run = self.runs.begin(cases.len() * work.len(), Trigger::Asked);
        vec![Task::Run(run, work, RunOptions { bench: true, ..self.runs.options }).into()]
    }

    fn cases_to_time(&self, entry: &MeasureEntry) -> Result<Vec<Case>, &'static str> {
        let all = |scenario| Selected::all(Arc::clone(scenario)).cases().collect_vec();
        let MeasureEntry::Scenario(name) = entry else {
            return Ok(Catalogue::measuring().flat_map(all).collect());
        };
        let mut sheets = self.scenarios.sheets.iter().filter(|sheet| sheet.scenario.name == *name);
        let sheet = sheets.find(|sheet| sheet.can_run() && sheet.listed_count > 0);
        match (sheet, Catalogue::measuring().find(|scenario| scenario.name == *name)) {
            (Some(sheet), _) if sheet.scenario.recipe.expects_nothing() => {
                Err("only a case that is right gets a time, so give a buffer an `expect` first")
            }
            (Some(sheet), _) => Ok(sheet.listed_cases().collect()),
            (None, Some(scenario)) => Ok(all(scenario)),
            (None, None) => Err("this scenario is not open here, or its file has a mistake"),
        }
    }

    pub(super) fn measured(&mut self, event: Event) -> Vec<Effect> {
        if let Event::Answered(case, result) | Event::Finished(case, result) = &event {
            self.measurements.add(case, result);
        }
        self.engine_event(event)
    }

    pub(super) fn pin_times(&mut self) {
        if self.measurements.has_pin() {
            self.measurements.unpin();
            self.history.pinned = None;
        } else if self.measurements.pin_present() {
            self.show_notice("pinned; these times stay beside the next ones");
        } else {
            self.show_notice("nothing has been timed yet; a run in 4 History can be pinned too");
        }
    }

    /// Asks for the run that is pinned in the history, if that has changed.
    pub(super) fn pinned_run_task(&mut self) -> Option<Task> {
        if self.measurements.pinned_run == self.history.pinned {
            return None;
        }
        self.measurements.pinned_run.clone_from(&self.history.pinned);
        self.measurements.unpin();
        self.history.pinned.clone().map(Task::ReadPinnedRun)
    }
}
