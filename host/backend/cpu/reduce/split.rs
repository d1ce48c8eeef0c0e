//! Divides a job with reductions into blocks. A block is a few whole rows, or a range of each of a
//! few rows.

use std::ops::Range;

use super::order::with_calls_delayed;
use super::rows::{RowProgram, Worker};
use super::tree::Tile;
use crate::backend::cpu::memory::copy::PointRange;
use crate::backend::cpu::threads::{self, TASK_WORK, TASKS_PER_THREAD};
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;
use crate::job::reduce::rows::RowMatrix;

/// The most elements in a block that is gone over again. It must stay in the second-level cache.
const MAX_MULTI_STAGE: usize = 1 << 15;
/// One row may be longer, since the third-level cache is still quicker than further passes.
const MAX_MULTI_STAGE_ROW: usize = 1 << 17;
/// Rows side by side that fill a cache line, that are worth a block for each index along them, and
/// that a block can take.
const CACHE_LINE_ROWS: usize = 16;
const RUN_ROWS: usize = 512;
const MAX_ROWS: usize = 4096;

/// Into how many tasks the job is worth cutting. Each takes microseconds to set up, so once every
/// thread has two they are made longer.
fn tasks(graph: &Graph, matrix: &RowMatrix) -> usize {
    let worthwhile = matrix.space.len().saturating_mul(graph.steps.len() + 1) / TASK_WORK;
    if worthwhile < 2 {
        return 1;
    }
    let threads = threads::count();
    worthwhile.min((worthwhile / 4).clamp(2 * threads, TASKS_PER_THREAD * threads))
}

/// Into how many tasks the rows can be cut without shortening the runs in memory.
fn groups_of_rows(matrix: &RowMatrix) -> usize {
    if matrix.is_along { matrix.rows() } else { matrix.rows().div_ceil(MAX_ROWS) }
}

pub(crate) fn takes_whole_rows(graph: &Graph, matrix: &RowMatrix) -> bool {
    let side_by_side = if matrix.is_along { 1 } else { matrix.rows().min(CACHE_LINE_ROWS) };
    let is_short = matrix.row_len() * side_by_side <= MAX_MULTI_STAGE;
    let is_enough =
        || groups_of_rows(matrix) >= tasks(graph, matrix).div_ceil(TASKS_PER_THREAD / 2);
    let fits = || {
        !matrix.is_multi_stage(graph) || matrix.is_along && matrix.row_len() <= MAX_MULTI_STAGE_ROW
    };
    is_short || matrix.along().len() == 1 && fits() && is_enough()
}

pub(crate) fn chunk(graph: &Graph, matrix: &RowMatrix) -> usize {
    let len = matrix.row_len();
    // A long row gets two chunks at least. The pass that merges them also makes the row's other
    // values, which a later pass would otherwise make again for each element.
    let least = if len * CACHE_LINE_ROWS > MAX_MULTI_STAGE { 2 } else { 1 };
    let count = tasks(graph, matrix).div_ceil(groups_of_rows(matrix));
    len.div_ceil(count).next_power_of_two().min(len.next_power_of_two() / least).max(2)
}

/// # Safety
/// The matrix must be that of a [sound](crate::job::Job) job. If that has several stages, `chunk`
/// must cover them.
pub(crate) unsafe fn run(
    graph: &Graph,
    scalars: &[u64],
    matrix: &RowMatrix,
    chunk: usize,
) -> Result<()> {
    let is_multi_stage = matrix.is_multi_stage(graph);
    // A small job would spend more on the new order than it saves.
    let reordered = (is_multi_stage && matrix.space.len() > MAX_MULTI_STAGE)
        .then(|| with_calls_delayed(graph, &matrix.per_row(graph)));
    let splitter = Splitter {
        program: RowProgram::new(reordered.as_ref().unwrap_or(graph), scalars, matrix),
        is_multi_stage,
        chunk,
        task_len: matrix.space.len().div_ceil(tasks(graph, matrix)),
    };
    // SAFETY: the job is sound, no other thread runs any of it, and a whole row is whole chunks.
    unsafe { splitter.divide(matrix, 0..matrix.row_len()) }
}

struct Splitter<'a> {
    program: RowProgram<'a>,
    is_multi_stage: bool,
    chunk: usize,
    /// The elements below which a task is not cut for the sake of other threads.
    task_len: usize,
}

