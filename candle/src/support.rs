//! Small helpers that the standard library lacks.

use std::array;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing in this crate is left half-changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The next `N` items.
pub fn array_of<T, const N: usize>(items: impl IntoIterator<Item = T>) -> [T; N] {
    let mut items = items.into_iter();
    array::from_fn(|_| items.next().expect("there is an item for each"))
}
