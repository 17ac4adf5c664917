//! Reports: opening one beside this machine's results, and copying one as Markdown.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::engine::CaseResult;
use crate::report::{Problem, Report};
use crate::scenario::{Catalogue, Origin, Scenario, Selected};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, CellId, Reading, Sheet, Tab};
use crate::{Value, text};

impl App {
    /// Gives the report's devices columns of their own. It is data: its results are matched to
    /// the built-in cases that this hipscope lists, and nothing else that it names is read or run.
    pub fn open_report(&mut self, report: &Report) {
        let places: HashMap<_, _> = self.fleet.add_recorded(report).into_iter().collect();
        let catalogue = Catalogue::built_in();
        let mut strangers = IndexMap::<_, Vec<_>>::new();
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
                None => strangers.entry(&result.scenario).or_default().push(result),
            }
        }
        for (name, results) in strangers {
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
            results.into_iter().for_each(|result| {
                sheet.record(
                    CellId { case: cases[&label(result)], device: places[&result.device] },
                    result,
                )
            });
            self.scenarios.sheets.push(sheet);
        }
        self.scenarios.set_filter("");
        self.tab = Tab::Scenarios;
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

    /// Starts `task` on the report under the history's cursor, if there is one.
    pub(super) fn with_kept_run(&self, task: fn(Reading) -> Task) -> Vec<Effect> {
        let row = self.archive.runs.get(self.archive.cursor);
        row.map(|row| task(row.clone()).into()).into_iter().collect()
    }

    /// The run under the cursor in the history, or else this machine's results that are listed.
    pub(super) fn copy_report(&mut self) -> Vec<Effect> {
        if self.tab == Tab::History {
            return self.with_kept_run(Task::MarkdownOf);
        }
        let places = self.own_devices();
        let sheets =
            self.scenarios.sheets.iter().filter(|sheet| sheet.scenario.origin != Origin::Recorded);
        let results: Vec<Arc<_>> = sheets
            .flat_map(|sheet| {
                sheet
                    .cell_ids(&places, self.scenarios.failures_only)
                    .filter_map(|cell_id| sheet.cell(cell_id).result.clone())
            })
            .collect();
        if results.is_empty() {
            self.show_notice("nothing listed has run yet");
            return Vec::new();
        }
        let devices =
            places.iter().map(|place| (*self.fleet.members[*place].info).clone()).collect();
        let bad_saves = self.scenarios.sheets.iter().filter_map(|sheet| sheet.problem.as_ref());
        let bad_files = self.scenarios.broken.iter().chain(bad_saves);
        let problems = bad_files.map(|error| Problem::bad_file(error, &[])).collect();
        let report = Report { problems, results: Some(results), ..Report::new(devices) };
        vec![Task::Markdown(Box::new(report)).into()]
    }
}
