//! Scenarios that can be looked at but not run: bare code, and those known only from a report.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::axis::Template;
use super::expr::{Constant, Expr};
use super::recipe::{Recipe, Rule};
use super::{Axis, Case, Origin, Scenario};
use crate::Value;
use crate::compile::{Binary, BuiltKernel, Code, Files, Input, Source};
use crate::document::{Document, FileError};

pub(super) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        ["hip", "cu", "cpp", "cc", "cxx", "h", "hpp", "cuh"].iter().any(|known| extension == *known)
    })
}

impl Scenario {
    /// With no `kernels` named, all that are not templates.
    pub fn of_code(path: &Path, kernels: &[String]) -> Result<Arc<Self>, String> {
        let code = match is_source(path) {
            true => Source::load(Files::Disk, path, &[], true).map(Code::Source),
            false => Binary::open(path).map(Code::Prebuilt),
        };
        let input = Input::new(code.map_err(|error| error.to_string())?);
        let kernels = match input.source().filter(|_| kernels.is_empty()) {
            Some(source) => plain_kernels(source)?,
            None => kernels.to_vec(),
        };
        Ok(Arc::new(Self {
            summary: "Code without a scenario".into(),
            input: Some(input),
            code_path: Some(path.to_owned()),
            kernels: kernels.into_iter().map(|text| Template { text, span: 0..0 }).collect(),
            ..Self::unrunnable(
                path,
                Origin::Path,
                "there is no scenario to run this with; `hipscope new` writes one",
            )
        }))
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
        let skip =
            Rule { when: Expr::constant(Constant::Int(1), 0..0), says: why.into(), source: None };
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
            stamps: Vec::new(),
        }
    }

    pub fn is_bare(&self) -> bool {
        self.code_path.as_ref() == Some(&self.document.path)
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
        if !self.is_bare() {
            return Ok(Self::load(path, self.origin)?.with_values_of(self));
        }
        let templates = self
            .kernels
            .iter()
            .map(|kernel| kernel.text.clone())
            .filter(|name| name.contains('<'))
            .collect_vec();
        Self::of_code(path, &templates).map_err(|why| FileError::new(path, why))
    }
}

fn plain_kernels(source: &Source) -> Result<Vec<String>, String> {
    let (templates, plain): (Vec<_>, Vec<_>) =
        source.kernel_names().into_iter().partition(|(_, template)| *template);
    match templates.first() {
        _ if !plain.is_empty() => {
            Ok(plain.into_iter().map(|(name, _)| name.to_owned()).collect_vec())
        }
        Some((name, _)) => {
            Err(format!("its kernels are templates; name one, as in --kernel '{name}<float>'"))
        }
        None => Err("it has no __global__ function".into()),
    }
}
