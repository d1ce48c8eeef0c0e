//! The one estimate by which work is fused, stored or looked up in a table.

use stridewise_kernels::function::Function;

/// What things cost on one back end, in a unit of its own.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    /// The cost of a function for one element.
    pub function: fn(&'static Function) -> usize,
    /// The cost of a byte that is read from memory or written to it.
    pub byte: usize,
    /// The cost of one more launch, however small.
    pub launch: usize,
    /// What is stored at a time of a value that is far larger than its call's inputs and outputs.
    /// Up to twice this is left as it is.
    pub slab_bytes: usize,
}

/// A slab stays in the last-level cache, and is still far more work than a launch.
pub(crate) const SLAB_BYTES: usize = 16 << 20;

impl Costs {
    /// The elements of a row that one slab is sure to hold.
    pub fn chunk_len(self) -> usize {
        self.slab_bytes / 16
    }
}
