//! Plans a job in as few passes over its memory as a back end allows.
//!
//! Rows that the back end cannot hold are cut into chunks. A chunk's length is a power of two, so
//! it is a subtree of the row's tree, and merging the chunks' states gives the row's own bits.

use rustc_hash::FxHashMap;
use stridewise_kernels::dtype::DType;

use super::extract::Stored;
use super::rows::RowMatrix;
use super::stages::Stage;
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::job::backend::Backend;
use crate::job::cost::Costs;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::map::add_map;
use crate::job::operand::{Buffer, ExtraAxis, Operand};
use crate::job::plan::PlanBuilder;
use crate::job::{Job, Kind};

/// Fewer rows than this, lying side by side, are too narrow for a vector.
const NARROW_ROWS: usize = 32;
/// A chunk shorter than this saves too little to be worth a pass.
const MIN_CHUNK: usize = 4;
/// From this length on, a pass over chunks is quicker than reading a row across memory at once.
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
    let row_layout = Layout::dense(&job.shape_of_rows(), job.axes_by_distance().into_iter().rev())?;
    let (launches, temporaries) = (plan.launches.len(), plan.temporaries.count());
    Passes { backend, job: &job, row_layout, stored: FxHashMap::default(), plan }.add_all()?;
    let Some(slabs) = job.slabs(plan.temporaries.bytes_after(temporaries), backend.costs()) else {
        return Ok(());
    };
    // A temporary that no launch uses takes no memory.
    plan.launches.truncate(launches);
    slabs.into_iter().try_for_each(|slab| add_reduction(backend, slab, plan))
}

type Outputs = Vec<(Value, Operand)>;

struct Passes<'a, B: Backend> {
    backend: &'a B,
    job: &'a Job,
    /// The layout of a temporary with one value for each row.
    row_layout: Layout,
    stored: FxHashMap<Value, Stored>,
    plan: &'a mut PlanBuilder<B::Config>,
}

/// What the first pass of a stage leaves to do.
enum Left {
    /// Everything: the back end found no way to take the stage in one pass.
    All,
    /// To merge the chunks' states, which have this shape, over these axes.
    Merge(Shape, u64),
    Nothing,
}

impl<B: Backend> Passes<'_, B> {
    /// Reduces stage by stage. Outputs are written last, so that every pass reads the old values.
    fn add_all(mut self) -> Result<()> {
        let (job, graph) = (self.job, &self.job.graph);
        let (mut per_row, mut per_point): (Outputs, Outputs) =
            job.outputs().partition(|(_, to)| job.is_per_row(to));
        let of_values = job.late_stages();
        let stages = job.reduction_stages(&of_values);
        for (number, Stage { steps, handed_on }) in (1..).zip(&stages) {
            // The last pass over the rows also writes their points, unless those need its results.
            let is_last = number == stages.len();
            let is_final =
                is_last && per_point.iter().all(|one| of_values[graph.number(one.0)] < number);
            let left = self.add_chunks(steps, if is_final { &per_point } else { &[] })?;
            if is_final && !matches!(left, Left::All) {
                per_point.clear();
            }
            match left {
                Left::All => steps.iter().try_for_each(|&step| self.add_alone(step))?,
                Left::Merge(shape, axes) => {
                    let rows = if is_last { std::mem::take(&mut per_row) } else { Outputs::new() };
                    let states = self.states(handed_on.iter().copied().filter(|_| !is_final));
                    self.add_merge(shape, axes, rows, states)?;
                }
                Left::Nothing => {}
            }
        }
        for (outputs, shape) in [(per_row, job.shape_of_rows()), (per_point, job.shape.clone())] {
            if !outputs.is_empty() {
                let last = Job { shape, kind: Kind::Map, ..job.extract(&outputs, &self.stored) };
                add_map(self.backend, last, self.plan)?;
            }
        }
        Ok(())
    }

    /// Adds a pass that stores each chunk's value of these reduction `steps`, and writes `points`.
    fn add_chunks(&mut self, steps: &[usize], points: &[(Value, Operand)]) -> Result<Left> {
        let job = self.job;
        let unallocated = |value| {
            let width = job.graph.dtype(value).size();
            (value, Operand::new(Buffer::None, width, &Layout::default(), job.shape.len()))
        };
        let states = steps.iter().copied().map(Value::Step).map(unallocated);
        let mut pass =
            job.extract(&Vec::from_iter(states.chain(points.iter().cloned())), &self.stored);
        let (put_off, limit) = pass.split_reduction();
        let matrix = RowMatrix::new(&pass);
        let Some((strategy, chunk)) = self.backend.for_chunks(&pass.graph, &matrix, limit) else {
            return Ok(Left::All);
        };

        let count = matrix.row_len().div_ceil(chunk);
        let (chunk_axis, layout) = pass.layout_of_chunks(count)?;
        let axes = put_off | u64::from(count > 1) << chunk_axis;
        let stored = if axes == 0 { Stored::Whole } else { Stored::Chunks };
        for (&step, output) in steps.iter().zip(&mut pass.operands) {
            *output = self.plan.temporaries.add(output.width, &layout);
            self.stored.insert(Value::Step(step), stored(output.clone()));
            let stride = std::mem::take(&mut output.strides[chunk_axis]);
            output.extra = ExtraAxis::Chunks { last: count - 1, stride };
        }
        let matrix = RowMatrix::new(&pass);
        self.backend.plan_reduce(strategy, pass, matrix, self.plan);
        Ok(if axes == 0 { Left::Nothing } else { Left::Merge(layout.shape, axes) })
    }

    /// Adds the job that merges stored chunks. It writes `outputs`, and `states` for later stages.
    fn add_merge(
        &mut self,
        shape: Shape,
        axes: u64,
        mut outputs: Outputs,
        states: Outputs,
    ) -> Result<()> {
        outputs.extend_from_slice(&states);
        let mut merge = self.job.extract(&outputs, &self.stored);
        merge.operands.iter_mut().for_each(|operand| operand.strides.resize(shape.len(), 0));
        self.keep(states);
        add_reduction(self.backend, Job { kind: Kind::Reduce { axes }, shape, ..merge }, self.plan)
    }

    /// For a graph too large for one pass: writes out the arguments of one reduction, and reduces
    /// those.
    fn add_alone(&mut self, first: usize) -> Result<()> {
        let job = self.job;
        let Step { work: Work::Reduce(reducer, 0), ref args } = job.graph.steps[first] else {
            return Ok(());
        };
        let axes = |is_reduced| {
            (0..job.shape.len()).filter(move |&axis| job.is_reduced(axis) == is_reduced)
        };
        let layout = Layout::dense(&job.shape, axes(false).chain(axes(true)))?;
        let states = self.states(first..first + reducer.components());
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
    fn states(&mut self, steps: impl Iterator<Item = usize>) -> Outputs {
        let (graph, temporaries) = (&self.job.graph, &mut self.plan.temporaries);
        let state = |value| (value, temporaries.add(graph.dtype(value).size(), &self.row_layout));
        steps.map(Value::Step).map(state).collect()
    }

    fn keep(&mut self, states: Outputs) {
        self.stored.extend(states.into_iter().map(|(value, at)| (value, Stored::Whole(at))));
    }
}

