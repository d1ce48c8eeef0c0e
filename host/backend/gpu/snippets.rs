//! The PTX snippets, as the build script cut them.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use stridewise_kernels::snippets::Snippet;

use crate::job::graph::{Graph, Work};

pub(crate) struct SnippetText {
    pub name: &'static str,
    /// The width in bits of each input and output register.
    pub inputs: &'static [u8],
    pub outputs: &'static [u8],
    /// The indices in `SUPPORT` of all that it refers to.
    needs: &'static [usize],
    /// The number of instructions.
    pub weight: usize,
    /// The weight, with a division or a root counted as the many that it becomes.
    pub cost: usize,
    pub body: &'static str,
}

/// A function that stays a real call, or a table.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Support {
    pub declaration: &'static str,
    pub definition: &'static str,
}

// Defines `SNIPPETS` and `SUPPORT`.
include!(concat!(env!("OUT_DIR"), "/snippets.rs"));

impl SnippetText {
    #[cfg(all(test, feature = "cuda"))]
    pub fn all() -> &'static [Self] {
        SNIPPETS
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        static BY_NAME: LazyLock<FxHashMap<&str, &SnippetText>> =
            LazyLock::new(|| SNIPPETS.iter().map(|snippet| (snippet.name, snippet)).collect());
        BY_NAME.get(name).copied()
    }

    pub fn named(name: &str) -> &'static Self {
        Self::find(name).unwrap_or_else(|| panic!("the PTX has no snippet called {name}"))
    }

    pub fn needs(&self) -> impl Iterator<Item = &'static Support> {
        self.needs.iter().map(|&index| &SUPPORT[index])
    }
}

/// About how many instructions one copy of the graph's arithmetic adds to a kernel.
pub(super) fn weight_of(graph: &Graph) -> usize {
    weight_without(graph, |_| false)
}

/// The [weight](weight_of) without the calls whose step `is_left_out`.
pub(super) fn weight_without(graph: &Graph, is_left_out: impl Fn(usize) -> bool) -> usize {
    let mut weight = 0;
    let mut add = |name| weight += SnippetText::named(name).weight;
    for (index, step) in graph.steps.iter().enumerate() {
        match step.work {
            Work::Call(_) if is_left_out(index) => {}
            Work::Call(function) => add(function.name),
            Work::Reduce(reducer, 0) | Work::Scan(reducer, 0) => {
                let state = vec![(); reducer.components()];
                reducer.merge(&state, &state, |function, _| add(function.name));
            }
            Work::Reduce(..) | Work::Scan(..) => {}
            Work::Gather => add(Snippet::Load4.name()),
            Work::CheckIndex => add(Snippet::Store16.name()),
        }
    }
    weight
}
