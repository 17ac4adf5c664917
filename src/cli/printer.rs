//! A run's results as lines of text.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::Result;
use crossterm::terminal::{Clear, ClearType};
use itertools::Itertools;

use super::schedule::CasesByDevice;
use super::{args, output};
use crate::device::{DeviceId, DeviceInfo};
use crate::engine::{CaseResult, Event};
use crate::execute::{Outcome, Status};
use crate::present::styled::{Line, Tone, paragraph};
use crate::present::{finding, report, resources, result, speed};
use crate::report::{Report, Tally};
use crate::text;

/// Shows results as they come.
pub struct Printer {
    /// With a report on standard output, everything else goes to standard error.
    uses_stderr: bool,
    quiet: bool,
    verbose: bool,
    /// Whether the times are shown as charts at the end, in place of a line for each case.
    draws_charts: bool,
    /// The statuses that fail this run, besides the failures.
    also: Vec<Status>,
    total: usize,
    done: usize,
    /// When the line of progress was last drawn, if there is a terminal to draw it on.
    progress: Option<Instant>,
    /// The details of the last failure, so that identical ones are not printed again. One broken
    /// kernel fails all its cases in the same words.
    last_details: Vec<Line>,
    /// The cases that were shown before the checker had finished, each with the hint that it had
    /// then.
    answered: HashMap<(DeviceId, String), Option<String>>,
}

impl Printer {
    pub fn new(args: &args::Run, is_bench: bool, total: usize) -> Self {
        let progress = io::stderr().is_terminal().then(Instant::now);
        Self {
            uses_stderr: args.json,
            quiet: args.quiet || ((args.json || is_bench) && !args.verbose),
            draws_charts: is_bench && !args.quiet && !args.json,
            verbose: args.verbose,
            also: args.fail_on.clone(),
            total,
            done: 0,
            progress,
            last_details: Vec::new(),
            answered: HashMap::new(),
        }
    }

    pub fn show(&self, lines: impl IntoIterator<Item = Line>) -> Result<()> {
        self.draw_progress("");
        if self.uses_stderr {
            output::eprint(lines);
            return Ok(());
        }
        output::print(lines)
    }

    fn draw_progress(&self, text: &str) {
        if self.progress.is_some() {
            let _ = crossterm::execute!(
                io::stderr(),
                Clear(ClearType::CurrentLine),
                crossterm::style::Print(format_args!("{text}\r"))
            );
        }
    }

    /// A GPU's answer is shown at once. It is shown again if the host's check then changes it.
    pub fn event(&mut self, event: &Event) -> Result<()> {
        let key = |result: &CaseResult| (result.device, result.id.clone());
        match event {
            Event::Reached(..) => Ok(()),
            Event::Answered(_, result) => {
                let outcome = Outcome { not_checked: None, ..result.outcome.clone() };
                self.answered.insert(key(result), outcome.hint.clone());
                self.result(&CaseResult { outcome, ..CaseResult::clone(result) })
            }
            Event::Finished(_, result) => {
                self.done += 1;
                let outcome = &result.outcome;
                let Some(hint) = self.answered.remove(&key(result)) else {
                    return self.result(result);
                };
                if hint != outcome.hint || !outcome.findings.is_empty() {
                    let id = format!("{}, now checked", result.id);
                    return self.result(&CaseResult { id, ..CaseResult::clone(result) });
                }
                let name =
                    Line::of(Tone::Dim, format!("{}  {}  ", result.device, result.id)).indented(10);
                let caveats = finding::caveats(outcome).into_iter().filter(|_| !self.quiet);
                self.show(caveats.map(|caveat| name.clone().join(caveat)))
            }
        }
    }

