//! Plans a scan in one pass if the back end takes whole rows. Otherwise a reduction gives the chunks'
//! totals, an upsweep makes carries of them, and a downsweep scans each chunk. No block waits for
//! another.

use rustc_hash::FxHashMap;

use super::sweep::Sweep;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, Shape};
use crate::job::backend::Backend;
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::map::add_map;
use crate::job::operand::{ExtraAxis, Operand};
use crate::job::plan::PlanBuilder;
use crate::job::reduce::extract::Stored;
use crate::job::reduce::op::Reducer;
use crate::job::reduce::passes::add_reduction;
use crate::job::reduce::rows::RowMatrix;
use crate::job::{Job, Kind};

/// A kernel numbers chunks in 32 bits.
const MAX_CHUNKS: usize = 1 << 31;

pub(crate) fn add_scan<B: Backend>(
    backend: &B,
    job: Job,
    plan: &mut PlanBuilder<B::Config>,
) -> Result<()> {
    let matrix = RowMatrix::new(&job);
    match backend.for_scan(&job.graph, &matrix) {
        Some((strategy, chunk)) if chunk >= matrix.row_len() => {
            backend.plan_scan(strategy, Sweep::Whole, job, matrix, plan);
            Ok(())
        }
        Some((strategy, chunk)) if matrix.along().len() == 1 => {
            let job = add_carries(backend, over_matrix(job, matrix), chunk, plan)?;
            let matrix = RowMatrix::new(&job);
            backend.plan_scan(strategy, Sweep::Down, job, matrix, plan);
            Ok(())
        }
        _ => add_unfused(backend, &job, plan),
    }
}

/// The job with the axes of its matrix, of which only one may lie along the rows.
fn over_matrix(job: Job, matrix: RowMatrix) -> Job {
    let (mut shape, mut operands) = (matrix.space.sizes, matrix.space.operands);
    shape.reverse();
    operands.iter_mut().for_each(|operand| operand.strides.reverse());
    Job { kind: Kind::Scan { axes: 1 << (shape.len() - 1) }, shape, operands, ..job }
}

/// Adds the passes that make the carries of a job that scans its last axis. Gives the job that reads
/// them.
fn add_carries<B: Backend>(
    backend: &B,
    mut job: Job,
    chunk: usize,
    plan: &mut PlanBuilder<B::Config>,
) -> Result<Job> {
    // Nothing needs the total of the last chunk, which alone may be short.
    let axis = job.shape.len() - 1;
    let (len, count) = (job.shape[axis], (job.shape[axis] - 1) / chunk);
    ensure!(count < MAX_CHUNKS, Limit, "a row of {len} elements is too long to scan");
    let (_, layout) = job.layout_of_chunks(count)?;
    let mut totals = Vec::new();
    for (step, reducer) in job.graph.scans() {
        for value in (step..step + reducer.components()).map(Value::Step) {
            totals.push((value, plan.temporaries.add(job.graph.dtype(value).size(), &layout)));
        }
    }
    add_reduction(backend, totals_of_chunks(&job, &totals, count, chunk), plan)?;

    let mut states = totals.iter().map(|(_, operand)| operand.clone());
    for (_, reducer) in job.graph.scans() {
        let state = Vec::from_iter(states.by_ref().take(reducer.components()));
        add_upsweep(backend, alone(reducer, &layout.shape, job.kind, &state, &state), plan);
    }
    for (value, mut carries) in totals {
        let stride = std::mem::take(&mut carries.strides[axis]);
        carries.extra = ExtraAxis::Chunks { last: count - 1, stride };
        job.graph.inputs.push(Input::Memory(job.graph.dtype(value)));
        job.operands.push(carries);
    }
    Ok(job)
}

/// The job that reduces each of a row's first `count` chunks, where `job` would scan them.
fn totals_of_chunks(job: &Job, totals: &[(Value, Operand)], count: usize, chunk: usize) -> Job {
    let (mut job, axis) = (job.extract(totals, &FxHashMap::default()), job.shape.len() - 1);
    for Step { work, .. } in &mut job.graph.steps {
        if let Work::Scan(reducer, component) = *work {
            *work = Work::Reduce(reducer, component);
        }
    }
    job.shape[axis] = count;
    job.shape.push(chunk);
    let (outputs, inputs) = job.operands.split_at_mut(totals.len());
    outputs.iter_mut().for_each(|output| output.strides.push(0));
    for Operand { strides, .. } in inputs {
        strides.push(strides[axis]);
        strides[axis] = strides[axis].wrapping_mul(chunk as i64);
    }
    Job { kind: Kind::Reduce { axes: 2 << axis }, ..job }
}

/// Sweeps up the last axis of a job in place. Each further pass takes the last elements of the chunks
/// of the one before.
fn add_upsweep<B: Backend>(backend: &B, mut job: Job, plan: &mut PlanBuilder<B::Config>) {
    let axis = job.shape.len() - 1;
    while job.shape[axis] > 1 {
        let matrix = RowMatrix::new(&job);
        let (strategy, chunk) = backend.for_scan(&job.graph, &matrix).expect("a lone scan fits");
        backend.plan_scan(strategy, Sweep::Up, job.clone(), matrix, plan);
        job.shape[axis] /= chunk;
        for operand in &mut job.operands {
            operand.advance(axis, chunk - 1);
            operand.strides[axis] *= chunk as i64;
        }
    }
}

/// For a graph too large for one pass, or long rows that are not evenly spaced: writes out the
/// arguments of each scan, and scans those in place. A map then runs the steps that follow.
fn add_unfused<B: Backend>(
    backend: &B,
    job: &Job,
    plan: &mut PlanBuilder<B::Config>,
) -> Result<()> {
    let (graph, layout) = (&job.graph, Layout::row_major(&job.shape)?);
    let mut stored = FxHashMap::default();
    for (step, reducer) in graph.scans() {
        let values = (step..step + reducer.components()).map(Value::Step);
        let temporary = |value| plan.temporaries.add(graph.dtype(value).size(), &layout);
        let state = Vec::from_iter(values.clone().map(temporary));
        let args = Vec::from_iter(graph.steps[step].args.iter().copied().zip(state.clone()));
        add_map(backend, Job { kind: Kind::Map, ..job.extract(&args, &stored) }, plan)?;
        let scan = alone(reducer, &job.shape, job.kind, &state[..args.len()], &state);
        add_scan(backend, scan, plan)?;
        stored.extend(values.zip(state.into_iter().map(Stored::Whole)));
    }
    let outputs = Vec::from_iter(job.outputs());
    add_map(backend, Job { kind: Kind::Map, ..job.extract(&outputs, &stored) }, plan)
}

/// The job that only scans `args` into `state`.
fn alone(reducer: Reducer, shape: &Shape, kind: Kind, args: &[Operand], state: &[Operand]) -> Job {
    let step = |component| Step {
        work: Work::Scan(reducer, component),
        args: (0..args.len()).map(Value::Input).collect(),
    };
    let graph = Graph {
        inputs: (0..args.len()).map(|at| Input::Memory(reducer.dtype_of(at))).collect(),
        steps: (0..state.len()).map(step).collect(),
        outputs: (0..state.len()).map(Value::Step).collect(),
        ..Graph::default()
    };
    Job { kind, graph, scalars: Vec::new(), shape: shape.clone(), operands: [state, args].concat() }
}
