//! The values of one block of elements, and the steps that make them.

use smallvec::SmallVec;
use stridewise_kernels::function::Columns;

use super::copy::Stretch;
use super::gather::{check_indices, gather};
use super::schedule::{Chain, Home, Instruction, Link, Schedule};
use super::streaming::{self, Outflow};
use super::vectors::{GROUP, fill};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

/// The most elements that one call of a chain takes.
pub(super) const STRIP: usize = 1024;
/// A shorter call would spend its time outside the vectorised loop.
pub(super) const MIN_STRIP: usize = 64;
/// The most of the uncached operands that should be read, or written, between two calls.
const BURST_BYTES: usize = 2048;
/// The bytes of an operand from which the caches would not keep it anyway.
const UNCACHED_BYTES: usize = 16 << 20;

/// The bytes from one buffer to the next. Large ones must not compete for the same sets of the cache.
pub(super) fn pitch_for(bytes: usize) -> usize {
    const STAGGER: usize = 2112;
    bytes.next_multiple_of(64) + if bytes > STAGGER { STAGGER } else { 0 }
}

/// What all the blocks of a job share.
pub(super) struct Routine<'a> {
    pub graph: &'a Graph,
    scalars: &'a [u64],
    pub schedule: Schedule,
    /// Whether an output is also read, so that nothing may be written before all is computed.
    pub is_in_place: bool,
    /// The most bytes that an element of a value has.
    pub widest: usize,
    /// For each operand, whether it is too large for the caches.
    is_uncached: SmallVec<[bool; 8]>,
}

impl<'a> Routine<'a> {
    pub fn new(
        graph: &'a Graph,
        scalars: &'a [u64],
        space: &IterSpace,
        schedule: Schedule,
    ) -> Self {
        let (outputs, inputs) = space.operands.split_at(graph.outputs.len());
        let mut addresses = Memo::default();
        outputs.iter().for_each(|output| addresses.get_or_insert_with(output.address, |_| ()));
        let is_in_place = inputs.iter().any(|input| addresses.get(&input.address).is_some());
        let is_uncached = |operand: &Operand| {
            let moving = space.sizes.iter().zip(&operand.strides).filter(|axis| *axis.1 != 0);
            moving.map(|axis| axis.0).product::<usize>() * operand.width >= UNCACHED_BYTES
        };
        let is_uncached = space.operands.iter().map(is_uncached).collect();
        let widest = graph.values().map(|value| graph.dtype(value).size()).max().unwrap_or(1);
        Self { graph, scalars, schedule, is_in_place, widest, is_uncached }
    }

    /// The chain that is all of the work, if it can read and write each row of `iteration space` where it lies.
    pub fn direct_chain(&self, space: &IterSpace) -> Option<&Chain> {
        let Self { graph, schedule, .. } = self;
        let (Instruction::Chain(chain), loads) = schedule.instructions.split_last()? else {
            return None;
        };
        let is_direct = loads.iter().all(|load| matches!(load, Instruction::Load(_)))
            && graph.inputs.iter().all(|input| matches!(input, Input::Memory(_)))
            && chain.outputs.len() == graph.outputs.len()
            && space.operands.iter().all(|operand| operand.strides[0] == operand.width as i64);
        (is_direct && !self.is_in_place && !self.is_uncached.contains(&true)).then_some(chain)
    }

    /// Whether memory is worth asking for early, and there is no chain to do so.
    pub fn leaves_reading_ahead_to_folds(&self) -> bool {
        self.schedule.chain_count == 0 && self.is_uncached.contains(&true)
    }

    fn home(&self, value: Value) -> Home {
        self.schedule.homes[self.graph.number(value)]
    }

    fn is_streamed(&self, output: usize) -> bool {
        !self.is_in_place && self.is_uncached[output]
    }
}

