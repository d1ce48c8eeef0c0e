//! Plans a job in as few passes over its memory as a back end allows.
//!
//! Rows that the back end cannot hold are cut into chunks. A chunk's length is a power of two, so
//! it is a subtree of the row's tree, and folding the chunks' states gives the row's own bits.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stridewise_kernels::dtype::DType;

use super::extract::Stored;
use super::rows::RowMatrix;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::job::backend::Backend;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::map::add_map;
use crate::job::operand::{Buffer, ExtraAxis, Operand};
use crate::job::plan::PlanBuilder;
use crate::job::{Job, Kind};

/// Fewer rows than this, lying side by side, are too narrow for a vector.
const NARROW_ROWS: usize = 32;
/// A chunk shorter than this saves too little to be worth a pass.
const MIN_CHUNK: usize = 4;
/// From this length on, that pass is quicker than reading a row across memory at once.
const LONG_CHUNK: usize = 16;
/// Up to this many elements, any order of reading them is quick.
const CACHED_LEN: usize = 1 << 16;

pub(crate) fn add_reduction<B: Backend>(
    backend: &B,
    job: Job,
    plan: &mut PlanBuilder<B::Config>,
) -> Result<()> {
    let is_scattered = job.reduced_axes().count_ones() > 1
        && job.shape.iter().product::<usize>() > CACHED_LEN
        && job.inner_subtrees().is_some_and(|(_, len)| len >= LONG_CHUNK);
    if job.graph.reductions().next().is_some() && !is_scattered {
        let matrix = RowMatrix::new(&job);
        if let Some(strategy) = backend.for_rows(&job.graph, &matrix) {
            backend.plan_reduce(strategy, job, matrix, plan);
            return Ok(());
        }
    }
    Passes { backend, job: &job, stored: FxHashMap::default(), plan }.add_all()
}

type Outputs = Vec<(Value, Operand)>;

struct Passes<'a, B: Backend> {
    backend: &'a B,
    job: &'a Job,
    stored: FxHashMap<usize, Stored>,
    plan: &'a mut PlanBuilder<B::Config>,
}

