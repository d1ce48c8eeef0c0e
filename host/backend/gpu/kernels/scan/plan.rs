//! Given a layout of threads, decides how they treat the ends of rows, and their carries.

use super::layout::{ScanLayout, levels_of};
use crate::backend::gpu::pattern::AccessPattern;
use crate::job::reduce::rows::RowMatrix;
use crate::job::scan::sweep::Sweep;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScanPlan {
    pub layout: ScanLayout,
    pub pattern: AccessPattern,
    pub sweep: Sweep,
    /// The bits of a chunk's number that have carries.
    pub carry_bits: usize,
    pub is_chunked: bool,
    /// Whether any chunk is whole, and so needs no check against the end of its row.
    pub has_whole_chunk: bool,
    /// If a row ends inside a chunk: whether it also ends inside a vector, so that the chunk goes
    /// element by element.
    pub last_chunk: Option<bool>,
}

impl ScanPlan {
    pub fn new(layout: ScanLayout, sweep: Sweep, matrix: &RowMatrix) -> Self {
        let (len, chunk) = (matrix.row_len(), layout.chunk());
        let has_carries = layout.is_serial || sweep == Sweep::Down;
        let is_ragged = !len.is_multiple_of(layout.vector_shape()[0]);
        Self {
            layout,
            pattern: layout.pattern(matrix),
            sweep,
            carry_bits: if has_carries { levels_of(len.div_ceil(chunk)) } else { 0 },
            is_chunked: len > chunk,
            has_whole_chunk: len >= chunk,
            last_chunk: (!len.is_multiple_of(chunk)).then_some(is_ragged),
        }
    }
}
