//! The one estimate by which work is fused, stored or looked up in a table.

use stridewise_kernels::function::Function;

use super::Job;
use super::graph::Work;

/// How often each entry of a table must be used on average to repay its making.
const MIN_USES: usize = 4;

/// What things cost on one back end, in a unit of its own.
#[derive(Clone, Copy)]
pub(crate) struct Costs {
    /// The cost of a function for one element.
    pub function: fn(&'static Function) -> usize,
    /// The cost of a byte that is read from memory or written to it.
    pub byte: usize,
    /// The cost of one more launch, however small.
    pub launch: usize,
}

impl Costs {
    /// The length of the table from which the job's results are quicker to gather, if they are.
    /// `gather` is what that costs for each element.
    pub fn table_for(&self, job: &Job, gather: usize) -> Option<usize> {
        /// Making a table takes memory, a launch, and all the arithmetic of one thread.
        const LAUNCHES: usize = 4;
        let len: usize = job.shape.iter().product();
        let entries = job.table_len().filter(|entries| len >= MIN_USES * entries)?;
        let steps = job.graph.steps.iter().map(|step| match step.work {
            Work::Call(function) => (self.function)(function),
            _ => 0,
        });
        let saving = steps.sum::<usize>().saturating_sub(gather).saturating_mul(len);
        (saving >= LAUNCHES * self.launch).then_some(entries)
    }
}
