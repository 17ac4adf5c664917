//! The files that `hipscope run` writes its reports to, and what those must not replace.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use soft_canonicalize::soft_canonicalize;

use super::args;
use super::schedule::CasesByDevice;
use crate::export::MARKDOWN_OPENING;

/// Where a path leads, whether or not a file is there yet.
struct ResolvedPath(PathBuf);

impl ResolvedPath {
    fn of(path: &Path) -> Self {
        // If the path cannot be resolved, writing to it will fail later with a better message.
        Self(soft_canonicalize(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn is(&self, other: &Self) -> bool {
        // `is_same_file` opens both paths, which could block for ever on a pipe.
        let are_files = self.0.is_file() && other.0.is_file();
        self.0 == other.0
            || (are_files && same_file::is_same_file(&self.0, &other.0).unwrap_or(false))
    }

    /// The start of the file. Empty if there is none, or it cannot be read.
    fn opening(&self) -> String {
        let mut opening = Vec::new();
        if self.0.is_file() {
            let _ = File::open(&self.0).and_then(|file| file.take(256).read_to_end(&mut opening));
        }
        String::from_utf8_lossy(&opening).into_owned()
    }
}

/// Refuses two reports in one file, and a report over anything but one of its own kind.
pub fn check(args: &args::Run) -> Result<()> {
    let stdout = Some(Path::new("/dev/stdout")).filter(|path| args.json && path.is_file());
    let outputs = [
        ("--junit", args.junit.as_deref()),
        ("--markdown", args.markdown.as_deref()),
        ("--report-dir", args.report_dir.as_deref()),
        ("--json", stdout),
    ];
    let outputs =
        outputs.iter().filter_map(|(option, path)| Some((option, ResolvedPath::of((*path)?))));
    for pair in outputs.collect_vec().iter().combinations(2) {
        let ((first, one), (second, other)) = (pair[0], pair[1]);
        ensure!(!one.is(other), "{first} and {second} name the same file");
    }
    if let Some(path) = &args.junit {
        check_kind(path, |opening| opening.starts_with('<') && opening.contains("<testsuite"))?;
    }
    if let Some(path) = &args.markdown {
        check_kind(path, |opening| opening.starts_with(MARKDOWN_OPENING))?;
    }
    Ok(())
}

/// Refuses to overwrite a file that holds something else, as `--markdown mine.toml` would.
fn check_kind(path: &Path, is_own_kind: impl Fn(&str) -> bool) -> Result<()> {
    let opening = ResolvedPath::of(path).opening();
    ensure!(
        opening.is_empty() || is_own_kind(&opening),
        "{} holds something other than such a report; name another file to write",
        path.display()
    );
    Ok(())
}

/// Refuses a report over a file that the run reads, even one that is empty.
pub fn check_not_among<'a>(
    args: &args::Run,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let outputs = files(args).map(ResolvedPath::of).collect_vec();
    for input in inputs {
        ensure!(
            !outputs.iter().any(|output| output.is(&ResolvedPath::of(input))),
            "{} is an input of this run; name another file to write",
            input.display()
        );
    }
    Ok(())
}

/// Refuses to save buffers in a folder from which the run reads, as it could replace what is expected.
pub fn check_buffers<'a>(
    args: &args::Run,
    work: &CasesByDevice,
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    let Some(root) = &args.save_buffers else { return Ok(()) };
    ensure!(root.is_dir() || !root.exists(), "{} is not a folder", root.display());
    let cases = work.iter().flat_map(|(device, cases)| cases.iter().map(|it| it.folder(device.id)));
    let folders: HashSet<_> = cases.flat_map(|folder| root.join(folder).canonicalize()).collect();
    for input in inputs {
        let real = input.canonicalize().unwrap_or_default();
        ensure!(
            real.parent().is_none_or(|folder| !folders.contains(folder)),
            "{} is an input of this run; name another folder for --save-buffers",
            input.display()
        );
    }
    Ok(())
}

/// Empties the last run's reports, so that a run that is killed leaves no passes for CI to find.
pub fn clear(args: &args::Run) {
    for path in files(args).filter(|path| path.is_file()) {
        // If this fails, writing the report will fail too, and say why.
        let _ = File::create(path);
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn files(args: &args::Run) -> impl Iterator<Item = &Path> {
    args.junit.iter().chain(&args.markdown).map(PathBuf::as_path)
}