impl<B: Backend> Passes<'_, B> {
    /// Folds stage by stage. Outputs are written last, so that every pass reads the old values.
    fn add_all(mut self) -> Result<()> {
        let (job, graph) = (self.job, &self.job.graph);
        let outputs = graph.outputs.iter().copied().zip(job.operands.iter().cloned());
        let (mut per_row, mut per_point): (Outputs, Outputs) =
            outputs.partition(|(_, to)| job.is_per_row(to));
        let stages = graph.stages();
        let stage_of = |value| stages[graph.number(value)];
        let last = stages.iter().copied().max().unwrap_or(0);
        for stage in 1..=last {
            let is_due = |&step: &usize| {
                matches!(graph.steps[step].work, Work::Reduce(..))
                    && stage_of(Value::Step(step)) == stage
            };
            let steps: Vec<_> = (0..graph.steps.len()).filter(is_due).collect();
            let may_ride =
                stage == last && per_point.iter().all(|&(value, _)| stage_of(value) < last);
            let (mut no_points, mut no_rows) = (Outputs::new(), Outputs::new());
            let points = if may_ride { &mut per_point } else { &mut no_points };
            let rows = if stage == last { &mut per_row } else { &mut no_rows };
            self.stage(&steps, points, rows, may_ride)?;
        }
        for (outputs, shape) in [(per_row, job.shape_of_rows()), (per_point, job.shape.clone())] {
            if !outputs.is_empty() {
                let last = Job { shape, kind: Kind::Map, ..job.extract(&outputs, &self.stored) };
                add_map(self.backend, last, self.plan)?;
            }
        }
        Ok(())
    }

    /// Adds the folds whose `steps` these are. Takes from `points` and `rows` the outputs that it
    /// writes on the way. `is_final` says that no later pass will go over the rows.
    fn stage(
        &mut self,
        steps: &[usize],
        points: &mut Outputs,
        rows: &mut Outputs,
        is_final: bool,
    ) -> Result<()> {
        let job = self.job;
        let unplaced = |&step: &usize| {
            let width = job.graph.dtype(Value::Step(step)).size();
            (
                Value::Step(step),
                Operand::new(Buffer::None, width, &Layout::default(), job.shape.len()),
            )
        };
        let outputs: Outputs = steps.iter().map(unplaced).chain(points.iter().cloned()).collect();
        let mut pass = job.extract(&outputs, &self.stored);
        let (put_off, limit) = pass.split_reduction();
        let matrix = RowMatrix::new(&pass);
        let Some((strategy, chunk)) = self.backend.for_chunks(&pass.graph, &matrix, limit) else {
            return steps.iter().try_for_each(|&step| self.fold_alone(step));
        };

        // The chunks' states take the place of the pass's last reduced axis.
        let chunk_axis = pass.reduced_axes().ilog2() as usize;
        let mut shape = pass.shape_of_rows();
        let count = matrix.row_len().div_ceil(chunk);
        shape[chunk_axis] = count;
        let mut order = pass.axes_by_distance();
        let nearest = order.iter().position(|&axis| pass.is_reduced(axis)).unwrap_or(0);
        order.retain(|axis| !pass.is_reduced(*axis));
        order.insert(nearest, chunk_axis);
        let layout = Layout::dense(&shape, order.into_iter().rev())?;
        let mut chunks = Vec::new();
        for (&step, output) in steps.iter().zip(&mut pass.operands) {
            *output = self.plan.temporaries.add(output.width, &layout);
            chunks.push((step, output.clone()));
            let stride = std::mem::take(&mut output.strides[chunk_axis]);
            output.extra = ExtraAxis::Chunks { last: shape[chunk_axis] - 1, stride };
        }
        let (matrix, reduced) =
            (RowMatrix::new(&pass), put_off | u64::from(count > 1) << chunk_axis);
        self.backend.plan_reduce(strategy, pass, matrix, self.plan);
        points.clear();
        if reduced == 0 {
            self.stored.extend(chunks.into_iter().map(|(step, at)| (step, Stored::Whole(at))));
            return Ok(());
        }

        self.stored.extend(chunks.into_iter().map(|(step, at)| (step, Stored::Chunks(at))));
        let states = if is_final { Outputs::new() } else { self.states(job.handed_on(steps[0]))? };
        let outputs: Outputs = rows.drain(..).chain(states.iter().cloned()).collect();
        let mut finish = Job {
            shape,
            kind: Kind::Reduce { axes: reduced },
            ..job.extract(&outputs, &self.stored)
        };
        finish
            .operands
            .iter_mut()
            .for_each(|operand| operand.strides.resize(finish.shape.len(), 0));
        self.keep(states);
        add_reduction(self.backend, finish, self.plan)
    }

    /// For a graph too large for one pass: writes out the operands of one fold, and folds those.
    fn fold_alone(&mut self, first: usize) -> Result<()> {
        let job = self.job;
        let Step { work: Work::Reduce(reducer, 0), ref args } = job.graph.steps[first] else {
            return Ok(());
        };
        let axes = |is_reduced| {
            (0..job.shape.len()).filter(move |&axis| job.is_reduced(axis) == is_reduced)
        };
        let layout = Layout::dense(&job.shape, axes(false).chain(axes(true)))?;
        let states = self.states(first..first + reducer.components())?;
        let dtypes: Vec<DType> = args.iter().map(|&arg| job.graph.dtype(arg)).collect();
        let mut operands = Outputs::new();
        for (&arg, dtype) in args.iter().zip(&dtypes) {
            operands.push((arg, self.plan.temporaries.add(dtype.size(), &layout)));
        }
        let step = |at| Step {
            work: Work::Reduce(reducer, at),
            args: (0..args.len()).map(Value::Input).collect(),
        };
        let alone = Job {
            graph: Graph {
                inputs: dtypes.into_iter().map(Input::Memory).collect(),
                steps: (0..reducer.components()).map(step).collect(),
                outputs: (0..reducer.components()).map(Value::Step).collect(),
                ..Graph::default()
            },
            scalars: Vec::new(),
            shape: job.shape.clone(),
            kind: job.kind,
            operands: states.iter().chain(&operands).map(|(_, operand)| operand.clone()).collect(),
        };
        add_map(
            self.backend,
            Job { kind: Kind::Map, ..job.extract(&operands, &self.stored) },
            self.plan,
        )?;
        add_reduction(self.backend, alone, self.plan)?;
        self.keep(states);
        Ok(())
    }

    /// New memory for each step's value in each row.
    fn states(&mut self, steps: impl Iterator<Item = usize>) -> Result<Outputs> {
        let job = self.job;
        let layout = Layout::dense(&job.shape_of_rows(), job.axes_by_distance().into_iter().rev())?;
        let state =
            |value| (value, self.plan.temporaries.add(job.graph.dtype(value).size(), &layout));
        Ok(steps.map(Value::Step).map(state).collect())
    }

    fn keep(&mut self, states: Outputs) {
        let stored =
            states.into_iter().filter_map(|(value, at)| Some((value.step()?, Stored::Whole(at))));
        self.stored.extend(stored);
    }
}

