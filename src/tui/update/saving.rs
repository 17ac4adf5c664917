//! Asking for a report or a reproducer to be saved or copied.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::engine::CaseResult;
use crate::report::{Problem, Report};
use crate::scenario::Origin;
use crate::tui::message::{Effect, Task};
use crate::tui::save::{self, ReportSource, Reproducible};
use crate::tui::state::{App, Cell, Prompt, Tab};

impl App {
    /// The run under the cursor in the history, or else this machine's results that are listed.
    fn report_source(&self) -> Result<ReportSource, &'static str> {
        if self.tab == Tab::History {
            let row = self.history.runs.get(self.history.cursor).ok_or("there is no run")?;
            return Ok(ReportSource::Kept(row.clone()));
        }
        let devices = self.own_devices();
        let scenarios = &self.scenarios;
        let sheets = scenarios.sheets.iter().filter(|it| it.scenario.origin != Origin::Recorded);
        let (results, is_whole) = if self.tab == Tab::Measure {
            let ids =
                devices.iter().map(|place| self.device_list.members[*place].info.id).collect_vec();
            let is_current = |name: &str| {
                self.measured_scenario(name).is_none_or(|it| !self.measurements.is_outdated(it))
            };
            self.measurements.results_on(&ids, is_current)
        } else {
            let cells = sheets.flat_map(|sheet| {
                sheet.cell_ids(&devices, scenarios.statuses()).map(|cell_id| sheet.cell(cell_id))
            });
            let cells = cells.collect_vec();
            let is_whole = cells.iter().all(|cell| !cell.was_cancelled && !cell.awaits_checker);
            (cells.into_iter().filter_map(current_result).collect(), is_whole)
        };
        if results.is_empty() {
            return Err("nothing listed has run yet");
        }
        let bad_saves = scenarios.sheets.iter().filter_map(|sheet| sheet.problem.as_ref());
        let bad_files = scenarios.broken.iter().chain(bad_saves);
        let devices =
            devices.iter().map(|it| (*self.device_list.members[*it].info).clone()).collect();
        Ok(ReportSource::Listed(Box::new(Report {
            problems: bad_files.map(|error| Problem::bad_file(error, &[])).collect(),
            results: Some(results),
            complete: is_whole && !self.is_running(),
            ..Report::new(devices)
        })))
    }

    /// The case under the cursor, if it has a result from this machine and from its present files.
    fn reproducible(&self) -> Result<Box<Reproducible>, &'static str> {
        const NOT_RUN: &str = "run the case first: r runs it";
        let (sheet, case) =
            self.scenarios.sheet().zip(self.scenarios.case()).ok_or("no case is listed")?;
        let device = self.device_list.members.get(sheet.grid.cursor.device).ok_or(NOT_RUN)?;
        if !device.is_here() {
            return Err("this result is from a report; a reproducer needs one from this machine");
        }
        if case.scenario.recipe.expects_nothing() {
            return Err("a reproducer checks values, so give a buffer an `expect` first");
        }
        let result = current_result(sheet.cell(sheet.grid.cursor)).ok_or(NOT_RUN)?;
        Ok(Box::new(Reproducible { device: Arc::clone(&device.info), case, result }))
    }

    pub(super) fn copy_report(&mut self) -> Vec<Effect> {
        self.start(self.report_source().map(Task::CopyReport))
    }

    pub(super) fn ask_report_name(&mut self) {
        match self.report_source() {
            Ok(_) => self.ask(Prompt::ReportName, save::unused_name("report", "json")),
            Err(why) => self.show_notice(why),
        }
    }

    pub(super) fn ask_reproducer_name(&mut self) {
        match self.reproducible() {
            Ok(_) => self.ask(Prompt::ReproducerName, save::unused_name("repro", "cpp")),
            Err(why) => self.show_notice(why),
        }
    }

    pub(super) fn save_report(&mut self, name: &str) -> Vec<Effect> {
        self.start(self.report_source().map(|source| Task::SaveReport(source, path_of(name))))
    }

    pub(super) fn save_reproducer(&mut self, name: &str) -> Vec<Effect> {
        self.show_notice(format!("writing {name}"));
        self.start(self.reproducible().map(|case| Task::SaveReproducer(case, path_of(name))))
    }

    fn start(&mut self, task: Result<Task, &str>) -> Vec<Effect> {
        task.inspect_err(|why| self.show_notice(why)).into_iter().map(Effect::from).collect()
    }
}

/// Leaves out a result from before the last save.
fn current_result(cell: &Cell) -> Option<Arc<CaseResult>> {
    cell.result.clone().filter(|_| !cell.is_outdated)
}

/// No shell stands between the prompt and the file, so `~/` is expanded here.
fn path_of(name: &str) -> PathBuf {
    let in_home = name.strip_prefix("~/").zip(std::env::home_dir());
    in_home.map_or_else(|| name.into(), |(rest, home)| home.join(rest))
}
