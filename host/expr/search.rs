//! Binary search, as a chain of gathers.

use stridewise_kernels::dtype::DType::{F64, I64, U64};

use super::Expr;
use super::forward::forward;
use super::request::Rows;
use super::task::{Over, Request, Side, Task};
use crate::base::element::Scalar;
use crate::base::error::{Result, error};
use crate::base::layout::{Shape, broadcast_shapes};

impl<'a> Expr<'a> {
    /// For each of `values`, the i64 index at which inserting it would keep `self` sorted. `self` must
    /// be in the order that [`sort`](Self::sort) gives; if not, each index is still within its ends.
    ///
    /// One sorted row takes values of any shape. Several lie along the last axis, and take values of
    /// the same rank, which broadcast against them on the other axes.
    ///
    /// ```
    /// # use stridewise::{Side, Tensor};
    /// let sorted = Tensor::from_vec(vec![1, 3, 3, 7], [4])?;
    /// let values = Tensor::from_vec(vec![3, 8], [2])?;
    /// assert_eq!(sorted.searchsorted(&values, Side::Left).eval()?.to_vec::<i64>()?, [1, 4]);
    /// assert_eq!(sorted.searchsorted(&values, Side::Right).eval()?.to_vec::<i64>()?, [3, 4]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "bucketize", alias = "digitize")]
    pub fn searchsorted(&self, values: impl Into<Self>, side: Side) -> Self {
        let mut values = values.into();
        // A Rust scalar is rounded as a comparison would round it, and not to f32.
        if let (Ok(node), Ok(dtype)) = (values.node(), self.dtype())
            && (node.is_weak || node.is_unrounded)
            && (node.dtype.is_float() || dtype.is_float())
        {
            values = values.cast(if dtype.is_float() { dtype } else { F64 });
        }
        Request::new("searchsorted", Task::Search(side), Over::Axes((-1).into()))
            .of([self.clone(), values])
    }
}

forward! {
    "Expr":
    searchsorted(values: impl Into<Expr<'a>>, side: Side)
}

impl Rows<'_> {
    pub(super) fn shape_of_search(&self) -> Result<Shape> {
        let (name, shape, own) = (self.request.name, &self.args[0].shape, &self.args[1].shape);
        if shape.len() == 1 {
            return Ok(own.clone());
        }
        let result = broadcast_shapes(&self.shape_of_result(), own);
        result.filter(|_| own.len() == shape.len()).ok_or_else(|| {
            error!(
                Shape,
                "{name}: values of shape {own:?} do not fit sorted rows of shape {shape:?}"
            )
        })
    }

    pub(super) fn searched(&self, side: Side) -> Expr<'static> {
        let shape = match self.shape_of_search() {
            Ok(shape) => shape,
            Err(error) => return Expr::failed(error),
        };
        let values = Expr::of(&self.args[1]);
        let is_nan = self.args[1].dtype.is_float().then(|| values.isnan());
        let comes_before = |element: Expr<'static>| match (side, &is_nan) {
            (Side::Left, None) => element.less(&values),
            (Side::Left, Some(is_nan)) => {
                element.less(&values) | (is_nan & element.equal(&element))
            }
            (Side::Right, None) => element.less_equal(&values),
            (Side::Right, Some(is_nan)) => element.less_equal(&values) | is_nan,
        };
        let dtype = self.dtype_of_positions();
        let number = |value: u64| Expr::constant(Scalar::new(value).cast(dtype));
        let width = if self.args[0].shape.len() == 1 { shape.len() } else { 1 };
        // The index of the last element known to come before, which starts at -1 and wraps.
        let (mut last, mut answers) = (number(u64::MAX), self.len as u64 + 1);
        while answers > 1 {
            // Even halves of a power of two would put all early probes in one bank of a cache.
            let step = answers / 2 - answers / 37;
            let probe = &last + number(step);
            let element = self.gather(probe.cast(U64), width, &shape);
            (last, answers) = (comes_before(element).select(probe, last), answers - step);
        }
        (last + number(1)).cast(I64).broadcast(self.request.name, &shape)
    }
}
