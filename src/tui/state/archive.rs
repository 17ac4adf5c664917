//! Runs that are over: the history, or reports that the user named.

use std::path::PathBuf;

use rayon::prelude::*;

use super::Scroll;
use crate::document::FileError;
use crate::present::{comparison, result};
use crate::report::census::Census;
use crate::report::compare::compare;
use crate::report::{LastStatuses, Outline, Report, Tally};
use crate::styled::{Line, Tone, table};

/// A line of the list, and what it stands for.
#[derive(Clone, Debug)]
pub struct Listed {
    pub reading: Reading,
    pub line: Line,
}

/// What the pane beside the list can show.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    One(PathBuf),
    /// Before and after.
    Two(PathBuf, PathBuf),
    All(Vec<PathBuf>),
}

#[derive(Default)]
pub struct Archive {
    /// Shown in place of the history, if there are any.
    pub named: Vec<PathBuf>,
    pub runs: Vec<Listed>,
    /// Whether the list has been asked for since the last run.
    pub is_current: bool,
    pub cursor: usize,
    pub pinned: Option<PathBuf>,
    pub shown: Option<(Reading, Vec<Line>)>,
    pub is_waiting: bool,
    /// From before the explorer was opened.
    pub last_statuses: LastStatuses,
    pub list: Scroll,
    pub detail: Scroll,
}

impl Archive {
    /// Two reports start out compared.
    pub fn new(named: Vec<PathBuf>) -> Self {
        let is_pair = named.len() == 2;
        Self {
            pinned: named.first().filter(|_| is_pair).cloned(),
            cursor: if is_pair { 2 } else { 0 },
            named,
            ..Self::default()
        }
    }

    /// The report under the cursor.
    pub fn path(&self) -> Option<&PathBuf> {
        match &self.runs.get(self.cursor)?.reading {
            Reading::One(path) => Some(path),
            _ => None,
        }
    }

    pub fn wanted(&self) -> Option<Reading> {
        match self.pinned.as_ref().zip(self.path()) {
            Some((pinned, path)) if pinned != path => {
                Some(Reading::Two(pinned.clone(), path.clone()))
            }
            _ => Some(self.runs.get(self.cursor)?.reading.clone()),
        }
    }

    /// Keeps the cursor on its run, unless that is the newest and there is a newer one.
    pub fn set_runs(&mut self, runs: Vec<Listed>) {
        let current = self.runs.get(self.cursor).filter(|_| self.cursor > 0);
        self.cursor = runs
            .iter()
            .position(|run| Some(&run.reading) == current.map(|run| &run.reading))
            .unwrap_or(self.cursor)
            .min(runs.len().saturating_sub(1));
        self.runs = runs;
    }
}

/// Reads every file, so it belongs on another thread. `together` adds a line for all of them at once.
pub fn list(files: Vec<PathBuf>, together: bool) -> Vec<Listed> {
    let describe = |path: &PathBuf| {
        let line = match Outline::read(path) {
            Ok(report) => comparison::origin(&report).and(Tone::Plain, "  ").join(result::counts(
                &report.results().iter().map(|result| result.status).collect(),
                usize::MAX,
            )),
            Err(_) => Line::of(Tone::BAD, "unreadable  ")
                .and(Tone::Plain, path.file_name().unwrap_or_default().display()),
        };
        Listed { reading: Reading::One(path.clone()), line }
    };
    let runs: Vec<_> = files.par_iter().map(describe).collect();
    let all = together.then(|| Listed {
        line: Line::of(Tone::Strong, format!("All {} reports: the odd ones", files.len())),
        reading: Reading::All(files),
    });
    all.into_iter().chain(runs).collect()
}

impl Reading {
    /// Reads the files, so it belongs on another thread.
    pub fn lines(&self) -> Vec<Line> {
        let complaint = |problem: &FileError| Line::of(Tone::BAD, &problem.summary);
        let lines = match self {
            Self::One(path) => Report::read(path).map(|report| summary(&report)),
            Self::Two(before, after) => Outline::read(before).and_then(|before| {
                Ok(comparison::differences(&compare(&before, &Outline::read(after)?)))
            }),
            Self::All(files) => {
                let census = Census::take(files);
                Ok(census
                    .unreadable
                    .iter()
                    .map(complaint)
                    .chain(comparison::census(&census))
                    .collect())
            }
        };
        lines.unwrap_or_else(|problem| vec![complaint(&problem)])
    }
}

fn summary(report: &Report) -> Vec<Line> {
    const SHOWN_FAILURES: usize = 200;
    let mut lines: Vec<_> = report.devices.iter().map(crate::present::device::title).collect();
    let tallies = Tally::by_scenario(report.results());
    lines.push(Line::default());
    lines.extend(table(
        tallies.iter().map(|(name, tally)| vec![Line::plain(name), result::tally(tally)]).collect(),
    ));
    for failed in report
        .results()
        .iter()
        .filter(|result| result.outcome.status.is_failure())
        .take(SHOWN_FAILURES)
    {
        let title = result::status(failed.outcome.status)
            .and(Tone::Dim, format!("  {}  ", failed.device))
            .and(Tone::Plain, &failed.id);
        lines.extend([Line::default(), title, Line::of(Tone::Dim, &failed.outcome.reason)]);
    }
    lines
}
