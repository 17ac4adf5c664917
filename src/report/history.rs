//! The runs that are kept in the user's data folder, one report to a file.
//!
//! Nothing is shared but the folder, so any number of processes and machines can use it at once.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use super::{Journal, Outline, Report, file_safe, host_name, is_report, reports_in};
use crate::config::{self, Config};
use crate::device::DeviceInfo;
use crate::execute::Status;

#[derive(Clone, Debug)]
pub struct History {
    folder: PathBuf,
    max_size: u64,
}

/// The last status of each case on each of this machine's devices.
#[derive(Debug, Default)]
pub struct LastStatuses(HashMap<String, HashMap<String, Status>>);

impl LastStatuses {
    pub fn get(&self, device: &DeviceInfo, case: &str) -> Option<Status> {
        self.0.get(&device.identity())?.get(case).copied()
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
            // Now rather than at the end, while there is a runtime's start to wait for anyway.
            let history = self.clone();
            tokio::task::spawn_blocking(move || history.trim());
        }
        Journal::start(self.folder.clone(), report.clone())
    }

    /// Newest first, which the names' order gives.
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
            let Ok(report) = Outline::read(&path) else { continue };
            for device in &report.devices {
                let known = statuses.0.entry(device.identity()).or_default();
                for result in report.results().iter().filter(|result| result.device == device.id) {
                    known.entry(result.id.clone()).or_insert(result.status);
                }
            }
        }
        statuses
    }

    /// Removes the oldest runs past the limit. It spares any that may still be going on, and
    /// whatever it cannot read, which may be a newer release's or worth mending.
    fn trim(&self) {
        const RECENT: Duration = Duration::from_secs(3600);
        for path in self.surplus() {
            let age = || path.metadata().ok()?.modified().ok()?.elapsed().ok();
            if Outline::read(&path).is_ok_and(|report| report.complete || age() >= Some(RECENT)) {
                // Another process may be trimming too.
                let _ = fs::remove_file(path);
            }
        }
    }

    /// The fewest oldest files without which the rest fit the limit, but never the newest. A full
    /// history can have tens of thousands, so no more than these are ever held.
    fn surplus(&self) -> Vec<PathBuf> {
        let entries = || {
            let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
            entries
                .map(|entry| (entry.file_name(), entry))
                .filter(|(name, _)| is_report(name.as_ref()))
        };
        let size = |entry: &fs::DirEntry| entry.metadata().map_or(0, |file| file.len());
        let (total, newest) = entries()
            .fold((0, OsString::new()), |(total, newest), (name, entry)| {
                (total + size(&entry), newest.max(name))
            });
        let Some(excess @ 1..) = total.checked_sub(self.max_size) else { return Vec::new() };

        let (mut oldest, mut held) = (BTreeMap::new(), 0);
        for (name, entry) in entries().filter(|(name, _)| *name < newest) {
            if held >= excess && oldest.last_key_value().is_some_and(|(last, _)| name > *last) {
                continue;
            }
            held += *oldest.entry(name).or_insert(size(&entry));
            while let Some(last) = oldest.last_entry().filter(|last| held - last.get() >= excess) {
                held -= last.remove();
            }
        }
        oldest.into_keys().map(|name| self.folder.join(name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn the_surplus_is_what_is_left_after_the_newest_that_fit(
            sizes in proptest::collection::vec(1..50_usize, 1..20),
            max_size in 1..400_usize,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let path = |run: usize| folder.path().join(format!("{run:02}.json"));
            sizes.iter().enumerate().for_each(|(run, size)| fs::write(path(run), vec![0; *size]).unwrap());
            let overflows = |run: &usize| sizes[*run..].iter().sum::<usize>() > max_size;
            let expected: Vec<_> = (0..sizes.len() - 1).filter(overflows).map(path).collect();
            let history = History { folder: folder.path().to_owned(), max_size: max_size as u64 };
            proptest::prop_assert_eq!(history.surplus(), expected);
        }
    }
}
