//! The values of one block of elements, and the steps that make them.

use std::mem::MaybeUninit;

use stridewise_kernels::function::Function;

use super::copy::{Stretch, fill, gather};
use super::schedule::Schedule;
use super::streaming;
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::base::memory::{pointer_to, reserve};
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::walk::Operand;

/// Bytes of output from which the caches would not keep it anyway.
const STREAMING_BYTES: usize = 16 << 20;

/// What all the blocks of a job share.
pub(super) struct Routine<'a> {
    pub graph: &'a Graph,
    scalars: &'a [u64],
    pub schedule: Schedule,
    /// Whether an output is also read, so that nothing may be written before all is computed.
    pub is_in_place: bool,
    /// Whether the outputs are written past the caches.
    is_streaming: bool,
}

impl<'a> Routine<'a> {
    /// `written` is the most elements that an output has.
    pub fn new(graph: &'a Graph, scalars: &'a [u64], operands: &[Operand], written: usize) -> Self {
        let (outputs, inputs) = operands.split_at(graph.outputs.len());
        let mut addresses = Memo::default();
        outputs.iter().for_each(|output| addresses.get_or_insert_with(output.address, |_| ()));
        let is_in_place = inputs.iter().any(|input| addresses.get(&input.address).is_some());
        let is_streaming = !is_in_place && written * outputs[0].width >= STREAMING_BYTES;
        Self { graph, scalars, schedule: Schedule::new(graph), is_in_place, is_streaming }
    }
}

/// # Safety
/// Each method needs its stretch to lie in the walk of a sound job, to be no longer than the block,
/// and to be no other thread's. The values that it reads must have been made for that stretch.
pub(super) struct Block<'a> {
    routine: &'a Routine<'a>,
    len: usize,
    scratch: *mut u64,
    _memory: Vec<MaybeUninit<u64>>,
    /// Where each value is: in its buffer, or in a tensor that holds it in one run.
    places: Vec<*const u8>,
}

impl<'a> Block<'a> {
    /// Room for `len` elements of every value.
    pub fn new(routine: &'a Routine<'a>, len: usize) -> Result<Self> {
        let Routine { graph, scalars, schedule, .. } = routine;
        let mut memory = reserve::<MaybeUninit<u64>>(schedule.buffer_count * len)?;
        let places = vec![std::ptr::null(); graph.value_count()];
        let mut block =
            Self { routine, len, scratch: memory.as_mut_ptr().cast(), _memory: memory, places };
        for (scalar, (&word, dtype)) in scalars.iter().zip(&graph.scalars).enumerate() {
            let place = block.claim(Value::Scalar(scalar));
            // SAFETY: a buffer has room for a block of any type.
            unsafe { fill(place, dtype.size(), word, len) };
        }
        Ok(block)
    }

    pub fn buffer(&self, value: Value) -> *mut u8 {
        let Routine { graph, schedule, .. } = self.routine;
        self.scratch.wrapping_add(schedule.buffers[graph.number(value)] * self.len).cast()
    }

    /// The value's buffer, which the caller will fill.
    pub fn claim(&mut self, value: Value) -> *mut u8 {
        self.settle(value, self.buffer(value))
    }

    fn settle(&mut self, value: Value, place: *mut u8) -> *mut u8 {
        self.places[self.routine.graph.number(value)] = place;
        place
    }

    pub fn place(&self, value: Value) -> *const u8 {
        self.places[self.routine.graph.number(value)]
    }

    fn output_of(&self, value: Value) -> Option<usize> {
        self.routine.schedule.outputs[self.routine.graph.number(value)]
    }

    pub unsafe fn load(&mut self, input: usize, stretch: Stretch<'_>) {
        let (graph, value) = (self.routine.graph, Value::Input(input));
        let operand = &stretch.walk.operands[graph.outputs.len() + input];
        // An input that is stored unchanged may be overwritten by another output first.
        let may_borrow = matches!(graph.inputs[input], Input::Memory(_))
            && !(self.routine.is_in_place && self.output_of(value).is_some());
        let place = stretch.one_run(operand).filter(|_| may_borrow).map(pointer_to);
        // SAFETY: the operand is live, and the buffer is this value's alone.
        let collect =
            || unsafe { stretch.collect(graph.inputs[input], operand, self.buffer(value)) };
        self.settle(value, place.unwrap_or_else(collect));
    }

    /// Runs a step other than a fold on the arguments at `columns`. With `may_write_output`, every output that
    /// takes it has an element for each of the stretch's.
    pub unsafe fn call(
        &mut self,
        step: usize,
        columns: &[*const u8],
        stretch: Stretch<'_>,
        may_write_output: bool,
    ) {
        let Routine { graph, is_in_place, is_streaming, .. } = *self.routine;
        let (value, Step { work, args }) = (Value::Step(step), &graph.steps[step]);
        let output =
            self.output_of(value).filter(|_| may_write_output && !is_in_place && !is_streaming);
        let direct = output.and_then(|output| stretch.one_run(&stretch.walk.operands[output]));
        let place = self.settle(value, direct.map_or_else(|| self.buffer(value), pointer_to));
        // SAFETY: the arguments are ready, and the result's place is apart.
        unsafe {
            match work {
                Work::Call(function) => run(function, columns, place, stretch.len),
                Work::Gather => {
                    gather(columns, &stretch.walk.operands[graph.table(args)], place, stretch.len)
                }
                Work::Fold(..) => unreachable!("a fold needs more than a block"),
            }
        }
    }

    pub unsafe fn store(&self, place: *const u8, operand: &Operand, stretch: Stretch<'_>) {
        // SAFETY: the output is ours to write. Without in-place work nothing reads it before the
        // block is dropped.
        unsafe {
            match stretch.one_run(operand).map(pointer_to) {
                Some(run) if run.cast_const() == place => {}
                Some(run) if self.routine.is_streaming => {
                    streaming::copy(place, run, stretch.len * operand.width)
                }
                _ => stretch.scatter(place, operand),
            }
        }
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        streaming::finish();
    }
}

/// # Safety
/// As for [`Function::run`], with a column for each argument.
pub(super) unsafe fn run(function: &Function, columns: &[*const u8], out: *mut u8, len: usize) {
    let columns = std::array::from_fn(|at| columns.get(at).copied().unwrap_or_default());
    // SAFETY: passed on from the caller.
    unsafe { (function.run)(columns, out, len) }
}
