//! Writing values at computed indices. The formulas are in the files beside this one.

mod counts;
mod indices;
mod put;
mod reduce;

use std::sync::Arc;

use stridewise_kernels::dtype::{DType, kind_of};

use super::Expr;
use super::forward::forward;
use super::node::Node;
use super::promotion::{real, total};
use super::request::Rows;
use super::task::{IndexedAxis, Over, Request, Scatter, Task};
use crate::base::error::{Result, ensure};
use crate::base::fp8::ensure_computable;
use crate::base::integer::Integer;
use crate::base::layout::Shape;
use crate::job::scatter::Rule;

/// Each row is `rule name name_for_elements;`.
macro_rules! scatters {
    ($($(#[$doc:meta])* $rule:ident $name:ident $along:ident;)*) => {
        /// Scatters. Results have the same bits on every device, and a target's result depends on its own
        /// values alone.
        impl<'a> Expr<'a> {
            $(
                $(#[$doc])*
                pub fn $name(&self, axis: impl Integer, indices: impl Into<Self>, size: usize) -> Self {
                    let along = IndexedAxis { axis: axis.wide(), names_elements: false };
                    self.scattered(stringify!($name), Rule::$rule, along, indices.into(), size)
                }

                #[doc = concat!("As [`", stringify!($name), "`](Self::", stringify!($name), "), with an index")]
                /// for each element. The indices have the shape of `self`, or size 1 on other axes than
                /// `axis`.
                pub fn $along(&self, axis: impl Integer, indices: impl Into<Self>, size: usize) -> Self {
                    let along = IndexedAxis { axis: axis.wide(), names_elements: true };
                    self.scattered(stringify!($along), Rule::$rule, along, indices.into(), size)
                }
            )*
        }

        forward!("Expr": $(
            $name(axis: impl Integer, indices: impl Into<Expr<'a>>, size: usize)
            $along(axis: impl Integer, indices: impl Into<Expr<'a>>, size: usize)
        )*);
    };
}

scatters! {
    /// Adds each slice into the one of `size` targets that its index names. This undoes the shape of
    /// [`take`](Self::take): the indices' axes give way to `axis` of the result, which has `size`.
    ///
    /// A target has the dtype and the bits of [`sum`](Self::sum) over its values in order, and so is 0
    /// if no index names it. Negative indices count from the end. One out of range is an error, which
    /// comes as that of `take` does.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let rows = Tensor::from_vec(vec![1f32, 2.0, 3.0, 4.0, 5.0, 6.0], [3, 2])?;
    /// let ids = Tensor::from_vec(vec![2, 0, 2], [3])?;
    /// let sums = rows.scatter_sum(0, &ids, 3).eval()?;
    /// assert_eq!(sums.to_vec::<f32>()?, [3.0, 4.0, 0.0, 0.0, 6.0, 8.0]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "index_add", alias = "scatter_add", alias = "segment_sum")]
    Sum scatter_sum scatter_sum_along_axis;
    /// As [`scatter_sum`](Self::scatter_sum), for the mean. It is NaN for a target that no index names.
    Mean scatter_mean scatter_mean_along_axis;
    /// As [`scatter_sum`](Self::scatter_sum), for the least value. NaN wins, and a target that no index
    /// names has the dtype's greatest value.
    Min scatter_min scatter_min_along_axis;
    /// As [`scatter_sum`](Self::scatter_sum), for the greatest value. NaN wins, and a target that no
    /// index names has the dtype's least value.
    Max scatter_max scatter_max_along_axis;
}

impl<'a> Expr<'a> {
    /// `self`, with `values` in the slices that [`take`](Self::take) would read. They broadcast to the
    /// shape that it would give, and convert as in [`assign`](crate::ViewMut::assign). Where an index
    /// repeats, the last write wins.
    ///
    /// In an update this writes the named slices alone:
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let mut x = Tensor::from_vec(vec![0, 0, 0], [3])?;
    /// let (ids, values) = (Tensor::from_vec(vec![2, 0, 2], [3])?, Tensor::from_vec(vec![5, 6, 7], [3])?);
    /// x.update(|x| x.put(0, &ids, &values))?;
    /// assert_eq!(x.to_vec::<i32>()?, [6, 0, 7]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "index_copy", alias = "index_put", alias = "index_fill")]
    pub fn put(
        &self,
        axis: impl Integer,
        indices: impl Into<Self>,
        values: impl Into<Self>,
    ) -> Self {
        self.overwritten(
            "put",
            IndexedAxis { axis: axis.wide(), names_elements: false },
            indices.into(),
            values.into(),
        )
    }

    /// As [`put`](Self::put), with an index for each element. The indices have the rank of `self`, and
    /// broadcast to it on the other axes.
    #[doc(alias = "scatter")]
    pub fn put_along_axis(
        &self,
        axis: impl Integer,
        indices: impl Into<Self>,
        values: impl Into<Self>,
    ) -> Self {
        let along = IndexedAxis { axis: axis.wide(), names_elements: true };
        self.overwritten("put_along_axis", along, indices.into(), values.into())
    }

    /// How many elements equal each of `0..size`, as i64. They must be integers or bools. Any other
    /// value is an error, which comes as that of [`take`](Self::take) does.
    pub fn bincount(&self, size: usize) -> Self {
        Scatter::Bincount(size).of("bincount", [self.clone()])
    }

    /// How many elements lie between each two neighbours of `edges`, as i64. A bin includes its left edge,
    /// and the last one its right edge too. NaN and elements outside all bins are not counted.
    ///
    /// The edges have one axis. One that is NaN or below the one before it is an error, which comes as
    /// that of [`take`](Self::take) does.
    pub fn histogram(&self, edges: impl Into<Self>) -> Self {
        Scatter::Histogram.of("histogram", [self.clone(), edges.into()])
    }

    /// The row-major position of each true element, as a u32. `self` must be a new tensor of bools, of which
    /// `count` are true. There must be some.
    pub(crate) fn positions_of_true(&self, name: &'static str, count: usize) -> Self {
        Scatter::PositionsOfTrue(count).of(name, [self.clone()])
    }

    fn scattered(
        &self,
        name: &'static str,
        rule: Rule,
        along: IndexedAxis,
        indices: Self,
        size: usize,
    ) -> Self {
        Scatter::Reduce { rule, along, size: Some(size), is_checked: true }
            .of(name, [self.clone(), indices])
    }

    fn overwritten(
        &self,
        name: &'static str,
        along: IndexedAxis,
        indices: Self,
        values: Self,
    ) -> Self {
        let converted = || {
            let (from, to) = (values.dtype()?, self.dtype()?);
            ensure!(
                kind_of(from) <= kind_of(to),
                DType,
                "{name}: writing {from} into {to} needs a cast"
            );
            Ok(values.converted(name, to))
        };
        Scatter::Put(along)
            .of(name, [self.clone(), indices, converted().unwrap_or_else(Self::failed)])
    }
}

forward! {
    "Expr":
    put(axis: impl Integer, indices: impl Into<Expr<'a>>, values: impl Into<Expr<'a>>)
    put_along_axis(axis: impl Integer, indices: impl Into<Expr<'a>>, values: impl Into<Expr<'a>>)
    bincount(size: usize)
    histogram(edges: impl Into<Expr<'a>>)
}

impl Scatter {
    pub(super) fn of<'a>(
        self,
        name: &'static str,
        operands: impl IntoIterator<Item = Expr<'a>>,
    ) -> Expr<'a> {
        Request::new(name, Task::Scatter(self), Over::Axes(Vec::<isize>::new().into())).of(operands)
    }

    pub(super) fn dtype(self, name: &str, args: &[Arc<Node>]) -> Result<DType> {
        let dtype = args[0].dtype;
        if let Self::Reduce { .. } | Self::Put(_) = self {
            let own = args[1].dtype;
            ensure!(own.is_integer(), DType, "{name}: indices are integers, not {own}");
        }
        Ok(match self {
            Self::Reduce { rule: Rule::Sum, .. } => total(dtype),
            Self::Reduce { rule: Rule::Mean, .. } => real(dtype),
            Self::Reduce { rule: Rule::Count, .. } => DType::I64,
            Self::Reduce { .. } | Self::Put(_) => dtype,
            Self::IsLastWrite(_) => DType::Bool,
            Self::Bincount(_) => {
                ensure!(
                    !dtype.is_float(),
                    DType,
                    "{name}: the elements are integers or bools, not {dtype}"
                );
                DType::I64
            }
            Self::Histogram => ensure_computable(name, args[1].dtype).map(|()| DType::I64)?,
            Self::PositionsOfTrue(_) => DType::U32,
        })
    }
}

impl Rows<'_> {
    pub(super) fn shape_of_scatter(&self, scatter: Scatter) -> Result<Shape> {
        match scatter {
            Scatter::Reduce { rule, along, size, .. } => {
                Ok(self.scatter_shapes(rule, along, size)?.result)
            }
            Scatter::Put(along) => self.shape_of_put(along),
            Scatter::IsLastWrite(along) => self.shape_of_writes(along),
            Scatter::Bincount(size) | Scatter::PositionsOfTrue(size) => self.shape_of_counts(size),
            Scatter::Histogram => self.shape_of_counts(self.bins()?),
        }
    }

    pub(super) fn formula_of_scatter(&self, scatter: Scatter) -> Expr<'static> {
        let formula = match scatter {
            Scatter::Reduce { rule, along, size, is_checked } => self
                .scatter_shapes(rule, along, size)
                .and_then(|shapes| self.scattered(rule, &shapes, is_checked)),
            Scatter::Put(along) => self.put(along),
            Scatter::IsLastWrite(along) => self.is_last_write(along),
            Scatter::Bincount(size) => Ok(self.bincount(size)),
            Scatter::Histogram => self.histogram(),
            Scatter::PositionsOfTrue(count) => Ok(self.positions_of_true(count)),
        };
        formula.unwrap_or_else(Expr::failed)
    }
}
