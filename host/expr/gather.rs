//! Reading a tensor at computed indices.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::{Node, Slot, Term};
use super::request::{Over, Request, Rows, Task};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Shape, broadcast_shapes, checked_len};

/// What a request makes of its indices.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Gather {
    Take,
    TakeAlongAxis,
    /// `take`, with the first slice for an index out of range.
    TakeUnchecked,
    /// Whether each element of `take`'s result has an index in range.
    IsInRange,
}

impl Gather {
    pub fn dtype(self, source: DType) -> DType {
        if self == Self::IsInRange { DType::Bool } else { source }
    }
}

impl<'a> Expr<'a> {
    /// The slices at `indices` along `axis`. The indices' axes take the place of that one.
    ///
    /// `self` must be a tensor, a view or a program's input, and the indices any integer expression.
    /// Negative ones count from the end. One out of range gives NaN, or 0 where there is no NaN;
    /// [`check_indices`](crate::TensorView::check_indices) finds it.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let table = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [3, 2])?;
    /// let ids = Tensor::from_vec(vec![-1, 0], [2])?;
    /// assert_eq!(table.take(0, &ids).eval()?.to_vec::<i32>()?, [5, 6, 1, 2]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "index_select", alias = "embedding")]
    pub fn take(&self, axis: isize, indices: impl Into<Self>) -> Self {
        self.gather_by("take", Gather::Take, axis, indices.into())
    }

    /// As [`take`](Self::take), with `filler` where an index is out of range. The filler promotes
    /// and broadcasts as in [`select`](Self::select).
    pub fn take_or(&self, axis: isize, indices: impl Into<Self>, filler: impl Into<Self>) -> Self {
        let indices = indices.into();
        let [is_in_range, taken] = [Gather::IsInRange, Gather::TakeUnchecked]
            .map(|gather| self.gather_by("take_or", gather, axis, indices.clone()));
        is_in_range.select(taken, filler)
    }

    /// As [`take`](Self::take), with an index for each element of the result. The indices have the
    /// rank of `self`, and broadcast against it on the other axes.
    #[doc(alias = "gather")]
    pub fn take_along_axis(&self, axis: isize, indices: impl Into<Self>) -> Self {
        self.gather_by("take_along_axis", Gather::TakeAlongAxis, axis, indices.into())
    }

    fn gather_by(&self, name: &'static str, gather: Gather, axis: isize, indices: Self) -> Self {
        Request::new(name, Task::Gather(gather), Over::Axes(axis.into()))
            .of([self.clone(), indices])
    }
}

/// The u64 that each index stands for along an axis of `size`, and whether that is on the axis.
pub(crate) fn resolved<'a>(name: &str, indices: &Expr<'a>, size: usize) -> Result<[Expr<'a>; 2]> {
    let dtype = indices.dtype()?;
    ensure!(dtype.is_integer(), DType, "{name}: indices are integers, not {dtype}");
    let mut index = indices.cast(DType::U64);
    if dtype.is_signed() {
        index = indices.less(0).select(&index + size as u64, index);
    }
    let is_inside = index.less(size as u64);
    Ok([index, is_inside])
}

impl Rows<'_> {
    fn axis(&self) -> usize {
        self.reduced.trailing_zeros() as usize
    }

    /// Whether the operand is memory that the call only reads.
    pub(super) fn is_table(&self) -> bool {
        matches!(self.args[0].term, Term::Memory { .. } | Term::Slot { slot: Slot::Input(_), .. })
    }

    pub(super) fn shape_of_gather(&self, gather: Gather) -> Result<Shape> {
        let (name, axis) = (self.request.name, self.axis());
        let (shape, own) = (&self.args[0].shape, &self.args[1].shape);
        let result = if gather == Gather::TakeAlongAxis {
            let result = broadcast_shapes(&self.shape_of_result(), own);
            result.filter(|_| own.len() == shape.len()).ok_or_else(|| {
                error!(
                    Shape,
                    "{name}: indices of shape {own:?} do not fit shape {shape:?} beside axis {axis}"
                )
            })?
        } else {
            Shape::from_vec([&shape[..axis], own, &shape[axis + 1..]].concat())
        };
        let is_empty = checked_len(&result)? == 0;
        ensure!(self.len > 0 || is_empty, Shape, "{name}: axis {axis} of shape {shape:?} is empty");
        Ok(result)
    }

    pub(super) fn gathered(&self, gather: Gather) -> Expr<'static> {
        let (name, own) = (self.request.name, &self.args[1].shape);
        let (mut indices, mut width) = (Expr::of(&self.args[1]), 1);
        if gather != Gather::TakeAlongAxis {
            let after = self.args[0].shape[self.axis() + 1..].iter().map(|_| 1);
            indices = indices.relabelled(own.iter().copied().chain(after).collect());
            width = own.len();
        }
        let build = |shape: Shape| match gather {
            Gather::IsInRange => Ok(resolved(name, &indices, self.len)?[1].broadcast(name, &shape)),
            _ => Ok(self.gather(indices, width, shape)),
        };
        self.shape_of_gather(gather).and_then(build).unwrap_or_else(Expr::failed)
    }

    /// `indices` must broadcast to `shape`, which has `width` axes in place of the rows'.
    pub(super) fn gather(
        &self,
        indices: Expr<'static>,
        width: usize,
        shape: Shape,
    ) -> Expr<'static> {
        let (name, axis, table) = (self.request.name, self.axis(), &self.args[0]);
        let build = || {
            ensure!(
                !matches!(table.term, Term::Slot { slot: Slot::Output(_), .. }),
                Argument,
                "{name} cannot read what the same call writes; copy it first"
            );
            ensure!(
                self.is_table(),
                Argument,
                "{name} reads a tensor or a view; evaluate the expression first"
            );
            let [index, is_inside] = resolved(name, &indices, self.len)?;
            let nothing = Scalar::new(if table.dtype.is_float() { f64::NAN } else { 0.0 });
            let args = [
                is_inside.select(index, 0),
                is_inside,
                Expr::constant(nothing.cast(table.dtype)),
                self.x.clone(),
            ];
            let node = |args| {
                Ok(Arc::new(Node::over(
                    Term::Gather { axis, width },
                    table.dtype,
                    shape,
                    table.device.clone(),
                    args,
                )))
            };
            Ok(Expr::over(args, node))
        };
        build().unwrap_or_else(Expr::failed)
    }
}