/// Where a value's elements are.
#[derive(Clone, Copy)]
pub(super) struct Lane {
    pub start: *const u8,
    /// The bytes of an element, or 0 if every strip is at the start.
    pub pace: usize,
    /// The bytes from one row to the next.
    pub down: isize,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Plain,
    /// All the elements are equal.
    Uniform,
    /// Only the sum of each [group](GROUP) of elements is kept.
    Summed,
}

impl Lane {
    pub fn at(self, row: usize, place: usize) -> *const u8 {
        self.start.wrapping_offset(row as isize * self.down).wrapping_add(place * self.pace)
    }
}

/// What a link takes in one call: `len` places from `start`, in each of `rows` rows from `row`.
/// It starts with a [group](GROUP), and several rows are whole ones.
#[derive(Clone, Copy)]
pub(super) struct Strip {
    pub row: usize,
    pub rows: usize,
    pub start: usize,
    pub len: usize,
}

/// # Safety
/// Each method needs its stretch to lie in the iteration space of a sound job, to be no longer than the block,
/// and to be no other thread's. The values that it reads must have been made for that stretch.
pub(super) struct Block<'a> {
    routine: &'a Routine<'a>,
    scratch: HostBuffer,
    /// The bytes from one buffer to the next.
    pitch: usize,
    /// By value number: its buffer, or a tensor that holds it in one run.
    lanes: Vec<Lane>,
    /// The memory that the next block is likely to read, as far as it has not been asked for.
    ahead: SmallVec<[Lane; 4]>,
    /// The outputs that a chain has written.
    is_stored: SmallVec<[bool; 8]>,
}

impl<'a> Block<'a> {
    /// Room for `len` elements of every value, which lie in at most `rows` rows.
    pub fn new(routine: &'a Routine<'a>, len: usize, rows: usize) -> Result<Self> {
        let Routine { graph, scalars, schedule, .. } = routine;
        let pitch = pitch_for(routine.widest * len);
        let mut block = Self {
            routine,
            scratch: HostBuffer::new(schedule.buffer_count * pitch)?,
            pitch,
            lanes: Vec::with_capacity(graph.value_count()),
            ahead: SmallVec::new(),
            is_stored: smallvec::smallvec![false; graph.outputs.len()],
        };
        for value in graph.values() {
            let (start, width) = (block.buffer(value), graph.dtype(value).size());
            let (pace, len) = match routine.home(value).is_strip {
                true => (0, len.min(STRIP).max(rows)),
                false => (width, len),
            };
            let form = if let Value::Scalar(_) = value { Form::Uniform } else { Form::Plain };
            block.lanes.push(Lane { start, pace, down: 0, form });
            if let Value::Scalar(scalar) = value {
                // SAFETY: a buffer has room for a block of any value.
                unsafe { fill(start, width, scalars[scalar], len) };
            }
        }
        Ok(block)
    }

    pub fn buffer(&self, value: Value) -> *mut u8 {
        let buffer = self.routine.home(value).buffer.unwrap_or(0);
        pointer_to(self.scratch.address()).wrapping_add(buffer * self.pitch)
    }

    pub fn place(&self, value: Value) -> *const u8 {
        self.lanes[self.routine.graph.number(value)].start
    }

    pub fn lane(&mut self, value: Value) -> &mut Lane {
        &mut self.lanes[self.routine.graph.number(value)]
    }

    /// Has every value's rows follow one another.
    pub fn lay_out_rows(&mut self, row_len: usize) {
        self.lanes.iter_mut().for_each(|lane| lane.down = (row_len * lane.pace) as isize);
    }

    /// Comes before each block's instructions.
    pub fn begin(&mut self) {
        self.ahead.clear();
    }

