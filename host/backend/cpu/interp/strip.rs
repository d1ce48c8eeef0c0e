//! What a chain's calls are given: a strip of a block, and where each value has its elements.

use stridewise_kernels::function::{Function, MAX_ARITY};

/// The most elements that one call of a chain takes.
pub(crate) const STRIP: usize = 1024;
/// A shorter call would spend its time outside the vectorised loop.
pub(crate) const MIN_STRIP: usize = 64;
/// The most calls in a chain. That bounds the inputs that are held at once.
pub(crate) const MAX_CHAIN: usize = 32;

/// One call of a chain. It names its values by number.
pub(crate) struct Call {
    pub function: &'static Function,
    pub args: [usize; MAX_ARITY],
    pub result: usize,
}

/// Where a value's elements are.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub start: *const u8,
    /// The bytes of an element, or 0 if every strip is at the start.
    pub pace: usize,
    /// The bytes from one run to the next.
    pub down: isize,
    pub contents: Contents,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    Plain,
    /// All the elements are equal.
    Uniform,
    /// Only the sum of each `GROUP` of elements is kept.
    Summed,
}

impl Cursor {
    pub fn at(self, run: usize, index: usize) -> *const u8 {
        self.start.wrapping_offset(run as isize * self.down).wrapping_add(index * self.pace)
    }
}

/// What one call of a chain takes: `len` elements from `start`, in each of `runs` runs from `run`.
/// The strip starts with a `GROUP`, and if it has several runs, they are whole.
#[derive(Clone, Copy)]
pub(crate) struct Strip {
    pub run: usize,
    pub runs: usize,
    pub start: usize,
    pub len: usize,
}
