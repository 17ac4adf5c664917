//! Writing a report while its run is going on.
//!
//! Each batch of results is written over the document's closing lines, followed by those lines
//! again. So the file is a whole report at every moment, and says that it is incomplete until the
//! very last write.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use tokio::task::{JoinHandle, spawn_blocking};

use super::{Compilers, Report};
use crate::engine::CaseResult;

enum Entry {
    Result(Arc<CaseResult>),
    Complete(Compilers),
}

/// Dropping it leaves the report as far as it got.
pub struct Journal {
    entries: mpsc::Sender<Entry>,
    writer: JoinHandle<io::Result<()>>,
}

impl Journal {
    /// Writes on another thread, so that a slow disk holds nothing up.
    pub fn start(folder: PathBuf, report: Report) -> Self {
        let (entries, received) = mpsc::channel();
        let writer = spawn_blocking(move || {
            write(&folder, &report, &received).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
            })
        });
        Self { entries, writer }
    }

    /// If writing has failed, [`Self::close`] says so.
    pub fn add(&self, result: &Arc<CaseResult>) {
        let _ = self.entries.send(Entry::Result(Arc::clone(result)));
    }

    /// Pass `compilers` only if the run reached its end: that marks the report as complete.
    pub async fn close(self, compilers: Option<Compilers>) -> io::Result<()> {
        let Self { entries, writer } = self;
        compilers.into_iter().for_each(|compilers| drop(entries.send(Entry::Complete(compilers))));
        drop(entries);
        writer.await?
    }
}

fn write(folder: &Path, report: &Report, entries: &mpsc::Receiver<Entry>) -> io::Result<()> {
    let mut document = Document::create(folder, report)?;
    let mut is_first = true;
    for first in entries {
        let (mut text, mut closing) = (Vec::new(), closing(None));
        for entry in [first].into_iter().chain(entries.try_iter().take(4096)) {
            match entry {
                Entry::Result(result) => {
                    text.extend(if std::mem::take(&mut is_first) { "\n" } else { ",\n" }.bytes());
                    serde_json::to_writer(&mut text, &result)?;
                }
                Entry::Complete(compilers) => closing = self::closing(Some(&compilers)),
            }
        }
        document.append(&text, &closing)?;
    }
    Ok(())
}

fn closing(compilers: Option<&Compilers>) -> String {
    let known = compilers
        .and_then(|compilers| serde_json::to_string(compilers).ok())
        .unwrap_or_else(|| "{}".into());
    // Never shorter than the closing that it replaces.
    format!("\n],\"compilers\":{known},\"complete\":{:5}}}\n", compilers.is_some())
}

struct Document {
    file: File,
    /// Where the closing lines start.
    end: u64,
}

impl Document {
    fn create(folder: &Path, report: &Report) -> io::Result<Self> {
        let mut fields = serde_json::to_value(report)?;
        fields.as_object_mut().into_iter().for_each(|fields| {
            fields.retain(|key, _| !["results", "compilers", "complete"].contains(&key.as_str()))
        });
        let mut opening = fields.to_string();
        opening.pop();
        opening += ",\"results\":[";

        fs::create_dir_all(folder)?;
        let file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)?;
        file.as_file().write_all_at((opening.clone() + &closing(None)).as_bytes(), 0)?;
        Ok(Self {
            file: file.persist_noclobber(folder.join(report.file_name()))?,
            end: opening.len() as u64,
        })
    }

    fn append(&mut self, text: &[u8], closing: &str) -> io::Result<()> {
        if let Err(error) = self.file.write_all_at(&[text, closing.as_bytes()].concat(), self.end) {
            // Even on a full disk, the old closing lines fit back where they were.
            let old = self::closing(None);
            self.file
                .set_len(self.end + old.len() as u64)
                .and_then(|()| self.file.write_all_at(old.as_bytes(), self.end))?;
            return Err(error);
        }
        self.end += text.len() as u64;
        Ok(())
    }
}
