//! Runs a job with folds. A block is a few whole rows, or a stretch of each of a few rows.
//!
//! A value that is the same all along a row is made once for each row, and spread over the block
//! where a step needs it beside others.

use std::ops::Range;

use smallvec::SmallVec;
use stridewise_kernels::function::MAX_ARITY;

use super::block::{Block, Lane, Routine};
use super::copy::Stretch;
use super::schedule::{Chain, Instruction, Schedule};
use super::tree::{Column, Patch, Pool, Tenure, Tree};
use super::vectors::{fill, repeat_each};
use super::{PIECE_WORK, PIECES_PER_THREAD, threads};
use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::job::fold::State;
use crate::job::graph::{Graph, Step, Value, Work};
use crate::job::grid::Grid;
use crate::job::walk::Walk;

/// The most elements in a block that is gone over again. It must stay in the second-level cache.
const MAX_REVISITED: usize = 1 << 15;
/// Rows side by side that fill a cache line, that are worth a block for each place along them, and
/// that a block can take.
const LINE_ROWS: usize = 16;
const RUN_ROWS: usize = 512;
const MAX_ROWS: usize = 4096;

/// Into how many pieces the job is worth cutting.
fn pieces(graph: &Graph, grid: &Grid) -> usize {
    let worthwhile = grid.walk.len().saturating_mul(graph.steps.len() + 1) / PIECE_WORK;
    if worthwhile < 2 { 1 } else { worthwhile.min(PIECES_PER_THREAD * threads::count()) }
}

/// Into how many pieces the rows can be cut without shortening the runs in memory.
fn groups_of_rows(grid: &Grid) -> usize {
    if grid.is_along { grid.rows() } else { grid.rows().div_ceil(MAX_ROWS) }
}

pub(super) fn takes_whole_rows(graph: &Graph, grid: &Grid) -> bool {
    let side_by_side = if grid.is_along { 1 } else { grid.rows().min(LINE_ROWS) };
    let is_short = grid.row_len() * side_by_side <= MAX_REVISITED;
    let is_enough = || groups_of_rows(grid) >= pieces(graph, grid).div_ceil(PIECES_PER_THREAD / 2);
    is_short || !grid.is_revisited(graph) && grid.along().len() == 1 && is_enough()
}

pub(super) fn chunk(graph: &Graph, grid: &Grid) -> usize {
    grid.row_len()
        .div_ceil(pieces(graph, grid).div_ceil(groups_of_rows(grid)))
        .next_power_of_two()
        .max(2)
}

/// # Safety
/// The grid must be that of a [sound](crate::job::Job) job. If that revisits its rows, `chunk`
/// must cover them.
pub(super) unsafe fn run(graph: &Graph, scalars: &[u64], grid: &Grid, chunk: usize) -> Result<()> {
    let inputs = &grid.walk.operands[graph.outputs.len()..];
    let is_per_row = graph.per_row(|input| grid.is_per_row(&inputs[input]));
    let schedule = Schedule::new(graph, |value| is_per_row[graph.number(value)]);
    let folder = Folder {
        routine: Routine::new(graph, scalars, &grid.walk, schedule),
        stages: graph.stages().into_vec(),
        is_per_row,
        is_revisited: grid.is_revisited(graph),
        chunk,
        piece_len: grid.walk.len().div_ceil(pieces(graph, grid)),
    };
    // SAFETY: passed on from the caller.
    unsafe { folder.divide(grid, 0..grid.row_len()) }
}

struct Folder<'a> {
    routine: Routine<'a>,
    /// Both by value number.
    stages: Vec<usize>,
    is_per_row: Vec<bool>,
    is_revisited: bool,
    chunk: usize,
    /// The elements below which a piece is not cut for the sake of other threads.
    piece_len: usize,
}

