//! Opening a report beside this machine's results, and reading the history.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::engine::CaseResult;
use crate::report::{Problem, Report};
use crate::scenario::{Catalogue, Scenario};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, CellId, Pane, Tab};
use crate::{Value, text};

impl App {
    /// Gives the report's devices columns of their own. It is data: its results are matched to
    /// the built-in cases that this hipscope lists, and nothing else that it names is read or run.
    /// The cursor goes to the result with the index `first_shown`.
    pub fn open_report(&mut self, report: &Report, first_shown: Option<usize>) {
        let places: HashMap<_, _> = self.device_list.add_recorded(report).into_iter().collect();
        let catalogue = Catalogue::built_in();
        let mut unknown = IndexMap::<_, Vec<_>>::new();
        for result in report.results().iter().filter(|result| places.contains_key(&result.device)) {
            match catalogue
                .get(&result.scenario)
                .filter(|_| result.file.is_none())
                .and_then(|scenario| scenario.find(&result.variant))
            {
                Some(case) => {
                    let sheet = self.scenarios.sheet_for(&case.scenario);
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
            let scenario =
                Scenario::recorded(name, cases.keys().cloned().map(Value::Text).collect());
            let sheet = self.scenarios.sheet_for(&scenario);
            for result in results {
                sheet.record(
                    CellId { case: cases[&label(result)], device: places[&result.device] },
                    result,
                );
            }
        }
        self.scenarios.set_filter("");
        self.tab = Tab::Scenarios;
        let first_shown = first_shown.map(|index| &report.results()[index]);
        if let Some(result) = first_shown {
            self.arrange();
            self.scenarios.go_to_result(result);
            self.focus(Pane::Grid);
        }
        if self.measurements.open(report)
            && first_shown.is_none_or(|it| it.outcome.headline().is_some())
        {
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
        let (history, mut tasks) = (&mut self.history, Vec::new());
        if !history.is_current {
            history.is_current = true;
            tasks.push(Task::ListRuns(history.named.clone()));
        }
        let files = history.uncaptioned();
        if !history.awaits_captions && !files.is_empty() {
            history.awaits_captions = true;
            tasks.push(Task::Caption(files));
        }
        let shown = history.shown.as_ref().map(|(reading, _)| reading);
        if let Some(wanted) = history.wanted().filter(|it| !history.is_waiting && shown != Some(it))
        {
            history.is_waiting = true;
            tasks.push(Task::Read(wanted));
        }
        tasks
    }

    /// Opens the report under the history's cursor, if there is one.
    pub(super) fn open_kept_run(&self) -> Vec<Effect> {
        let row = self.history.runs.get(self.history.cursor);
        row.map(|row| Task::OpenReport(row.clone()).into()).into_iter().collect()
    }
}
