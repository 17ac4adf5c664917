//! Opening a report beside this machine's results, and reading the history.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::engine::CaseResult;
use crate::report::{Problem, Report};
use crate::scenario::{Catalogue, Scenario, Selected};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, CellId, Sheet, Tab};
use crate::{Value, text};

impl App {
    /// Gives the report's devices columns of their own. It is data: its results are matched to
    /// the built-in cases that this hipscope lists, and nothing else that it names is read or run.
    pub fn open_report(&mut self, report: &Report) {
        let places: HashMap<_, _> = self.fleet.add_recorded(report).into_iter().collect();
        let catalogue = Catalogue::built_in();
        let mut unknown = IndexMap::<_, Vec<_>>::new();
        for result in report.results().iter().filter(|result| places.contains_key(&result.device)) {
            match catalogue
                .get(&result.scenario)
                .filter(|_| result.file.is_none())
                .and_then(|scenario| scenario.find(&result.variant))
            {
                Some(case) => {
                    let sheet = self.scenarios.built_in(&case.scenario);
                    let case = sheet.index_of_declared(&case);
                    sheet.record(CellId { case, device: places[&result.device] }, result);
                }
                None => unknown.entry(&result.scenario).or_default().push(result),
            }
        }
        for (name, results) in unknown {
            let label = |result: &CaseResult| {
                result
                    .id
                    .split_once('/')
                    .map_or(&*result.id, |(_, variant)| variant)
                    .replace('/', " ")
            };
            let cases: IndexMap<_, _> =
                results.iter().map(|result| label(result)).unique().zip(0..).collect();
            let mut sheet = Sheet::new(Selected::all(Scenario::recorded(
                name,
                cases.keys().cloned().map(Value::Text).collect(),
            )));
            for result in results {
                sheet.record(
                    CellId { case: cases[&label(result)], device: places[&result.device] },
                    result,
                );
            }
            self.scenarios.sheets.push(sheet);
        }
        self.scenarios.set_filter("");
        self.tab = Tab::Scenarios;
        if self.measurements.open(report) {
            self.show_times();
        }
        if !report.problems.is_empty() {
            let count = text::count(report.problems.len(), "problem");
            let summaries = report.problems.iter().map(Problem::summary).join("; ");
            self.show_error(format!("this run had {count}: {summaries}"));
        }
    }

    /// What the history tab has yet to read, with at most one question of each kind under way.
    pub(super) fn history_tasks(&mut self) -> Vec<Task> {
        let (archive, mut tasks) = (&mut self.archive, Vec::new());
        if !archive.is_current {
            archive.is_current = true;
            tasks.push(Task::ListRuns(archive.named.clone()));
        }
        let files = archive.uncaptioned();
        if !archive.awaits_captions && !files.is_empty() {
            archive.awaits_captions = true;
            tasks.push(Task::Caption(files));
        }
        let shown = archive.shown.as_ref().map(|(reading, _)| reading);
        if let Some(wanted) = archive.wanted().filter(|it| !archive.is_waiting && shown != Some(it))
        {
            archive.is_waiting = true;
            tasks.push(Task::Read(wanted));
        }
        tasks
    }

    /// Opens the report under the history's cursor, if there is one.
    pub(super) fn open_kept_run(&self) -> Vec<Effect> {
        let row = self.archive.runs.get(self.archive.cursor);
        row.map(|row| Task::OpenReport(row.clone()).into()).into_iter().collect()
    }
}
