//! Tells a backward pass that an update has overwritten what its forward pass read. candle keeps no
//! version of a storage.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::support::lock;

/// The watches whose storage no update has written.
static UNWRITTEN: Mutex<BTreeSet<(usize, u64)>> = Mutex::new(BTreeSet::new());

/// A storage's key, and a number of the watch's own.
pub struct Watch((usize, u64));

impl Watch {
    pub fn new(key: usize) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let entry = (key, MADE.fetch_add(1, Ordering::Relaxed));
        lock(&UNWRITTEN).insert(entry);
        Self(entry)
    }

    pub fn is_written(&self) -> bool {
        !lock(&UNWRITTEN).contains(&self.0)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&UNWRITTEN).remove(&self.0);
    }
}

pub fn note_write(key: usize) {
    lock(&UNWRITTEN).extract_if((key, 0)..=(key, u64::MAX), |_| true).for_each(drop);
}
