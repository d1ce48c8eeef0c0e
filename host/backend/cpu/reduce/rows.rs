//! Runs one block of a job with reductions.
//!
//! A value that is the same all along a row is made once for each row, and spread over the block
//! where a step needs it beside others.

use smallvec::SmallVec;

use super::guards::{Guard, guards};
use super::tree::{Column, Lifetime, Pool, Tile, Tree};
use crate::backend::cpu::interp::block::{Block, Routine, columns_of};
use crate::backend::cpu::interp::schedule::{Chain, Instruction, Schedule};
use crate::backend::cpu::interp::strip::{Contents, MIN_STRIP};
use crate::backend::cpu::memory::copy::PointRange;
use crate::backend::cpu::simd::{GROUP, fill, repeat_each};
use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::job::graph::{Graph, Step, Value, Work};
use crate::job::reduce::op::{MAX_COMPONENTS, State};
use crate::job::reduce::rows::RowMatrix;

/// The length from which a row is worth calls of its own.
const LONG_ROW: usize = 256;

/// What all the blocks of a job with reductions share.
pub(super) struct RowProgram<'a> {
    pub routine: Routine<'a>,
    /// By value number, as are the next two. A weight is an input that several rows have in common,
    /// and that only chains read.
    stages: Vec<usize>,
    is_per_row: Vec<bool>,
    is_weight: Vec<bool>,
    /// Whether one call can take several rows: only sequences read weights and the values of rows.
    shares_calls: bool,
    /// One for each instruction.
    guards: Vec<Option<Guard>>,
}

impl<'a> RowProgram<'a> {
    pub fn new(graph: &'a Graph, scalars: &'a [u64], matrix: &RowMatrix) -> Self {
        let inputs = &matrix.space.operands[graph.outputs.len()..];
        let is_per_row = matrix.per_row(graph);
        let mut is_weight = vec![false; graph.value_count()];
        for (input, operand) in inputs.iter().enumerate().filter(|_| matrix.rows() > 1) {
            let is_shared = operand.strides[matrix.across()].iter().all(|&stride| stride == 0);
            is_weight[input] = is_shared && !is_per_row[input];
        }
        let unchained = graph.steps.iter().filter(|step| !matches!(step.work, Work::Call(_)));
        for &value in unchained.flat_map(|step| &step.args).chain(&graph.outputs) {
            is_weight[graph.number(value)] = false;
        }
        let mut schedule = Schedule::new(graph, |value| is_per_row[graph.number(value)]);
        let guards = guards(graph, &schedule, &is_per_row);
        let is_guarded_chain = |pair: &(&Instruction, &Option<Guard>)| {
            matches!(pair, (Instruction::Chain(_), Some(_)))
        };
        schedule.chain_count -=
            schedule.instructions.iter().zip(&guards).filter(is_guarded_chain).count();
        let of_scalars = graph.number(Value::Scalar(0))..graph.number(Value::Step(0));
        let is_of_rows =
            |arg: usize| is_weight[arg] || is_per_row[arg] && !of_scalars.contains(&arg);
        let shares_calls = !schedule.args_of_loops().any(is_of_rows);
        Self {
            guards,
            routine: Routine::new(graph, scalars, &matrix.space, schedule),
            stages: graph.stages().into_vec(),
            is_weight,
            is_per_row,
            shares_calls,
        }
    }

    /// Whether all that every block runs is one reduction of an input, with a state of one value.
    pub fn is_lone(&self) -> bool {
        let Routine { graph, schedule, .. } = &self.routine;
        let is_reduction = |(instruction, guard): &(&Instruction, &Option<Guard>)| {
            matches!(**instruction, Instruction::Step(step)
                if guard.is_none() && matches!(graph.steps[step].work, Work::Reduce(..)))
        };
        schedule.chain_count == 0
            && schedule.instructions.iter().zip(&self.guards).filter(is_reduction).count() == 1
    }

    /// Whether chains take a block row by row. That spares them a copy of each weight, and of each
    /// row's values, at every point.
    fn is_by_row(&self, Tile { rows, len, is_along }: Tile) -> bool {
        len >= MIN_STRIP && (rows == 1 || is_along && (self.shares_calls || len >= LONG_ROW))
    }
}

pub(super) struct Worker<'a> {
    program: &'a RowProgram<'a>,
    matrix: &'a RowMatrix,
    block: Block<'a>,
    pool: Pool,
    /// For each reduction, its first step, its tree and a block of each of its seeds.
    trees: Vec<(usize, Tree, State<Column>)>,
    /// What the latest reduction gave.
    state: State<Column>,
}

