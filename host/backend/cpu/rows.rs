//! Runs one block of a job with folds.
//!
//! A value that is the same all along a row is made once for each row, and spread over the block
//! where a step needs it beside others.

use smallvec::SmallVec;

use super::block::{Block, Form, MIN_STRIP, Routine, columns_of};
use super::copy::Stretch;
use super::schedule::{Chain, Instruction, Schedule};
use super::tree::{Column, Patch, Pool, Tenure, Tree};
use super::vectors::{GROUP, fill, repeat_each};
use crate::base::element::Scalar;
use crate::base::error::Result;
use crate::job::graph::{Graph, Step, Value, Work};
use crate::job::reduce::op::{MAX_COMPONENTS, State};
use crate::job::reduce::rows::RowMatrix;

/// The length from which a row is worth calls of its own.
const LONG_ROW: usize = 256;

/// What all the blocks of a job with folds share.
pub(super) struct RowProgram<'a> {
    pub routine: Routine<'a>,
    /// Both by value number.
    stages: Vec<usize>,
    is_per_row: Vec<bool>,
    /// The inputs that several rows have in common, and that only chains read.
    weights: SmallVec<[Value; 2]>,
    /// Whether one call can take several rows: only sequences read weights and the values of rows.
    shares_calls: bool,
}

impl<'a> RowProgram<'a> {
    pub fn new(graph: &'a Graph, scalars: &'a [u64], matrix: &RowMatrix) -> Self {
        let inputs = &matrix.space.operands[graph.outputs.len()..];
        let is_per_row = graph.per_row(|input| matrix.is_per_row(&inputs[input]));
        let unchained = graph.steps.iter().filter(|step| !matches!(step.work, Work::Call(_)));
        let read_whole = unchained.flat_map(|step| &step.args).chain(&graph.outputs);
        let is_weight = |&input: &usize| {
            matrix.rows() > 1
                && !is_per_row[input]
                && inputs[input].strides[matrix.across()].iter().all(|&stride| stride == 0)
                && read_whole.clone().all(|&value| value != Value::Input(input))
        };
        let weights: SmallVec<_> = (0..inputs.len()).filter(is_weight).map(Value::Input).collect();
        let schedule = Schedule::new(graph, |value| is_per_row[graph.number(value)]);
        let is_of_rows = |value| match value {
            Value::Scalar(_) => false,
            _ => is_per_row[graph.number(value)] || weights.contains(&value),
        };
        let is_of_rows: Vec<_> = graph.values().map(is_of_rows).collect();
        let shares_calls = !schedule.args_of_loops().any(|arg| is_of_rows[arg]);
        Self {
            routine: Routine::new(graph, scalars, &matrix.space, schedule),
            stages: graph.stages().into_vec(),
            weights,
            is_per_row,
            shares_calls,
        }
    }

    /// Whether chains take a block row by row. That spares them a copy of each weight, and of each
    /// row's values, at every point.
    fn is_by_row(&self, Patch { rows, len, is_along }: Patch) -> bool {
        len >= MIN_STRIP && (rows == 1 || is_along && (self.shares_calls || len >= LONG_ROW))
    }
}

