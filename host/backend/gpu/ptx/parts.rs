//! The PTX parts, as the build script cut them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(crate) struct PartText {
    pub name: &'static str,
    /// The width in bits of each input and output register.
    pub inputs: &'static [u8],
    pub outputs: &'static [u8],
    /// The places in `SUPPORT` of all that it refers to.
    needs: &'static [usize],
    /// Its number of instructions.
    pub weight: usize,
    /// The same, with a division or a root counted as the many that it becomes.
    pub cost: usize,
    pub body: &'static str,
}

/// A function that stays a real call, or a table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Support {
    pub declaration: &'static str,
    pub definition: &'static str,
}

// Defines `PARTS` and `SUPPORT`.
include!(concat!(env!("OUT_DIR"), "/parts.rs"));

impl PartText {
    #[cfg(all(test, feature = "cuda"))]
    pub fn all() -> &'static [Self] {
        PARTS
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, &PartText>> =
            LazyLock::new(|| PARTS.iter().map(|part| (part.name, part)).collect());
        BY_NAME.get(name).copied()
    }

    pub fn named(name: &str) -> &'static Self {
        Self::find(name).unwrap_or_else(|| panic!("the PTX has no part called {name}"))
    }

    pub fn needs(&self) -> impl Iterator<Item = &'static Support> {
        self.needs.iter().map(|&place| &SUPPORT[place])
    }
}