impl Job {
    /// Where a row's order runs across memory, the axes after the nearest are better folded first,
    /// as far as their subtrees are the same for every index of the others. Gives those axes, and
    /// the longest such subtree.
    fn inner_subtrees(&self) -> Option<(u64, usize)> {
        let nearest = self.axes_by_distance()[0];
        let later = (nearest + 1..self.shape.len()).filter(|&axis| self.is_reduced(axis));
        let limit = 1 << later.clone().map(|axis| self.shape[axis].trailing_zeros()).sum::<u32>();
        let is_better = self.is_reduced(nearest) && limit >= MIN_CHUNK && self.is_ordered();
        is_better.then(|| (later.map(|axis| 1 << axis).sum(), limit))
    }

    /// Where folding all reduced axes at once would read memory badly, puts off some of them to the
    /// pass that merges the chunks. Returns those axes, and the longest chunk that keeps the tree.
    fn split_reduction(&mut self) -> (u64, usize) {
        if let Some((inner, limit)) = self.inner_subtrees() {
            let put_off = self.reduced_axes() & !inner;
            self.kind = Kind::Reduce { axes: inner };
            return (put_off, limit);
        }
        let axes = self.axes_by_distance();
        let nearest = axes.iter().find(|&&axis| self.is_reduced(axis));
        let Some(&nearest) = nearest.filter(|_| !self.is_ordered()) else { return (0, usize::MAX) };
        // A few rows side by side, such as colours, become many by interleaving each with itself.
        let side_by_side: usize = axes
            .iter()
            .take_while(|&&axis| axis != nearest)
            .map(|&axis| self.shape[axis])
            .product();
        let ways = NARROW_ROWS.min(1 << (self.shape[nearest].trailing_zeros().max(1) - 1));
        if !(2..NARROW_ROWS).contains(&side_by_side) || ways == 1 {
            return (0, usize::MAX);
        }
        self.shape[nearest] /= ways;
        self.shape.push(ways);
        for Operand { strides, .. } in &mut self.operands {
            strides.push(strides[nearest]);
            strides[nearest] *= ways as i64;
        }
        (1 << (self.shape.len() - 1), usize::MAX)
    }
}

impl Job {
    /// The steps that later passes need from the stage of the fold `step`. All that is the same
    /// along a row is computed with the fold, so that it is not computed again for each element.
    fn handed_on(&self, step: usize) -> impl Iterator<Item = usize> {
        let (graph, stages) = (&self.graph, self.graph.stages());
        let is_per_row =
            graph.per_row(|input| self.is_per_row(&self.operands[graph.outputs.len() + input]));
        let stage = stages[graph.number(Value::Step(step))];
        let is_finished = |value: &Value| {
            stages[graph.number(*value)] == stage && is_per_row[graph.number(*value)]
        };
        let later = (0..graph.steps.len()).filter(|&step| !is_finished(&Value::Step(step)));
        let read = later.flat_map(|step| &graph.steps[step].args).chain(&graph.outputs).copied();
        BTreeSet::from_iter(read.filter(is_finished).filter_map(Value::step)).into_iter()
    }
}
