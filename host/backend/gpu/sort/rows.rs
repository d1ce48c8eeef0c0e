//! What each strategy reads and writes.

use stridewise_kernels::simt::WholeKernel;
use stridewise_kernels::sort::order::Order;
use stridewise_kernels::sort::tile::TILE;

use crate::backend::gpu::tuning::sort::SPANS;
use crate::backend::gpu::whole_launch::{Address, Array, Number};

/// Rows to be sorted.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub values: Array,
    /// A u32 for each value, unless that is its index in the row.
    pub positions: Option<Array>,
    pub len: usize,
    pub order: Order,
}

/// Where the first `keep` of each sorted row go. A position has 4 or 8 bytes.
#[derive(Clone, Copy)]
pub(super) struct Sorted {
    pub values: Option<Array>,
    pub positions: Option<Array>,
    pub keep: usize,
}

impl Rows {
    pub fn count(&self) -> usize {
        self.values.len / self.len
    }

    /// Of a kernel for each width, the one for these values.
    pub fn kernel(&self, kernels: &'static [WholeKernel; 4]) -> &'static WholeKernel {
        &kernels[self.values.width.ilog2() as usize]
    }

    pub fn tiles(&self) -> usize {
        self.len.div_ceil(TILE as usize)
    }

    /// The spans in a row and their length.
    pub fn spans(&self) -> (usize, usize) {
        let span_len = self.tiles().div_ceil(SPANS.div_ceil(self.count())) * TILE as usize;
        (self.len.div_ceil(span_len), span_len)
    }
}

impl Sorted {
    pub fn position_bytes(&self) -> Number {
        Number::Fixed(self.positions.map_or(0, |array| array.width as u32))
    }
}

pub(super) fn read(array: Option<Array>) -> Address {
    array.map_or(Address::Null, Address::Read)
}

pub(super) fn written(array: Option<Array>) -> Address {
    array.map_or(Address::Null, Address::Written)
}
