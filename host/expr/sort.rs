//! Sorts, and the first few of a sorted row.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::forward::forward;
use super::node::Node;
use super::promotion::{real, working};
use super::request::Rows;
use super::task::{Over, Request, Sort, Sorting, Task};
use crate::base::error::{Result, ensure};
use crate::base::integer::Integer;
use crate::base::layout::Shape;
use crate::job::sort::MAX_LEN;

impl Expr<'_> {
    /// The values in ascending order along `axis`.
    ///
    /// Every sort is stable: equal values keep their order. The zeros are equal, and NaN is greatest.
    /// Evaluated together, `sort` and [`argsort`](Self::argsort) sort once.
    ///
    /// ```
    /// # use stridewise::{Tensor, eval_all};
    /// let x = Tensor::from_vec(vec![3, 1, 2, 1], [4])?;
    /// let [values, indices] = eval_all([x.sort(0), x.argsort(0)])?;
    /// assert_eq!(values.to_vec::<i32>()?, [1, 1, 2, 3]);
    /// assert_eq!(indices.to_vec::<i64>()?, [1, 3, 2, 0]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn sort(&self, axis: impl Integer) -> Self {
        self.sorted_by("sort", Sort::Values(ASCENDING), axis)
    }

    /// As [`sort`](Self::sort), with NaN and the greatest first. Equal values still keep their order.
    pub fn sort_descending(&self, axis: impl Integer) -> Self {
        self.sorted_by("sort_descending", Sort::Values(DESCENDING), axis)
    }

    /// The i64 index along `axis` of each value that [`sort`](Self::sort) gives.
    pub fn argsort(&self, axis: impl Integer) -> Self {
        self.sorted_by("argsort", Sort::Indices(ASCENDING), axis)
    }

    /// The i64 index along `axis` of each value that [`sort_descending`](Self::sort_descending) gives.
    pub fn argsort_descending(&self, axis: impl Integer) -> Self {
        self.sorted_by("argsort_descending", Sort::Indices(DESCENDING), axis)
    }

    /// The `k` greatest values along `axis` and their i64 indices: the first `k` of
    /// [`sort_descending`](Self::sort_descending), found without sorting a long row.
    ///
    /// ```
    /// # use stridewise::{Tensor, eval_all};
    /// let x = Tensor::from_vec(vec![3, 9, 2, 9, 5], [5])?;
    /// let [values, indices] = eval_all(x.top_k(0, 3))?;
    /// assert_eq!(values.to_vec::<i32>()?, [9, 9, 5]);
    /// assert_eq!(indices.to_vec::<i64>()?, [1, 3, 4]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "topk")]
    pub fn top_k(&self, axis: impl Integer, k: usize) -> [Self; 2] {
        self.first_k("top_k", Sorting { keep: Some(k), ..DESCENDING }, axis)
    }

    /// As [`top_k`](Self::top_k), for the `k` least values, in ascending order.
    pub fn bottom_k(&self, axis: impl Integer, k: usize) -> [Self; 2] {
        self.first_k("bottom_k", Sorting { keep: Some(k), ..ASCENDING }, axis)
    }

    fn first_k(&self, name: &'static str, how: Sorting, axis: impl Integer) -> [Self; 2] {
        [Sort::Values(how), Sort::Indices(how)].map(|sort| self.sorted_by(name, sort, axis))
    }

    fn sorted_by(&self, name: &'static str, sort: Sort, axis: impl Integer) -> Self {
        Request::new(name, Task::Sort(sort), Over::Axes(axis.into())).of([self.clone()])
    }
}

forward! {
    "Expr":
    sort(axis: impl Integer)
    sort_descending(axis: impl Integer)
    argsort(axis: impl Integer)
    argsort_descending(axis: impl Integer)
    top_k(axis: impl Integer, k: usize) -> 2
    bottom_k(axis: impl Integer, k: usize) -> 2
}

const ASCENDING: Sorting = Sorting { is_descending: false, keep: None };
const DESCENDING: Sorting = Sorting { is_descending: true, keep: None };

impl Sort {
    pub(super) fn dtype(self, name: &str, args: &[Arc<Node>]) -> Result<DType> {
        let dtype = args[0].dtype;
        if let Self::Quantile(q) = self {
            let q = q.to_f64();
            ensure!((0.0..=1.0).contains(&q), Argument, "{name}: q must be from 0 to 1, not {q}");
        }
        Ok(match self {
            Self::Values(_) => dtype,
            Self::Indices(_) => DType::I64,
            Self::Quantile(_) => real(dtype),
            Self::Shares(_) => working(dtype),
        })
    }
}

impl Rows<'_> {
    pub(super) fn shape_of_sort(&self, sort: Sort) -> Result<Shape> {
        let (name, len, mut shape) = (self.request.name, self.len, self.args[0].shape.clone());
        ensure!(len <= MAX_LEN, Limit, "{name}: a sorted row has at most 2^31 values, not {len}");
        match sort {
            Sort::Values(how) | Sort::Indices(how) => {
                let (axis, k) = (self.axis(), how.keep.unwrap_or(len));
                ensure!(
                    k <= len,
                    Shape,
                    "{name}: axis {axis} of shape {shape:?} has fewer than {k} values"
                );
                shape[axis] = k;
                Ok(shape)
            }
            Sort::Quantile(_) => Ok(self.outer_shape.clone()),
            Sort::Shares(_) => Ok(shape),
        }
    }

    pub(super) fn formula_of_sort(&self, sort: Sort) -> Expr<'static> {
        let (how, result) = match sort {
            Sort::Values(how) => (how, 0),
            Sort::Indices(how) => (how, 1),
            Sort::Quantile(q) => return self.quantile(q.to_f64()),
            Sort::Shares(q) => return self.shares_in_quantile(q.to_f64()),
        };
        let (axis, mut shape) = (self.axis(), self.args[0].shape.clone());
        shape.remove(axis);
        shape.push(how.keep.unwrap_or(self.len));
        let mut order = Shape::from_iter(0..shape.len() - 1);
        order.insert(axis, shape.len() - 1);
        self.sorted_matrix(how)[result].reshape(shape).permute(order)
    }
}
