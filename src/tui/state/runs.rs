//! The runs that are going on or waiting.

use std::time::{Duration, Instant};

use crate::engine::RunOptions;
use crate::report::Tally;

pub type RunId = u64;

/// Which cases to run. They are worked out when the run starts, which may be after devices are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunScope {
    Listed,
    Sheet(usize),
    Marked,
    /// The cases of the cause under the cursor.
    Cause,
    Cursor,
}

/// What started a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trigger {
    Asked,
    /// This sheet's files were saved.
    Saved(usize),
}

pub struct Runs {
    pub options: RunOptions,
    pub active: Vec<(RunId, Trigger)>,
    /// Asked for while devices were still being found.
    pub waiting: Vec<(RunScope, RunOptions, Trigger)>,
    /// Whether saving no longer reruns. A crash or a timeout sets it, as the GPU may drive the screen.
    pub is_paused: bool,
    /// These count all runs since the explorer was last idle.
    pub total: usize,
    pub tally: Tally,
    /// How long they took, once they are over.
    pub took: Option<Duration>,
    /// How many runs there have been.
    pub count: RunId,
    started: Instant,
}

impl Runs {
    pub fn new(options: RunOptions) -> Self {
        Self {
            options,
            active: Vec::new(),
            waiting: Vec::new(),
            is_paused: false,
            total: 0,
            tally: Tally::default(),
            took: None,
            count: 0,
            started: Instant::now(),
        }
    }

    pub fn is_active(&self) -> bool {
        !self.active.is_empty()
    }

    pub fn begin(&mut self, cases: usize, trigger: Trigger) -> RunId {
        if !self.is_active() {
            self.total = 0;
            self.tally = Tally::default();
            self.took = None;
            self.started = Instant::now();
        }
        self.total += cases;
        self.count += 1;
        self.active.push((self.count, trigger));
        self.count
    }

    /// Forgets the runs that `is_over` picks, and returns them.
    pub fn end(&mut self, is_over: impl Fn(RunId, Trigger) -> bool) -> Vec<RunId> {
        let ended: Vec<_> = self
            .active
            .extract_if(.., |(id, trigger)| is_over(*id, *trigger))
            .map(|(id, _)| id)
            .collect();
        if !ended.is_empty() && !self.is_active() {
            self.took = Some(self.started.elapsed());
        }
        ended
    }
}