    fn result(&mut self, result: &CaseResult) -> Result<()> {
        let outcome = &result.outcome;
        let is_notable = outcome.status.is_failure()
            || self.also.contains(&outcome.status)
            || result::expectation(result).is_some();
        if self.quiet && !is_notable {
            if self.progress.is_some_and(|drawn| drawn.elapsed() > Duration::from_millis(50)) {
                self.progress = Some(Instant::now());
                self.draw_progress(&format!("{}/{}", self.done + self.answered.len(), self.total));
            }
            return Ok(());
        }
        let title = result::verdict(outcome)
            .and(Tone::Plain, " ")
            .padded(10)
            .and(Tone::Dim, format!("{}  ", result.device))
            .and(Tone::Plain, format!("{}  ", result.id));
        let title = title.join(result::measures(outcome));
        if !outcome.status.is_failure() && !self.verbose {
            let gap = if outcome.time.is_some() { "  " } else { "" };
            let printed = paragraph(Tone::Plain, &outcome.output)
                .filter(|_| outcome.status != Status::Skip)
                .map(|line| line.indented(4));
            return self.show(
                [title.and(Tone::Dim, format!("{gap}{}", result::reason(outcome)))]
                    .into_iter()
                    .chain(result::expectation(result).map(|line| line.indented(4)))
                    .chain(result::largest_errors(outcome).map(|line| line.indented(4)))
                    .chain(finding::caveats(outcome).into_iter().map(|line| line.indented(4)))
                    .chain(printed),
            );
        }
        let lay_out = if self.verbose { result::full_details } else { result::details };
        let mut details = lay_out(outcome, result::PAGE_WIDTH);
        if details == self.last_details && !details.is_empty() && !self.verbose {
            details = vec![Line::of(Tone::Dim, "(details as above)")];
        } else {
            self.last_details.clone_from(&details);
        }
        let is_reason_in_details =
            !self.verbose && details.len() > 1 && result::is_reason_a_finding(outcome);
        let reason = (!outcome.reason.is_empty() && !is_reason_in_details)
            .then(|| Line::of(Tone::Status(outcome.status), result::reason(outcome)));
        let kernel = if self.verbose { resources::of_case(outcome, 40) } else { Vec::new() };
        let rerun = result
            .rerun
            .iter()
            .map(|command| Line::of(Tone::Dim, "rerun: ").and(Tone::Plain, command));
        let body = reason
            .into_iter()
            .chain(result::expectation(result))
            .chain(details)
            .chain(kernel)
            .chain(rerun)
            .map(|line| line.indented(4));
        self.show([title].into_iter().chain(body).chain([Line::default()]))
    }

    /// After `bench`, each scenario's times on all devices.
    pub fn speeds<'r>(&self, report: &'r Report, work: &CasesByDevice) -> Result<()> {
        let scenarios = work.iter().flat_map(|(_, cases)| cases).map(|case| &case.scenario);
        let terminal = crossterm::terminal::size().ok().filter(|_| io::stdout().is_terminal());
        let width = terminal.map_or(result::PAGE_WIDTH, |(columns, _)| columns.into());
        for scenario in scenarios.filter(|_| self.draws_charts).unique_by(|it| &it.name) {
            let own = report.results().iter().filter(|result| result.scenario == scenario.name);
            let on_device = |device: &'r DeviceInfo| speed::Series {
                label: device.id.to_string(),
                device,
                is_overlay: false,
                results: own.clone().filter(|it| it.device == device.id).map(|it| &**it).collect(),
            };
            let series = report.devices.iter().map(on_device).collect_vec();
            if series.iter().all(|series| series.results.is_empty()) {
                continue;
            }
            let title = Line::of(Tone::Strong, &scenario.name)
                .and(Tone::Dim, format!("  {}", scenario.summary));
            let body = speed::scenario(&series, width.saturating_sub(2), usize::MAX);
            let body = body.into_iter().map(|line| line.indented(2));
            self.show([Line::default(), title].into_iter().chain(body))?;
        }
        Ok(())
    }

    pub fn summary(&self, report: &Report, elapsed: Duration) -> Result<()> {
        let tallies = Tally::by_scenario(report.results());
        let tally: Tally = tallies.values().sum();
        let rows = if tallies.len() > 1 { report::tallies(&tallies) } else { Vec::new() };
        let count = text::count(self.total, "case");
        let count = if report.complete {
            count
        } else {
            format!("Interrupted after {} of {count}", tally.total())
        };
        let colon = if tally.total() > 0 { ": " } else { "" };
        let total =
            Line::of(Tone::Strong, format!("{count} in {}{colon}", text::duration(elapsed)))
                .join(result::tally(&tally));
        let listed = report
            .results()
            .iter()
            .filter(|result| result.expected_failure.is_some())
            .map(|result| result.outcome.status)
            .collect::<Tally>();
        let mended = listed.of(Status::Pass) + listed.of(Status::Quirk);
        let notes = [
            (listed.failures(), "failed as expected"),
            (mended, "passed although expected to fail"),
        ];
        let notes = notes.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| {
            Line::of(Tone::NOTABLE, format!("{} {what}", text::count(count, "case")))
        });
        self.show([Line::default()].into_iter().chain(rows).chain(notes).chain([total]))
    }
}
