//! Where one input or output of a job lies in memory.

use std::ops::Range;

use smallvec::SmallVec;
use stridewise_kernels::source::Settings;

use crate::base::layout::Layout;

#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub buffer: Buffer,
    /// The address of the first element that is visited. In a plan it counts from the start of the
    /// buffer's first sector, so it shows how the operand is aligned, and not where it is.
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

/// An axis that an operand has beyond those of its job. `last` is its greatest index, and `stride` is
/// in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ExtraAxis {
    None,
    /// The axis along which a gather reads a table.
    Table {
        last: usize,
        stride: i64,
    },
    /// The axis of an output that takes a value for each chunk of a row.
    Chunks {
        last: usize,
        stride: i64,
    },
}

impl ExtraAxis {
    pub fn stride(self) -> i64 {
        match self {
            Self::None => 0,
            Self::Table { stride, .. } | Self::Chunks { stride, .. } => stride,
        }
    }

    /// The bytes from its first element to its last.
    fn reach(self) -> i64 {
        match self {
            Self::None => 0,
            Self::Table { last, stride } | Self::Chunks { last, stride } => last as i64 * stride,
        }
    }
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
            extra: ExtraAxis::None,
        }
    }

    pub fn advance(&mut self, axis: usize, count: usize) {
        self.address = self.address.wrapping_add_signed(self.strides[axis] * count as i64);
    }

    /// Moves an output that takes a value for each chunk on by `count` of them.
    pub fn skip_chunks(&mut self, count: usize) {
        if let ExtraAxis::Chunks { stride, .. } = self.extra {
            self.address = self.address.wrapping_add_signed(stride * count as i64);
        }
    }

    /// The addresses that the operand's elements cover.
    #[cfg_attr(not(any(feature = "cuda", feature = "simulator")), allow(dead_code))]
    pub fn extent(&self, sizes: &[usize]) -> Range<u64> {
        let reaches =
            sizes.iter().zip(&self.strides).map(|(&size, stride)| (size as i64 - 1) * stride);
        let reaches = reaches.chain([self.extra.reach()]);
        let (below, above) =
            reaches.fold((0, 0), |(low, high), reach| (low + reach.min(0), high + reach.max(0)));
        self.address.wrapping_add_signed(below)
            ..self.address.wrapping_add_signed(above + self.width as i64)
    }

    /// The axis along which this operand's elements lie closest, if it is not axis 0 and axis 0
    /// is not broadcast. Such an operand is read out of its own order.
    pub fn transposed_axis(&self) -> Option<usize> {
        let moving = (0..self.strides.len()).filter(|&axis| self.strides[axis] != 0);
        let closest = moving.min_by_key(|&axis| self.strides[axis].unsigned_abs())?;
        (closest != 0 && self.strides[0] != 0).then_some(closest)
    }
}
