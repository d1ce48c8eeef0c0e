//! A map that allocates nothing while it is small, as it is for most expressions.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Up to this many entries, searching them all is quicker than hashing.
const FEW: usize = 8;

pub(crate) struct Memo<K, V> {
    first: SmallVec<[(K, V); FEW]>,
    rest: FxHashMap<K, V>,
}

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self { first: SmallVec::new(), rest: FxHashMap::default() }
    }
}

impl<K: Eq + Hash, V: Copy> Memo<K, V> {
    #[inline]
    pub fn get(&self, key: &K) -> Option<V> {
        let early = self.first.iter().find(|(other, _)| other == key).map(|(_, value)| value);
        early.or_else(|| self.rest.get(key)).copied()
    }

    /// The key must be new.
    #[inline]
    pub fn insert(&mut self, key: K, value: V) {
        if self.first.len() < FEW {
            self.first.push((key, value));
        } else {
            self.rest.insert(key, value);
        }
    }

    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce(&K) -> V) -> V {
        self.get(&key).unwrap_or_else(|| {
            let value = make(&key);
            self.insert(key, value);
            value
        })
    }
}
