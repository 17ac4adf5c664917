//! Reports and reproducers on their way to a file or the clipboard. No file is ever replaced.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::state::ReportChoice;
use crate::device::DeviceInfo;
use crate::document::create_new;
use crate::engine::{CaseResult, Engine};
use crate::report::{self, Report};
use crate::scenario::Case;
use crate::{export, text};

#[derive(Debug)]
pub enum ReportSource {
    /// The results that the explorer lists. The compilers are not filled in yet.
    Listed(Box<Report>),
    /// A row of the History tab.
    Kept(ReportChoice),
}

/// A case that has run on one of this machine's devices.
#[derive(Debug)]
pub struct Reproducible {
    pub device: Arc<DeviceInfo>,
    pub case: Case,
    pub result: Arc<CaseResult>,
}

/// `report.json`, or if that exists, `report-2.json` and so on.
pub fn unused_name(stem: &str, extension: &str) -> String {
    let first = format!("{stem}.{extension}");
    let numbered = (2..100).map(|number| format!("{stem}-{number}.{extension}"));
    let mut names = [first.clone()].into_iter().chain(numbered);
    names.find(|name| fs::symlink_metadata(name).is_err()).unwrap_or(first)
}

pub async fn markdown(engine: &Engine, source: ReportSource) -> Result<String, String> {
    with_report(engine, source, |report| Ok(export::markdown(&report))).await
}

/// Writes JSON or Markdown, as the name says. Returns what to tell the user.
pub async fn report(
    engine: &Engine,
    source: ReportSource,
    path: PathBuf,
) -> Result<String, String> {
    with_report(engine, source, move |report| {
        let contents = if report::is_report(&path) {
            serde_json::to_string_pretty(&report).map_err(|error| error.to_string())? + "\n"
        } else if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) {
            export::markdown(&report)
        } else {
            return Err("nothing was saved: a report's name must end in .json or .md".into());
        };
        write_new(&path, &contents)?;
        Ok(format!("saved {} in {}", text::count(report.results().len(), "result"), path.display()))
    })
    .await
}

/// Returns what to tell the user.
pub async fn reproducer(
    engine: &Engine,
    of: &Reproducible,
    path: PathBuf,
) -> Result<String, String> {
    let program = export::reproducer(engine, &of.device, &of.case, &of.result).await?;
    let remark = if of.result.outcome.findings.is_empty() {
        "its first comment says how to build it"
    } else {
        "it checks values only, so it may pass despite the finding"
    };
    let notice = format!("saved {}; {remark}", path.display());
    off_thread(move || write_new(&path, &program).map(|()| notice)).await
}

async fn with_report(
    engine: &Engine,
    mut source: ReportSource,
    then: impl FnOnce(Report) -> Result<String, String> + Send + 'static,
) -> Result<String, String> {
    if let ReportSource::Listed(report) = &mut source {
        report.compilers = report::compilers(engine, &report.devices).await;
    }
    off_thread(move || match source {
        ReportSource::Listed(report) => then(*report),
        ReportSource::Kept(row) => then(row.open()?.report),
    })
    .await
}

async fn off_thread(
    work: impl FnOnce() -> Result<String, String> + Send + 'static,
) -> Result<String, String> {
    spawn_blocking(work).await.map_err(|error| error.to_string())?
}

fn write_new(path: &Path, contents: &str) -> Result<(), String> {
    create_new(path, contents.as_bytes()).map_err(|error| error.summary)
}
