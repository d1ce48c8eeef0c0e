//! Given a layout of threads, decides how they treat the ends of rows, misalignment and the cache.

use super::layout::{Strategy, ThreadLayout, pattern_of};
use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::reduce::{CHEAPLY_CHECKED_VECTOR, HELD, PREFETCH_CACHE_RATIO};
use crate::job::graph::{Graph, Step, Work};
use crate::job::operand::Operand;
use crate::job::reduce::rows::RowMatrix;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReducePlan {
    pub layout: ThreadLayout,
    pub pattern: AccessPattern,
    pub checks: Checks,
    pub tail: Tail,
    /// Whether a row has several chunks.
    pub is_chunked: bool,
    /// Whether each output has one value for a row or a chunk.
    pub writes_only_rows: bool,
    /// See [`is_read_only`].
    pub is_read_only: bool,
    /// Whether a thread keeps more than [`HELD`] elements from one stage to the next.
    pub is_register_bound: bool,
    /// Whether any misaligned rows are moved by a [`Shifter`](super::shifted::Shifter).
    pub is_shifted: bool,
    /// How many rows ahead of its own a block prefetches one.
    pub rows_ahead: Option<usize>,
}

/// Which blocks check their indices against the end of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Checks {
    None,
    /// The last ones of a row. The kernel then has two bodies.
    LastBlocks,
    AllBlocks,
}

/// What is done where a row ends inside a vector. For 10 elements in vectors of 4:
///
/// ```text
/// ByElement    0 1 2 3 4 5 6 7 8 9
/// Overlapped   [0..4] [4..8] [6..10]
/// Spread       [0..4] [4..8] 8 9      8 and 9 go to two threads
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tail {
    /// The row ends with a whole vector.
    Whole,
    /// The chunk that holds the end goes element by element.
    ByElement,
    /// The last vector is moved back, so that it overlaps the one before.
    Overlapped,
    /// Neighbouring threads take one element each of what follows the whole vectors.
    Spread,
}

impl ReducePlan {
    pub fn new(
        layout: ThreadLayout,
        graph: &Graph,
        matrix: &RowMatrix,
        cache_bytes: usize,
    ) -> Self {
        let is_shifted = !writes_only_rows(graph, matrix) && can_shift(graph, matrix, layout);
        let is_interleaved = layout.strategy.channel_rank().is_some();
        let unit = if is_interleaved { layout.depth } else { layout.vector_shape()[0] };
        let tail = match can_overlap(graph, matrix, layout.vector_len) && !is_interleaved {
            _ if matrix.row_len().is_multiple_of(unit) => Tail::Whole,
            true => Tail::Overlapped,
            false if is_shifted => Tail::Spread,
            false => Tail::ByElement,
        };
        let is_full = layout.is_along() && layout.depth * layout.vector_len > HELD;
        Self {
            layout,
            pattern: pattern_of(matrix, layout.is_along(), layout.vector_len),
            checks: checks(layout, matrix, tail),
            tail,
            is_chunked: matrix.row_len() > layout.chunk(),
            writes_only_rows: writes_only_rows(graph, matrix),
            is_read_only: is_read_only(graph, matrix),
            is_register_bound: is_full && matrix.is_multi_stage(graph),
            is_shifted,
            rows_ahead: rows_ahead(layout, graph, matrix, cache_bytes),
        }
    }
}

fn checks(layout: ThreadLayout, matrix: &RowMatrix, tail: Tail) -> Checks {
    let (len, chunk) = (matrix.row_len(), layout.chunk());
    let are_cheap = tail == Tail::Whole && layout.vector_len >= CHEAPLY_CHECKED_VECTOR;
    let has_unchecked = match layout.strategy {
        Strategy::InterleavedRow { .. } => false,
        Strategy::InterleavedChunks { channels, .. } => {
            layout.blocks_along(matrix, channels)[1] > 0
        }
        Strategy::Rows | Strategy::Columns if len.is_multiple_of(chunk) => return Checks::None,
        Strategy::Rows | Strategy::Columns => len >= chunk && !are_cheap,
    };
    if has_unchecked { Checks::LastBlocks } else { Checks::AllBlocks }
}

/// Whether a job only loads and reduces. Stores of elements, and rare paths, hold on to registers.
pub(super) fn is_read_only(graph: &Graph, matrix: &RowMatrix) -> bool {
    let has_rare_path =
        |step: &Step| matches!(step.work, Work::Call(function) if function.patch.is_some());
    writes_only_rows(graph, matrix) && !graph.steps.iter().any(has_rare_path)
}

/// Whether rows can end with [`Tail::Overlapped`]. Nothing may be written from that vector, and the
/// last window of a row must hold one.
pub(super) fn can_overlap(graph: &Graph, matrix: &RowMatrix, vector_len: usize) -> bool {
    const DIVIDES_EVERY_WINDOW: usize = 1 << 16;
    matrix.row_len() % DIVIDES_EVERY_WINDOW >= vector_len && writes_only_rows(graph, matrix)
}

/// Whether the threads can write whole vectors of 16-bit elements wherever a row starts.
pub(super) fn can_shift(graph: &Graph, matrix: &RowMatrix, layout: ThreadLayout) -> bool {
    let is_dense_half = |output: &Operand| output.width == 2 && output.strides[0] == 2;
    let mut outputs = matrix.space.operands[..graph.outputs.len()].iter();
    layout.strategy == Strategy::Rows
        && layout.vector_len == VECTOR_BYTES / 2
        && layout.group_size >= layout.vector_len
        && matrix.along().len() == 1
        && (layout.vector_len..=layout.chunk()).contains(&matrix.row_len())
        && outputs.all(|output| matrix.is_per_row(output) || is_dense_half(output))
        && !graph.steps.iter().any(|step| matches!(step.work, Work::Gather | Work::CheckIndex))
}

/// Few large blocks share a multiprocessor, so memory would idle while they compute. Each therefore
/// fetches the row of a later one.
fn rows_ahead(
    layout: ThreadLayout,
    graph: &Graph,
    matrix: &RowMatrix,
    cache_bytes: usize,
) -> Option<usize> {
    let is_large = layout.is_along() && layout.group_size > THREADS;
    if !is_large || matrix.row_len() > layout.chunk() || !matrix.is_multi_stage(graph) {
        return None;
    }
    let inputs = graph.inputs.iter().zip(&matrix.space.operands[graph.outputs.len()..]);
    let fetched = inputs.filter(|(input, operand)| {
        let moves_across = matrix.across().any(|axis| operand.strides[axis] != 0);
        input.is_memory() && !matrix.is_per_row(operand) && moves_across
    });
    let row_bytes = fetched.map(|(_, operand)| operand.width * layout.chunk()).sum();
    let ahead = (cache_bytes / PREFETCH_CACHE_RATIO).checked_div(row_bytes);
    ahead.filter(|ahead| (1..matrix.rows()).contains(ahead))
}

fn writes_only_rows(graph: &Graph, matrix: &RowMatrix) -> bool {
    matrix.space.operands[..graph.outputs.len()].iter().all(|output| matrix.is_per_row(output))
}
