//! Writing a new scenario for the user to change.

mod draft;
mod fields;
mod lines;
mod sizes;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use self::draft::{Location, draft};
use super::bare::{BareCode, is_source};
use super::{Catalogue, Scenario};
use crate::compile::SourceKernel;
use crate::document::{FileError, create_new};
use crate::text;

const SCENARIO: &str = include_str!("../../../assets/template/new.toml");
const KERNEL: &str = include_str!("../../../assets/template/new.hip");

/// Writes `NAME.toml` and its kernel, from a built-in scenario or else the template, and returns
/// their paths. It writes both or neither, and never over a file.
pub fn scaffold(name: &Path, from: Option<&str>) -> Result<Vec<PathBuf>, FileError> {
    let stem = stem(name)?;
    let catalogue = Catalogue::built_in();
    let texts = match from.map(|from| catalogue.get(from).ok_or(from)) {
        None => vec![SCENARIO.to_owned(), KERNEL.to_owned()],
        Some(Ok(scenario)) => files_of(scenario),
        Some(Err(from)) => {
            let known = catalogue.scenarios.iter().map(|it| &it.name);
            return Err(FileError::new(name, text::unknown("built-in scenario", from, known)));
        }
    };
    let paths = ["toml", "hip"].map(|extension| PathBuf::from(format!("{stem}.{extension}")));
    if from.is_none() && paths[1].is_file() && !paths[0].exists() {
        let why = format!("already exists, so nothing was written. {}", how_to_run(&paths[1]));
        return Err(FileError::new(&paths[1], why));
    }
    create_all(paths.into_iter().zip(texts))
}

/// Writes `NAME.toml` for a kernel of the source at `path`, and returns where.
pub fn scaffold_for_source(
    name: &Path,
    path: &Path,
    code: &BareCode,
) -> Result<PathBuf, FileError> {
    let file = PathBuf::from(format!("{}.toml", stem(name)?));
    let kernel = only_kernel(path, code).map_err(|why| FileError::new(path, why))?;
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let relative =
        |path: &Path| relative(path, folder).map_err(|error| FileError::new(path, error));
    let location = Location {
        source: relative(path)?,
        include: code.include.iter().map(|folder| relative(folder)).try_collect()?,
        options: code.options(),
    };
    create_all([(file.clone(), draft(&kernel, &location))])?;
    Ok(file)
}

impl Scenario {
    /// What [`scaffold_for_source`] would write into the current folder for one of this source's kernels.
    pub fn draft(&self, kernel: &SourceKernel) -> String {
        let code = self.bare.as_ref().map(|bare| bare.code.clone()).unwrap_or_default();
        let location = Location {
            source: self.document.path.display().to_string(),
            include: code.include.iter().map(|folder| folder.display().to_string()).collect(),
            options: code.options(),
        };
        draft(kernel, &location)
    }
}

/// Whether `--from` names a file rather than a built-in scenario.
pub fn names_source(from: &str) -> bool {
    is_source(Path::new(from)) || from.contains('/')
}

/// Says how to get a scenario for the source at `path`.
pub(super) fn how_to_run(path: &Path) -> String {
    let code = BareCode::default();
    let kernels = match code.load(path).and_then(|source| code.kernels_of(&source)) {
        Ok(kernels) => kernels,
        Err(why) => return format!("No scenario can be made for it: {why}"),
    };
    let name = path.with_extension("");
    let name = if stem(&name).is_ok() { name } else { path.with_file_name("kernel") };
    let from = path.to_string_lossy();
    let command = shell_words::join(["hipscope", "new", &name.to_string_lossy(), "--from", &from]);
    match &kernels[..] {
        [first, others @ ..] if !others.is_empty() => format!(
            "`{command} --kernel {}` writes a scenario for the first of its kernels; the others: {}",
            shell_words::quote(&first.name),
            others.iter().map(|kernel| &kernel.name).join(", ")
        ),
        _ => format!("`{command}` writes a scenario for it"),
    }
}

fn only_kernel(path: &Path, code: &BareCode) -> Result<SourceKernel, String> {
    let kernels = code.kernels_of(&code.load(path)?)?;
    // A template's other uses differ only in the line that names the kernel.
    if kernels.iter().map(|kernel| (kernel.plain_name(), &kernel.place)).all_equal() {
        return kernels.into_iter().next().ok_or_else(String::new);
    }
    let width = kernels.iter().map(|kernel| kernel.name.len()).max().unwrap_or(0).min(60);
    let rows = kernels.iter().map(|kernel| format!("\n  {:width$}  {}", kernel.name, kernel.place));
    Err(format!("it has several kernels; choose one with --kernel:{}", rows.format("")))
}

fn stem(name: &Path) -> Result<String, FileError> {
    let stem = name.to_string_lossy();
    let stem = stem.strip_suffix(".toml").or_else(|| stem.strip_suffix(".hip")).unwrap_or(&stem);
    if stem.rsplit('/').next().is_none_or(|file| file.is_empty() || file.starts_with(['.', '-'])) {
        return Err(FileError::new(name, "expected a name such as `my-kernel`"));
    }
    Ok(stem.to_owned())
}

/// The way from `folder`, which need not exist yet, to `path`. An absolute path stays as it is.
fn relative(path: &Path, folder: &Path) -> io::Result<String> {
    let way = if path.is_absolute() {
        path.to_owned()
    } else {
        // A source that is a link finds its headers beside the link.
        let whole = std::path::absolute(path)?;
        let real = match whole.parent().zip(whole.file_name()) {
            Some((parent, name)) => parent.canonicalize()?.join(name),
            None => whole.canonicalize()?,
        };
        let way = pathdiff::diff_paths(&real, soft_canonicalize::soft_canonicalize(folder)?);
        way.unwrap_or(real)
    };
    let text = way.to_str().ok_or_else(|| io::Error::other("a scenario cannot hold this name"))?;
    Ok(if text.is_empty() { ".".into() } else { text.to_owned() })
}

/// Writes every file or none.
fn create_all(
    files: impl IntoIterator<Item = (PathBuf, String)>,
) -> Result<Vec<PathBuf>, FileError> {
    let mut written = Vec::new();
    for (path, text) in files {
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let created = folder
            .map_err(|error| FileError::new(&path, error))
            .and_then(|()| create_new(&path, text.as_bytes()));
        if let Err(error) = created {
            for ours in &written {
                let _ = fs::remove_file(ours);
            }
            return Err(error);
        }
        written.push(path);
    }
    Ok(written)
}

/// The copy of a kernel takes the scenario's name, even where the original is shared under another.
fn files_of(scenario: &Scenario) -> Vec<String> {
    let naming = scenario.code_path.iter().map(|path| format!("source = \"{}\"\n", path.display()));
    let text =
        naming.fold(scenario.document.text.clone(), |text, line| text.replacen(&line, "", 1));
    [text]
        .into_iter()
        .chain(scenario.input.iter().filter_map(|input| Some(input.source()?.main.clone())))
        .collect()
}
