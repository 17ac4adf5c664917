//! `hipscope run`.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::{join, join_all};
use indexmap::IndexMap;
use itertools::Itertools;
use tokio::sync::mpsc;

use super::{Context, Exit, args, output, select};
use crate::engine::{CaseResult, Event, RunOptions};
use crate::execute::Status;
use crate::present::{Line, Tone, result, table};
use crate::report::{Report, Tally};
use crate::scenario::{Case, Selected};
use crate::signals::Signals;
use crate::text;

pub async fn run(context: &Context, args: args::Run) -> Result<Exit> {
    let started = Instant::now();
    let (selection, devices) =
        join_unless_bad(select(args.selection.clone()), context.devices(&args.on.devices)).await?;
    let ((mut selected, bad_files), mut report) = (selection, Report::new(devices));
    let gpus =
        join_all(report.devices.iter().map(|device| context.engine.discover(device.backend)))
            .await
            .iter()
            .map(|found| found.devices.len())
            .max();
    selected.iter_mut().for_each(|selected| selected.fit_to(gpus.unwrap_or(0)));
    let cases = selected.iter().flat_map(Selected::cases).collect_vec();
    let options = RunOptions { repeat: args.repeat, ..args.limits.options(&context.config) };
    let mut printer = Printer::new(&args, cases.len() * report.devices.len());
    printer.show(report.devices.iter().map(|device| {
        Line::of(Tone::Accent, device.id).and(Tone::Strong, format!("  {}", device.headline()))
    }))?;

    let (sender, mut events) = mpsc::unbounded_channel();
    let (mut finished, mut signals) = (Vec::new(), Signals::listen()?);
    let devices = report.devices.clone();
    let signal = {
        let mut running = pin!(async {
            let emit =
                move |event| drop(matches!(event, Event::Finished(..)).then(|| sender.send(event)));
            join(
                report.note_compilers(&context.engine),
                join_all(
                    devices
                        .iter()
                        .map(|device| context.engine.run(device, cases.clone(), options, &emit)),
                ),
            )
            .await;
        });
        let mut ended = None;
        loop {
            tokio::select! {
                biased;
                Some(Event::Finished(case, result)) = events.recv() => {
                    printer.result(&case, &result)?;
                    finished.push((case, result));
                }
                () = std::future::ready(()), if ended.is_some() => break ended.flatten(),
                signal = signals.next() => ended = Some(Some(signal)),
                () = &mut running => ended = Some(None),
            }
        }
    };

    let place: HashMap<_, _> =
        selected.iter().enumerate().map(|(place, it)| (it.scenario.name.as_str(), place)).collect();
    finished.sort_by_cached_key(|(case, result)| {
        (place[case.scenario.name.as_str()], case.index, result.device)
    });
    report.results = Some(finished.into_iter().map(|(_, result)| result).collect());
    report.complete = signal.is_none();
    let tally = printer.summary(&report, started.elapsed())?;
    if args.json {
        output::json(&report)?;
    }
    let verdict = match tally {
        _ if tally.failures() > 0 => Exit::Failed,
        _ if tally.of(Status::Skip) == tally.total() => Exit::NothingRan,
        _ => Exit::Fine,
    };
    Ok(signal.map(Exit::Signalled).or(bad_files).unwrap_or(verdict))
}

/// Runs both at once. A mistake in the first is reported at once, and ahead of any in the second.
pub(super) async fn join_unless_bad<A, B>(
    first: impl Future<Output = Result<A>>,
    second: impl Future<Output = Result<B>>,
) -> Result<(A, B)> {
    let (first, second) = futures::future::try_join(first, async { Ok(second.await) }).await?;
    Ok((first, second?))
}

/// Shows results as they come.
struct Printer {
    /// With a report on standard output, everything else goes to standard error.
    aside: bool,
    quiet: bool,
    verbose: bool,
    total: usize,
    done: usize,
    /// When the line of progress was last drawn, if there is a terminal to draw it on.
    progress: Option<Instant>,
    /// The details of the last failure. One broken kernel fails all its cases in the same words.
    last_details: Vec<Line>,
}

