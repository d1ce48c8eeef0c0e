//! The kinds of kernel. Each folder has a plan, which goes into the kernel's key, the code that
//! chooses it, `args.rs` for the grid and the counts of a launch, and `emit.rs` for the kernel's
//! calls.

pub(super) mod map;
pub(super) mod reduce;
pub(super) mod scan;
pub(super) mod transpose;
pub(super) mod vectors;
pub(super) mod whole;

use smallvec::SmallVec;

use super::ir::kernel::Count;

/// The blocks of a launch, and the counts by which its threads find their elements.
pub(crate) struct Grid {
    pub blocks: usize,
    /// The threads in a block.
    pub threads: usize,
    counts: SmallVec<[(Count, usize); 4]>,
}

impl Grid {
    pub(super) fn new<C: Into<Count>>(
        blocks: usize,
        threads: usize,
        counts: impl IntoIterator<Item = (C, usize)>,
    ) -> Self {
        let counts = counts.into_iter().map(|(count, value)| (count.into(), value)).collect();
        Self { blocks, threads, counts }
    }

    pub(super) fn value_of(&self, count: Count) -> usize {
        self.counts.iter().find(|known| known.0 == count).expect("the launch gives this count").1
    }
}
