//! Runs a job without folds.

use super::block::{Block, MIN_STRIP, Routine, STRIP, columns_of};
use super::copy::Stretch;
use super::schedule::{Instruction, Schedule};
use super::{PIECE_WORK, PIECES_PER_THREAD, threads};
use crate::base::error::Result;
use crate::job::graph::Graph;
use crate::job::iter_space::IterSpace;

/// Elements in a piece that is read across its rows. Its cache lines must stay in the cache.
const TRANSPOSED_PIECE_LEN: usize = 1 << 15;
/// A piece shorter than this is not halved, however many steps it takes.
const MIN_PIECE_LEN: usize = 8192;
/// Rows at least this long get blocks of their own, which are then one run in every operand that
/// is not transposed.
const LONG_ROW: usize = 256;

/// # Safety
/// The iteration space must be that of a [sound](crate::job::Job) job.
pub(super) unsafe fn run(graph: &Graph, scalars: &[u64], space: &IterSpace) -> Result<()> {
    let routine = Routine::new(graph, scalars, space, Schedule::new(graph, |_| false));
    // SAFETY: passed on from the caller.
    unsafe { Mapper { routine, len: space.len() }.divide(space) }
}

struct Mapper<'a> {
    routine: Routine<'a>,
    /// Elements in the whole job.
    len: usize,
}

impl Mapper<'_> {
    /// The axis across which to halve `iteration space`, unless it is small enough.
    fn axis_to_cut(&self, space: &IterSpace) -> Option<usize> {
        let outermost = space.rank() - 1;
        let across = space.operands.iter().find_map(|operand| operand.transposed_axis());
        if let (Some(across), true) = (across, space.len() > TRANSPOSED_PIECE_LEN) {
            let other = (1..=outermost).rfind(|&axis| axis != across);
            return other.or(Some(if space.sizes[0] > space.sizes[across] { 0 } else { across }));
        }
        let work = space
            .len()
            .saturating_mul(self.routine.graph.inputs.len() + self.routine.graph.steps.len() + 1);
        let is_worth_it = work > PIECE_WORK && space.len() > MIN_PIECE_LEN;
        (is_worth_it && space.len() > self.len / (PIECES_PER_THREAD * threads::count()))
            .then_some(outermost)
    }

    /// # Safety
    /// `iteration space` must be a part of a sound job's, which no other thread is running.
    unsafe fn divide(&self, space: &IterSpace) -> Result<()> {
        let Some(axis) = self.axis_to_cut(space) else {
            // SAFETY: passed on from the caller.
            return unsafe { self.piece(space) };
        };
        let [low, high] = space.halves(axis);
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe { threads::join(|| self.divide(&low), || self.divide(&high)) };
        low.and(high)
    }

    /// # Safety
    /// As for [`divide`](Self::divide).
    unsafe fn piece(&self, space: &IterSpace) -> Result<()> {
        let Routine { graph, ref schedule, .. } = self.routine;
        let (len, row_len) = (space.len(), space.sizes[0]);
        let is_by_row = row_len >= LONG_ROW
            && space.operands.iter().all(|operand| operand.transposed_axis().is_none());
        if let Some(chain) = self.routine.direct_chain(space).filter(|_| row_len >= MIN_STRIP) {
            let strip = schedule.block_len().min(row_len).min(STRIP);
            // SAFETY: passed on from the caller.
            unsafe { Block::new(&self.routine, strip, 1)?.run_directly(chain, space, strip) };
            return Ok(());
        }
        let block_len = schedule.block_len().min(if is_by_row { row_len } else { len });
        let mut block = Block::new(&self.routine, block_len, 1)?;
        let mut start = 0;
        while start < len {
            let limit = if is_by_row { row_len - start % row_len } else { len - start };
            let stretch = Stretch::new(space, start, block_len.min(limit));
            // SAFETY: the stretch lies within the iteration space, and the schedule makes each value in time.
            unsafe {
                block.begin();
                for instruction in &schedule.instructions {
                    match *instruction {
                        Instruction::Chain(ref chain) => {
                            block.run(chain, stretch, stretch.len, false)
                        }
                        Instruction::Load(input) => block.load(input, stretch),
                        Instruction::Step(step) => {
                            let columns =
                                columns_of(&graph.steps[step].args, |arg| block.place(arg));
                            block.call(step, columns, stretch)?;
                        }
                    }
                }
                for (output, &value) in graph.outputs.iter().enumerate() {
                    block.store(block.place(value), output, stretch);
                }
            }
            start += stretch.len;
        }
        Ok(())
    }
}
