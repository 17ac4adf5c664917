//! `hipscope run`, `hipscope check` and `hipscope bench`.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use futures::future::{join, join_all};
use itertools::Itertools;
use tokio::sync::mpsc;

use super::exit::Exit;
use super::invocation::Invocation;
use super::printer::Printer;
use super::publish::{publish, publish_failure};
use super::schedule::{CasesByDevice, Schedule, on_each};
use super::select::{join_unless_bad, select};
use super::{args, destinations, output, rerun};
use crate::device::DeviceId;
use crate::engine::{CaseResult, CheckMode, Event, RunOptions};
use crate::execute::Status;
use crate::report::{self, History, Journal, Problem, Report};
use crate::scenario::Case;
use crate::signals::Signals;
use crate::{present, text};

pub async fn run(invocation: &Invocation, args: args::Run) -> Result<Exit> {
    let options = args.limits.options(&invocation.config);
    run_with(invocation, args, options).await
}

pub async fn check(invocation: &Invocation, mut args: args::Run) -> Result<Exit> {
    ensure!(!args.limits.no_check, "--no-check is for `run`");
    if args.on.devices.is_empty() {
        args.on.devices = vec![DeviceId::HOST, DeviceId::HOST64];
    }
    args.selection.needs_no_expectation = true;
    let options =
        RunOptions { check: CheckMode::Thorough, ..args.limits.options(&invocation.config) };
    run_with(invocation, args, options).await
}

pub async fn bench(invocation: &Invocation, mut args: args::Run) -> Result<Exit> {
    ensure!(
        args.repeat == 1,
        "--repeat is for `run`; `bench` repeats each case until its time is steady"
    );
    args.selection.defaults_to_measuring = !args.failed;
    let options = RunOptions { bench: true, ..args.limits.options(&invocation.config) };
    run_with(invocation, args, options).await
}

async fn run_with(invocation: &Invocation, args: args::Run, options: RunOptions) -> Result<Exit> {
    let started = Instant::now();
    let history = History::of(&invocation.config);
    let schedule = match schedule(invocation, &args, history.as_ref()).await {
        Ok(schedule) => schedule,
        Err(error) => {
            return publish_failure(&args, history.as_ref(), &error).await.and(Err(error));
        }
    };
    destinations::check_not_among(&args, schedule.inputs())?;
    destinations::check_buffers(&args, &schedule.work, schedule.inputs())?;
    destinations::clear(&args);

    let Schedule { work, bad_files, if_idle } = schedule;
    let miscount = wrong_device_count(invocation, &args).await;
    let mut problems = bad_files.problems(&args.on.devices);
    problems.extend(miscount.clone().map(Problem::new));
    let devices = work.iter().map(|(device, _)| device.clone()).collect();
    let mut report = Report { only_failed: args.failed, problems, ..Report::new(devices) };

    let mut printer =
        Printer::new(&args, options.bench, work.iter().map(|(_, cases)| cases.len()).sum());
    let history_journal =
        history.filter(|_| !work.is_empty()).map(|history| history.record(&report));
    let report_journal =
        args.report_dir.clone().map(|folder| Journal::start(folder, report.clone()));
    let journals = history_journal.iter().chain(&report_journal).collect_vec();
    let options = RunOptions { repeat: args.repeat, ..options };
    let signal = execute(invocation, &work, options, &mut report, &mut printer, &journals).await?;

    if let Some(journal) = history_journal
        && let Err(error) = journal.close(report.complete.then(|| report.compilers.clone())).await
    {
        invocation.engine.warn(format!("this run cannot be kept in the history: {error}"));
    }
    // The files come first: they matter even if nobody is left to read the terminal.
    let published = publish(&args, &report, report_journal).await;
    let printed =
        printer.speeds(&report, &work).and_then(|()| printer.summary(&report, started.elapsed()));
    if let Some(miscount) = &miscount {
        output::diagnostic("error", miscount);
    }
    published.and(printed)?;

    let policy = args.policy();
    let verdict = if miscount.is_some() || report.results().iter().any(|it| policy.fails(it)) {
        Exit::Failed
    } else if work.is_empty() {
        if_idle
    } else if report.results().iter().all(|result| result.outcome.status == Status::Skip) {
        Exit::NothingRan
    } else {
        Exit::Success
    };
    Ok(signal.map_or(bad_files.or(verdict), Exit::Signalled))
}

