//! Locking a mutex without handling poison at every call.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No critical section here can leave its data half changed, so poisoning means nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
