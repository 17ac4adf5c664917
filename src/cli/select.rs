//! Reading the scenarios that a command line selects, and reporting the files that are bad.

use std::path::Path;

use anyhow::{Result, ensure};

use super::exit::Exit;
use super::output;
use crate::config;
use crate::device::DeviceId;
use crate::document::FileError;
use crate::report::Problem;
use crate::scenario::{Catalogue, Selected, Selection};

/// Resolves a selection and shows its bad files. It fails if no file can be used.
pub async fn select(selection: Selection) -> Result<(Vec<Selected>, BadFiles)> {
    let (selected, errors) = resolve(selection).await?;
    let bad_files = BadFiles(errors);
    ensure!(!selected.is_empty(), bad_files);
    bad_files.show();
    Ok((selected, bad_files))
}

/// Reads scenario files on another thread, so that a runtime can start meanwhile.
pub async fn resolve(selection: Selection) -> Result<(Vec<Selected>, Vec<FileError>)> {
    Ok(tokio::task::spawn_blocking(move || selection.resolve(&catalogue())).await??)
}

/// The scenarios that can be named without a path.
pub fn catalogue() -> Catalogue {
    Catalogue::load(config::scenario_folder().as_deref())
}

/// The selected files that cannot be used. This is returned as an error only if no file can be.
#[derive(Debug, thiserror::Error)]
#[error("no selected file can be used")]
pub struct BadFiles(pub Vec<FileError>);

impl BadFiles {
    pub fn show(&self) {
        for error in &self.0 {
            output::diagnostic("error", &error.to_string());
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().map(|error| error.path.as_path())
    }

    /// For the report of a run that was asked to use `devices`.
    pub fn problems(&self, devices: &[DeviceId]) -> Vec<Problem> {
        self.0.iter().map(|error| Problem::bad_file(error, devices)).collect()
    }

    /// The exit code: bad input if there is a bad file, and otherwise `verdict`.
    pub fn or(&self, verdict: Exit) -> Exit {
        if self.0.is_empty() { verdict } else { Exit::BadInput }
    }
}

/// Runs two futures at once. An error in the first is returned without waiting for the second,
/// whose own error is left for the caller.
pub async fn join_unless_bad<A, B>(
    first: impl Future<Output = Result<A>>,
    second: impl Future<Output = Result<B>>,
) -> Result<(A, Result<B>)> {
    futures::future::try_join(first, async { Ok(second.await) }).await
}
