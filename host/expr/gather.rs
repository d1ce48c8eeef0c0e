//! Reading a tensor at computed indices.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::{Node, Slot, Term};
use super::request::{Over, Request, Rows, Task};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Shape, broadcast_shapes, checked_len};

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
        Request::new("take", Task::Take, Over::Axes(axis.into())).of([self.clone(), indices.into()])
    }

    /// As [`take`](Self::take), with an index for each element of the result. The indices have the
    /// rank of `self`, and broadcast against it on the other axes.
    #[doc(alias = "gather")]
    pub fn take_along_axis(&self, axis: isize, indices: impl Into<Self>) -> Self {
        let request = Request::new("take_along_axis", Task::TakeAlongAxis, Over::Axes(axis.into()));
        request.of([self.clone(), indices.into()])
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

    pub(super) fn take(&self) -> Expr<'static> {
        let (axis, shape, own) = (self.axis(), &self.args[0].shape, &self.args[1].shape);
        let after = &shape[axis + 1..];
        let laid = own.iter().copied().chain(after.iter().map(|_| 1)).collect();
        let result = Shape::from_vec([&shape[..axis], own, after].concat());
        self.gather(Expr::of(&self.args[1]).relabelled(laid), own.len(), result)
    }

    pub(super) fn take_along_axis(&self) -> Expr<'static> {
        let (shape, own) = (&self.args[0].shape, &self.args[1].shape);
        let mut rows = shape.clone();
        rows[self.axis()] = 1;
        match broadcast_shapes(&rows, own).filter(|_| own.len() == shape.len()) {
            Some(result) => self.gather(Expr::of(&self.args[1]), 1, result),
            None => Expr::failed(error!(
                Shape,
                "take_along_axis: indices of shape {own:?} do not fit shape {shape:?} beside axis {}",
                self.axis()
            )),
        }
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
            let is_empty = checked_len(&shape)? == 0;
            ensure!(
                self.len > 0 || is_empty,
                Shape,
                "{name}: axis {axis} of shape {:?} is empty",
                table.shape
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
