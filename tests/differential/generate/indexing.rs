//! Draws the steps that take indices.

use stridewise::{DType, Op};

use super::Drawer;
use crate::case::{Node, Operand, Scalar, Step};
use crate::data::Data;
use crate::gathers::{Gather, index_dtypes};
use crate::reductions::Reduction::{Argmax, Argmin};

impl Drawer {
    /// A gather of this shape from new inputs.
    pub(super) fn gathered(&mut self, shape: Vec<usize>) -> usize {
        let (rank, is_along) = (shape.len(), !shape.is_empty() && self.rng.u8(..3) == 0);
        let axis = self.rng.usize(..rank.max(1));
        let width = if is_along { 1 } else { self.rng.choice([0, 1, 1, 1, 2]).unwrap() };
        let end = rank.min(axis + width);
        let (table, size) = self.table(&shape[..axis], &shape[end..]);
        let mut own = shape[axis..end].to_vec();
        if is_along {
            let size = |other| if other == axis || self.chance(0.8) { shape[other] } else { 1 };
            own = (0..rank).map(size).collect();
        }
        let indices = self.indices(own, size);
        self.gather(is_along, axis, [table, indices], shape)
    }

    /// A gather whose indices are computed from `from`.
    pub(super) fn gather_at(&mut self, from: usize) -> Option<usize> {
        let shape = self.nodes[from].shape.clone();
        let is_along = !shape.is_empty() && self.rng.bool();
        let (axis, table) = if is_along {
            // A reduction's axis, if one was kept.
            let axis = shape.iter().position(|&size| size == 1);
            let axis = axis.unwrap_or_else(|| self.rng.usize(..shape.len()));
            let fits = |node: &Node| {
                matches!(node.step, Step::Input(_))
                    && node.shape.len() == shape.len()
                    && (0..shape.len()).all(|at| at == axis || node.shape[at] == shape[at])
            };
            let known = self.nodes.iter().position(fits).filter(|_| self.chance(0.7));
            (axis, known.unwrap_or_else(|| self.table(&shape[..axis], &shape[axis + 1..]).0))
        } else {
            (0, self.table(&[], &[]).0)
        };
        let mut indices = from;
        if !self.nodes[from].dtype.is_integer() {
            let dtype = self.index_dtype();
            indices = self.cast(from, dtype);
        }
        // This keeps them in range.
        let mask = (1 << self.nodes[table].shape[axis].min(128).ilog2()) - 1;
        let mask = Operand::Scalar(Scalar::I64(mask));
        indices = self.apply(Op::BitwiseAnd, vec![Operand::Node(indices), mask])?;
        Some(self.gather(is_along, axis, [table, indices], shape))
    }

    pub(super) fn is_place(&self, node: usize) -> bool {
        matches!(self.nodes[node].step, Step::Reduce(Argmin | Argmax, ..))
    }

    pub(super) fn cross_entropy(&mut self, logits: usize) -> Option<usize> {
        let mut shape = self.nodes[logits].shape.clone();
        let classes = shape.pop()?;
        let skipped = if self.chance(0.2) { self.rng.usize(..=shape.len()) } else { 0 };
        let labels = self.indices(shape[skipped..].to_vec(), classes);
        let ignored = self.rng.choice([None, Some(0), Some(-1), Some(-100)]).unwrap();
        let step = Step::CrossEntropy([logits, labels], ignored);
        self.push_if_taken(Node { step, dtype: self.usual_dtype, shape })
    }

    fn gather(
        &mut self,
        is_along: bool,
        axis: usize,
        nodes: [usize; 2],
        shape: Vec<usize>,
    ) -> usize {
        let table = &self.nodes[nodes[0]];
        let axis = axis as isize - table.shape.len() as isize * self.rng.isize(0..2);
        let (step, dtype) = (Step::Gather(Gather { axis, is_along }, nodes), table.dtype);
        self.push(Node { step, dtype, shape })
    }

    /// An input with a new axis between these, and the size of that axis.
    fn table(&mut self, before: &[usize], after: &[usize]) -> (usize, usize) {
        let others: usize = before.iter().chain(after).product();
        let size = self.rng.usize(1..=(40_000 / others).clamp(2, 300));
        (self.input([before, &[size], after].concat()), size)
    }

    fn indices(&mut self, shape: Vec<usize>, size: usize) -> usize {
        let mut buffer = self.buffer(shape.len(), true);
        buffer.data = Data::Indices(self.rng.u64(..), size);
        let dtype = self.index_dtype();
        self.push(Node { step: Step::Input(buffer), dtype, shape })
    }

    fn index_dtype(&mut self) -> DType {
        self.rng.choice(index_dtypes()).unwrap()
    }
}
