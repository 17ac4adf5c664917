//! `hipscope run`.

use std::collections::HashMap;
use std::pin::pin;
use std::time::Instant;

use anyhow::Result;
use futures::future::{join, join_all};
use itertools::Itertools;
use tokio::sync::mpsc;

use super::printer::Printer;
use super::publish::{check_destinations, publish, publish_failure};
use super::rerun::LastFailures;
use super::{BadFiles, Context, Exit, args, join_unless_bad, output, select};
use crate::device::DeviceInfo;
use crate::engine::{Event, RunOptions};
use crate::execute::Status;
use crate::report::{self, History, Journal, Policy, Report};
use crate::scenario::{Case, Selected};
use crate::signals::Signals;
use crate::{present, text};

/// The cases for each device, in the order to report them.
pub type Work = Vec<(DeviceInfo, Vec<Case>)>;

pub struct Plan {
    pub work: Work,
    pub bad_files: BadFiles,
    /// The exit code if there is no work.
    pub if_idle: Exit,
}

pub async fn run(context: &Context, args: args::Run) -> Result<Exit> {
    check_destinations(&args)?;
    let (started, history) = (Instant::now(), History::of(&context.config));
    let Plan { work, bad_files, if_idle } = match plan(context, &args, history.as_ref()).await {
        Ok(plan) => plan,
        Err(error) => return publish_failure(args, &error).await.and(Err(error)),
    };
    let mut report = Report::new(work.iter().map(|(device, _)| device.clone()).collect());
    let mut printer = Printer::new(&args, work.iter().map(|(_, cases)| cases.len()).sum());
    let kept = history.filter(|_| !work.is_empty()).map(|history| history.record(&report));
    let filed = args.report_dir.clone().map(|folder| Journal::start(folder, report.clone()));
    let options = RunOptions { repeat: args.repeat, ..args.limits.options(&context.config) };
    let signal = execute(
        context,
        &work,
        options,
        &mut report,
        &mut printer,
        &kept.iter().chain(&filed).collect_vec(),
    )
    .await?;

    if let Some(journal) = kept
        && let Err(error) = journal.close(report.complete.then(|| report.compilers.clone())).await
    {
        context.engine.warn(format!("this run cannot be kept in the history: {error}"));
    }
    let miscount = args.expect_devices.filter(|expected| *expected != report.devices.len());
    let miscount = miscount.map(|expected| {
        format!(
            "expected {}, but there are {}",
            text::count(expected, "device"),
            report.devices.len()
        )
    });
    let interruption = signal.map(|_| "the run was interrupted".to_owned());
    let problems = miscount.iter().chain(&interruption).chain(&bad_files.0).cloned().collect_vec();
    // The files come first: they matter even if nobody is left to read the terminal.
    let published = publish(&args, &report, filed, &problems).await;
    printer.summary(&report, started.elapsed())?;
    miscount.iter().for_each(|problem| output::complain("error", problem));
    published?;

    let (policy, results) = (Policy { also: args.fail_on }, report.results());
    let verdict = match () {
        () if miscount.is_some() || results.iter().any(|result| policy.fails(result)) => {
            Exit::Failed
        }
        () if work.is_empty() => if_idle,
        () if results.iter().all(|result| result.outcome.status == Status::Skip) => {
            Exit::NothingRan
        }
        () => Exit::Fine,
    };
    Ok(signal.map_or(bad_files.or(verdict), Exit::Signalled))
}

async fn plan(context: &Context, args: &args::Run, history: Option<&History>) -> Result<Plan> {
    if args.failed {
        return LastFailures::read(history)?.plan(context, args).await;
    }
    let ((mut selected, bad_files), devices) =
        join_unless_bad(select(args.selection.clone()), context.devices(&args.on.devices)).await?;
    let devices = devices?;
    let gpus = join_all(devices.iter().map(|device| context.engine.discover(device.backend)))
        .await
        .iter()
        .map(|found| found.devices.len())
        .max();
    selected.iter_mut().for_each(|selected| selected.fit_to(gpus.unwrap_or(0)));
    let cases = selected.iter().flat_map(Selected::cases).collect_vec();
    let work = devices.into_iter().map(|device| (device, cases.clone())).collect();
    Ok(Plan { work, bad_files, if_idle: Exit::NothingRan })
}

/// Runs the work and fills in the report. Returns the signal that cut it short, if one did.
async fn execute(
    context: &Context,
    work: &Work,
    options: RunOptions,
    report: &mut Report,
    printer: &mut Printer,
    journals: &[&Journal],
) -> Result<Option<i32>> {
    let (mut signals, (sender, mut results)) = (Signals::listen()?, mpsc::unbounded_channel());
    // Losing the reader ends the run as its signal would, so that the reports are still written.
    let unread = |printed: Result<()>| printed.err().map(|_| Err(libc::SIGPIPE));
    let mut ended = unread(printer.show(report.devices.iter().map(present::device::title)));
    let emit = |event| {
        if let Event::Finished(case, result) = event {
            journals.iter().for_each(|journal| journal.add(&result));
            let _ = sender.send((case, result));
        }
    };
    let mut finished = Vec::new();
    let ended = {
        let runs = work
            .iter()
            .map(|(device, cases)| context.engine.run(device, cases.clone(), options, &emit));
        let mut running =
            pin!(join(report::compilers(&context.engine, &report.devices), join_all(runs)));
        loop {
            tokio::select! {
                biased;
                Some((case, result)) = results.recv() => {
                    let lost = unread(printer.result(&result));
                    ended = ended.or(lost);
                    finished.push((case, result));
                }
                () = std::future::ready(()), if ended.is_some() && results.is_empty() => break ended,
                signal = signals.next(), if ended.is_none() => ended = Some(Err(signal)),
                (compilers, _) = &mut running, if ended.is_none() => ended = Some(Ok(compilers)),
            }
        }
    };
    let scenarios =
        work.iter().flat_map(|(_, cases)| cases).map(|case| &case.scenario.name).dedup().unique();
    let places: HashMap<_, usize> = scenarios.zip(0..).collect();
    finished.sort_by_cached_key(|(case, result)| {
        (places[&case.scenario.name], case.index, result.device)
    });
    report.results = Some(finished.into_iter().map(|(_, result)| result).collect());
    let signal = ended.and_then(|ended| ended.map(|compilers| report.compilers = compilers).err());
    report.complete = signal.is_none();
    Ok(signal)
}
