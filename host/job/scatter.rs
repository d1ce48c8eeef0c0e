//! Writing values to the targets that their indices name.

use super::reduce::op::Reducer;

/// The inputs are values and indices. The result has each target's reduction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scatter {
    pub reducer: Reducer,
}

/// The inputs are values and indices. Only the result's elements that they name are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Put {
    pub axis: usize,
}
