//! The choices that are made for each run.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct RunOptions {
    pub timeout: Duration,
    /// Gives each case a fresh worker.
    pub isolate: bool,
    pub repeat: u32,
    /// Stops repeating at the first failure.
    pub until_failure: bool,
    /// Compiles the first case by itself, so that the one which the user is looking at is ready
    /// first.
    pub hurry_first: bool,
    pub check: CheckMode,
    /// Times each case that is right, and checks only the fastest of those that do the same work.
    pub bench: bool,
}

impl RunOptions {
    pub fn once(timeout: Duration) -> Self {
        Self {
            timeout,
            isolate: false,
            repeat: 1,
            until_failure: false,
            hurry_first: false,
            check: CheckMode::Off,
            bench: false,
        }
    }
}

/// Which cases the checker watches on the host, and for how long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckMode {
    Off,
    /// The cases of the user's own scenarios, for about a second each.
    Brief,
    /// All cases, each for up to half the time limit. A case then needs no expectation.
    Thorough,
}
