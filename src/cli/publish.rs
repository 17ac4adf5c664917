//! The records that `hipscope run` leaves: the history, and the reports that it was asked for.

use anyhow::{Context, Result};

use super::exit::NoDevice;
use super::select::BadFiles;
use super::{args, destinations, output};
use crate::export::{junit, markdown};
use crate::report::{History, Journal, Problem, Report};

/// Writes the records of a run that could not start. Otherwise CI and `--failed` would find the
/// passes of the run before it.
pub async fn publish_failure(
    args: &args::Run,
    history: Option<&History>,
    error: &anyhow::Error,
) -> Result<()> {
    let problems = match error.downcast_ref::<BadFiles>() {
        Some(bad_files) => {
            destinations::check_not_among(args, bad_files.paths())?;
            bad_files.problems(&args.on.devices)
        }
        None => {
            let diagnosis = error.downcast_ref::<NoDevice>().map(|it| it.diagnosis.clone());
            let problem = Problem::new(format!("{error:#}"));
            vec![Problem { diagnosis: diagnosis.unwrap_or_default(), ..problem }]
        }
    };
    let report = Report {
        only_failed: args.failed,
        problems,
        results: Some(Vec::new()),
        ..Report::new(Vec::new())
    };
    if let Some(history) = history.filter(|_| !args.failed) {
        // A failure to write the history is ignored, so that it does not hide the run's own error.
        let _ = history.record(&report).close(Some(report.compilers.clone())).await;
    }
    let journal = args.report_dir.clone().map(|folder| Journal::start(folder, report.clone()));
    publish(args, &report, journal).await
}

/// Writes every form of the report that was asked for, even if another cannot be written.
pub async fn publish(args: &args::Run, report: &Report, journal: Option<Journal>) -> Result<()> {
    let mut outcomes = Vec::new();
    if let Some(journal) = journal {
        let compilers = report.complete.then(|| report.compilers.clone());
        outcomes.push(journal.close(compilers).await.context("cannot write the report"));
    }
    if let Some(path) = &args.junit {
        outcomes.push(destinations::write(path, &junit(report, &args.policy())?));
    }
    if let Some(path) = &args.markdown {
        outcomes.push(destinations::write(path, markdown(report).as_bytes()));
    }
    if args.json {
        outcomes.push(output::json(report));
    }
    outcomes.into_iter().collect()
}
