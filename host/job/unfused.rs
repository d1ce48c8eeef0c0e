//! Jobs that have no graph. They move elements to places that depend on the data, so they gain little
//! from fusion, and take and give whole arrays.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::sort::order::Order;

use super::operand::Operand;
use super::scatter::{Put, Scatter};
use super::sort::{Sort, SortJob};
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

impl UnfusedJob {
    pub fn as_sort(&self, Sort { is_descending, keep }: Sort) -> SortJob {
        let Array { dtype, shape, operand } = self.inputs[0].clone();
        let [values, indices] = self.results.clone().map(|result| Some(result?.operand));
        let order = Order::new(dtype, is_descending);
        SortJob { order, rows: shape[0], len: shape[1], keep, input: operand, values, indices }
    }
}
