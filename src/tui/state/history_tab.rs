//! Finished runs: the history, or reports that the user named.

use std::collections::HashMap;
use std::path::PathBuf;

use super::Scroll;
use crate::present::styled::Line;
use crate::report::LastStatuses;

/// Each report's line in the list.
pub type Captions = HashMap<PathBuf, Line>;

/// What the pane beside the list can show.
#[derive(Clone, Debug, PartialEq)]
pub enum ReportChoice {
    One(PathBuf),
    /// Before and after.
    Two(PathBuf, PathBuf),
    All(Vec<PathBuf>),
}

impl ReportChoice {
    pub fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::One(path) => Some(path),
            Self::Two(..) | Self::All(_) => None,
        }
    }
}

#[derive(Default)]
pub struct HistoryTab {
    /// Shown in place of the history, if there are any.
    pub named: Vec<PathBuf>,
    pub runs: Vec<ReportChoice>,
    pub captions: Captions,
    pub awaits_captions: bool,
    /// Whether the list has been asked for since the last run.
    pub is_current: bool,
    pub cursor: usize,
    pub pinned: Option<PathBuf>,
    pub shown: Option<(ReportChoice, Vec<Line>)>,
    pub is_waiting: bool,
    /// From before the explorer was opened.
    pub last_statuses: LastStatuses,
    pub list: Scroll,
    pub detail: Scroll,
}

impl HistoryTab {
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

    pub fn wanted(&self) -> Option<ReportChoice> {
        match self.pinned.as_ref().zip(self.path()) {
            Some((pinned, path)) if pinned != path => {
                Some(ReportChoice::Two(pinned.clone(), path.clone()))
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
        near.filter_map(ReportChoice::path)
            .filter(|path| !self.captions.contains_key(*path))
            .cloned()
            .collect()
    }

    /// Keeps the cursor on its run, unless that is the newest and there is a newer one.
    pub fn set_runs(&mut self, runs: Vec<ReportChoice>) {
        let current = self.runs.get(self.cursor).filter(|_| self.cursor > 0);
        let place = runs.iter().position(|run| Some(run) == current);
        self.cursor = place.unwrap_or(self.cursor).min(runs.len().saturating_sub(1));
        self.runs = runs;
        // A run that was going on when it was read may have ended since.
        self.captions.clear();
        self.shown = None;
    }
}
