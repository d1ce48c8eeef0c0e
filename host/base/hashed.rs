//! A shared value that is hashed once.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

/// As a key it is hashed, and compared with its own clones, in constant time.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Hashed<T: Eq> {
    hash: u64,
    value: Arc<T>,
}

impl<T: Eq + Hash> Hashed<T> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self { hash: FxBuildHasher.hash_one(&value), value: Arc::new(value) }
    }
}

impl<T: Eq> Clone for Hashed<T> {
    fn clone(&self) -> Self {
        Self { hash: self.hash, value: self.value.clone() }
    }
}

impl<T: Eq> Hash for Hashed<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.hash);
    }
}

impl<T: Eq> Deref for Hashed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}
