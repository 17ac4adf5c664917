//! Editing scenarios, and rerunning them when they are saved.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config;
use crate::document::FileError;
use crate::scenario::{Origin, Scenario};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, Cause, Question, Scope};

impl App {
    /// A file that cannot be read comes first, whichever was asked for.
    pub(super) fn edit(&mut self, kernel: bool) -> Vec<Effect> {
        let path = match (
            self.board.problem(),
            self.board.sheet().map(|sheet| Arc::clone(&sheet.scenario)),
        ) {
            (Some(problem), _) => Some(problem.path.clone()),
            (None, Some(scenario)) if scenario.origin == Origin::BuiltIn => {
                self.ask(Question::CopyName, format!("my-{}", scenario.name));
                None
            }
            (None, scenario) => scenario
                .filter(|scenario| scenario.origin.is_on_disk())
                .map(|scenario| file_to_edit(&scenario, kernel)),
        };
        let line =
            self.line_of_failing_step().filter(|_| !kernel && self.board.problem().is_none());
        path.into_iter().map(|path| Effect::Edit(path, line)).collect()
    }

    fn line_of_failing_step(&self) -> Option<u32> {
        let sheet = self.board.sheet()?;
        let outcome = &sheet.cell(sheet.grid.cursor).result.as_ref()?.outcome;
        Some(outcome.steps[outcome.decisive_step()?].line)
    }

    pub(super) fn copied(&mut self, scenario: Arc<Scenario>) -> Vec<Effect> {
        let path = file_to_edit(&scenario, true);
        self.board.failures_only = false;
        self.board.set_filter("");
        let sheet = self.board.accept(scenario);
        self.board.show(sheet);
        self.remark(format!("the copy is {}", path.display()));
        vec![Task::WatchFiles(self.board.files()).into(), Effect::Edit(path, None)]
    }

    pub(super) fn saved(&self, files: &[PathBuf]) -> Vec<Effect> {
        let scenarios = self
            .board
            .sheets
            .iter()
            .map(|sheet| &sheet.scenario)
            .filter(|scenario| scenario.origin.is_on_disk());
        let changed = scenarios.filter(|scenario| {
            scenario.files().any(|file| files.iter().any(|saved| saved == file))
        });
        let mended = self.board.broken.iter().filter(|problem| {
            files.iter().any(|saved| saved.with_extension("toml") == problem.path)
        });
        let origin = |path: &PathBuf| {
            if path.parent() == config::scenario_folder().as_deref() {
                Origin::Installed
            } else {
                Origin::Path
            }
        };
        let loads = mended.map(|problem| Task::Load(problem.path.clone(), origin(&problem.path)));
        changed
            .map(|scenario| Task::Reload(Arc::clone(scenario)))
            .chain(loads)
            .map(Effect::from)
            .collect()
    }

    pub(super) fn loaded(&mut self, loaded: Result<Arc<Scenario>, FileError>) -> Vec<Effect> {
        let sheet = match loaded {
            Ok(scenario) => self.board.accept(scenario),
            Err(problem) => {
                self.complain(&problem.summary);
                self.board.reject(problem);
                return Vec::new();
            }
        };
        self.notice = None;
        let mut effects = self.stop(|_, cause| cause == Cause::Saved(sheet));
        if self.runs.is_paused {
            self.remark("saved, but not run: the last run crashed or hung. Press r to go on");
        } else {
            effects.extend(self.run(Scope::Sheet(sheet), self.runs.options, Cause::Saved(sheet)));
        }
        effects.push(Task::WatchFiles(self.board.files()).into());
        effects
    }
}

fn file_to_edit(scenario: &Scenario, kernel: bool) -> PathBuf {
    let has_source = scenario.input.as_ref().is_some_and(|input| input.source().is_some());
    scenario
        .code_path
        .as_ref()
        .filter(|_| kernel && has_source)
        .unwrap_or(&scenario.document.path)
        .clone()
}
