//! The runs that are kept in the user's data folder, one report to a file.
//!
//! Nothing is shared but the folder, so any number of processes and machines can use it at once.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{BriefReport, Journal, Report, file_safe, is_run_name, reports_in};
use crate::config::{self, Config};
use crate::device::DeviceInfo;
use crate::execute::Status;
use crate::vendor::host_name;

#[derive(Clone, Debug)]
pub struct History {
    folder: PathBuf,
    max_size: u64,
}

/// The last status of each case on each of this machine's devices.
#[derive(Debug, Default)]
pub struct LastStatuses(HashMap<String, HashMap<String, LastStatus>>);

#[derive(Clone, Debug)]
pub struct LastStatus {
    pub status: Status,
    /// The version of the runtime that gave it, unless that was the host.
    pub runtime: Option<Arc<str>>,
}

impl LastStatuses {
    pub fn get(&self, device: &DeviceInfo, case: &str) -> Option<&LastStatus> {
        self.0.get(&device.identity())?.get(case)
    }
}

impl History {
    /// `None` if it is turned off, or there is no home folder.
    pub fn of(config: &Config) -> Option<Self> {
        Some(Self {
            folder: config::data_folder()?.join("runs"),
            max_size: config.history.max_size,
        })
        .filter(|history| history.max_size > 0)
    }

    pub fn record(&self, report: &Report) -> Journal {
        const TRIM_EVERY: usize = 256;
        static RUNS: AtomicUsize = AtomicUsize::new(0);
        if RUNS.fetch_add(1, Ordering::Relaxed).is_multiple_of(TRIM_EVERY) {
            // Trimming now costs no time, since the run is waiting for its runtime to start.
            let history = self.clone();
            tokio::task::spawn_blocking(move || history.trim());
        }
        Journal::start(self.folder.clone(), report.clone())
    }

    /// Newest first. A file's name starts with the time of its run.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = reports_in(&self.folder).unwrap_or_default();
        files.reverse();
        files
    }

    /// Those that were made on this machine.
    pub fn own_files(&self) -> impl Iterator<Item = PathBuf> {
        let host = file_safe(&host_name());
        self.files().into_iter().filter(move |path| {
            path.file_name().and_then(|name| name.to_str()?.split('_').nth(1)) == Some(&host)
        })
    }

    pub fn last_statuses(&self) -> LastStatuses {
        /// Looking further back would cost more than starting a runtime does.
        const SEARCHED_BYTES: u64 = 32 << 20;
        let (mut statuses, mut searched) = (LastStatuses::default(), 0);
        for path in self.own_files() {
            if searched > SEARCHED_BYTES {
                break;
            }
            searched += path.metadata().map_or(0, |file| file.len());
            let Ok(report) = BriefReport::read(&path) else { continue };
            for device in &report.devices {
                let known = statuses.0.entry(device.identity()).or_default();
                let runtime = device.runtime.as_ref().map(|runtime| Arc::from(&*runtime.version));
                for result in report.results().iter().filter(|result| result.device == device.id) {
                    let last = || LastStatus { status: result.status, runtime: runtime.clone() };
                    known.entry(result.id.clone()).or_insert_with(last);
                }
            }
        }
        statuses
    }

    /// Removes the oldest runs past the limit. It spares any that may still be going on, and
    /// whatever it cannot read, which may be a newer release's or worth mending.
    fn trim(&self) {
        const RECENT: Duration = Duration::from_secs(3600);
        let runs = fs::read_dir(&self.folder).into_iter().flatten().flatten().filter_map(|entry| {
            let name = entry.file_name().into_string().ok().filter(|name| is_run_name(name))?;
            Some((name, entry.metadata().ok()?.len()))
        });
        for path in surplus(runs.collect(), self.max_size).map(|name| self.folder.join(name)) {
            let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
            if Report::skim(&path).is_some_and(|report| report.complete || age() >= Some(RECENT)) {
                // Another process may be trimming too.
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// The names of the runs to remove, so that the newer ones fit in `limit` bytes. The newest is always
/// kept. A run that is larger than `limit` by itself does not count against the others.
fn surplus(mut runs: Vec<(String, u64)>, limit: u64) -> impl Iterator<Item = String> {
    runs.sort_unstable();
    let mut total = 0;
    runs.into_iter().rev().enumerate().filter_map(move |(age, (name, size))| {
        total += if size > limit { 0 } else { size };
        (age > 0 && (size > limit || total > limit)).then_some(name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_surplus_is_what_follows_the_newest_that_fit() {
        let surplus_of = |oldest_first: &[u64]| {
            let runs = ('a'..).map(String::from).zip(oldest_first.iter().copied());
            surplus(runs.collect(), 10).collect::<String>()
        };
        assert_eq!(surplus_of(&[2, 4, 4]), "");
        assert_eq!(surplus_of(&[1, 3, 4, 4]), "ba");
        assert_eq!(surplus_of(&[4, 99, 4, 99]), "b");
    }
}
