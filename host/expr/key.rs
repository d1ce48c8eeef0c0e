//! The keys of random operands, and the scopes in which slots are valid.

use std::sync::atomic::{AtomicU64, Ordering};

/// Names one endless array of random bits. Take a new one from a [`Generator`](crate::Generator)
/// for each fill, or in a program from [`Slots::key`](crate::Slots::key).
///
/// Using a key again repeats the values, which is how a dropout mask is made again for the backward
/// pass. Different kinds of fill with one key are not independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(pub(crate) KeyKind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum KeyKind {
    Host {
        seed: u64,
        position: u64,
    },
    /// The same pair, in memory that lasts as long as the GPU context with this number.
    Device {
        context: u64,
        address: u64,
    },
    /// One of the keys that a program gets in each run.
    Slot(Scope, usize),
}

impl Key {
    pub(crate) fn new(seed: u64, position: u64) -> Self {
        Self(KeyKind::Host { seed, position })
    }
}

/// Ties slots to the one update or program that may fill them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scope(u64);

impl Scope {
    pub fn new() -> Self {
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}
