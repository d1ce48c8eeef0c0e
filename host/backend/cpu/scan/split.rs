//! Divides a job with scans into tasks, and runs their blocks. A task takes whole rows, unless there
//! are too few of them for the threads.

use std::ops::Range;

use super::direct;
use super::levels::Scanner;
use super::merge::Starts;
use super::tile::{Place, Tile, set_bits};
use crate::backend::cpu::interp::block::{Block, Routine, columns_of};
use crate::backend::cpu::interp::schedule::{Instruction, Schedule};
use crate::backend::cpu::memory::copy::PointRange;
use crate::backend::cpu::threads::{self, TASK_WORK, TASKS_PER_THREAD};
use crate::base::error::Result;
use crate::base::layout::Shape;
use crate::job::graph::{Graph, Value, Work};
use crate::job::iter_space::IterSpace;
use crate::job::reduce::op::State;
use crate::job::reduce::rows::RowMatrix;
use crate::job::scan::sweep::Sweep;

/// Rows side by side that are worth vectors across them. A task is not halved for other threads once
/// it has `TASK_ROWS`.
const MIN_ROWS: usize = 16;
const TASK_ROWS: usize = 128;
/// Neighbouring rows with this many elements are a task of their own, which then reads memory in order.
const PLANE_LEN: usize = 1 << 14;
/// Rows side by side that are worth a block for each of their elements.
const LONG_RUN: usize = 512;
/// The longest block that stays in the first-level cache while a scan goes over it level by level.
const SHORT_BLOCK_LEN: usize = 1024;

fn tasks(graph: &Graph, matrix: &RowMatrix) -> usize {
    let worthwhile = matrix.space.len().saturating_mul(graph.steps.len() + 1) / TASK_WORK;
    if worthwhile < 2 { 1 } else { worthwhile.min(TASKS_PER_THREAD * threads::count()) }
}

/// How many rows are neighbours in memory.
fn neighbours(matrix: &RowMatrix) -> usize {
    if matrix.is_along { 1 } else { matrix.space.sizes[matrix.across().start] }
}

/// Into how many tasks the rows can be cut without shortening the runs in memory too much.
fn groups_of_rows(matrix: &RowMatrix) -> usize {
    matrix.rows().div_ceil(neighbours(matrix).min(TASK_ROWS))
}

/// Chunks cost a pass more, so rows are cut only for threads that would else be idle.
pub(crate) fn chunk(graph: &Graph, matrix: &RowMatrix) -> usize {
    let (tasks, groups) = (tasks(graph, matrix), groups_of_rows(matrix));
    if tasks == 1 || 2 * groups > tasks.min(threads::count()) {
        return matrix.row_len();
    }
    matrix.row_len().div_ceil(tasks / groups).next_power_of_two().max(2)
}

/// # Safety
/// The matrix must be that of a [sound](crate::job::Job) job, with the operands that the sweep needs.
pub(crate) unsafe fn run(
    graph: &Graph,
    scalars: &[u64],
    matrix: &RowMatrix,
    sweep: Sweep,
    chunk: usize,
) -> Result<()> {
    let (schedule, tasks) = (Schedule::new(graph, |_| false), tasks(graph, matrix));
    let is_direct = graph.scans().all(|(_, reducer)| direct::loop_for(reducer).is_some());
    let splitter = Splitter {
        block_len: schedule.block_len().min(if is_direct { usize::MAX } else { SHORT_BLOCK_LEN }),
        routine: Routine::new(graph, scalars, &matrix.space, schedule),
        sweep,
        chunk,
        task_len: matrix.space.len().div_ceil(tasks),
        share: matrix.space.len().div_ceil(if tasks > 1 { threads::count() } else { 1 }),
    };
    // SAFETY: the job is sound, and no other thread runs any of it.
    unsafe { splitter.divide(matrix, 0..matrix.row_len()) }
}

struct Splitter<'a> {
    routine: Routine<'a>,
    sweep: Sweep,
    chunk: usize,
    block_len: usize,
    /// The elements below which a task is not cut for the sake of other threads.
    task_len: usize,
    /// The elements for each thread.
    share: usize,
}