impl Printer {
    fn new(args: &args::Run, total: usize) -> Self {
        let progress = io::stderr().is_terminal().then(Instant::now);
        Self {
            aside: args.json,
            quiet: args.quiet || (args.json && !args.verbose),
            verbose: args.verbose,
            total,
            done: 0,
            progress,
            last_details: Vec::new(),
        }
    }

    fn show(&self, lines: impl IntoIterator<Item = Line>) -> Result<()> {
        self.draw_progress("");
        if self.aside {
            output::remark(lines);
            return Ok(());
        }
        output::print(lines)
    }

    fn draw_progress(&self, text: &str) {
        use crossterm::terminal::{Clear, ClearType};
        if self.progress.is_some() {
            let _ = crossterm::execute!(
                io::stderr(),
                Clear(ClearType::CurrentLine),
                crossterm::style::Print(format_args!("{text}\r"))
            );
        }
    }

    fn result(&mut self, case: &Case, result: &Arc<CaseResult>) -> Result<()> {
        self.done += 1;
        let outcome = &result.outcome;
        if self.quiet && !outcome.status.is_failure() {
            if self.progress.is_some_and(|drawn| drawn.elapsed() > Duration::from_millis(50)) {
                self.progress = Some(Instant::now());
                self.draw_progress(&format!("{}/{}", self.done, self.total));
            }
            return Ok(());
        }
        let title = result::status(outcome.status)
            .padded(10)
            .and(Tone::Dim, format!("{}  ", result.device))
            .and(Tone::Plain, format!("{}  ", result.id));
        let title = title.join(result::measures(outcome));
        if !outcome.status.is_failure() && !self.verbose {
            let gap = if outcome.time.is_some() { "  " } else { "" };
            let printed = crate::present::paragraph(Tone::Plain, &outcome.output)
                .filter(|_| outcome.status != Status::Skip)
                .map(|line| line.indented(4));
            return self.show(
                [title.and(Tone::Dim, format!("{gap}{}", outcome.reason))]
                    .into_iter()
                    .chain(printed),
            );
        }
        let mut details = result::details(outcome);
        if details == self.last_details && !details.is_empty() && !self.verbose {
            details = vec![Line::of(Tone::Dim, "(details as above)")];
        } else {
            self.last_details.clone_from(&details);
        }
        let reason = (!outcome.reason.is_empty())
            .then(|| Line::of(Tone::Status(outcome.status), &outcome.reason));
        let kernel = if self.verbose { result::kernel(outcome, 40) } else { Vec::new() };
        let rerun = outcome
            .status
            .is_failure()
            .then(|| Line::of(Tone::Dim, "rerun: ").and(Tone::Plain, case.command(result.device)));
        let body = reason
            .into_iter()
            .chain(details)
            .chain(kernel)
            .chain(rerun)
            .map(|line| line.indented(4));
        self.show([title].into_iter().chain(body).chain([Line::default()]))
    }

    fn summary(&self, report: &Report, elapsed: Duration) -> Result<Tally> {
        let mut tallies = IndexMap::<_, Tally>::new();
        report.results().iter().for_each(|result| {
            tallies.entry(&result.scenario).or_default().add(result.outcome.status)
        });
        let tally: Tally = tallies.values().sum();
        let rows = tallies
            .iter()
            .filter(|_| tallies.len() > 1)
            .map(|(name, tally)| vec![Line::plain(name), result::tally(tally)]);
        let count = text::count(self.total, "case");
        let count = if report.complete {
            count
        } else {
            format!("Interrupted after {} of {count}", tally.total())
        };
        let total = Line::of(Tone::Strong, format!("{count} in {}: ", text::duration(elapsed)))
            .join(result::tally(&tally));
        self.show([Line::default()].into_iter().chain(table(rows.collect())).chain([total]))?;
        Ok(tally)
    }
}
