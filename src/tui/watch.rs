//! Notices when files are saved.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use itertools::Itertools;
use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{EventKind, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc::UnboundedSender;

use super::message::Message;

/// How long to wait for more once a file is whole, so that files which are saved together run once.
const AFTER_SAVE: Duration = Duration::from_millis(2);
/// And once it has gone: some editors move the old file away before they write the new one.
const AFTER_REMOVAL: Duration = Duration::from_millis(50);

/// For each real path, the names by which scenarios know that file.
type Names = HashMap<PathBuf, Vec<PathBuf>>;

pub struct Watcher {
    sender: UnboundedSender<Message>,
    /// Dropping it also ends its thread.
    current: Option<(Names, RecommendedWatcher)>,
}

impl Watcher {
    pub fn new(sender: UnboundedSender<Message>) -> Self {
        Self { sender, current: None }
    }

    /// Watches the folders, since many editors save by replacing the file.
    pub fn watch(&mut self, files: &[PathBuf]) -> notify::Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let mut names = Names::new();
        for file in files {
            for place in places(file) {
                names.entry(place).or_default().push(file.clone());
            }
        }
        let folders: HashSet<_> =
            names.keys().filter_map(|place| place.parent()).map(Path::to_owned).collect();

        // Again even if nothing is new, since a folder that was replaced took its watch with it.
        let watch = |watcher: &mut RecommendedWatcher| {
            folders.iter().try_for_each(|folder| watcher.watch(folder, RecursiveMode::NonRecursive))
        };
        if let Some((_, watcher)) = self.current.as_mut().filter(|(watched, _)| *watched == names) {
            return watch(watcher);
        }

        let (watched, (saved, saves)) = (names.clone(), mpsc::channel());
        let mut watcher =
            notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
                let Some((paths, wait)) =
                    event.ok().and_then(|it| Some((it.paths, debounce_delay(it.kind)?)))
                else {
                    return;
                };
                for file in paths.iter().filter_map(|path| names.get(path)).flatten() {
                    let _ = saved.send((file.clone(), wait));
                }
            })?;
        watch(&mut watcher)?;

        let sender = self.sender.clone();
        std::thread::spawn(move || {
            for first in &saves {
                let mut waits = HashMap::from([first]);
                while let Some(next) =
                    waits.values().max().and_then(|wait| saves.recv_timeout(*wait).ok())
                {
                    waits.extend([next]);
                }
                let _ = sender.send(Message::FilesChanged(waits.into_keys().collect()));
            }
        });
        self.current = Some((watched, watcher));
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

/// How long to wait for another event, if this one is part of a save. A write is not: the file
/// may be half written until it is closed.
fn debounce_delay(kind: EventKind) -> Option<Duration> {
    match kind {
        EventKind::Access(AccessKind::Close(AccessMode::Write))
        | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => Some(AFTER_SAVE),
        EventKind::Modify(ModifyKind::Name(RenameMode::From)) | EventKind::Remove(_) => {
            Some(AFTER_REMOVAL)
        }
        _ => None,
    }
}
