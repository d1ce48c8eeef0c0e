//! Runs a job without folds.

use smallvec::SmallVec;
use stridewise_kernels::function::MAX_ARITY;

use super::block::{Block, Routine};
use super::copy::Stretch;
use super::schedule::Instruction;
use super::{PIECE_WORK, PIECES_PER_THREAD, threads};
use crate::base::error::Result;
use crate::job::Job;
use crate::job::walk::Walk;

/// Elements in a piece that is read across its rows. Its cache lines must stay in the cache.
const TRANSPOSED_PIECE_LEN: usize = 1 << 15;
/// A piece shorter than this is not halved, however many steps it takes.
const MIN_PIECE_LEN: usize = 8192;
/// Rows at least this long get blocks of their own, which are then one run in every operand.
const LONG_ROW: usize = 256;

/// # Safety
/// The job must be [sound](Job) for the CPU.
pub(super) unsafe fn run(job: Job) -> Result<()> {
    let walk = Walk::new(&job.shape, job.operands);
    let routine = Routine::new(&job.graph, &job.scalars, &walk.operands, walk.len());
    // SAFETY: passed on from the caller.
    unsafe { Mapper { routine, len: walk.len() }.divide(&walk) }
}

struct Mapper<'a> {
    routine: Routine<'a>,
    /// Elements in the whole job.
    len: usize,
}

impl Mapper<'_> {
    /// The axis across which to halve `walk`, unless it is small enough.
    fn axis_to_cut(&self, walk: &Walk) -> Option<usize> {
        let outermost = walk.rank() - 1;
        let across = walk.operands.iter().find_map(|operand| operand.transposed_axis());
        if let (Some(across), true) = (across, walk.len() > TRANSPOSED_PIECE_LEN) {
            let other = (1..=outermost).rfind(|&axis| axis != across);
            return other.or(Some(if walk.sizes[0] > walk.sizes[across] { 0 } else { across }));
        }
        let work = walk.len().saturating_mul(self.routine.schedule.instructions.len() + 1);
        let is_worth_it = work > PIECE_WORK && walk.len() > MIN_PIECE_LEN;
        (is_worth_it && walk.len() > self.len / (PIECES_PER_THREAD * threads::count()))
            .then_some(outermost)
    }

    /// # Safety
    /// `walk` must be a part of a sound job's, which no other thread is running.
    unsafe fn divide(&self, walk: &Walk) -> Result<()> {
        let Some(axis) = self.axis_to_cut(walk) else {
            // SAFETY: passed on from the caller.
            return unsafe { self.piece(walk) };
        };
        let [low, high] = walk.halves(axis);
        // SAFETY: the halves write different elements.
        let (low, high) = unsafe { threads::join(|| self.divide(&low), || self.divide(&high)) };
        low.and(high)
    }

    /// # Safety
    /// As for [`divide`](Self::divide).
    unsafe fn piece(&self, walk: &Walk) -> Result<()> {
        let Routine { graph, ref schedule, .. } = self.routine;
        let (len, row_len) = (walk.len(), walk.sizes[0]);
        let block_len = schedule.block_len().min(len);
        let mut block = Block::new(&self.routine, block_len)?;
        let mut start = 0;
        while start < len {
            let limit = if row_len >= LONG_ROW { row_len - start % row_len } else { len - start };
            let stretch = Stretch { walk, start, len: block_len.min(limit) };
            // SAFETY: the stretch lies within the walk, and the schedule makes each value in time.
            unsafe {
                for &instruction in &schedule.instructions {
                    match instruction {
                        Instruction::Load(input) => block.load(input, stretch),
                        Instruction::Step(step) => {
                            let args = &graph.steps[step].args;
                            let columns: SmallVec<[_; MAX_ARITY]> =
                                args.iter().map(|&arg| block.place(arg)).collect();
                            block.call(step, &columns, stretch, true);
                        }
                    }
                }
                for (&value, operand) in graph.outputs.iter().zip(&walk.operands) {
                    block.store(block.place(value), operand, stretch);
                }
            }
            start += stretch.len;
        }
        Ok(())
    }
}
