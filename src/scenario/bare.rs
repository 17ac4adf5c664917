//! Scenarios that can be looked at but not run: bare code, and those known only from a report.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;

use super::expr::{Constant, Expr};
use super::recipe::{Recipe, Rule};
use super::template::Template;
use super::{Axis, Case, Origin, Scenario};
use crate::compile::{Binary, BuiltKernel, Code, Files, Input, Source, SourceKernel};
use crate::document::{Document, FileError};
use crate::{Value, text};

pub(super) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["hip", "cu", "cpp", "cc", "cxx", "h", "hpp", "cuh"].iter().any(|known| extension == *known)
    })
}

/// How to read a source that has no scenario.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct BareCode {
    /// Empty for all.
    #[arg(skip)]
    pub kernels: Vec<String>,
    /// Look for a source's headers in this folder too; may be repeated
    #[arg(short = 'I', long, value_name = "DIR")]
    pub include: Vec<PathBuf>,
    /// Define a macro for a source; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]", value_parser = definition)]
    pub defines: Vec<String>,
}

fn definition(text: &str) -> Result<String, &'static str> {
    let starts_with_name = text.starts_with(|first: char| first.is_alphabetic() || first == '_');
    let is_valid = starts_with_name && !text.contains(char::is_control);
    is_valid.then(|| text.to_owned()).ok_or("expected NAME or NAME=VALUE")
}

impl BareCode {
    /// Whether there is any option that only a source can take.
    pub fn is_for_source(&self) -> bool {
        !self.include.is_empty() || !self.defines.is_empty()
    }

    pub(super) fn options(&self) -> Vec<String> {
        self.defines.iter().map(|definition| format!("-D{definition}")).collect()
    }

    pub(super) fn load(&self, path: &Path) -> Result<Source, String> {
        if let Some(folder) = self.include.iter().find(|folder| !folder.is_dir()) {
            return Err(format!("-I {}: no such folder", folder.display()));
        }
        Source::load(Files::Disk, path, &self.include, true).map_err(|error| error.to_string())
    }

    /// The kernels that are asked for, as the text shows them. There is at least one.
    pub(super) fn kernels_of(&self, source: &Source) -> Result<Vec<SourceKernel>, String> {
        let all = source.kernels(&self.options(), None);
        if all.is_empty() {
            return Err(
                "it has no __global__ function, nor has any header of it that was found".into()
            );
        }
        let mut chosen = Vec::new();
        for name in &self.kernels {
            let plain = name.split('<').next().unwrap_or_default().trim();
            let mut found = all.iter().filter(|it| it.answers_to(name)).cloned().collect_vec();
            if found.is_empty() {
                found = source.kernels(&self.options(), Some(name));
                found.retain(|kernel| kernel.answers_to(plain));
            }
            if found.is_empty() {
                let known = all.iter().map(SourceKernel::plain_name).unique();
                return Err(text::unknown("kernel", plain, known));
            }
            chosen.extend(found);
        }
        Ok(if self.kernels.is_empty() { all } else { chosen })
    }

    /// The kernel names to give the compiler. A name that was not found in the source is passed on
    /// as typed, since a macro may generate it.
    fn names_among(&self, found: &[SourceKernel]) -> Vec<String> {
        if self.kernels.is_empty() {
            let has_certain = found.iter().any(|kernel| !kernel.is_name_guessed);
            let wanted = found.iter().filter(|kernel| kernel.is_name_guessed != has_certain);
            return wanted.map(|kernel| kernel.name.clone()).collect();
        }
        let meant = |name: &String| {
            let named = found.iter().filter(|it| !name.contains('<') && it.answers_to(name));
            let named = named.map(|kernel| kernel.name.clone()).collect_vec();
            if named.is_empty() { vec![name.clone()] } else { named }
        };
        self.kernels.iter().flat_map(meant).unique().collect()
    }
}

/// The details of *bare* code: a source or a built file that was opened without a scenario.
#[derive(Debug)]
pub struct Bare {
    pub code: BareCode,
    /// The kernels that the user can pick from, if the code is a source.
    pub kernels: Vec<SourceKernel>,
}

