//! A built file, and the targets that it has code for.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::index;
use super::part::{CodeObject, Part};
use crate::compile::Target;

/// A built file, and where in it the GPU code is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binary {
    pub(super) path: OsString,
    pub(super) version: Version,
    pub(super) parts: Vec<Part>,
}

/// What changes when a file is written or replaced. It stands in for a hash of the contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Version {
    inode: u64,
    len: u64,
    changed: (i64, i64),
}

/// How much of a file is for one target.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TargetShare {
    pub arch: String,
    pub code_objects: usize,
    /// After decompression.
    pub bytes: u64,
}

impl Binary {
    pub fn open(path: &Path) -> io::Result<Self> {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let file = File::open(path)?;
        let version = Version::of(&file)?;
        let parts = index::read(&file, version.len)?;
        Ok(Self { path: std::path::absolute(path)?.into(), version, parts })
    }

    /// Each target that the file has code for, in the order of the GPUs' generations.
    pub fn shares(&self) -> Vec<TargetShare> {
        let mut shares = IndexMap::new();
        for CodeObject { target, stored } in self.parts.iter().flat_map(|part| &part.0) {
            let empty = || TargetShare { arch: target.name.clone(), code_objects: 0, bytes: 0 };
            let share = shares.entry(target).or_insert_with(empty);
            share.code_objects += 1;
            share.bytes += stored.len();
        }
        shares.sort_by_cached_key(|target, _| target.order());
        shares.into_values().collect()
    }

    pub fn targets(&self) -> Vec<Target> {
        self.shares().iter().map(|share| Target::named(&share.arch)).collect()
    }

    /// For each part, the target whose code `device` would run.
    pub fn choices(&self, device: &Target) -> Vec<Option<&Target>> {
        self.parts.iter().map(|part| Some(&part.best_for(device)?.target)).collect()
    }

    pub(super) fn reopen(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        if Version::of(&file)? != self.version {
            return Err(io::Error::other("the file changed while it was being read"));
        }
        Ok(file)
    }
}

impl Version {
    fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let changed = (metadata.ctime(), metadata.ctime_nsec());
        Ok(Self { inode: metadata.ino(), len: metadata.len(), changed })
    }
}
