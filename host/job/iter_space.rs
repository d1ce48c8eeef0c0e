//! The loop nest of a job. It orders and merges axes, and can be cut in two.

use std::ops::Range;

use super::operand::Operand;
use crate::base::layout::Shape;

/// A loop nest, and where each operand is at each point of it. Axis 0 is the innermost.
#[derive(Clone, Debug, Default)]
pub(crate) struct IterSpace {
    /// At least one axis.
    pub sizes: Shape,
    /// The outputs, then the inputs.
    pub operands: Vec<Operand>,
}

impl IterSpace {
    /// Visits `shape`, which must not be empty, in the memory order of the first operand, whose
    /// strides become positive and ascending. Only a lone axis is left with size 1.
    pub fn new(shape: &[usize], mut operands: Vec<Operand>) -> Self {
        let mut order: Shape = (0..shape.len()).filter(|&axis| shape[axis] > 1).collect();
        for &axis in &order {
            if operands[0].strides[axis] < 0 {
                for operand in &mut operands {
                    operand.advance(axis, shape[axis] - 1);
                    operand.strides[axis] = -operand.strides[axis];
                }
            }
        }
        order.sort_by_key(|&axis| operands[0].strides[axis]);
        Self::merged(shape, &order, operands)
    }

    /// Takes the axes in `order`, joining each to the one before where every operand allows it.
    pub fn merged(shape: &[usize], order: &[usize], mut operands: Vec<Operand>) -> Self {
        let (kept, mut sizes) = joined(shape, order, &operands);
        let is_unchanged = kept.iter().copied().eq(0..shape.len()) && !kept.is_empty();
        for operand in operands.iter_mut().filter(|_| !is_unchanged) {
            operand.strides = kept.iter().map(|&axis| operand.strides[axis]).collect();
            if kept.is_empty() {
                operand.strides.push(operand.width as i64);
            }
        }
        if kept.is_empty() {
            sizes.push(1);
        }
        Self { sizes, operands }
    }

    pub fn rank(&self) -> usize {
        self.sizes.len()
    }

    pub fn len(&self) -> usize {
        self.sizes.iter().product()
    }

    /// Whether the operand's elements are consecutive in memory when axes are taken in `order`.
    pub fn is_dense(&self, operand: &Operand, mut order: impl Iterator<Item = usize>) -> bool {
        let mut expected = operand.width as i64;
        order.all(|axis| {
            let follows = operand.strides[axis] == expected;
            expected *= self.sizes[axis] as i64;
            follows
        })
    }

    /// Cuts the iteration space in two across `axis`, which must have more than one index. Each
    /// half drops its axes of size 1, and merges those that it can.
    pub fn halves(&self, axis: usize) -> [Self; 2] {
        self.cut(axis).map(|half| {
            let order: Shape = (0..half.rank()).filter(|&axis| half.sizes[axis] > 1).collect();
            Self::merged(&half.sizes, &order, half.operands)
        })
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        let mut slice = self.clone();
        slice.sizes[axis] = range.len();
        slice.operands.iter_mut().for_each(|operand| operand.advance(axis, range.start));
        slice
    }

    /// The two halves, with the axes left as they are.
    pub(super) fn cut(&self, axis: usize) -> [Self; 2] {
        /// Cutting at a multiple of this keeps the second half as well aligned as the first.
        const ALIGNMENT: usize = 64;
        let size = self.sizes[axis];
        let cut =
            if size > 2 * ALIGNMENT { (size / 2).next_multiple_of(ALIGNMENT) } else { size / 2 };
        [0..cut, cut..size].map(|range| self.slice(axis, range))
    }
}

/// Joins each axis in `order` to the one before, where it continues that in every operand. Gives the
/// first axis of each joined set, and the set's size.
pub(super) fn joined(shape: &[usize], order: &[usize], operands: &[Operand]) -> (Shape, Shape) {
    let (mut kept, mut sizes) = (Shape::new(), Shape::new());
    for &axis in order {
        match (kept.last(), sizes.last_mut()) {
            (Some(&inner), Some(size))
                if operands.iter().all(|operand| {
                    operand.strides[axis] == operand.strides[inner] * *size as i64
                }) =>
            {
                *size *= shape[axis];
            }
            _ => {
                kept.push(axis);
                sizes.push(shape[axis]);
            }
        }
    }
    (kept, sizes)
}
