//! Reading a tensor at computed indices.

use stridewise_kernels::dtype::DType;

use super::forward::forward;
use super::node::Node;
use super::request::Rows;
use super::task::{Gather, Over, Request, Task};
use super::term::Term;
use super::{Axes, Expr};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::integer::Integer;
use crate::base::layout::{Layout, Shape, broadcast_shapes, checked_len};
use crate::job::bad_index::site;

impl Gather {
    pub fn dtype(self, source: DType) -> DType {
        if self == Self::IsInRange { DType::Bool } else { source }
    }
}

impl<'a> Expr<'a> {
    /// The slices at `indices` along `axis`. The indices' axes take the place of that one.
    ///
    /// The indices are any integer expression, and negative ones count from the end. One out of range
    /// is an error. The CPU returns it from the call that runs this. A GPU returns it once, from a
    /// later call on the device: at the latest the next that waits.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let table = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [3, 2])?;
    /// let ids = Tensor::from_vec(vec![-1, 0], [2])?;
    /// assert_eq!(table.take(0, &ids).eval()?.to_vec::<i32>()?, [5, 6, 1, 2]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "index_select", alias = "embedding")]
    pub fn take(&self, axis: impl Integer, indices: impl Into<Self>) -> Self {
        self.gather_by("take", Gather::Take, axis.wide(), indices.into())
    }

    /// As [`take`](Self::take), with `filler` where an index is out of range. The filler promotes
    /// and broadcasts as in [`select`](Self::select).
    pub fn take_or(
        &self,
        axis: impl Integer,
        indices: impl Into<Self>,
        filler: impl Into<Self>,
    ) -> Self {
        self.gather_or(axis.wide(), indices.into(), filler.into())
    }

    /// As [`take`](Self::take), with an index for each element of the result. The indices have the
    /// rank of `self`, and broadcast against it on the other axes.
    #[doc(alias = "gather")]
    pub fn take_along_axis(&self, axis: impl Integer, indices: impl Into<Self>) -> Self {
        self.gather_by("take_along_axis", Gather::TakeAlongAxis, axis.wide(), indices.into())
    }

    pub(super) fn gather_or(&self, axis: i128, indices: Self, filler: Self) -> Self {
        let [is_in_range, taken] = [Gather::IsInRange, Gather::TakeUnchecked]
            .map(|gather| self.gather_by("take_or", gather, axis, indices.clone()));
        is_in_range.select(taken, filler)
    }

    pub(super) fn gather_by(
        &self,
        name: &'static str,
        gather: Gather,
        axis: i128,
        indices: Self,
    ) -> Self {
        Request::new(name, Task::Gather(gather), Over::Axes(Axes::one(axis)))
            .of([self.clone(), indices])
    }
}

forward! {
    "Expr":
    take(axis: impl Integer, indices: impl Into<Expr<'a>>)
    take_or(axis: impl Integer, indices: impl Into<Expr<'a>>, filler: impl Into<Expr<'a>>)
    take_along_axis(axis: impl Integer, indices: impl Into<Expr<'a>>)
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

/// `is_in_range`, which reports each of `indices` for which it is false as outside an axis of `size`.
pub(super) fn checked<'a>(
    name: &str,
    is_in_range: Expr<'a>,
    indices: &Expr<'a>,
    size: usize,
) -> Expr<'a> {
    let is_signed = indices.dtype().is_ok_and(DType::is_signed);
    let site = Expr::constant(Scalar::new(site(name, is_signed, size)));
    let args = [is_in_range, indices.cast(DType::U64), site];
    Expr::over(args, |args| Node::branch(name, Term::CheckIndex, DType::Bool, args))
}

impl Rows<'_> {
    pub(super) fn axis(&self) -> usize {
        self.reduced.trailing_zeros() as usize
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
            indices = indices.reshape(Shape::from_iter(own.iter().copied().chain(after)));
            width = own.len();
        }
        let build = |shape: Shape| {
            let [index, is_in_range] = resolved(name, &indices, self.len)?;
            if gather == Gather::IsInRange {
                return Ok(is_in_range.broadcast(name, &shape));
            }
            // If the index is stored, it is so in the narrower type.
            let index = is_in_range.select(index.cast(self.dtype_of_positions()), 0);
            let taken = self.gather(index.cast(DType::U64), width, &shape);
            if gather == Gather::TakeUnchecked {
                return Ok(taken);
            }
            // A GPU goes on after a bad index, and should not leave values that look right.
            let nothing = Scalar::new(if self.dtype.is_float() { f64::NAN } else { 0.0 });
            let nothing = Expr::constant(nothing.cast(self.dtype));
            Ok(checked(name, is_in_range, &indices, self.len).select(taken, nothing))
        };
        self.shape_of_gather(gather).and_then(build).unwrap_or_else(Expr::failed)
    }

    /// The operand at a u64 `index` that is in range. It broadcasts to `shape`, which has `width` axes
    /// in place of the rows'.
    pub(super) fn gather(
        &self,
        index: Expr<'static>,
        width: usize,
        shape: &[usize],
    ) -> Expr<'static> {
        Expr::over([index, self.x.clone()], |args| {
            let (axis, source) = (self.axis(), Layout::row_major(&args[1].shape)?);
            let stride = |own: usize| source.broadcast_stride(source.rank(), own);
            let [before, after] = [0..axis, axis + 1..source.rank()].map(|axes| axes.map(stride));
            let strides = before.chain(std::iter::repeat_n(0, width)).chain(after).collect();
            let mut layout = Layout { shape: shape.into(), strides, offset: 0 };
            layout.push(self.len, stride(axis));
            Ok(Node::over(Term::Gather(layout.into()), self.dtype, shape.into(), None, args))
        })
    }
}
