//! The planner: it orders and merges axes, and cuts work into pieces. It knows no device.

use std::ops::Range;

use smallvec::SmallVec;
use stridewise_kernels::source::Settings;

use crate::base::layout::{Layout, Shape};

/// A loop nest, and where each operand is at each point of it. Axis 0 is the innermost.
#[derive(Clone, Debug, Default)]
pub(crate) struct Walk {
    /// At least one axis.
    pub sizes: Shape,
    /// The outputs, then the inputs.
    pub operands: Vec<Operand>,
}

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub buffer: Buffer,
    /// Of the first element that is visited. In a plan it counts from the start of the buffer's first
    /// sector, so it shows how the operand is aligned, and not where it is.
    pub address: u64,
    /// The difference between the addresses of elements that are neighbours in memory.
    pub width: usize,
    /// In bytes; 0 where the operand is broadcast.
    pub strides: SmallVec<[i64; 4]>,
    /// Used only by a source.
    pub settings: Settings,
    pub extra: ExtraAxis,
}

/// What each run adds to an operand's address or settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Buffer {
    /// One of the call's tensors. Its outputs come first.
    Tensor(usize),
    /// One of the plan's temporaries.
    Scratch(usize),
    /// One of the call's keys, for a source.
    Key(usize),
    /// Nothing, for an index.
    None,
}

/// An axis that is not the walk's: that along which a table is read, or an output's chunks.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ExtraAxis {
    pub last: usize,
    /// In bytes.
    pub stride: i64,
    pub is_chunks: bool,
}

impl Operand {
    /// `layout` broadcast to `rank` axes, which are still outermost first.
    pub fn new(buffer: Buffer, width: usize, layout: &Layout, rank: usize) -> Self {
        let bytes = |elements: isize| (elements as i64).wrapping_mul(width as i64);
        Self {
            buffer,
            address: bytes(layout.offset).cast_unsigned(),
            width,
            strides: (0..rank).map(|axis| bytes(layout.broadcast_stride(rank, axis))).collect(),
            settings: Settings::default(),
            extra: ExtraAxis::default(),
        }
    }

    pub fn advance(&mut self, axis: usize, count: usize) {
        self.address = self.address.wrapping_add_signed(self.strides[axis] * count as i64);
    }

    /// Moves an output that takes a value for each chunk on by `count` of them.
    pub fn skip_chunks(&mut self, count: usize) {
        if self.extra.is_chunks {
            self.address = self.address.wrapping_add_signed(self.extra.stride * count as i64);
        }
    }

    /// The addresses that the operand's elements cover.
    pub fn extent(&self, sizes: &[usize]) -> Range<u64> {
        let reaches =
            sizes.iter().zip(&self.strides).map(|(&size, stride)| (size as i64 - 1) * stride);
        let reaches = reaches.chain([self.extra.last as i64 * self.extra.stride]);
        let (below, above) =
            reaches.fold((0, 0), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        self.address.wrapping_add_signed(below)
            ..self.address.wrapping_add_signed(above + self.width as i64)
    }

    /// The axis along which this operand's elements lie closest, if it is not axis 0 and axis 0
    /// is not broadcast. Such an operand is read across its rows.
    pub fn transposed_axis(&self) -> Option<usize> {
        let moving = (0..self.strides.len()).filter(|&axis| self.strides[axis] != 0);
        let closest = moving.min_by_key(|&axis| self.strides[axis].unsigned_abs())?;
        (closest != 0 && self.strides[0] != 0).then_some(closest)
    }
}

impl Walk {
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
            let in_place = operand.strides[axis] == expected;
            expected *= self.sizes[axis] as i64;
            in_place
        })
    }

    /// Cuts the walk in two across `axis`, which must have more than one index.
    pub fn halves(&self, axis: usize) -> [Self; 2] {
        self.cut(axis).map(Self::simplified)
    }

    /// The same walk, without axes of size 1 and with those merged that can be.
    pub fn simplified(self) -> Self {
        let order: Shape = (0..self.rank()).filter(|&axis| self.sizes[axis] > 1).collect();
        Self::merged(&self.sizes, &order, self.operands)
    }

    pub fn slice(&self, axis: usize, range: Range<usize>) -> Self {
        let mut part = self.clone();
        part.sizes[axis] = range.len();
        part.operands.iter_mut().for_each(|operand| operand.advance(axis, range.start));
        part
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

/// Of the axes in `order`, those that do not continue the one before in every operand, each with
/// the size of the run that it starts.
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