impl Folder<'_> {
    /// Runs the places `range` of each row, which must be whole chunks.
    ///
    /// # Safety
    /// The grid must be a part of a sound job's, which no other thread is running.
    unsafe fn divide(&self, grid: &Grid, range: Range<usize>) -> Result<()> {
        let (rows, chunks) = (grid.rows(), range.len().div_ceil(self.chunk));
        let is_large = rows * range.len() > self.piece_len;
        let is_too_wide = !grid.is_along
            && (rows > MAX_ROWS || self.is_revisited && rows * range.len() > MAX_REVISITED);
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe {
            if chunks > 1 && is_large {
                let middle = range.start + chunks / 2 * self.chunk;
                threads::join(
                    || self.divide(grid, range.start..middle),
                    || self.divide(grid, middle..range.end),
                )
            } else if rows > 1 && (is_too_wide || is_large && groups_of_rows(grid) > 1) {
                let [low, high] = grid.halves();
                threads::join(
                    || self.divide(&low, range.clone()),
                    || self.divide(&high, range.clone()),
                )
            } else {
                return self.piece(grid, range);
            }
        };
        low.and(high)
    }

    /// A lone fold of an input needs little scratch memory, and nothing reads ahead for it. So it
    /// takes long blocks, between which memory is seldom left idle.
    fn block_len(&self) -> usize {
        let Routine { graph, schedule, .. } = &self.routine;
        let is_lone =
            schedule.chain_count == 0 && graph.folds().map(|(_, fold)| fold.components()).eq([1]);
        schedule.block_len() * if is_lone { 8 } else { 1 }
    }

    /// # Safety
    /// As for [`divide`](Self::divide). A grid that lies across must be narrow enough for a block.
    unsafe fn piece(&self, grid: &Grid, range: Range<usize>) -> Result<()> {
        let (rows, row_len, is_along) = (grid.rows(), grid.row_len(), grid.is_along);
        let block_len = self.block_len();
        let side_by_side = if is_along { 1 } else { rows };
        let fitting = if side_by_side >= RUN_ROWS {
            1
        } else {
            1 << (block_len / side_by_side).max(1).ilog2()
        };
        let len = if self.is_revisited { row_len } else { self.chunk.min(fitting) }.min(row_len);
        let group = if !is_along {
            rows
        } else if len == row_len {
            (block_len / len).clamp(1, rows)
        } else {
            1
        };

        let walk_of = |groups: &[Range<usize>]| {
            let axes: Shape = groups
                .iter()
                .cloned()
                .flatten()
                .filter(|&axis| grid.walk.sizes[axis] > 1)
                .collect();
            Walk::merged(&grid.walk.sizes, &axes, grid.walk.operands.clone())
        };
        let order =
            if is_along { [grid.along(), grid.across()] } else { [grid.across(), grid.along()] };
        let (of_points, mut of_rows) = (walk_of(&order), walk_of(&[grid.across()]));
        let mut worker = Worker::new(self, grid, group * len)?;
        for chunk_start in range.clone().step_by(self.chunk) {
            let chunk_end = range.end.min(chunk_start + self.chunk);
            for (own, operand) in of_rows.operands.iter_mut().zip(&grid.walk.operands) {
                own.address = operand.address;
                own.skip_chunks(chunk_start / self.chunk);
            }
            for row in (0..rows).step_by(group) {
                for place in (chunk_start..chunk_end).step_by(len) {
                    let patch = Patch {
                        rows: group.min(rows - row),
                        len: len.min(chunk_end - place),
                        is_along,
                    };
                    let start = if is_along { row * row_len + place } else { place * rows };
                    let stretches = [
                        Stretch::new(&of_points, start, patch.rows * patch.len),
                        Stretch::new(&of_rows, row, patch.rows),
                    ];
                    // SAFETY: both stretches lie within the grid, and fit the block.
                    unsafe { worker.run(patch, stretches, place + len >= chunk_end)? };
                }
            }
        }
        Ok(())
    }
}

struct Worker<'a> {
    folder: &'a Folder<'a>,
    grid: &'a Grid,
    block: Block<'a>,
    pool: Pool,
    /// For each fold, its first step, its tree and a block of each of its seeds.
    trees: Vec<(usize, Tree, State<Column>)>,
    /// What the latest fold gave.
    state: State<Column>,
}

impl<'a> Worker<'a> {
    fn new(folder: &'a Folder<'a>, grid: &'a Grid, len: usize) -> Result<Self> {
        let (graph, mut pool, mut trees) =
            (folder.routine.graph, Pool::new(folder.routine.widest * len), Vec::new());
        for (step, fold) in graph.folds() {
            let block_of = |seed: Scalar| {
                let Column { start, .. } = pool.lend()?;
                // SAFETY: the buffer is free, and has room for a block.
                unsafe { fill(start.cast_mut(), seed.dtype.size(), seed.word, len) };
                Ok(Column { start, tenure: Tenure::Lasting })
            };
            let seeds =
                fold.seeds(graph.steps[step].args.len()).map(block_of).collect::<Result<_>>()?;
            trees.push((step, Tree::new(fold), seeds));
        }
        Ok(Self {
            folder,
            grid,
            block: Block::new(&folder.routine, len)?,
            pool,
            trees,
            state: State::new(),
        })
    }