    pub unsafe fn load(&mut self, input: usize, stretch: Stretch<'_>) {
        let (routine, value) = (self.routine, Value::Input(input));
        let (kind, outputs) = (routine.graph.inputs[input], routine.graph.outputs.len());
        let operand = &stretch.space.operands[outputs + input];
        // An input that is stored unchanged may be overwritten by another output first.
        let may_borrow = matches!(kind, Input::Memory(_))
            && !(routine.is_in_place && routine.home(value).output.is_some());
        let place = stretch.one_run(operand).filter(|_| may_borrow).map(pointer_to);
        // SAFETY: the operand is live, and the buffer is this value's alone.
        let collect = || unsafe { stretch.collect(kind, operand, self.buffer(value)) };
        self.lane(value).start = place.unwrap_or_else(collect);
        if matches!(kind, Input::Memory(_))
            && routine.is_uncached[outputs + input]
            && let Some(start) = place.or_else(|| stretch.reversed_rows(operand).map(pointer_to))
        {
            let lane = Lane { start, ..*self.lane(value) };
            self.ahead.push(Lane { start: lane.at(0, stretch.len), ..lane });
        }
    }

    /// Runs a step other than a reduction, outside a chain, on the arguments at `columns`.
    pub unsafe fn call(
        &mut self,
        step: usize,
        columns: Columns,
        stretch: Stretch<'_>,
    ) -> Result<()> {
        let (graph, place) = (self.routine.graph, self.buffer(Value::Step(step)));
        let Step { work, args } = &graph.steps[step];
        // SAFETY: the arguments are ready, and the result's place is apart.
        unsafe {
            match work {
                Work::Call(function) => (function.run)(columns, place, stretch.len),
                Work::Gather => {
                    gather(&columns, &stretch.space.operands[graph.table(args)], place, stretch.len)
                }
                Work::CheckIndex => check_indices(&columns, place, stretch.len)?,
                Work::Reduce(..) => unreachable!("a reducer needs more than a block"),
            }
        }
        Ok(())
    }

    /// Runs a chain over rows of `row_len` points. Memory is read and written a little at a time
    /// between the calls, to overlap with them.
    ///
    /// Several rows must each reach [`MIN_STRIP`], as must one whose values are [summed](Form::Summed).
    /// They may `share_calls` if all that is read outside sequences has them one after another.
    pub unsafe fn run(
        &mut self,
        chain: &Chain,
        stretch: Stretch<'_>,
        row_len: usize,
        share_calls: bool,
    ) {
        let (routine, mut outflows) = (self.routine, SmallVec::<[_; 2]>::new());
        for &(value, output) in &chain.outputs {
            let (operand, mut place) = (&stretch.space.operands[output], self.buffer(value));
            if let Some(run) = stretch.one_run(operand).filter(|_| !routine.is_in_place) {
                match routine.is_streamed(output) {
                    true => outflows.push(Outflow::new(
                        place,
                        pointer_to(run),
                        operand.width,
                        stretch.len,
                    )),
                    false => place = pointer_to(run),
                }
                self.is_stored[output] = true;
            }
            self.lane(value).start = place;
        }
        let (lanes, ahead) = (&self.lanes[..], &mut self.ahead[..]);
        let calls = chain.links.len() * routine.schedule.chain_count;
        let read = ahead.iter().map(|lane| lane.pace).sum();
        let most = match outflows.iter().map(|flow| flow.width).fold(read, usize::max) {
            // A lone sequence keeps no strips in memory.
            0 if matches!(chain.links[..], [Link { sequence: Some(_), .. }]) => stretch.len,
            0 => STRIP,
            width => (BURST_BYTES * calls).div_ceil(width).next_multiple_of(MIN_STRIP).min(STRIP),
        };
        let len = row_len.div_ceil(row_len.div_ceil(most)).next_multiple_of(MIN_STRIP).min(row_len);
        let together = if share_calls { (most / row_len).max(1) } else { 1 };
        let [fetched, stored] =
            [calls, chain.links.len()].map(|calls| (together * len).div_ceil(calls));
        let (rows, mut written) = (stretch.len / row_len, 0);
        // SAFETY: each call's arguments are ready, and its result's place is apart. The outputs are
        // ours to write, and nothing reads them before the block is dropped.
        unsafe {
            for row in (0..rows).step_by(together) {
                for place in (0..row_len).step_by(len) {
                    let end = row_len.min(place + len);
                    // A short last strip overlaps the one before it.
                    let start = place.min(end.saturating_sub(MIN_STRIP) / GROUP * GROUP);
                    let strip =
                        Strip { row, rows: together.min(rows - row), start, len: end - start };
                    for link in &chain.links {
                        for lane in ahead.iter_mut() {
                            let end = lane.at(0, fetched);
                            streaming::prefetch(std::mem::replace(&mut lane.start, end)..end);
                        }
                        written = (row * row_len + place).min(written + stored);
                        outflows.iter_mut().for_each(|flow| flow.advance(written));
                        run_link(chain, link, lanes, strip);
                    }
                }
            }
            outflows.into_iter().for_each(|flow| flow.finish());
        }
    }

