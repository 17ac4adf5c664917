//! Notices when files are saved.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;
use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc::UnboundedSender;

use super::Message;

/// One save can be several events, as an editor writes, renames and tidies up.
const QUIET: Duration = Duration::from_millis(10);

pub struct Watcher {
    sender: UnboundedSender<Message>,
    /// Dropping it also ends its thread.
    current: Option<(Vec<PathBuf>, RecommendedWatcher)>,
}

impl Watcher {
    pub fn new(sender: UnboundedSender<Message>) -> Self {
        Self { sender, current: None }
    }

    /// Watches the folders, since many editors save by replacing the file.
    pub fn watch(&mut self, files: &[PathBuf]) -> notify::Result<()> {
        if files.is_empty() || self.current.as_ref().is_some_and(|(watched, _)| watched == files) {
            return Ok(());
        }
        let mut names = HashMap::<_, Vec<_>>::new();
        files.iter().for_each(|file| {
            places(file).for_each(|place| names.entry(place).or_default().push(file.clone()))
        });
        let folders: HashSet<_> =
            names.keys().filter_map(|place| place.parent()).map(Path::to_owned).collect();

        let (saved, saves) = mpsc::channel();
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let paths = event
                    .into_iter()
                    .filter(|event| is_save(event.kind))
                    .flat_map(|event| event.paths);
                paths
                    .filter_map(|path| names.get(&path))
                    .flatten()
                    .for_each(|file| drop(saved.send(file.clone())));
            })?;
        folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))?;

        let sender = self.sender.clone();
        std::thread::spawn(move || {
            for first in &saves {
                let rest = std::iter::from_fn(|| saves.recv_timeout(QUIET).ok());
                let _ =
                    sender.send(Message::Saved([first].into_iter().chain(rest).unique().collect()));
            }
        });
        self.current = Some((files.to_vec(), watcher));
        Ok(())
    }
}

/// Where a file's name is, and where its contents are if that is a link.
fn places(file: &Path) -> impl Iterator<Item = PathBuf> {
    let named = || {
        Some(std::path::absolute(file).ok()?.parent()?.canonicalize().ok()?.join(file.file_name()?))
    };
    named().into_iter().chain(file.canonicalize().ok()).dedup()
}

/// Waiting for the file to be closed avoids reading one that is half written.
fn is_save(kind: EventKind) -> bool {
    matches!(
        kind,
        EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_))
            | EventKind::Remove(_)
    )
}