impl Job {
    /// The job for a few of its rows at a time, if its passes hand on so many `bytes` that its own
    /// operands are small beside them. Those of a sum over all pairs grow as the square.
    fn slabs(&self, bytes: usize, Costs { slab_bytes, .. }: Costs) -> Option<Vec<Self>> {
        let own = self.operands.iter().map(|operand| self.elements_of(operand) * operand.width);
        let across = (0..self.shape.len()).filter(|&axis| !self.is_reduced(axis));
        let axis = across.max_by_key(|&axis| self.shape[axis])?;
        let size = 1 << (self.shape[axis] / bytes.div_ceil(slab_bytes).max(1)).max(1).ilog2();
        let slab = |start: usize| {
            let mut slab = self.clone();
            slab.shape[axis] = size.min(self.shape[axis] - start);
            slab.operands.iter_mut().for_each(|operand| operand.advance(axis, start));
            slab
        };
        (bytes > own.fold(2 * slab_bytes, usize::saturating_add) && size < self.shape[axis])
            .then(|| (0..self.shape[axis]).step_by(size).map(slab).collect())
    }

    /// Where a row's order runs across memory, the axes after the nearest are better reduced first,
    /// as far as their subtrees are the same for every index of the others. Gives those axes, and
    /// the longest such subtree.
    fn inner_subtrees(&self) -> Option<(u64, usize)> {
        let nearest = self.axes_by_distance()[0];
        let later = (nearest + 1..self.shape.len()).filter(|&axis| self.is_reduced(axis));
        let limit = 1 << later.clone().map(|axis| self.shape[axis].trailing_zeros()).sum::<u32>();
        let is_better = self.is_reduced(nearest) && limit >= MIN_CHUNK && self.is_ordered();
        is_better.then(|| (later.map(|axis| 1 << axis).sum(), limit))
    }

    /// Where reducing all reduced axes at once would read memory badly, puts off some of them to the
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

    /// The states of `count` chunks stand in for the last reduced axis. Gives that axis, and a
    /// layout in which they are as near as the nearest reduced axis is in the dominant operand.
    pub fn layout_of_chunks(&self, count: usize) -> Result<(usize, Layout)> {
        let (chunk_axis, mut shape) = (self.reduced_axes().ilog2() as usize, self.shape_of_rows());
        shape[chunk_axis] = count;
        let mut order = self.axes_by_distance();
        let nearest = order.iter().position(|&axis| self.is_reduced(axis)).unwrap_or(0);
        order.retain(|axis| !self.is_reduced(*axis));
        order.insert(nearest, chunk_axis);
        Ok((chunk_axis, Layout::dense(&shape, order.into_iter().rev())?))
    }
}