    /// Runs the routine's [direct chain](Routine::direct_chain) over all of `iteration space`, in strips that
    /// must fit the block. Finding every operand anew for each row would cost as much as plain
    /// arithmetic does.
    pub unsafe fn run_directly(&mut self, chain: &Chain, space: &IterSpace, strip: usize) {
        let graph = self.routine.graph;
        let values = graph.outputs.iter().copied().chain((0..graph.inputs.len()).map(Value::Input));
        let (row_len, rows) = (space.sizes[0], *space.sizes.get(1).unwrap_or(&1));
        for plane in (0..space.len()).step_by(rows * row_len) {
            let first_row = Stretch::new(space, plane, row_len);
            for (value, operand) in values.clone().zip(&space.operands) {
                let lane = self.lane(value);
                lane.start = pointer_to(first_row.one_run(operand).expect("a run"));
                lane.down = *operand.strides.get(1).unwrap_or(&0) as isize;
            }
            for row in 0..rows {
                for start in (0..row_len).step_by(strip) {
                    let strip = Strip { row, rows: 1, start, len: strip.min(row_len - start) };
                    for link in &chain.links {
                        // SAFETY: every operand has this row, and no output is also read.
                        unsafe { run_link(chain, link, &self.lanes, strip) };
                    }
                }
            }
        }
    }

    /// Writes the values at `place` to an output, unless a chain has done so.
    pub unsafe fn store(&mut self, place: *const u8, output: usize, stretch: Stretch<'_>) {
        if std::mem::take(&mut self.is_stored[output]) {
            return;
        }
        let operand = &stretch.space.operands[output];
        // SAFETY: the output is ours to write. Without in-place work nothing reads it before the
        // block is dropped.
        unsafe {
            match stretch.one_run(operand).map(pointer_to) {
                Some(run) if self.routine.is_streamed(output) => {
                    Outflow::new(place, run, operand.width, stretch.len).finish()
                }
                _ => stretch.scatter(place, operand),
            }
        }
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        streaming::fence();
    }
}

/// # Safety
/// The lanes must have the link's arguments for the strip, and room for its results. Unless it is a
/// sequence, their rows in the strip must follow one another.
#[inline]
unsafe fn run_link(chain: &Chain, link: &Link, lanes: &[Lane], strip: Strip) {
    if let Some(sequence) = link.sequence.as_ref().filter(|sequence| strip.len >= sequence.least())
    {
        // SAFETY: passed on from the caller. The schedule keeps results apart from arguments.
        return unsafe { sequence.run(lanes, strip) };
    }
    let (place, len) =
        (|value: usize| lanes[value].at(strip.row, strip.start), strip.rows * strip.len);
    for call in &chain.calls[link.calls.clone()] {
        // SAFETY: as above.
        unsafe { (call.function.run)(call.args.map(place), place(call.result).cast_mut(), len) };
    }
}

pub(super) fn columns_of<V: Copy>(args: &[V], place: impl Fn(V) -> *const u8) -> Columns {
    std::array::from_fn(|at| args.get(at).map_or(std::ptr::null(), |&arg| place(arg)))
}
