//! Small helpers that the standard library lacks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use candle_core::Result;

/// Nothing in this crate is left half-changed by a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stands in for `array::try_map`, which is not stable.
pub trait TryAll<T, const N: usize> {
    fn try_all(self) -> Result<[T; N]>;
}

impl<T, const N: usize> TryAll<T, N> for [Result<T>; N] {
    fn try_all(self) -> Result<[T; N]> {
        let values = self.into_iter().collect::<Result<Vec<_>>>()?;
        Ok(values.try_into().ok().expect("the length is unchanged"))
    }
}
