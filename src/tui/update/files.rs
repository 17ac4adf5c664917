//! Editing scenarios, and rerunning them when they are saved.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;

use crate::config;
use crate::document::FileError;
use crate::scenario::{BareCode, Origin, Scenario};
use crate::tui::message::{Effect, Task};
use crate::tui::state::{App, Pane, Prompt, RunScope, Tab, Trigger};

impl App {
    /// Opens the kernel or the scenario in the editor. If a file cannot be read, it opens that one.
    pub(super) fn edit(&mut self, kernel: bool) -> Vec<Effect> {
        if let Some((path, line)) = self.source_under_cursor().filter(|_| kernel) {
            return vec![Effect::Edit(path, Some(line))];
        }
        let path = match (
            self.scenarios.problem(),
            self.scenarios.sheet().map(|sheet| Arc::clone(&sheet.scenario)),
        ) {
            (Some(problem), _) => Some(problem.path.clone()),
            (None, Some(scenario)) if scenario.origin == Origin::BuiltIn => {
                self.ask(Prompt::CopyName, format!("my-{}", scenario.name));
                None
            }
            (None, scenario) => scenario
                .filter(|scenario| scenario.origin.is_on_disk())
                .map(|scenario| file_to_edit(&scenario, kernel)),
        };
        let line =
            self.line_of_failing_step().filter(|_| !kernel && self.scenarios.problem().is_none());
        path.into_iter().map(|path| Effect::Edit(path, line)).collect()
    }

    /// The file and the line that the Kernel tab's cursor is on, if the user can edit them.
    fn source_under_cursor(&self) -> Option<(PathBuf, u32)> {
        let is_in_view = self.tab == Tab::Kernel && self.scenarios.problem().is_none();
        let shown = self.inspector.shown.as_ref().filter(|_| is_in_view)?;
        let scenario = &shown.request.current.1.scenario;
        let main = scenario.code_path.as_ref().filter(|_| scenario.origin.is_on_disk())?;
        let (file, line) = shown.source.location(self.inspector.source.cursor)?;
        Some((main.parent()?.join(file), line))
            .filter(|(path, _)| scenario.files().contains(&**path))
    }

    fn line_of_failing_step(&self) -> Option<u32> {
        let sheet = self.scenarios.sheet()?;
        let outcome = &sheet.cell(sheet.grid.cursor).result.as_ref()?.outcome;
        Some(outcome.steps[outcome.decisive_step()?].line)
    }

    /// Opens the editor at a line of a finding. Each time, it is the next such line.
    pub(super) fn edit_finding(&mut self) -> Vec<Effect> {
        let sheet = self.scenarios.sheet().filter(|sheet| sheet.scenario.origin.is_on_disk());
        let result = sheet.and_then(|sheet| sheet.cell(sheet.grid.cursor).result.as_ref());
        let sites = result
            .iter()
            .flat_map(|result| &result.outcome.findings)
            .flat_map(|finding| &finding.sites);
        let places =
            sites.map(|site| (PathBuf::from(&site.file), site.line)).unique().collect_vec();
        let last = places.iter().position(|place| Some(place) == self.last_site.as_ref());
        self.last_site = places.get(last.map_or(0, |last| (last + 1) % places.len())).cloned();
        if self.last_site.is_none() {
            self.show_notice("the checker has found nothing in this case");
        }
        self.last_site.iter().map(|(path, line)| Effect::Edit(path.clone(), Some(*line))).collect()
    }

    pub(super) fn copied(&mut self, scenario: Arc<Scenario>) -> Vec<Effect> {
        let path = file_to_edit(&scenario, true);
        self.show_new(scenario);
        self.show_notice(format!("the copy is {}", path.display()));
        vec![Task::WatchFiles(self.scenarios.files()).into(), Effect::Edit(path, None)]
    }

    /// Whether a key that runs something means the picker's kernel.
    pub(super) fn is_picking(&self) -> bool {
        self.picker.is_some() && matches!(self.tab, Tab::Scenarios | Tab::Kernel)
    }

    pub(super) fn ask_scenario_name(&mut self) {
        let name = self.picker.as_ref().and_then(|it| it.kernel().plain_name().rsplit(':').next());
        self.ask(Prompt::ScenarioName, name.unwrap_or_default().to_owned());
    }

    /// Asks for a scenario to be written for the picker's kernel.
    pub(super) fn draft(&mut self, name: &str) -> Vec<Effect> {
        let stem = name.rsplit('/').next().unwrap_or(name).trim_end_matches(".toml");
        if self.scenarios.sheets.iter().any(|sheet| sheet.scenario.name == stem) {
            self.show_error(format!("a scenario called `{stem}` is open already"));
            return Vec::new();
        }
        let Some(picker) = &self.picker else { return Vec::new() };
        let code = picker.scenario.bare.as_ref().map(|bare| bare.code.clone()).unwrap_or_default();
        let code = BareCode { kernels: vec![picker.kernel().name.clone()], ..code };
        let source = picker.scenario.document.path.clone();
        vec![Task::Draft { name: name.into(), source, code }.into()]
    }

    pub(super) fn drafted(&mut self, scenario: Arc<Scenario>) -> Vec<Effect> {
        let path = scenario.document.path.clone();
        let sheet = self.show_new(scenario);
        self.tab = Tab::Scenarios;
        self.focus(Pane::Grid);
        let mut effects = self.run(RunScope::Sheet(sheet), self.runs.options, Trigger::Asked);
        self.show_notice(format!("wrote {}; E edits it, and e the source", path.display()));
        effects.push(Task::WatchFiles(self.scenarios.files()).into());
        effects
    }

    fn show_new(&mut self, scenario: Arc<Scenario>) -> usize {
        self.scenarios.list_everything();
        let sheet = self.scenarios.accept(scenario);
        self.scenarios.show(sheet);
        sheet
    }

    pub(super) fn files_changed(&self, files: &[PathBuf]) -> Vec<Effect> {
        let scenarios = self
            .scenarios
            .sheets
            .iter()
            .map(|sheet| &sheet.scenario)
            .filter(|scenario| scenario.origin.is_on_disk());
        let changed = scenarios.filter(|scenario| {
            scenario.files().any(|file| files.iter().any(|saved| saved == file))
        });
        let mended = self.scenarios.broken.iter().filter(|problem| {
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
            Ok(scenario) => self.scenarios.accept(scenario),
            Err(problem) => {
                self.show_error(&problem.summary);
                self.scenarios.reject(problem);
                return Vec::new();
            }
        };
        self.notice = None;
        let mut effects = self.stop(|_, trigger| trigger == Trigger::Saved(sheet));
        if self.scenarios.sheets[sheet].scenario.is_bare() {
            // It has nothing to run, and the kernel tab notices the change by itself.
        } else if self.runs.is_paused {
            self.show_notice("saved, but not run: the last run crashed or hung. Press r to go on");
        } else {
            effects.extend(self.run(
                RunScope::Sheet(sheet),
                self.runs.options,
                Trigger::Saved(sheet),
            ));
        }
        effects.push(Task::WatchFiles(self.scenarios.files()).into());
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