impl Splitter<'_> {
    /// Runs the indices `range` of each row, which must be whole chunks.
    ///
    /// # Safety
    /// The matrix must be all or some of a sound job's, which no other thread is running.
    unsafe fn divide(&self, matrix: &RowMatrix, range: Range<usize>) -> Result<()> {
        let (rows, chunks) = (matrix.rows(), range.len().div_ceil(self.chunk));
        let is_large = rows * range.len() > self.task_len;
        let is_too_wide = !matrix.is_along
            && (rows > MAX_ROWS || self.is_multi_stage && rows * range.len() > MAX_MULTI_STAGE);
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe {
            if chunks > 1 && is_large {
                let middle = range.start + chunks / 2 * self.chunk;
                threads::join(
                    || self.divide(matrix, range.start..middle),
                    || self.divide(matrix, middle..range.end),
                )
            } else if rows > 1 && (is_too_wide || is_large && groups_of_rows(matrix) > 1) {
                let [low, high] = matrix.halves();
                threads::join(
                    || self.divide(&low, range.clone()),
                    || self.divide(&high, range.clone()),
                )
            } else {
                return self.task(matrix, range);
            }
        };
        low.and(high)
    }

    /// A lone reduction needs little scratch memory, and no chain reads ahead for it. So it takes long
    /// blocks, between which memory is seldom left idle. Rows that are gone over again have many
    /// instructions, whose cost a longer block spreads.
    fn block_len(&self) -> usize {
        let times = if self.is_multi_stage { 4 } else { 1 };
        self.program.routine.schedule.block_len() * if self.program.is_lone() { 8 } else { times }
    }

    /// # Safety
    /// As for [`divide`](Self::divide). A matrix that lies across must be narrow enough for a block.
    unsafe fn task(&self, matrix: &RowMatrix, range: Range<usize>) -> Result<()> {
        let (rows, row_len, is_along) = (matrix.rows(), matrix.row_len(), matrix.is_along);
        let space_of = |groups: &[Range<usize>]| {
            let axes: Shape = groups
                .iter()
                .cloned()
                .flatten()
                .filter(|&axis| matrix.space.sizes[axis] > 1)
                .collect();
            IterSpace::merged(&matrix.space.sizes, &axes, matrix.space.operands.clone())
        };
        let order = if is_along {
            [matrix.along(), matrix.across()]
        } else {
            [matrix.across(), matrix.along()]
        };
        let (of_points, mut of_rows) = (space_of(&order), space_of(&[matrix.across()]));

        let block_len = self.block_len();
        let side_by_side = if is_along { 1 } else { rows };
        let inputs = &of_points.operands[self.program.routine.graph.outputs.len()..];
        let is_dense = inputs.iter().all(|input| of_points.is_dense(input, 0..of_points.rank()));
        // Several indices of many rows would have to be copied together, unless they are dense.
        let fitting = if side_by_side >= RUN_ROWS && !(self.program.is_lone() && is_dense) {
            1
        } else {
            1 << (block_len / side_by_side).max(1).ilog2()
        };
        let len = if self.is_multi_stage { row_len } else { self.chunk.min(fitting) }.min(row_len);
        let group = if !is_along {
            rows
        } else if len == row_len {
            (block_len / len).clamp(1, rows)
        } else {
            1
        };

        let mut worker = Worker::new(&self.program, matrix, group * len, group)?;
        for chunk_start in range.clone().step_by(self.chunk) {
            let chunk_end = range.end.min(chunk_start + self.chunk);
            for (own, operand) in of_rows.operands.iter_mut().zip(&matrix.space.operands) {
                own.address = operand.address;
                own.skip_chunks(chunk_start / self.chunk);
            }
            for row in (0..rows).step_by(group) {
                for index in (chunk_start..chunk_end).step_by(len) {
                    let tile = Tile {
                        rows: group.min(rows - row),
                        len: len.min(chunk_end - index),
                        is_along,
                    };
                    let start = if is_along { row * row_len + index } else { index * rows };
                    let ranges = [
                        PointRange::new(&of_points, start, tile.rows * tile.len),
                        PointRange::new(&of_rows, row, tile.rows),
                    ];
                    // SAFETY: both ranges lie within the matrix, and fit the block.
                    unsafe { worker.run(tile, ranges, index + len >= chunk_end)? };
                }
            }
        }
        Ok(())
    }
}
