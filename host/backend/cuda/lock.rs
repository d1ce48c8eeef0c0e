//! Locks that outlast a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing in this folder is left half-changed by a panic.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
