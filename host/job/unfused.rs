//! Jobs that have no graph. They move elements to places that depend on the data, so they gain little
//! from fusion, and take and give whole arrays.

use stridewise_kernels::dtype::DType;

use super::operand::Operand;
use super::scatter::{Put, Scatter};
use super::sort::Sort;
use crate::base::layout::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unfused {
    Sort(Sort),
    Scatter(Scatter),
    Put(Put),
}

/// An operand with a shape of its own, which is not empty.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub dtype: DType,
    pub shape: Shape,
    pub operand: Operand,
}

/// Each array is row-major, and no result shares memory with another array. The exception is a put's
/// result, which has any strides, and already holds the old values.
pub(crate) struct UnfusedJob {
    pub work: Unfused,
    pub inputs: Vec<Array>,
    /// None for one that nothing needs. At least one is needed.
    pub results: [Option<Array>; 2],
}
