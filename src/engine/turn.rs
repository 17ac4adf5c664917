//! Lets one case at a time be timed on a machine. GPUs share links, memory and processors, so even
//! two different ones take turns.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{sleep, timeout};

/// Dropping it ends the turn.
pub struct Turn {
    _among_own_devices: MutexGuard<'static, ()>,
    _among_processes: Option<File>,
    /// Whether another hipscope kept the file locked for so long that this one went ahead.
    pub is_shared: bool,
}

impl Turn {
    /// Without a file that can be locked, only this process's own devices take turns.
    pub async fn take(lock_file: Option<&Path>, longest_wait: Duration) -> Self {
        static QUEUE: Mutex<()> = Mutex::const_new(());
        let guard = QUEUE.lock().await;
        let locked = timeout(longest_wait, lock(lock_file)).await;
        Self {
            _among_own_devices: guard,
            is_shared: locked.is_err(),
            _among_processes: locked.ok().flatten(),
        }
    }
}

async fn lock(path: Option<&Path>) -> Option<File> {
    fs::create_dir_all(path?.parent()?).ok()?;
    let file = File::create(path?).ok()?;
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) {
        sleep(Duration::from_millis(1)).await;
    }
    Some(file)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_turn_is_shared_only_while_another_process_holds_the_lock() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let other = File::create(&path).unwrap();
        other.lock().unwrap();
        assert!(Turn::take(Some(&path), Duration::from_millis(5)).await.is_shared);
        other.unlock().unwrap();
        let turn = Turn::take(Some(&path), Duration::from_secs(60)).await;
        assert!(!turn.is_shared && other.try_lock().is_err());
    }
}
