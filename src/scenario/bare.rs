//! A source or a code object with no scenario: something to inspect, but not to run.

use std::path::Path;
use std::sync::Arc;

use itertools::Itertools;

use super::axis::Template;
use super::expr::{Constant, Expr};
use super::load::MAX_CODE_OBJECT;
use super::recipe::{Recipe, Rule};
use super::{Origin, Scenario};
use crate::compile::{Code, Files, Input, Source};
use crate::document::{Document, FileError};
use crate::text;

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
            false => text::read_bytes(path, MAX_CODE_OBJECT).map(Code::Prebuilt),
        };
        let input = Input::new(code.map_err(|error| error.to_string())?);
        let kernels = match input.source().filter(|_| kernels.is_empty()) {
            Some(source) => plain_kernels(source)?,
            None => kernels.to_vec(),
        };
        let skip = Rule {
            when: Expr::constant(Constant::Int(1), 0..0),
            says: "there is no scenario to run this with; `hipscope new` writes one".into(),
            source: None,
        };
        Ok(Arc::new(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            summary: "Code without a scenario".into(),
            origin: Origin::Path,
            document: Arc::new(Document { path: path.to_owned(), text: String::new() }),
            only_when_named: false,
            axes: Vec::new(),
            input: Some(input),
            code_path: Some(path.to_owned()),
            recipe: Arc::new(Recipe { skips: vec![skip], ..Recipe::default() }),
            kernels: kernels.into_iter().map(|text| Template { text, span: 0..0 }).collect(),
            options: Vec::new(),
            defines: Vec::new(),
            omit: None,
            skip_if_uncompilable: false,
        }))
    }

    pub fn is_bare(&self) -> bool {
        self.code_path.as_ref() == Some(&self.document.path)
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