impl Scenario {
    pub fn of_code(path: &Path, bare: &BareCode) -> Result<Arc<Self>, String> {
        let (code, found) = if is_source(path) {
            let source = bare.load(path)?;
            let found = match bare.kernels_of(&source) {
                Err(why) if bare.kernels.is_empty() => return Err(why),
                found => found.unwrap_or_default(),
            };
            (Code::Source(source), found)
        } else {
            (Code::Prebuilt(Binary::open(path).map_err(|error| error.to_string())?), Vec::new())
        };
        let kernels = bare.names_among(&found);
        Ok(Arc::new(Self {
            summary: "Code without a scenario".into(),
            input: Some(Input::new(code)),
            code_path: Some(path.to_owned()),
            kernels: kernels.into_iter().map(|text| Template { text, span: 0..0 }).collect(),
            options: bare.options(),
            bare: Some(Arc::new(Bare { code: bare.clone(), kernels: found })),
            ..Self::unrunnable(
                path,
                Origin::Path,
                "there is no scenario to run this with; `hipscope new NAME --from FILE` writes one",
            )
        }))
    }

    /// A case that stands for one kernel of a source that has no scenario.
    pub fn case_for_kernel(&self, name: &str) -> Case {
        let kernels = vec![Template { text: name.to_owned(), span: 0..0 }];
        Arc::new(Self { kernels, ..self.clone() }).case(0)
    }

    /// For a source that has no scenario, a case for each kernel, so that one which does not
    /// compile hides no other.
    pub fn case_for_each_kernel(&self) -> Option<Vec<Case>> {
        self.input.as_ref().filter(|_| self.is_bare())?.source()?;
        Some(self.kernels.iter().map(|kernel| self.case_for_kernel(&kernel.text)).collect())
    }

    /// A stand-in for a scenario that a report names, with one case for each of `cases`.
    pub fn recorded(name: &str, cases: Vec<Value>) -> Arc<Self> {
        Arc::new(Self {
            name: name.to_owned(),
            summary: "From a report. Only its results are here".into(),
            axes: vec![Axis {
                name: "case".into(),
                span: 0..0,
                declared: cases.len(),
                values: cases.into_iter().collect(),
                options: Vec::new(),
            }],
            ..Self::unrunnable(
                Path::new(""),
                Origin::Recorded,
                "only a report's built-in cases can be run here",
            )
        })
    }

    fn unrunnable(path: &Path, origin: Origin, why: &str) -> Self {
        let skip = Rule {
            when: Expr::constant(Constant::Int(1), 0..0),
            says: why.into(),
            source: None,
            line: 0,
        };
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            summary: String::new(),
            origin,
            document: Arc::new(Document { path: path.to_owned(), text: String::new() }),
            only_when_named: false,
            axes: Vec::new(),
            input: None,
            code_path: None,
            recipe: Arc::new(Recipe { skips: vec![skip], ..Recipe::default() }),
            kernels: Vec::new(),
            options: Vec::new(),
            defines: Vec::new(),
            omit: None,
            skip_if_uncompilable: false,
            data_paths: Vec::new(),
            stamps: Vec::new(),
            bare: None,
        }
    }

    pub fn is_bare(&self) -> bool {
        self.bare.is_some()
    }

    /// The built file, if this scenario stands for nothing else.
    pub fn bare_binary(&self) -> Option<&Binary> {
        self.input.as_ref().filter(|_| self.is_bare())?.binary()
    }

    /// A case that stands for one kernel of [`Self::bare_binary`].
    pub fn built_kernel(&self, kernel: &BuiltKernel) -> Case {
        let narrow = |binary: &Binary| Input::new(Code::Prebuilt(binary.narrowed_to(kernel)));
        let scenario = Self {
            input: self.bare_binary().map(narrow),
            kernels: vec![Template { text: kernel.symbol.clone(), span: 0..0 }],
            ..self.clone()
        };
        Arc::new(scenario).case(0)
    }

    /// Reads the same files again.
    pub fn reload(&self) -> Result<Arc<Self>, FileError> {
        let path = &self.document.path;
        match &self.bare {
            Some(bare) => Self::of_code(path, &bare.code).map_err(|why| FileError::new(path, why)),
            None => Ok(Self::load(path, self.origin)?.with_values_of(self)),
        }
    }
}
