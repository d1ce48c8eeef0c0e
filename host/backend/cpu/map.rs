//! Runs a job without reductions.

use super::interp::block::{Block, Routine, columns_of};
use super::interp::schedule::{Instruction, Schedule};
use super::interp::strip::{MIN_STRIP, STRIP};
use super::memory::copy::PointRange;
use super::threads::{self, TASK_WORK, TASKS_PER_THREAD};
use crate::base::error::Result;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;

/// Elements in a task that is read across its runs. Its cache lines must stay in the cache.
const TRANSPOSED_TASK_LEN: usize = 1 << 15;
/// A task shorter than this is not halved, however many steps it takes.
const MIN_TASK_LEN: usize = 8192;
/// Runs at least this long get blocks of their own, which are then evenly spaced in every operand that
/// is not transposed.
const LONG_RUN: usize = 256;

/// # Safety
/// The iteration space must be that of a [sound](crate::job::Job) job.
pub(super) unsafe fn run(graph: &Graph, scalars: &[u64], space: &IterSpace) -> Result<()> {
    let routine = Routine::new(graph, scalars, space, Schedule::new(graph, |_| false));
    // SAFETY: the job is sound, and no other thread runs any of it.
    unsafe { Mapper { routine, len: space.len() }.divide(space) }
}

struct Mapper<'a> {
    routine: Routine<'a>,
    /// Elements in the whole job.
    len: usize,
}

impl Mapper<'_> {
    /// The axis across which to halve `space`, unless it is small enough.
    fn axis_to_cut(&self, space: &IterSpace) -> Option<usize> {
        let outermost = space.rank() - 1;
        let across = space.operands.iter().find_map(|operand| operand.transposed_axis());
        if let (Some(across), true) = (across, space.len() > TRANSPOSED_TASK_LEN) {
            let other = (1..=outermost).rfind(|&axis| axis != across);
            return other.or(Some(if space.sizes[0] > space.sizes[across] { 0 } else { across }));
        }
        let work = space
            .len()
            .saturating_mul(self.routine.graph.inputs.len() + self.routine.graph.steps.len() + 1);
        let is_worth_it = work > TASK_WORK && space.len() > MIN_TASK_LEN;
        (is_worth_it && space.len() > self.len / (TASKS_PER_THREAD * threads::count()))
            .then_some(outermost)
    }

    /// # Safety
    /// `space` must be all or some of a sound job's, which no other thread is running.
    unsafe fn divide(&self, space: &IterSpace) -> Result<()> {
        let Some(axis) = self.axis_to_cut(space) else {
            // SAFETY: this thread alone has `space`, which is a sound job's.
            return unsafe { self.task(space) };
        };
        let [low, high] = space.halves(axis);
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe { threads::join(|| self.divide(&low), || self.divide(&high)) };
        low.and(high)
    }

    /// # Safety
    /// As for [`divide`](Self::divide).
    unsafe fn task(&self, space: &IterSpace) -> Result<()> {
        let Routine { graph, ref schedule, .. } = self.routine;
        let (len, run_len) = (space.len(), space.sizes[0]);
        let is_by_run = run_len >= LONG_RUN
            && space.operands.iter().all(|operand| operand.transposed_axis().is_none());
        if let Some(chain) = self.routine.direct_chain(space).filter(|_| run_len >= MIN_STRIP) {
            let strip = schedule.block_len().min(run_len).min(STRIP);
            // SAFETY: the chain is direct, and its strips fit the block.
            unsafe { Block::new(&self.routine, strip, 1)?.run_directly(chain, space, strip) };
            return Ok(());
        }
        let block_len = schedule.block_len().min(if is_by_run { run_len } else { len });
        let mut block = Block::new(&self.routine, block_len, 1)?;
        let mut start = 0;
        while start < len {
            let limit = if is_by_run { run_len - start % run_len } else { len - start };
            let range = PointRange::new(space, start, block_len.min(limit));
            // SAFETY: the range lies within the iteration space, and the schedule makes each value
            // in time.
            unsafe {
                block.begin();
                for instruction in &schedule.instructions {
                    match *instruction {
                        Instruction::Chain(ref chain) => block.run(chain, range, range.len, false),
                        Instruction::Load(input) => block.load(input, range),
                        Instruction::Step(step) => {
                            let columns =
                                columns_of(&graph.steps[step].args, |arg| block.start_of(arg));
                            block.call(step, columns, range)?;
                        }
                    }
                }
                for (output, &value) in graph.outputs.iter().enumerate() {
                    block.store(block.start_of(value), output, range);
                }
            }
            start += range.len;
        }
        Ok(())
    }
}