    /// Runs one block. What comes after a fold waits for the chunk's last.
    ///
    /// # Safety
    /// The stretches must be the patch's points and its rows, and meet the conditions of [`Block`].
    unsafe fn run(
        &mut self,
        patch: Patch,
        stretches: [Stretch<'_>; 2],
        is_last: bool,
    ) -> Result<()> {
        let Folder { routine: Routine { graph, schedule, .. }, stages, is_per_row, .. } =
            self.folder;
        let is_due = |value| is_last || stages[graph.number(value)] == 0;
        let stretch_of = |value| stretches[usize::from(is_per_row[graph.number(value)])];
        // SAFETY: passed on from the caller. The schedule makes each value in time.
        unsafe {
            self.block.begin();
            for instruction in &schedule.instructions {
                let step = match *instruction {
                    Instruction::Chain(ref chain) => {
                        self.chain(chain, patch, stretches[0])?;
                        continue;
                    }
                    Instruction::Load(input) => {
                        self.block.load(input, stretch_of(Value::Input(input)));
                        continue;
                    }
                    Instruction::Step(step) => step,
                };
                let (value, Step { work, args }) = (Value::Step(step), &graph.steps[step]);
                match *work {
                    Work::Call(_) | Work::Gather if is_due(value) => {
                        let is_per_row = is_per_row[graph.number(value)];
                        let columns = self.columns(args, patch, !is_per_row)?;
                        let starts = columns.map(|column| column.start);
                        self.block.call(step, starts, stretch_of(value));
                        self.pool.release(&columns);
                    }
                    Work::Call(_) | Work::Gather => {}
                    Work::Fold(fold, component) => {
                        if component == 0 {
                            self.fold(step, patch, is_last)?;
                        }
                        if is_last {
                            let bytes = patch.rows * fold.dtype_of(component).size();
                            self.state[component].start.copy_to(self.block.buffer(value), bytes);
                        }
                    }
                }
            }
            for (output, &value) in graph.outputs.iter().enumerate() {
                let is_per_row = self.grid.is_per_row(&self.grid.walk.operands[output]);
                if is_last || !is_per_row {
                    let (columns, stretch) = (
                        self.columns(&[value], patch, !is_per_row)?,
                        stretches[usize::from(is_per_row)],
                    );
                    self.block.store(columns[0].start, output, stretch);
                    self.pool.release(&columns);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The chain's arguments must have been made for the patch, whose points these are.
    unsafe fn chain(&mut self, chain: &Chain, patch: Patch, points: Stretch<'_>) -> Result<()> {
        // All the strips of one row have the same values of that row.
        let is_one_row = patch.rows == 1;
        let len = if is_one_row { patch.len.min(chain.uniform_reach()) } else { patch.len };
        let spread_over = Patch { len, ..patch };
        let mut replaced = SmallVec::<[_; 2]>::new();
        // SAFETY: passed on from the caller.
        unsafe {
            for &value in &chain.per_row {
                let ([spread, ..], lane) =
                    (self.columns(&[value], spread_over, true)?, self.block.lane(value));
                let pace = if is_one_row { 0 } else { lane.pace };
                replaced.push((
                    spread,
                    std::mem::replace(
                        lane,
                        Lane { start: spread.start, pace, is_uniform: is_one_row },
                    ),
                ));
            }
            self.block.run(chain, points);
        }
        for (&value, (spread, lane)) in chain.per_row.iter().zip(replaced) {
            *self.block.lane(value) = lane;
            self.pool.release(&[spread]);
        }
        Ok(())
    }

    /// # Safety
    /// The step's arguments must have been made for the patch.
    unsafe fn fold(&mut self, step: usize, patch: Patch, is_last: bool) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let args = &self.folder.routine.graph.steps[step].args;
            let columns = self.columns(args, patch, true)?;
            let lent = |&column: &Column| match column.tenure {
                Tenure::Pooled => Column { tenure: Tenure::Block, ..column },
                _ => column,
            };
            let place = self.trees.partition_point(|tree| tree.0 < step);
            let (_, tree, seeds) = &mut self.trees[place];
            tree.push(
                columns[..args.len()].iter().chain(&*seeds).map(lent).collect(),
                patch,
                &mut self.pool,
            )?;
            if is_last {
                self.pool.release(&self.state);
                self.state = tree.finish(patch.rows, &mut self.pool)?;
            }
            self.pool.release(&columns);
        }
        Ok(())
    }

    /// Where the values are, for each point of the patch if `by_point`. The caller releases them.
    ///
    /// # Safety
    /// They must have been made for the patch.
    unsafe fn columns(
        &mut self,
        values: &[Value],
        patch: Patch,
        by_point: bool,
    ) -> Result<[Column; MAX_ARITY]> {
        let Folder { routine: Routine { graph, is_in_place, .. }, is_per_row, .. } = self.folder;
        let mut columns = [Column { start: std::ptr::null(), tenure: Tenure::Block }; MAX_ARITY];
        for (column, &value) in columns.iter_mut().zip(values) {
            let start = self.block.place(value);
            let is_whole = !is_per_row[graph.number(value)] || matches!(value, Value::Scalar(_));
            if is_whole || !by_point || patch.len == 1 {
                let is_lasting = start != self.block.buffer(value) && !is_in_place;
                let tenure = if is_lasting { Tenure::Lasting } else { Tenure::Block };
                *column = Column { start, tenure };
                continue;
            }
            let (spread, width) = (self.pool.lend()?, graph.dtype(value).size());
            let (to, bytes) = (spread.start.cast_mut(), patch.rows * width);
            // SAFETY: the buffer is free, and has room for the patch.
            unsafe {
                match patch.is_along {
                    true => repeat_each(start, to, width, patch.rows, patch.len),
                    false => (0..patch.len)
                        .for_each(|at| start.copy_to_nonoverlapping(to.add(at * bytes), bytes)),
                }
            }
            *column = spread;
        }
        Ok(columns)
    }
}