/// The error to report if `--expect-devices` is not met.
async fn wrong_device_count(invocation: &Invocation, args: &args::Run) -> Option<String> {
    let expected = args.expect_devices?;
    // The schedule cannot tell, because with `--failed` it has only the devices that had failures.
    let found = invocation.devices(&args.on.devices).await.map_or(0, |devices| devices.len());
    (found != expected)
        .then(|| format!("expected {}, but there are {found}", text::count(expected, "device")))
}

async fn schedule(
    invocation: &Invocation,
    args: &args::Run,
    history: Option<&History>,
) -> Result<Schedule> {
    if args.failed {
        return rerun::schedule(invocation, args, history).await;
    }
    let ((selected, bad_files), devices) =
        join_unless_bad(select(args.selection.clone()), invocation.devices(&args.on.devices))
            .await?;
    let work = on_each(invocation, devices?, selected).await;
    Ok(Schedule { work, bad_files, if_idle: Exit::NothingRan })
}

/// Runs the work and fills in the report. Returns the signal that cut it short, if one did.
async fn execute(
    invocation: &Invocation,
    work: &CasesByDevice,
    options: RunOptions,
    report: &mut Report,
    printer: &mut Printer,
    journals: &[&Journal],
) -> Result<Option<i32>> {
    let mut signals = Signals::listen()?;
    let (sender, mut results) = mpsc::unbounded_channel();
    // If the output is a pipe that has closed, the run ends as if by SIGPIPE, but its reports are
    // still written.
    let on_closed_pipe = |printed: Result<()>| printed.err().map(|_| Err(libc::SIGPIPE));
    let mut ended = on_closed_pipe(printer.show(report.devices.iter().map(present::device::title)));
    let record = |result: &Arc<CaseResult>| {
        for journal in journals {
            journal.add(result);
        }
    };
    let emit = |event| {
        if let Event::Finished(_, result) = &event {
            record(result);
        }
        if !matches!(event, Event::Reached(..)) {
            let _ = sender.send(event);
        }
    };
    let mut finished = Vec::new();
    // What a GPU has answered is worth keeping, even if the run is cut short before the host's check.
    let mut unchecked = HashMap::new();
    let ended = {
        let runs = work
            .iter()
            .map(|(device, cases)| invocation.engine.run(device, cases.clone(), options, &emit));
        let mut running =
            pin!(join(report::compilers(&invocation.engine, &report.devices), join_all(runs)));
        loop {
            tokio::select! {
                biased;
                Some(event) = results.recv() => {
                    ended = ended.or(on_closed_pipe(printer.event(&event)));
                    match event {
                        Event::Answered(case, result) => {
                            unchecked.insert((result.device, result.id.clone()), (case, result));
                        }
                        Event::Finished(case, result) => {
                            unchecked.remove(&(result.device, result.id.clone()));
                            finished.push((case, result));
                        }
                        Event::Reached(..) => {}
                    }
                }
                () = std::future::ready(()), if ended.is_some() && results.is_empty() => break ended,
                signal = signals.next(), if ended.is_none() => ended = Some(Err(signal)),
                (compilers, _) = &mut running, if ended.is_none() => ended = Some(Ok(compilers)),
            }
        }
    };
    for (case, result) in unchecked.into_values() {
        if !case.scenario.recipe.expects_nothing() {
            record(&result);
            finished.push((case, result));
        }
    }
    report.results = Some(in_report_order(work, finished));
    let signal = ended.and_then(|ended| ended.map(|compilers| report.compilers = compilers).err());
    report.complete = signal.is_none();
    Ok(signal)
}

/// Results arrive as they finish. A report has them by scenario, then by case, then by device.
fn in_report_order(
    work: &CasesByDevice,
    mut finished: Vec<(Case, Arc<CaseResult>)>,
) -> Vec<Arc<CaseResult>> {
    let names = work.iter().flat_map(|(_, cases)| cases).map(|case| &case.scenario.name);
    let places: HashMap<_, usize> = names.dedup().unique().zip(0..).collect();
    finished.sort_by_cached_key(|(case, result)| {
        (places[&case.scenario.name], case.index, result.device)
    });
    finished.into_iter().map(|(_, result)| result).collect()
}
