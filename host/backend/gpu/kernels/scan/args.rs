//! The grid and the counts of a scan's launch. One launch takes a *window* of each row, which is all of
//! it unless its indices would not fit 32 bits.

use std::ops::Range;

use super::layout::ScanLayout;
use crate::backend::gpu::ir::kernel::Count;
use crate::backend::gpu::kernels::Grid;
use crate::job::iter_space::IterSpace;
use crate::job::reduce::rows::RowMatrix;

#[derive(Clone, Copy)]
pub(super) enum ScanCount {
    Rows,
    /// The elements of the window, its chunks, and those of them that are whole.
    Len,
    Chunks,
    WholeChunks,
    /// The chunks before the window.
    EarlierChunks,
    /// The blocks in the direction that consecutive ones take: along a row, or across rows.
    FirstBlocks,
}

impl From<ScanCount> for Count {
    fn from(count: ScanCount) -> Self {
        Self::Own(count as u8)
    }
}

/// `window` must start a chunk. Only a row of one axis has several.
pub(crate) fn launch(
    layout: ScanLayout,
    matrix: &RowMatrix,
    window: Range<usize>,
) -> (Grid, IterSpace) {
    let (len, chunk) = (window.len(), layout.chunk());
    let space = match len == matrix.row_len() {
        true => matrix.space.clone(),
        false => matrix.space.slice(0, window.clone()),
    };
    let along = if layout.is_serial { 1 } else { len.div_ceil(chunk) };
    let across = matrix.rows().div_ceil(layout.rows());
    let counts = [
        (ScanCount::Rows, matrix.rows()),
        (ScanCount::Len, len),
        (ScanCount::Chunks, len.div_ceil(chunk)),
        (ScanCount::WholeChunks, len / chunk),
        (ScanCount::EarlierChunks, window.start / chunk),
        (ScanCount::FirstBlocks, if layout.is_along { along } else { across }),
    ];
    (Grid::new(along * across, layout.threads(), counts), space)
}
