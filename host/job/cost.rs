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
}
