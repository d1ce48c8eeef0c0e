//! Indices in the forms that the jobs take.

use stridewise_kernels::dtype::DType::{self, U8, U16, U32, U64};

use crate::base::error::{Result, ensure};
use crate::base::layout::Shape;
use crate::expr::Expr;
use crate::expr::gather::checked;
use crate::expr::node::Node;
use crate::expr::request::Rows;
use crate::expr::term::Term;
use crate::job::bad_index::site;
use crate::job::scatter::IndexRange;
use crate::job::unfused::Unfused;

impl Rows<'_> {
    /// The range with which a job can check `indices` itself, where that saves a pass over them.
    pub(super) fn left_unchecked(
        &self,
        indices: &Node,
        size: usize,
        counts_from_end: bool,
    ) -> Option<IndexRange> {
        let site = site(self.request.name, indices.dtype.is_signed(), size);
        let is_stored = indices.term == Term::Tensor;
        (is_stored && !self.checks_before_writing)
            .then_some(IndexRange::Unchecked { site, counts_from_end })
    }

    /// `index` where it `is_inside` an axis of `size`. Elsewhere it is `instead`, and the caller's own
    /// index is reported.
    pub(super) fn reported(
        &self,
        indices: &Expr<'static>,
        [index, is_inside]: [Expr<'static>; 2],
        size: usize,
        instead: usize,
    ) -> Expr<'static> {
        checked(self.request.name, is_inside, indices, size).select(index, instead as u64)
    }
}

pub(super) fn ensure_at_most(name: &str, count: usize, limit: usize, what: &str) -> Result<()> {
    ensure!(count <= limit, Limit, "{name}: {count} {what} are above the limit of {limit}");
    Ok(())
}

/// The narrowest dtype that holds `bound`.
pub(super) fn unsigned_for(bound: usize) -> DType {
    let holds = |dtype: &DType| bound as u64 >> (8 * dtype.size()) == 0;
    [U8, U16, U32].into_iter().find(holds).unwrap_or(U64)
}

/// The result of a job. No operand may be empty.
pub(super) fn result_of(
    work: Unfused,
    operands: impl IntoIterator<Item = Expr<'static>>,
    dtype: DType,
    shape: &[usize],
) -> Expr<'static> {
    Expr::over(operands, |args| {
        Ok(Node::over(Term::Unfused(work, 0), dtype, shape.into(), None, args))
    })
}

/// `shape`, with `size` on `axis`.
pub(super) fn resized(shape: &[usize], axis: usize, size: usize) -> Shape {
    let mut shape = Shape::from_slice(shape);
    shape[axis] = size;
    shape
}

/// `shape`, with one axis in place of the `count` from `axis` on.
pub(super) fn flattened(shape: &[usize], axis: usize, count: usize) -> Shape {
    let len = shape[axis..axis + count].iter().product();
    Shape::from_vec([&shape[..axis], &[len], &shape[axis + count..]].concat())
}
