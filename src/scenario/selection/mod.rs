//! Which cases a command line means.

mod assignment;
mod constraints;
mod selected;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

pub use self::assignment::Assignment;
use self::constraints::{SelectionError, check_exists, constraints, find_axis, meets};
pub use self::selected::Selected;
use super::bare::{BareCode, is_source};
use super::catalogue::name_clash;
use super::scaffold::how_to_run;
use super::{Case, Catalogue, Origin, Scenario};
use crate::document::FileError;
use crate::text;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Selection {
    /// Scenario names, globs, case ids, and paths of scenario files or folders [default: all scenarios]
    #[arg(value_name = "SELECTION")]
    pub terms: Vec<String>,
    /// Keep the cases that have one of these values
    #[arg(long, value_name = "AXIS=VALUE,...")]
    pub with: Vec<Assignment>,
    /// Use these values, listed or not. grid, block and shared change the launch
    #[arg(long, value_name = "AXIS=VALUE,...")]
    pub set: Vec<Assignment>,
    /// If present, sources and code objects may be selected too.
    #[arg(skip)]
    pub bare: Option<BareCode>,
    /// Whether a scenario may leave it to the checker to tell right from wrong.
    #[arg(skip)]
    pub needs_no_expectation: bool,
    /// Whether an empty selection means the scenarios that measure a device, in place of all.
    #[arg(skip)]
    pub defaults_to_measuring: bool,
}

impl Selection {
    /// The cases meant, and the files that were meant but cannot be read.
    pub fn resolve(
        &self,
        catalogue: &Catalogue,
    ) -> Result<(Vec<Selected>, Vec<FileError>), SelectionError> {
        let mut selector = Selector {
            catalogue,
            selection: self,
            selected: IndexMap::new(),
            named: HashSet::new(),
            problems: Vec::new(),
        };
        if self.terms.is_empty() && self.defaults_to_measuring {
            for scenario in Catalogue::measuring() {
                selector.add(scenario, |_| true)?;
            }
        } else if self.terms.is_empty() {
            for scenario in catalogue.scenarios.iter().filter(|it| !it.only_when_named) {
                selector.add(scenario, |_| true)?;
            }
            selector.problems.clone_from(&catalogue.problems);
        }
        for term in &self.terms {
            selector.term(term)?;
        }

        let Selector { selected, named, problems, .. } = selector;
        let mut selected = selected.into_values().collect_vec();
        let is_bare_source =
            |it: &Selected| it.scenario.is_bare() && it.scenario.bare_binary().is_none();
        if self.bare.as_ref().is_some_and(BareCode::is_for_source)
            && !selected.iter().any(is_bare_source)
        {
            return Err(SelectionError(
                "-I and -D are for a source file; a scenario has `include` and `defines`".into(),
            ));
        }
        if problems.is_empty() {
            for (axis, value) in self.pairs() {
                check_exists(&selected, axis, value)?;
            }
        }
        for selected in &mut selected {
            let constraints = constraints(&selected.scenario, self.pairs());
            for case in selected.scenario.cases() {
                selected.chosen[case.index] &=
                    constraints.as_ref().is_some_and(|constraints| meets(&case, constraints));
            }
            if !selected.chosen.contains(&true) && named.contains(&selected.scenario.name) {
                return Err(self.why_emptied(&selected.scenario));
            }
        }
        selected.retain(|selected| selected.chosen.contains(&true));
        if selected.is_empty() && problems.is_empty() {
            return Err(SelectionError("no selected case has all of those values".into()));
        }
        Ok((selected, problems))
    }

    /// Why a scenario that the user named has no case left.
    fn why_emptied(&self, scenario: &Scenario) -> SelectionError {
        let lacking = self.pairs().find(|(axis, _)| find_axis(scenario, axis).is_none());
        let why = match lacking {
            Some((axis, _)) => format!("has no axis `{axis}`; run it separately"),
            None if self.pairs().next().is_some() => "has no case with all of those values".into(),
            None => "omits every case that is selected".into(),
        };
        SelectionError(format!("`{}` {why}", scenario.name))
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.with
            .iter()
            .chain(&self.set)
            .flat_map(Assignment::pairs)
            .map(|(axis, value)| (axis.as_str(), value.as_str()))
    }
}

/// Works through the terms of a selection, and gathers the cases that they name.
struct Selector<'a> {
    catalogue: &'a Catalogue,
    selection: &'a Selection,
    selected: IndexMap<String, Selected>,
    /// The scenarios that a term names by itself, rather than through a glob or a folder.
    named: HashSet<String>,
    problems: Vec<FileError>,
}

