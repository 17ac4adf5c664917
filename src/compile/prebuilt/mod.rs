//! Files that hipcc or nvcc built: executables, libraries, bundles, fatbins, code objects and PTX.
//!
//! A library can be gigabytes long, so opening one reads only its tables of contents. Code is read
//! when it is needed, and only for one target.

mod bundle;
mod fatbin;
mod index;
mod kernels;
mod stored;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

pub use self::kernels::BuiltKernel;
use self::stored::Stored;
use super::Target;

/// A built file, and where in it the GPU code is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binary {
    path: OsString,
    version: Version,
    parts: Vec<Part>,
}

/// What changes when a file is written or replaced. It stands in for a hash of the contents.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Version {
    inode: u64,
    len: u64,
    changed: (i64, i64),
}

/// The code of one source file, for each target that it was compiled for.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Part(Vec<CodeObject>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct CodeObject {
    target: Target,
    stored: Stored,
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

    /// The same file, without the parts that `kernel` is not in.
    pub fn narrowed_to(&self, kernel: &BuiltKernel) -> Self {
        let parts = kernel.parts.iter().map(|part| self.parts[*part].clone()).collect_vec();
        Self { path: self.path.clone(), version: self.version.clone(), parts }
    }

    fn reopen(&self) -> io::Result<File> {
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

impl Part {
    fn best_for(&self, device: &Target) -> Option<&CodeObject> {
        let usable = self.0.iter().filter(|object| object.target.runs_on(device));
        usable.max_by_key(|object| (object.target == *device, object.target.preference()))
    }
}

fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the file is damaged: {what}"))
}
