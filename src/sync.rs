//! Locking a mutex without handling poison at every call.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, because none of the engine's critical sections can leave its data half
/// changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