impl<'a> Worker<'a> {
    pub fn new(
        program: &'a RowProgram<'a>,
        matrix: &'a RowMatrix,
        len: usize,
        rows: usize,
    ) -> Result<Self> {
        let (graph, mut pool, mut trees) =
            (program.routine.graph, Pool::new(program.routine.widest * len), Vec::new());
        for (step, reducer) in graph.reductions() {
            let block_of = |seed: Scalar| {
                let Column { start, .. } = pool.lend()?;
                // SAFETY: the buffer is free, and has room for a block.
                unsafe { fill(start.cast_mut(), seed.dtype.size(), seed.word, len) };
                Ok(Column { start, lifetime: Lifetime::Constant })
            };
            let seeds =
                reducer.seeds(graph.steps[step].args.len()).map(block_of).collect::<Result<_>>()?;
            trees.push((
                step,
                Tree::new(reducer, program.routine.leaves_reading_ahead_to_sums()),
                seeds,
            ));
        }
        Ok(Self {
            program,
            matrix,
            block: Block::new(&program.routine, len, rows)?,
            pool,
            trees,
            state: State::new(),
        })
    }

    /// Runs one block. The steps that follow a reduction run only if it `is_last` in its chunk.
    ///
    /// # Safety
    /// The ranges must be the tile's points and its rows, and meet the conditions of [`Block`].
    pub unsafe fn run(
        &mut self,
        tile: Tile,
        [points, rows]: [PointRange<'_>; 2],
        is_last: bool,
    ) -> Result<()> {
        let RowProgram { routine: Routine { graph, schedule, .. }, is_per_row, is_weight, .. } =
            self.program;
        let is_by_row = self.program.is_by_row(tile);
        let range_of = |input: usize| match input {
            _ if is_per_row[input] => rows,
            _ if is_by_row && is_weight[input] => points.first(tile.len),
            _ => points,
        };
        // SAFETY: the ranges meet the block's conditions, and the schedule makes each value in time.
        unsafe {
            self.block.begin();
            for (instruction, guard) in schedule.instructions.iter().zip(&self.program.guards) {
                let is_idle = guard.is_some_and(|guard| self.excludes_all(guard, tile));
                match *instruction {
                    Instruction::Chain(_) if is_idle => {}
                    Instruction::Step(step) if is_idle => {
                        let value = Value::Step(step);
                        self.block
                            .buffer(value)
                            .write_bytes(0, tile.rows * graph.dtype(value).size());
                    }
                    Instruction::Chain(ref chain) => self.chain(chain, tile, points)?,
                    Instruction::Load(input) => self.block.load(input, range_of(input)),
                    Instruction::Step(step) => self.step(step, tile, [points, rows], is_last)?,
                }
            }
            for (output, &value) in graph.outputs.iter().enumerate() {
                if !self.matrix.is_per_row(&self.matrix.space.operands[output]) {
                    let column = self.column(value, tile)?;
                    self.block.store(column.start, output, points);
                    self.pool.release(&[column]);
                } else if is_last {
                    self.block.store(self.block.start_of(value), output, rows);
                }
            }
        }
        Ok(())
    }

    /// Whether the tile has whole rows, none of which meets the guard.
    ///
    /// # Safety
    /// If the tile has whole rows, the guard's condition must have been made for them.
    unsafe fn excludes_all(&self, Guard { condition, holds }: Guard, tile: Tile) -> bool {
        let flags = self.block.start_of(Value::Step(condition));
        // SAFETY: the condition has a bool for each row.
        let meets = |row| unsafe { (flags.add(row).read() != 0) == holds };
        tile.len == self.matrix.row_len() && !(0..tile.rows).any(meets)
    }

    /// Runs a step that is in no chain.
    ///
    /// # Safety
    /// As for [`run`](Self::run), and the step's arguments must have been made for the tile.
    #[inline(always)]
    unsafe fn step(
        &mut self,
        step: usize,
        tile: Tile,
        [points, rows]: [PointRange<'_>; 2],
        is_last: bool,
    ) -> Result<()> {
        let RowProgram { routine: Routine { graph, .. }, stages, is_per_row, .. } = self.program;
        let (value, Step { work, args }) = (Value::Step(step), &graph.steps[step]);
        // SAFETY: the arguments are ready, and a value's buffer has room for one element of each row.
        unsafe {
            match *work {
                Work::Reduce(reducer, component) => {
                    if component == 0 {
                        self.reduce(step, tile, is_last)?;
                    }
                    if is_last {
                        let bytes = tile.rows * reducer.dtype_of(component).size();
                        self.state[component].start.copy_to(self.block.buffer(value), bytes);
                    }
                }
                _ if !is_last && stages[graph.number(value)] > 0 => {}
                _ if is_per_row[graph.number(value)] => {
                    let starts = columns_of(args, |arg| self.block.start_of(arg));
                    self.block.call(step, starts, rows)?;
                }
                _ => {
                    let columns = self.columns(args, tile)?;
                    self.block.call(step, columns_of(&columns, |column| column.start), points)?;
                    self.pool.release(&columns);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The chain's arguments must have been made for the tile, whose points these are.
    unsafe fn chain(&mut self, chain: &Chain, tile: Tile, points: PointRange<'_>) -> Result<()> {
        let is_by_row = self.program.is_by_row(tile);
        let row_len = if is_by_row { tile.len } else { points.len };
        self.block.lay_out_runs(chain, row_len, &self.program.is_weight);
        let has_groups = tile.is_along && (is_by_row || tile.len.is_multiple_of(GROUP));
        let contents =
            if has_groups && points.len >= MIN_STRIP { Contents::Summed } else { Contents::Plain };
        for &value in &chain.summed {
            let cursor = self.block.cursor(value);
            cursor.contents = contents;
            if contents == Contents::Summed {
                cursor.down = (row_len.div_ceil(GROUP) * cursor.pace) as isize;
            }
        }
        let (mut replaced, mut spreads) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 2]>::new());
        // SAFETY: the arguments were made for the tile, and the rows' values are spread over it here.
        unsafe {
            for &(value, reach) in &chain.per_row {
                // All the strips of one row have the same values of that row.
                let len = if is_by_row { tile.len.min(reach) } else { tile.len };
                let spread = self.spread(value, Tile { len, ..tile })?;
                let cursor = self.block.cursor(value);
                replaced.push((value, *cursor));
                cursor.start = spread.start;
                if is_by_row {
                    (cursor.down, cursor.pace, cursor.contents) =
                        ((len * cursor.pace) as isize, 0, Contents::Uniform);
                }
                spreads.push(spread);
            }
            self.block.run(chain, points, row_len, self.program.shares_calls);
        }
        replaced.iter().for_each(|&(value, cursor)| *self.block.cursor(value) = cursor);
        self.pool.release(&spreads);
        Ok(())
    }

    /// # Safety
    /// The step's arguments must have been made for the tile.
    unsafe fn reduce(&mut self, step: usize, mut tile: Tile, is_last: bool) -> Result<()> {
        // SAFETY: the arguments were made for the tile, and the pool's buffers hold a block.
        unsafe {
            let args = &self.program.routine.graph.steps[step].args;
            if self.block.cursor(args[0]).contents == Contents::Summed {
                tile.len = tile.len.div_ceil(GROUP);
            }
            let columns = self.columns(args, tile)?;
            let lent = |&column: &Column| match column.lifetime {
                Lifetime::Pooled => Column { lifetime: Lifetime::Block, ..column },
                _ => column,
            };
            let index = self.trees.partition_point(|tree| tree.0 < step);
            let (_, tree, seeds) = &mut self.trees[index];
            tree.push(
                columns[..args.len()].iter().chain(&*seeds).map(lent).collect(),
                tile,
                &mut self.pool,
            )?;
            if is_last {
                self.pool.release(&self.state);
                self.state = tree.finish(tile.rows, &mut self.pool)?;
            }
            self.pool.release(&columns);
        }
        Ok(())
    }

    /// Where the value is, for each point of the tile. The caller releases it.
    ///
    /// # Safety
    /// The value must have been made for the tile.
    #[inline]
    unsafe fn column(&mut self, value: Value, tile: Tile) -> Result<Column> {
        let RowProgram { routine: Routine { graph, is_in_place, .. }, is_per_row, .. } =
            self.program;
        if is_per_row[graph.number(value)] && !matches!(value, Value::Scalar(_)) && tile.len > 1 {
            // SAFETY: the value was made for the tile's rows.
            return unsafe { self.spread(value, tile) };
        }
        let start = self.block.start_of(value);
        let is_lasting = start != self.block.buffer(value) && !is_in_place;
        Ok(Column { start, lifetime: if is_lasting { Lifetime::Lasting } else { Lifetime::Block } })
    }

    /// Copies a value of each row to each point of the tile. The caller releases it.
    ///
    /// # Safety
    /// The value must have been made for the tile.
    #[inline]
    unsafe fn spread(&mut self, value: Value, tile: Tile) -> Result<Column> {
        let (spread, width) = (self.pool.lend()?, self.program.routine.graph.dtype(value).size());
        let (from, to, bytes) =
            (self.block.start_of(value), spread.start.cast_mut(), tile.rows * width);
        // SAFETY: the buffer is free, and has room for the tile.
        unsafe {
            match tile.is_along {
                true => repeat_each(from, to, width, tile.rows, tile.len),
                false => (0..tile.len)
                    .for_each(|at| from.copy_to_nonoverlapping(to.add(at * bytes), bytes)),
            }
        }
        Ok(spread)
    }

    /// [`column`](Self::column) for each of a step's arguments.
    #[inline]
    unsafe fn columns(&mut self, args: &[Value], tile: Tile) -> Result<[Column; MAX_COMPONENTS]> {
        let mut columns =
            [Column { start: std::ptr::null(), lifetime: Lifetime::Block }; MAX_COMPONENTS];
        for (column, &value) in columns.iter_mut().zip(args) {
            // SAFETY: each argument was made for the tile.
            *column = unsafe { self.column(value, tile)? };
        }
        Ok(columns)
    }
}