impl Splitter<'_> {
    /// Runs the indices `range` of each row, which must be whole chunks.
    ///
    /// # Safety
    /// The matrix must be all or some of a sound job's, which no other thread is running.
    unsafe fn divide(&self, matrix: &RowMatrix, range: Range<usize>) -> Result<()> {
        let (rows, chunks) = (matrix.rows(), range.len().div_ceil(self.chunk));
        let plane = neighbours(matrix);
        let is_too_wide = plane >= MIN_ROWS && rows > self.block_len.max(TASK_ROWS)
            || plane > 1 && rows > plane && plane * range.len() >= PLANE_LEN;
        // Parting neighbours shortens the runs in memory, so that stops at one task for each thread.
        let least = if rows == plane { self.task_len.max(self.share) } else { self.task_len };
        let is_large = rows * range.len() > least;
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe {
            if chunks > 1 {
                let middle = range.start + chunks / 2 * self.chunk;
                threads::join(
                    || self.divide(matrix, range.start..middle),
                    || self.divide(matrix, middle..range.end),
                )
            } else if is_too_wide || is_large && groups_of_rows(matrix) > 1 {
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

    /// Runs one chunk of each row. The rows of a *band* take turns block by block, so that memory
    /// which they share is read once.
    ///
    /// # Safety
    /// As for [`divide`](Self::divide).
    unsafe fn task(&self, matrix: &RowMatrix, range: Range<usize>) -> Result<()> {
        let (rows, row_len, graph) = (matrix.rows(), matrix.row_len(), self.routine.graph);
        let is_across = neighbours(matrix) >= MIN_ROWS || neighbours(matrix) == rows;
        let (order, side_by_side) = match is_across {
            true => ([matrix.across(), matrix.along()], rows),
            false => ([matrix.along(), matrix.across()], 1),
        };
        let points = space_of(matrix, &order);
        // A block is copied unless it is consecutive in memory, as one long run is.
        let is_by_run =
            neighbours(matrix) >= LONG_RUN && rows == neighbours(matrix) && points.rank() > 1;
        let block_len = if is_by_run { side_by_side } else { self.block_len };
        let len = self.chunk.min(1 << (block_len / side_by_side).max(1).ilog2());
        let group = if is_across || len < row_len { 1 } else { (block_len / row_len).min(rows) };
        let together = group * side_by_side;
        let band = if len < row_len { together.max(neighbours(matrix)) } else { together };

        let held = together * len.min(row_len);
        let scanner = |(_, reducer)| Scanner::new(reducer, self.sweep, held, [band, row_len]);
        let scanners = graph.scans().map(scanner).collect::<Result<Vec<_>>>()?;
        let mut block = Block::new(&self.routine, held, 1)?;
        // The chunks of an upsweep have nothing to do with one another.
        let origin = if self.sweep == Sweep::Up { range.start } else { 0 };
        for band in (0..rows).step_by(band).map(|first| first..rows.min(first + band)) {
            if self.sweep == Sweep::Down {
                // SAFETY: the sweep has carries, and the scanners have room for the band's.
                unsafe { self.load_carries(matrix, &scanners, band.clone(), range.start) };
            }
            for index in range.clone().step_by(len) {
                for row in band.clone().step_by(together) {
                    let rows = group.min(rows - row);
                    let tile = Tile { rows, len: len.min(range.end - index), side_by_side };
                    let place = Place {
                        row: row - band.start,
                        index: index - origin,
                        is_first: index == range.start,
                        is_last: index + len >= range.end,
                    };
                    let start = row * row_len + index * side_by_side;
                    let points = PointRange::new(&points, start, rows * tile.len * side_by_side);
                    // SAFETY: the points are the tile's, and the earlier blocks have left their carries.
                    unsafe { self.block(&mut block, &scanners, points, tile, place)? };
                }
            }
        }
        Ok(())
    }

    /// Gives the scanners the carries of the chunk at `start`.
    unsafe fn load_carries(
        &self,
        matrix: &RowMatrix,
        scanners: &[Scanner],
        band: Range<usize>,
        start: usize,
    ) {
        let (graph, number) = (self.routine.graph, start / self.chunk);
        let of_rows = space_of(matrix, &[matrix.across()]);
        let rows = PointRange::new(&of_rows, band.start, band.len());
        for ((step, _), scanner) in graph.scans().zip(scanners) {
            for bit in set_bits(number) {
                let carry = scanner.carry(bit + self.chunk.ilog2() as usize);
                for (index, to) in (graph.first_carry(step)..).zip(carry) {
                    let mut operand = of_rows.operands[index].clone();
                    operand.skip_chunks((number >> bit << bit) - 1);
                    // SAFETY: that chunk is an earlier one, and the caller vouches for the room.
                    unsafe { rows.collect(graph.operand(index), &operand, to) };
                }
            }
        }
    }

    /// # Safety
    /// The points must meet the conditions of [`Block`], and the rest those of [`Scanner::scan`].
    unsafe fn block(
        &self,
        block: &mut Block<'_>,
        scanners: &[Scanner],
        points: PointRange<'_>,
        tile: Tile,
        place: Place,
    ) -> Result<()> {
        let (Routine { graph, schedule, .. }, mut scanners) = (&self.routine, scanners.iter());
        // SAFETY: the schedule makes each value in time, and keeps a step apart from its arguments.
        unsafe {
            block.begin();
            for instruction in &schedule.instructions {
                match *instruction {
                    Instruction::Chain(ref chain) => block.run(chain, points, points.len, false),
                    Instruction::Load(input) => block.load(input, points),
                    Instruction::Step(step) => match graph.steps[step].work {
                        // Only at its last value does a state have all of its buffers.
                        Work::Scan(reducer, at) if at + 1 < reducer.components() => {}
                        Work::Scan(_, at) => {
                            let args = graph.steps[step].args.iter();
                            let args = State::from_iter(args.map(|&arg| block.start_of(arg)));
                            let values = (step - at..=step).map(Value::Step);
                            let states =
                                Starts::from_iter(values.map(|value| block.aim(value, points)));
                            scanners
                                .next()
                                .expect("each scan has one")
                                .scan(&args, &states, tile, place);
                        }
                        _ => {
                            let args = &graph.steps[step].args;
                            block.call(
                                step,
                                columns_of(args, |arg| block.start_of(arg)),
                                points,
                            )?;
                        }
                    },
                }
            }
            for (output, &value) in graph.outputs.iter().enumerate() {
                block.store(block.start_of(value), output, points);
            }
        }
        Ok(())
    }
}

/// The iteration space that takes these groups of the matrix's axes, innermost first.
fn space_of(matrix: &RowMatrix, groups: &[Range<usize>]) -> IterSpace {
    let IterSpace { sizes, operands } = &matrix.space;
    let axes: Shape = groups.iter().cloned().flatten().filter(|&axis| sizes[axis] > 1).collect();
    IterSpace::merged(sizes, &axes, operands.clone())
}
