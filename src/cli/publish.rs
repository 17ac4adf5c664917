//! The reports that `hipscope run` was asked to write.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{NoDevice, args, output};
use crate::export::{MARKDOWN_OPENING, junit, markdown};
use crate::report::{Journal, Policy, Report};

/// Before the run, so that a slip costs no wait.
pub fn check_destinations(args: &args::Run) -> Result<()> {
    ensure!(
        args.junit.is_none() || args.junit != args.markdown,
        "--junit and --markdown name the same file"
    );
    let is_junit = |opening: &str| opening.starts_with('<') && opening.contains("<testsuite");
    args.junit.iter().try_for_each(|path| check_replaceable(path, is_junit))?;
    let is_markdown = |opening: &str| opening.starts_with(MARKDOWN_OPENING);
    args.markdown.iter().try_for_each(|path| check_replaceable(path, is_markdown))
}

/// A report replaces only its own kind: `--markdown mine.toml` is an easy slip.
fn check_replaceable(path: &Path, is_own_kind: impl Fn(&str) -> bool) -> Result<()> {
    let mut opening = Vec::new();
    if path.is_file() {
        // A file that cannot be read is left for the write to complain of.
        let _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut opening));
    }
    ensure!(
        opening.is_empty() || is_own_kind(&String::from_utf8_lossy(&opening)),
        "{} holds something other than such a report; name another file to write",
        path.display()
    );
    Ok(())
}

/// A job that could not start needs its reports most of all, and must not leave the last one's
/// passes for CI to find.
pub async fn publish_failure(mut args: args::Run, error: &anyhow::Error) -> Result<()> {
    if !error.is::<NoDevice>() {
        // These two cannot say what was wrong with the input.
        (args.json, args.markdown) = (false, None);
    }
    let report = Report { results: Some(Vec::new()), ..Report::new(Vec::new()) };
    let journal = args.report_dir.clone().map(|folder| Journal::start(folder, report.clone()));
    publish(&args, &report, journal, &[error.to_string()]).await
}

/// Writes every form of the report that was asked for, even if another cannot be written.
pub async fn publish(
    args: &args::Run,
    report: &Report,
    journal: Option<Journal>,
    problems: &[String],
) -> Result<()> {
    let write = |path: &Path, bytes: &[u8]| {
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(path, bytes))
            .with_context(|| format!("cannot write {}", path.display()))
    };
    let policy = Policy { also: args.fail_on.clone() };
    let mut outcomes = Vec::new();
    if let Some(journal) = journal {
        outcomes.push(
            journal
                .close(report.complete.then(|| report.compilers.clone()))
                .await
                .context("cannot write the report"),
        );
    }
    outcomes.extend(args.junit.iter().map(|path| write(path, &junit(report, &policy, problems)?)));
    outcomes.extend(args.markdown.iter().map(|path| write(path, markdown(report).as_bytes())));
    outcomes.extend(args.json.then(|| output::json(report)));
    outcomes.into_iter().collect()
}
