//! The scenarios that can be named without a path.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{fs, io};

use itertools::Itertools;
use rayon::ThreadPoolBuilder;
use rayon::prelude::*;

use super::{Origin, Scenario};
use crate::document::FileError;

/// In the order that they are listed.
const BUILT_IN: &[&str] = &[
    "unsafe-atomic-add",
    "dynamic-shared",
    "cluster-launch",
    "ldg",
    "kernel-attributes",
    "shared-limit",
    "atomics",
    "lanes",
    "launch-limits",
    "memory-kinds",
    "memory-pool",
    "copies",
    "virtual-memory",
    "visibility",
    "streams",
    "events",
    "graphs",
    "cooperative",
    "device-print",
    "float-modes",
    "compiler-features",
    "peer-copy",
    "memory-test",
];

/// The built-in scenarios that measure a device. They are listed last.
const MEASURING: [&str; 6] =
    ["bandwidth", "transfer", "latency", "launch-cost", "arithmetic", "shared-banks"];

#[derive(Clone, Debug, Default)]
pub struct Catalogue {
    pub scenarios: Vec<Arc<Scenario>>,
    /// The files that could not be read. They hide none of the others.
    pub problems: Vec<FileError>,
}

impl Catalogue {
    /// The built-in scenarios, which are parsed once.
    pub fn built_in() -> &'static Self {
        static PARSED: LazyLock<Catalogue> = LazyLock::new(|| {
            let load =
                |name| Scenario::load(&Path::new(name).with_extension("toml"), Origin::BuiltIn);
            // Every command waits for this, and four threads bring the first frame a third sooner.
            // The usual pool would start one for each processor.
            let pool = ThreadPoolBuilder::new().num_threads(4).build().expect("threads can start");
            let loaded: Vec<_> =
                pool.install(|| BUILT_IN.par_iter().chain(&MEASURING).map(load).collect());
            let (scenarios, problems) = loaded.into_iter().partition_result();
            Catalogue { scenarios, problems }
        });
        &PARSED
    }

    pub fn measuring() -> impl Iterator<Item = &'static Arc<Scenario>> {
        MEASURING.into_iter().filter_map(|name| Self::built_in().get(name))
    }

    /// The built-in scenarios, and the user's own from `folder`.
    pub fn load(folder: Option<&Path>) -> Self {
        let mut catalogue = Self::built_in().clone();
        if let Some(folder) = folder.filter(|folder| folder.exists()) {
            match Self::files_in(folder) {
                Ok(files) => {
                    for file in files {
                        catalogue.remove_built_in_like(&file);
                        catalogue.add(Scenario::load(&file, Origin::Installed));
                    }
                }
                Err(error) => catalogue.problems.push(FileError::new(folder, error)),
            }
        }
        catalogue
    }

    /// A user's file keeps its name when a later release has a scenario that is called the same.
    fn remove_built_in_like(&mut self, file: &Path) {
        self.scenarios.retain(|scenario| {
            scenario.origin != Origin::BuiltIn || file.file_stem() != Some(scenario.name.as_ref())
        });
    }

    /// The scenario files of a folder. Hidden files are left out, since editors keep backups in
    /// them.
    pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
        let visible = fs::read_dir(folder)?
            .flatten()
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        Ok(visible
            .map(|entry| entry.path())
            .filter(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")))
            .sorted()
            .collect())
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Scenario>> {
        self.scenarios.iter().find(|scenario| scenario.name == name)
    }

    /// Adds a file, or else its problem. Results are kept by name, so two scenarios cannot share one.
    pub fn add(&mut self, loaded: Result<Arc<Scenario>, FileError>) {
        let loaded = loaded.and_then(|scenario| match self.get(&scenario.name) {
            Some(other) => Err(name_clash(&scenario, other)),
            None => Ok(scenario),
        });
        match loaded {
            Ok(scenario) => self.scenarios.push(scenario),
            Err(problem) => self.problems.push(problem),
        }
    }
}

/// The error for two scenarios with one name. It points to the user's file, which can be renamed.
pub(super) fn name_clash(scenario: &Scenario, other: &Scenario) -> FileError {
    if scenario.origin == Origin::BuiltIn && other.origin != Origin::BuiltIn {
        return name_clash(other, scenario);
    }
    let other = if other.origin == Origin::BuiltIn {
        "a built-in scenario".into()
    } else {
        other.document.path.display().to_string()
    };
    FileError::new(
        &scenario.document.path,
        format!("{other} is also called `{}`; rename this file", scenario.name),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compile::Files;

    #[test]
    fn every_embedded_scenario_is_listed_and_loads() {
        let catalogue = Catalogue::built_in();
        assert_eq!(catalogue.problems, []);
        let embedded = Files::embedded()
            .files()
            .map(|file| file.path())
            .filter(|path| path.extension().is_some_and(|it| it == "toml"));
        let listed = catalogue.scenarios.iter().map(|scenario| scenario.document.path.as_path());
        assert_eq!(listed.sorted().collect_vec(), embedded.sorted().collect_vec());
    }
}
