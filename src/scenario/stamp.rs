//! Telling that a scenario's files have changed since it was read.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Scenario;
use crate::compile::{Digest, digest_of};

/// A file's metadata, which changes whenever the file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) struct FileStamp {
    inode: u64,
    len: u64,
    /// Unlike the time of modification, no program can set this back.
    changed: (i64, i64),
}

impl FileStamp {
    pub(super) fn of(path: &Path) -> Option<Self> {
        let file = path.metadata().ok()?;
        Some(Self {
            inode: file.ino(),
            len: file.len(),
            changed: (file.ctime(), file.ctime_nsec()),
        })
    }
}

impl Scenario {
    /// Records the present state of the scenario's files.
    pub(super) fn stamped(mut self) -> Self {
        if self.origin.is_on_disk() {
            self.stamps = self.files().map(FileStamp::of).collect();
        }
        self
    }

    /// Takes in the data files that new values of the axes name.
    pub(super) fn add_data_paths(&mut self) {
        let known: HashSet<_> = self.data_paths.iter().collect();
        let paths = self.recipe.data_files().flat_map(|file| file.paths(&self.axes));
        let added: Vec<_> = paths.filter(|path| !known.contains(path)).collect();
        if self.origin.is_on_disk() {
            self.stamps.extend(added.iter().map(|path| FileStamp::of(path)));
        }
        self.data_paths.extend(added);
    }

    /// A digest that changes whenever one of the scenario's files does.
    pub fn digest(&self) -> Digest {
        digest_of(&(&self.document.text, &self.stamps))
    }

    /// A file that is no longer as it was read, if there is one.
    pub fn changed_file(&self) -> Option<PathBuf> {
        let mut files = self.files().zip(&self.stamps);
        files.find(|(file, stamp)| FileStamp::of(file) != **stamp).map(|(file, _)| file.to_owned())
    }
}