impl Selector<'_> {
    fn term(&mut self, term: &str) -> Result<(), SelectionError> {
        let (name, rest) = term.split_once('/').unwrap_or((term, ""));
        let is_id = name == term || rest.contains('=');
        let is_glob = term.contains(['*', '?', '[']);
        let broken = self
            .catalogue
            .problems
            .iter()
            .find(|problem| problem.path.file_stem().is_some_and(|stem| stem == name));
        match (self.catalogue.get(name), broken) {
            (Some(scenario), _) if is_id && !is_glob => self.case_id(scenario, rest),
            (None, Some(problem)) if is_id => {
                self.problems.push(problem.clone());
                Ok(())
            }
            _ if Path::new(term).exists() => self.path(Path::new(term)),
            _ if is_glob => self.glob(term),
            _ if Path::new(term).with_extension("toml").is_file() => Err(SelectionError(format!(
                "no scenario is called `{term}`; to run the file, name it: {term}.toml"
            ))),
            _ if !is_id || name.contains('.') => {
                Err(SelectionError(format!("{term}: no such file")))
            }
            _ => Err(SelectionError(text::unknown(
                "scenario",
                name,
                self.catalogue.scenarios.iter().map(|scenario| &scenario.name),
            ))),
        }
    }

    /// An id may leave out axes, and then means all their values.
    fn case_id(&mut self, scenario: &Arc<Scenario>, rest: &str) -> Result<(), SelectionError> {
        let pairs = rest
            .split('/')
            .filter(|part| !part.is_empty())
            .map(|part| part.split_once('=').unwrap_or((part, "")))
            .collect_vec();
        let whole = [Selected { scenario: self.extended(scenario)?, chosen: Vec::new() }];
        for (axis, value) in &pairs {
            check_exists(&whole, axis, value)?;
        }
        let constraints = constraints(&whole[0].scenario, pairs.into_iter()).unwrap_or_default();
        self.named.insert(scenario.name.clone());
        self.add(scenario, |case| meets(case, &constraints))
    }

    fn glob(&mut self, term: &str) -> Result<(), SelectionError> {
        let pattern = glob::Pattern::new(term)
            .map_err(|error| SelectionError(format!("{term}: {}", error.msg)))?;
        let name = glob::Pattern::new(term.split('/').next().unwrap_or(term)).unwrap_or_default();
        let broken = self.catalogue.problems.iter().filter(|problem| {
            problem.path.file_stem().is_some_and(|stem| name.matches_path(Path::new(stem)))
        });
        self.problems.extend(broken.clone().cloned());
        let mut found = broken.count() > 0;
        for scenario in self
            .catalogue
            .scenarios
            .iter()
            .filter(|scenario| !scenario.only_when_named || term.starts_with(&scenario.name))
        {
            let whole = pattern.matches(&scenario.name);
            let matches = |case: &Case| whole || pattern.matches(&case.id());
            if scenario.cases().any(|case| matches(&case)) {
                found = true;
                self.add(scenario, matches)?;
            }
        }
        if found {
            Ok(())
        } else {
            Err(SelectionError(format!("no scenario or case matches `{term}`")))
        }
    }

    fn path(&mut self, path: &Path) -> Result<(), SelectionError> {
        let refuse =
            |why: &dyn std::fmt::Display| SelectionError(format!("{}: {why}", path.display()));
        let is_code = path.is_file()
            && !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"));
        let has_scenario = is_code && path.with_extension("toml").exists();
        let means_scenario = |bare: &BareCode| {
            has_scenario && is_source(path) && bare.kernels.is_empty() && !bare.is_for_source()
        };
        if let Some(bare) = self.selection.bare.as_ref().filter(|it| is_code && !means_scenario(it))
        {
            let scenario = Scenario::of_code(path, bare).map_err(|why| refuse(&why))?;
            self.named.insert(scenario.name.clone());
            return self.add(&scenario, |_| true);
        }
        let files = if path.is_dir() {
            Catalogue::files_in(path).map_err(|error| refuse(&error))?
        } else if has_scenario {
            vec![path.with_extension("toml")]
        } else if is_source(path) {
            return Err(refuse(&format!("a kernel needs a scenario. {}", how_to_run(path))));
        } else {
            vec![path.to_owned()]
        };
        if files.is_empty() {
            return Err(refuse(&"this folder has no scenario files"));
        }
        for file in files {
            let accept = |scenario: Arc<Scenario>| {
                if self.selection.needs_no_expectation {
                    Ok(scenario)
                } else {
                    scenario.require_expectation()
                }
            };
            match Scenario::load(&file, Origin::Path).and_then(accept) {
                Ok(loaded) => {
                    // The catalogue's copy of the same file is preferred, since `--set` may have
                    // added values to it.
                    let known =
                        self.catalogue.get(&loaded.name).filter(|it| it.is_same_file(&loaded));
                    self.add(known.unwrap_or(&loaded), |_| true)?;
                    if !path.is_dir() {
                        self.named.insert(loaded.name.clone());
                    }
                }
                Err(problem) => self.problems.push(problem),
            }
        }
        Ok(())
    }

    /// The scenario with the values of `--set`, on those axes that it has.
    fn extended(&self, scenario: &Arc<Scenario>) -> Result<Arc<Scenario>, SelectionError> {
        let mut pairs = self.selection.set.iter().flat_map(Assignment::pairs);
        pairs.try_fold(Arc::clone(scenario), |scenario, (axis, value)| {
            if !scenario.settable().contains(&axis.trim_start_matches("launch.")) {
                return Ok(scenario);
            }
            scenario.with_value(axis, value).map(|(extended, ..)| extended).map_err(SelectionError)
        })
    }

    fn add(
        &mut self,
        scenario: &Arc<Scenario>,
        wanted: impl Fn(&Case) -> bool,
    ) -> Result<(), SelectionError> {
        let scenario = self.extended(scenario)?;
        let fresh = || Selected {
            scenario: Arc::clone(&scenario),
            chosen: vec![false; scenario.case_count()],
        };
        let selected = self.selected.entry(scenario.name.clone()).or_insert_with(fresh);
        if !selected.scenario.is_same_file(&scenario) {
            self.problems.push(name_clash(&scenario, &selected.scenario));
            return Ok(());
        }
        for case in selected.scenario.cases() {
            selected.chosen[case.index] |= wanted(&case) && !case.is_omitted(None);
        }
        Ok(())
    }
}