pub(super) struct Worker<'a> {
    program: &'a RowProgram<'a>,
    matrix: &'a RowMatrix,
    block: Block<'a>,
    pool: Pool,
    /// For each fold, its first step, its tree and a block of each of its seeds.
    trees: Vec<(usize, Tree, State<Column>)>,
    /// What the latest fold gave.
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
                Ok(Column { start, tenure: Tenure::Lasting })
            };
            let seeds =
                reducer.seeds(graph.steps[step].args.len()).map(block_of).collect::<Result<_>>()?;
            trees.push((
                step,
                Tree::new(reducer, program.routine.leaves_reading_ahead_to_folds()),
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

    /// Runs one block. What comes after a reduction waits for the chunk's last.
    ///
    /// # Safety
    /// The stretches must be the patch's points and its rows, and meet the conditions of [`Block`].
    pub unsafe fn run(
        &mut self,
        patch: Patch,
        [points, rows]: [Stretch<'_>; 2],
        is_last: bool,
    ) -> Result<()> {
        let RowProgram {
            routine: Routine { graph, schedule, .. },
            stages,
            is_per_row,
            weights,
            ..
        } = self.program;
        let is_due = |value| is_last || stages[graph.number(value)] == 0;
        let is_by_row = self.program.is_by_row(patch);
        let stretch_of = |value| match value {
            _ if is_per_row[graph.number(value)] => rows,
            _ if is_by_row && weights.contains(&value) => points.first(patch.len),
            _ => points,
        };
        // SAFETY: passed on from the caller. The schedule makes each value in time.
        unsafe {
            self.block.begin();
            for instruction in &schedule.instructions {
                let step = match *instruction {
                    Instruction::Chain(ref chain) => {
                        self.chain(chain, patch, points)?;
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
                    Work::Call(_) | Work::Gather | Work::CheckIndex if !is_due(value) => {}
                    Work::Call(_) | Work::Gather | Work::CheckIndex
                        if is_per_row[graph.number(value)] =>
                    {
                        let starts = columns_of(args, |arg| self.block.place(arg));
                        self.block.call(step, starts, rows)?;
                    }
                    Work::Call(_) | Work::Gather | Work::CheckIndex => {
                        let columns = self.columns(args, patch)?;
                        self.block.call(
                            step,
                            columns_of(&columns, |column| column.start),
                            points,
                        )?;
                        self.pool.release(&columns);
                    }
                    Work::Reduce(reducer, component) => {
                        if component == 0 {
                            self.fold(step, patch, is_last)?;
                        }
                        if is_last {
                            let bytes = patch.rows * reducer.dtype_of(component).size();
                            self.state[component].start.copy_to(self.block.buffer(value), bytes);
                        }
                    }
                }
            }
            for (output, &value) in graph.outputs.iter().enumerate() {
                if !self.matrix.is_per_row(&self.matrix.space.operands[output]) {
                    let column = self.column(value, patch)?;
                    self.block.store(column.start, output, points);
                    self.pool.release(&[column]);
                } else if is_last {
                    self.block.store(self.block.place(value), output, rows);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The chain's arguments must have been made for the patch, whose points these are.
    unsafe fn chain(&mut self, chain: &Chain, patch: Patch, points: Stretch<'_>) -> Result<()> {
        let is_by_row = self.program.is_by_row(patch);
        let row_len = if is_by_row { patch.len } else { points.len };
        self.block.lay_out_rows(row_len);
        self.program.weights.iter().for_each(|&value| self.block.lane(value).down = 0);
        let has_groups = patch.is_along && (is_by_row || patch.len.is_multiple_of(GROUP));
        let form = if has_groups && points.len >= MIN_STRIP { Form::Summed } else { Form::Plain };
        for &value in &chain.summed {
            let lane = self.block.lane(value);
            lane.form = form;
            if form == Form::Summed {
                lane.down = (row_len.div_ceil(GROUP) * lane.pace) as isize;
            }
        }
        let (mut replaced, mut spreads) = (SmallVec::<[_; 4]>::new(), SmallVec::<[_; 2]>::new());
        // SAFETY: passed on from the caller.
        unsafe {
            for &(value, reach) in &chain.per_row {
                // All the strips of one row have the same values of that row.
                let len = if is_by_row { patch.len.min(reach) } else { patch.len };
                let spread = self.spread(value, Patch { len, ..patch })?;
                let lane = self.block.lane(value);
                replaced.push((value, *lane));
                lane.start = spread.start;
                if is_by_row {
                    (lane.down, lane.pace, lane.form) =
                        ((len * lane.pace) as isize, 0, Form::Uniform);
                }
                spreads.push(spread);
            }
            self.block.run(chain, points, row_len, self.program.shares_calls);
        }
        replaced.iter().for_each(|&(value, lane)| *self.block.lane(value) = lane);
        self.pool.release(&spreads);
        Ok(())
    }

    /// # Safety
    /// The step's arguments must have been made for the patch.
    unsafe fn fold(&mut self, step: usize, mut patch: Patch, is_last: bool) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            let args = &self.program.routine.graph.steps[step].args;
            if self.block.lane(args[0]).form == Form::Summed {
                patch.len = patch.len.div_ceil(GROUP);
            }
            let columns = self.columns(args, patch)?;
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

    /// Where the value is, for each point of the patch. The caller releases it.
    ///
    /// # Safety
    /// It must have been made for the patch.
    #[inline]
    unsafe fn column(&mut self, value: Value, patch: Patch) -> Result<Column> {
        let RowProgram { routine: Routine { graph, is_in_place, .. }, is_per_row, .. } =
            self.program;
        if is_per_row[graph.number(value)] && !matches!(value, Value::Scalar(_)) && patch.len > 1 {
            // SAFETY: passed on from the caller.
            return unsafe { self.spread(value, patch) };
        }
        let start = self.block.place(value);
        let is_lasting = start != self.block.buffer(value) && !is_in_place;
        Ok(Column { start, tenure: if is_lasting { Tenure::Lasting } else { Tenure::Block } })
    }

    /// Copies a value of each row to each point of the patch. The caller releases it.
    ///
    /// # Safety
    /// It must have been made for the patch.
    #[inline]
    unsafe fn spread(&mut self, value: Value, patch: Patch) -> Result<Column> {
        let (spread, width) = (self.pool.lend()?, self.program.routine.graph.dtype(value).size());
        let (from, to, bytes) =
            (self.block.place(value), spread.start.cast_mut(), patch.rows * width);
        // SAFETY: the buffer is free, and has room for the patch.
        unsafe {
            match patch.is_along {
                true => repeat_each(from, to, width, patch.rows, patch.len),
                false => (0..patch.len)
                    .for_each(|at| from.copy_to_nonoverlapping(to.add(at * bytes), bytes)),
            }
        }
        Ok(spread)
    }

    /// [`column`](Self::column) for each of a step's arguments.
    #[inline]
    unsafe fn columns(&mut self, args: &[Value], patch: Patch) -> Result<[Column; MAX_COMPONENTS]> {
        let mut columns =
            [Column { start: std::ptr::null(), tenure: Tenure::Block }; MAX_COMPONENTS];
        for (column, &value) in columns.iter_mut().zip(args) {
            // SAFETY: passed on from the caller.
            *column = unsafe { self.column(value, patch)? };
        }
        Ok(columns)
    }
}
