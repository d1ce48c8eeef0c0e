//! Cuts a job that is too large for one kernel into several, joined by temporaries.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;
use stridewise_kernels::cast::cast;

use super::properties::MAX_PARAMS;
use super::tuning::{MAX_KERNEL_STEPS, MAX_OPERANDS, MAX_SCALARS};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::job::Job;
use crate::job::graph::{Graph, Step, Value, Work};
use crate::job::iter_space::IterSpace;
use crate::job::plan::Temporaries;
use crate::job::reduce::extract::Stored;

pub(super) fn fits(rank: usize, steps: usize, operands: usize, scalars: usize) -> bool {
    // A kernel has up to 12 counts of its own, one more in a batch, and a divisor for each axis. An
    // operand has an address, three settings and its strides, and a scalar may come with its inverse.
    let params = 13 + 3 * rank + operands * (4 + rank) + 2 * scalars;
    steps <= MAX_KERNEL_STEPS
        && operands <= MAX_OPERANDS
        && scalars <= MAX_SCALARS
        && params <= MAX_PARAMS
}

pub(super) fn fits_one_kernel(graph: &Graph, space: &IterSpace) -> bool {
    fits(space.rank(), graph.steps.len(), space.operands.len(), graph.scalars.len())
}

/// Jobs that each fit one kernel, and that together do what `job` does. The real
/// outputs are written last, from temporaries, so that no later kernel reads a new value.
pub(super) fn into_kernels(mut job: Job, temporaries: &mut Temporaries) -> Result<Vec<Job>> {
    for index in 0..job.graph.outputs.len() {
        if let input @ Value::Input(_) = job.graph.outputs[index] {
            let dtype = job.graph.dtype(input);
            job.graph.outputs[index] = Value::Step(job.graph.steps.len());
            job.graph
                .steps
                .push(Step { work: Work::Call(cast(dtype, dtype)), args: smallvec![input] });
        }
    }
    let (graph, last_uses) = (&job.graph, job.graph.last_uses());
    let last_use = |value| last_uses[graph.number(value)];
    let layout = Layout::dense(&job.shape, (0..job.shape.len()).rev())?;
    let (mut stored, mut jobs) = (FxHashMap::default(), Vec::new());
    let mut start = 0;
    while start < graph.steps.len() {
        let end = segment_end(&job, start, last_use);
        let mut outputs = Vec::new();
        for value in (start..end).map(Value::Step).filter(|&value| last_use(value) >= end) {
            outputs.push((value, temporaries.add(graph.dtype(value).size(), &layout)));
        }
        if !outputs.is_empty() {
            jobs.push(job.extract(&outputs, &stored));
        }
        stored.extend(outputs.into_iter().map(|(value, at)| (value, Stored::Whole(at))));
        start = end;
    }
    jobs.extend(job.outputs().map(|output| job.extract(&[output], &stored)));
    Ok(jobs)
}

/// The end of the longest run of steps from `start` that fits. One step always does.
fn segment_end(job: &Job, start: usize, last_use: impl Fn(Value) -> usize) -> usize {
    let (mut read, mut alive) = (FxHashSet::default(), FxHashSet::default());
    let mut scalars = 0;
    for (index, step) in job.graph.steps.iter().enumerate().skip(start) {
        for &arg in &step.args {
            match arg {
                Value::Scalar(_) => scalars += 1,
                Value::Step(other) if other >= start && last_use(arg) == index => {
                    _ = alive.remove(&arg)
                }
                Value::Step(other) if other >= start => {}
                _ => _ = read.insert(arg),
            }
        }
        alive.insert(Value::Step(index));
        if !fits(job.shape.len(), index + 1 - start, read.len() + alive.len(), scalars) {
            return index;
        }
    }
    job.graph.steps.len()
}
