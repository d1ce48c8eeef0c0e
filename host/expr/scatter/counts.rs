//! Scatters that have no values: counts, and the positions of true elements.

use smallvec::smallvec;
use stridewise_kernels::dtype::DType::{Bool, I64, U8, U32, U64};

use super::indices::{ensure_at_most, result_of, unsigned_for};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Layout, Shape};
use crate::expr::Expr;
use crate::expr::gather::checked;
use crate::expr::request::Rows;
use crate::expr::task::Side;
use crate::job::scatter::{IndexRange, Indexing, MAX_INDICES, MAX_TARGETS, Rule, Scatter};
use crate::job::unfused::Unfused;

impl Rows<'_> {
    fn elements(&self) -> usize {
        self.args[0].shape.iter().product()
    }

    pub(super) fn shape_of_counts(&self, size: usize) -> Result<Shape> {
        let (name, len) = (self.request.name, self.elements());
        ensure!(size > 0 || len == 0, Shape, "{name}: there are {len} elements, but the size is 0");
        ensure_at_most(name, len, MAX_INDICES, "elements")?;
        ensure_at_most(name, size, MAX_TARGETS, "bins").map(|()| smallvec![size])
    }

    pub(super) fn bins(&self) -> Result<usize> {
        match self.args[1].shape[..] {
            [edges] if edges >= 2 => Ok(edges - 1),
            ref shape => Err(error!(
                Shape,
                "histogram: there must be two or more edges on one axis, not shape {shape:?}"
            )),
        }
    }

    /// `indices` has an element for each of the operand's.
    fn counted(&self, indices: Expr<'static>, indexing: Indexing) -> Expr<'static> {
        match self.elements() {
            0 => Expr::repeated(Scalar::new(0i64), &[indexing.size]),
            len => {
                let work = Unfused::Scatter(Scatter { rule: Rule::Count, indexing });
                result_of(work, [indices.reshape([len])], I64, &[1, indexing.size, 1])
            }
        }
    }

    pub(super) fn bincount(&self, size: usize) -> Expr<'static> {
        let (range, indices) = match self.left_unchecked(&self.args[0], size, false) {
            Some(range) if self.dtype != Bool => (range, self.x.clone()),
            _ => {
                let x = if self.dtype == Bool { self.x.cast(U8) } else { self.x.clone() };
                let index =
                    self.reported(&x, [x.cast(U64), x.cast(U64).less(size as u64)], size, 0);
                (IndexRange::Targets, index.cast(unsigned_for(size.saturating_sub(1))))
            }
        };
        self.counted(indices, Indexing { size, range })
    }

    pub(super) fn histogram(&self) -> Result<Expr<'static>> {
        let (size, edges) = (self.bins()?, Expr::of(&self.args[1]));
        let numbers = Expr::offsets(Layout::row_major(&[size + 1])?);
        let before = edges.take(0, numbers.maximum(1) - 1);
        let is_in_order = edges.equal(&edges) & !edges.less(before);
        let is_in_order = checked(self.request.name, is_in_order, &numbers, size + 1);
        // The ends are searched too, so that an element is compared with every edge in one way.
        let passed = |edges: Expr<'static>, side| edges.searchsorted(&self.x, side);
        let is_counted = is_in_order.all(..)
            & passed(edges.slice(0, ..1), Side::Right).equal(1)
            & passed(edges.slice(0, size..), Side::Left).equal(0);
        let bins = is_counted.select(passed(edges.slice(0, 1..size), Side::Right), size);
        let indexing = Indexing { size, range: IndexRange::TargetsOrSize };
        Ok(self.counted(bins.cast(unsigned_for(size)), indexing))
    }

    pub(super) fn positions_of_true(&self, count: usize) -> Expr<'static> {
        let indexing = Indexing { size: count, range: IndexRange::Targets };
        let work = Unfused::Scatter(Scatter { rule: Rule::Position, indexing });
        result_of(work, [self.x.reshape([self.elements()])], U32, &[1, count, 1])
    }
}
