//! The grid and the counts of a reduction's launch. One launch takes a *window* of each row, which is
//! all of it unless its indices would not fit 32 bits.

use std::ops::Range;

use super::layout::{Strategy, ThreadLayout};
use crate::backend::gpu::ir::kernel::Count;
use crate::backend::gpu::kernels::Grid;
use crate::job::iter_space::IterSpace;
use crate::job::reduce::rows::RowMatrix;

#[derive(Clone, Copy)]
pub(super) enum ReduceCount {
    Rows,
    /// The index of the window's first element, its length, and the index after its last.
    Start,
    Len,
    End,
    /// The blocks in the direction that consecutive ones take: along a row, or across rows.
    FirstBlocks,
    /// The blocks along a row that need no check against its end.
    WholeBlocks,
    /// The elements in a channel, and the channels in a row.
    ChannelLen,
    Channels,
    /// Into how many sets the channels fall, of those that a block takes side by side.
    ChannelSets,
}

impl From<ReduceCount> for Count {
    fn from(count: ReduceCount) -> Self {
        Self::Own(count as u8)
    }
}

/// `window` must start a chunk. The operands are moved on to it, as far as whole indices of the row's
/// outermost axis go.
pub(crate) fn launch(
    layout: ThreadLayout,
    matrix: &RowMatrix,
    window: Range<usize>,
) -> (Grid, IterSpace) {
    let (mut space, outermost) = (matrix.space.clone(), matrix.along().end - 1);
    let inner = matrix.row_len() / space.sizes[outermost];
    for operand in &mut space.operands {
        operand.advance(outermost, window.start / inner);
        operand.skip_chunks(window.start / layout.chunk());
    }
    let (start, len, channel_len) =
        (window.start % inner, window.len(), layout.channel_len(matrix));
    let (sets, [along, whole]) = match layout.strategy {
        Strategy::InterleavedChunks { channels, .. } => {
            let sets = (len / channel_len).div_ceil(channels);
            (sets, layout.blocks_along(matrix, channels).map(|blocks| blocks * sets))
        }
        _ => (1, [len.div_ceil(layout.chunk()), len / layout.chunk()]),
    };
    let across = matrix.rows().div_ceil(layout.rows());
    let counts = [
        (ReduceCount::Rows, matrix.rows()),
        (ReduceCount::Start, start),
        (ReduceCount::Len, len),
        (ReduceCount::End, start + len),
        (ReduceCount::FirstBlocks, if layout.is_along() { along } else { across }),
        (ReduceCount::WholeBlocks, whole),
        (ReduceCount::ChannelLen, channel_len),
        (ReduceCount::Channels, len / channel_len),
        (ReduceCount::ChannelSets, sets),
    ];
    (Grid::new(along * across, layout.threads(), counts), space)
}
