//! The CPU back end. It runs each step over a block that stays in a core's own cache, and spreads
//! pieces of the walk over `rayon`'s threads.

mod copy;
mod schedule;
mod streaming;
mod threads;

use std::mem::MaybeUninit;

use stridewise_kernels::function::Columns;

use self::copy::{Rows, fill};
use self::schedule::{Instruction, Schedule};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::base::memory::{pointer_to, reserve};
use crate::job::Job;
use crate::job::graph::{Graph, Input, Value};
use crate::job::walk::Walk;

/// Elements times steps below which a piece is not worth another thread's waking.
const PIECE_WORK: usize = 1 << 18;
/// Enough pieces to even out the threads' loads. More would only cost their setting up.
const PIECES_PER_THREAD: usize = 16;
/// Elements in a piece that is read across its rows. Its cache lines must stay in the cache.
const TRANSPOSED_PIECE_LEN: usize = 1 << 15;
/// A piece shorter than this is not halved, however many steps it takes.
const MIN_PIECE_LEN: usize = 8192;
/// Rows at least this long get blocks of their own, which are then one run in every operand.
const LONG_ROW: usize = 256;
/// Bytes of output from which the caches would not keep it anyway.
const STREAMING_BYTES: usize = 16 << 20;
const MAX_BLOCK_LEN: usize = 4096;
const MIN_BLOCK_LEN: usize = 16;
/// Words of scratch memory above which blocks get shorter.
const SCRATCH_WORDS: usize = 1 << 15;

/// # Safety
/// The job must be [sound](Job) for the CPU.
pub(crate) unsafe fn run(job: Job) -> Result<()> {
    let (outputs, inputs) = job.walk.operands.split_at(job.graph.outputs.len());
    let mut written = Memo::default();
    outputs.iter().for_each(|output| written.get_or_insert_with(output.address, |_| ()));
    let is_in_place = inputs.iter().any(|input| written.get(&input.address).is_some());
    let runner = Runner {
        schedule: Schedule::new(&job.graph),
        graph: &job.graph,
        scalars: &job.scalars,
        len: job.walk.len(),
        is_in_place,
        is_streaming: !is_in_place && job.walk.len() * outputs[0].width >= STREAMING_BYTES,
    };
    // SAFETY: passed on from the caller.
    unsafe { runner.divide(&job.walk) }
}

struct Runner<'a> {
    graph: &'a Graph,
    scalars: &'a [u64],
    schedule: Schedule,
    /// Elements in the whole job.
    len: usize,
    /// Whether an output is also read, so that nothing may be written before all is computed.
    is_in_place: bool,
    /// Whether the outputs are written past the caches.
    is_streaming: bool,
}

impl Runner<'_> {
    /// The axis across which to halve `walk`, unless it is small enough.
    fn axis_to_cut(&self, walk: &Walk) -> Option<usize> {
        let outermost = walk.rank() - 1;
        let across = walk.operands.iter().find_map(|operand| operand.transposed_axis());
        if let (Some(across), true) = (across, walk.len() > TRANSPOSED_PIECE_LEN) {
            let other = (1..=outermost).rfind(|&axis| axis != across);
            return other.or(Some(if walk.sizes[0] > walk.sizes[across] { 0 } else { across }));
        }
        let work = walk.len().saturating_mul(self.schedule.instructions.len() + 1);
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
        let (len, row_len) = (walk.len(), walk.sizes[0]);
        let buffers = self.schedule.buffer_count;
        let block_len = (SCRATCH_WORDS / buffers).clamp(MIN_BLOCK_LEN, MAX_BLOCK_LEN).min(len);
        let mut scratch = reserve::<MaybeUninit<u64>>(buffers * block_len)?;
        let scratch = scratch.as_mut_ptr();
        let buffer = |value| {
            scratch
                .wrapping_add(self.schedule.buffers[self.graph.number(value)] * block_len)
                .cast::<u8>()
        };
        // Where each value's block is: in its buffer, or in a tensor that holds it in one run.
        let mut places = vec![std::ptr::null::<u8>(); self.graph.value_count()];
        for (scalar, (&word, dtype)) in self.scalars.iter().zip(&self.graph.scalars).enumerate() {
            let place = buffer(Value::Scalar(scalar));
            // SAFETY: a buffer has room for a block of any type.
            unsafe { fill(place, dtype.size(), word, block_len) };
            places[self.graph.number(Value::Scalar(scalar))] = place;
        }
        let mut start = 0;
        while start < len {
            let limit = if row_len >= LONG_ROW { row_len - start % row_len } else { len - start };
            let rows = Rows { walk, start, len: block_len.min(limit) };
            // SAFETY: the block lies within the walk.
            unsafe { self.block(rows, &mut places, buffer) };
            start += rows.len;
        }
        streaming::finish();
        Ok(())
    }

    /// # Safety
    /// The rows must lie in such a walk, and `buffer` must give room for as many of each value.
    unsafe fn block(
        &self,
        rows: Rows<'_>,
        places: &mut [*const u8],
        buffer: impl Fn(Value) -> *mut u8,
    ) {
        let graph = self.graph;
        let (outputs, inputs) = rows.walk.operands.split_at(graph.outputs.len());
        for &instruction in &self.schedule.instructions {
            let (value, place) = match instruction {
                Instruction::Load(input) => {
                    let (value, origin, operand) =
                        (Value::Input(input), graph.inputs[input], &inputs[input]);
                    // An input that is stored unchanged may be overwritten by another output first.
                    let may_borrow = matches!(origin, Input::Memory(_))
                        && !(self.is_in_place
                            && self.schedule.outputs[graph.number(value)].is_some());
                    let place = rows.one_run(operand).filter(|_| may_borrow).map(pointer_to);
                    // SAFETY: the operand is live, and the buffer is this value's alone.
                    let gather = || unsafe { rows.gather(origin, operand, buffer(value)) };
                    (value, place.unwrap_or_else(gather))
                }
                Instruction::Call(step) => {
                    let (value, step) = (Value::Step(step), &graph.steps[step]);
                    let output = self.schedule.outputs[graph.number(value)];
                    let direct = output
                        .filter(|_| !self.is_in_place && !self.is_streaming)
                        .and_then(|at| rows.one_run(&outputs[at]));
                    let place = direct.map_or_else(|| buffer(value), pointer_to);
                    let mut columns: Columns = [std::ptr::null(); _];
                    for (column, &arg) in columns.iter_mut().zip(&step.args) {
                        *column = places[graph.number(arg)];
                    }
                    // SAFETY: the arguments' blocks are ready, and the result's place is apart.
                    unsafe { (step.function.run)(columns, place, rows.len) };
                    (value, place)
                }
            };
            places[graph.number(value)] = place;
        }
        for (&value, operand) in graph.outputs.iter().zip(outputs) {
            let place = places[graph.number(value)];
            // SAFETY: the value's block is ready, and the output is ours to write. Without
            // in-place work nothing reads it before the piece ends.
            unsafe {
                match rows.one_run(operand).map(pointer_to) {
                    Some(run) if run.cast_const() == place => {}
                    Some(run) if self.is_streaming => {
                        streaming::copy(place, run, rows.len * operand.width)
                    }
                    _ => rows.scatter(place, operand),
                }
            }
        }
    }
}
