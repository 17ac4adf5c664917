//! Finished runs: the history, or reports that the user named.

use std::collections::HashMap;
use std::path::PathBuf;

use rayon::prelude::*;

use super::Scroll;
use crate::document::FileError;
use crate::present::styled::{Line, Tone};
use crate::present::{comparison, report};
use crate::report::compare::RunComparison;
use crate::report::difference::Margin;
use crate::report::fleet::FleetComparison;
use crate::report::{BriefReport, LastStatuses, Report};

/// Each report's line in the list.
pub type Captions = HashMap<PathBuf, Line>;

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
    pub runs: Vec<Reading>,
    pub captions: Captions,
    pub awaits_captions: bool,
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
        self.runs.get(self.cursor)?.path()
    }

    pub fn wanted(&self) -> Option<Reading> {
        match self.pinned.as_ref().zip(self.path()) {
            Some((pinned, path)) if pinned != path => {
                Some(Reading::Two(pinned.clone(), path.clone()))
            }
            _ => self.runs.get(self.cursor).cloned(),
        }
    }

    /// The unread reports that may be in view. Only these are read, so a long list stays fast.
    pub fn uncaptioned(&self) -> Vec<PathBuf> {
        const LEAST_REACH: usize = 24;
        let reach = self.list.height().max(LEAST_REACH);
        let near =
            self.runs.iter().take(self.cursor + reach).skip(self.cursor.saturating_sub(reach));
        near.filter_map(Reading::path)
            .filter(|path| !self.captions.contains_key(*path))
            .cloned()
            .collect()
    }

    /// Keeps the cursor on its run, unless that is the newest and there is a newer one.
    pub fn set_runs(&mut self, runs: Vec<Reading>) {
        let current = self.runs.get(self.cursor).filter(|_| self.cursor > 0);
        let place = runs.iter().position(|run| Some(run) == current);
        self.cursor = place.unwrap_or(self.cursor).min(runs.len().saturating_sub(1));
        self.runs = runs;
        // A run that was going on when it was read may have ended since.
        self.captions.clear();
        self.shown = None;
    }
}

/// The rows of the list. `together` adds one for all the files at once.
pub fn list(files: Vec<PathBuf>, together: bool) -> Vec<Reading> {
    let all = together.then(|| Reading::All(files.clone()));
    all.into_iter().chain(files.into_iter().map(Reading::One)).collect()
}

/// Reads the files, so it belongs on another thread.
pub fn captions(files: Vec<PathBuf>) -> Captions {
    let describe = |path: PathBuf| {
        let caption = match BriefReport::read(&path) {
            Ok(report) => report::caption(&report),
            Err(_) => Line::of(Tone::BAD, "unreadable  ")
                .and(Tone::Plain, path.file_name().unwrap_or_default().display()),
        };
        (path, caption)
    };
    files.into_par_iter().map(describe).collect()
}

impl Reading {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::One(path) => Some(path),
            Self::Two(..) | Self::All(_) => None,
        }
    }

    /// The report that stands for this row: of a fleet, the first odd one, or else the first.
    /// It reads a fleet's files, so it belongs on another thread.
    pub fn main_report(&self) -> Option<PathBuf> {
        let Self::All(files) = self else { return self.path().cloned() };
        let fleet = FleetComparison::new(files, Margin::default());
        fleet.first_odd_report().map(PathBuf::from).or_else(|| files.first().cloned())
    }

    /// Reads the files, so it belongs on another thread.
    pub fn lines(&self) -> Vec<Line> {
        let complaint = |problem: &FileError| Line::of(Tone::BAD, &problem.summary);
        let lines = match self {
            Self::One(path) => Report::read(path).map(|report| report::summary(&report)),
            Self::Two(before, after) => BriefReport::read(before).and_then(|before| {
                let changes =
                    RunComparison::new(&before, &BriefReport::read(after)?, Margin::default());
                Ok(comparison::two_runs(&changes, false))
            }),
            Self::All(files) => {
                let fleet = FleetComparison::new(files, Margin::default());
                let unreadable = fleet.unreadable.iter().map(complaint);
                Ok(unreadable.chain(comparison::fleet(&fleet, false)).collect())
            }
        };
        lines.unwrap_or_else(|problem| vec![complaint(&problem)])
    }
}
