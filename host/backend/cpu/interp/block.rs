//! The values of one block of elements, and the steps that make them.

use smallvec::SmallVec;
use stridewise_kernels::function::Columns;

use super::gather::{check_indices, gather};
use super::schedule::{Allocation, Chain, Instruction, Link, Schedule};
use super::strip::{Contents, Cursor, MIN_STRIP, STRIP, Strip};
use crate::backend::cpu::cost::is_slow;
use crate::backend::cpu::memory::copy::PointRange;
use crate::backend::cpu::memory::nontemporal::{self, NonTemporalCopy};
use crate::backend::cpu::simd::{GROUP, fill};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::base::memory::{HostBuffer, pointer_to};
use crate::job::graph::{Graph, Input, Step, Value, Work};
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;

/// The most bytes of uncached operands that should be read, or written, between two calls.
const TRANSFER_BYTES: usize = 2048;
/// The bytes of an operand from which the caches would not keep it anyway.
const UNCACHED_BYTES: usize = 16 << 20;

/// The bytes from one buffer to the next. Large ones must not compete for the same sets of the cache.
pub(crate) fn pitch_for(bytes: usize) -> usize {
    const STAGGER: usize = 2112;
    bytes.next_multiple_of(64) + if bytes > STAGGER { STAGGER } else { 0 }
}

/// What all the blocks of a job share.
pub(crate) struct Routine<'a> {
    pub graph: &'a Graph,
    scalars: &'a [u64],
    pub schedule: Schedule,
    /// Whether an output is also read, so that nothing may be written before all is computed.
    pub is_in_place: bool,
    /// The most bytes that an element of a value has.
    pub widest: usize,
    /// For each operand, whether it is too large for the caches, and so worth moving with care.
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
        // One slow loop reads and writes evenly, and the processor's own prefetching keeps up with it.
        let hides_memory = matches!(graph.steps[..], [Step { work: Work::Call(function), .. }] if is_slow(function));
        let is_uncached = |operand: &Operand| {
            let moving = space.sizes.iter().zip(&operand.strides).filter(|axis| *axis.1 != 0);
            let bytes = moving.map(|axis| axis.0).product::<usize>() * operand.width;
            bytes >= UNCACHED_BYTES && !hides_memory
        };
        let is_uncached = space.operands.iter().map(is_uncached).collect();
        let widest = graph.values().map(|value| graph.dtype(value).size()).max().unwrap_or(1);
        Self { graph, scalars, schedule, is_in_place, widest, is_uncached }
    }

    /// The chain that is all of the work, if it can read and write each run of `space` where it lies.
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
    pub fn leaves_reading_ahead_to_sums(&self) -> bool {
        self.schedule.chain_count == 0 && self.is_uncached.contains(&true)
    }

    fn allocation(&self, value: Value) -> Allocation {
        self.schedule.allocations[self.graph.number(value)]
    }

    fn is_non_temporal(&self, output: usize) -> bool {
        !self.is_in_place && self.is_uncached[output]
    }
}

/// The buffers of one thread.
///
/// # Safety
/// Each unsafe method takes a range of points, and needs three things:
///
/// 1. The range lies in the iteration space of a sound job, and no other thread has any of it.
/// 2. It is no longer than the block.
/// 3. The values that the method reads have been made for that range, and their cursors show where.
pub(crate) struct Block<'a> {
    routine: &'a Routine<'a>,
    scratch: HostBuffer,
    /// The bytes from one buffer to the next.
    pitch: usize,
    /// By value number: its buffer, or a tensor that holds it densely.
    cursors: Vec<Cursor>,
    /// The memory that the next block is likely to read, as far as it has not been asked for.
    ahead: SmallVec<[Cursor; 4]>,
    /// The outputs that a chain has written.
    is_stored: SmallVec<[bool; 8]>,
}

impl<'a> Block<'a> {
    /// Room for `len` elements of every value, which lie in at most `runs` runs.
    pub fn new(routine: &'a Routine<'a>, len: usize, runs: usize) -> Result<Self> {
        let Routine { graph, scalars, schedule, .. } = routine;
        let pitch = pitch_for(routine.widest * len);
        let mut block = Self {
            routine,
            scratch: HostBuffer::new(schedule.buffer_count * pitch)?,
            pitch,
            cursors: Vec::with_capacity(graph.value_count()),
            ahead: SmallVec::new(),
            is_stored: smallvec::smallvec![false; graph.outputs.len()],
        };
        for value in graph.values() {
            let (start, width) = (block.buffer(value), graph.dtype(value).size());
            let (pace, len) = match routine.allocation(value).is_strip {
                true => (0, len.min(STRIP).max(runs)),
                false => (width, len),
            };
            let contents =
                if let Value::Scalar(_) = value { Contents::Uniform } else { Contents::Plain };
            block.cursors.push(Cursor { start, pace, down: 0, contents });
            if let Value::Scalar(scalar) = value {
                // SAFETY: a buffer has room for a block of any value.
                unsafe { fill(start, width, scalars[scalar], len) };
            }
        }
        Ok(block)
    }

    pub fn buffer(&self, value: Value) -> *mut u8 {
        let buffer = self.routine.allocation(value).buffer.unwrap_or(0);
        pointer_to(self.scratch.address()).wrapping_add(buffer * self.pitch)
    }

    pub fn start_of(&self, value: Value) -> *const u8 {
        self.cursors[self.routine.graph.number(value)].start
    }

    pub fn cursor(&mut self, value: Value) -> &mut Cursor {
        &mut self.cursors[self.routine.graph.number(value)]
    }

    /// Has the runs of each value that `chain` reads or makes follow one another. A value that
    /// `is_shared`, by its number, has one run that serves for all.
    pub fn lay_out_runs(&mut self, chain: &Chain, run_len: usize, is_shared: &[bool]) {
        for call in &chain.calls {
            for &value in call.args[..call.function.args.len()].iter().chain([&call.result]) {
                let cursor = &mut self.cursors[value];
                cursor.down = if is_shared[value] { 0 } else { (run_len * cursor.pace) as isize };
            }
        }
    }

    /// Comes before each block's instructions.
    pub fn begin(&mut self) {
        self.ahead.clear();
    }

    pub unsafe fn load(&mut self, input: usize, range: PointRange<'_>) {
        let (routine, value) = (self.routine, Value::Input(input));
        let (kind, outputs) = (routine.graph.inputs[input], routine.graph.outputs.len());
        let operand = &range.space.operands[outputs + input];
        // An input that is stored unchanged may be overwritten by another output first.
        let may_borrow = matches!(kind, Input::Memory(_))
            && !(routine.is_in_place && routine.allocation(value).output.is_some());
        let borrowed = range.dense_address(operand).filter(|_| may_borrow).map(pointer_to);
        // SAFETY: the operand is live, and the buffer is this value's alone.
        let collect = || unsafe { range.collect(kind, operand, self.buffer(value)) };
        self.cursor(value).start = borrowed.unwrap_or_else(collect);
        if matches!(kind, Input::Memory(_))
            && routine.is_uncached[outputs + input]
            && let Some(start) = borrowed.or_else(|| range.reversed_runs(operand).map(pointer_to))
        {
            let cursor = Cursor { start, ..*self.cursor(value) };
            self.ahead.push(Cursor { start: cursor.at(0, range.len), ..cursor });
        }
    }

    /// Runs a step other than a reduction, outside a chain, on the arguments at `columns`.
    pub unsafe fn call(
        &mut self,
        step: usize,
        columns: Columns,
        range: PointRange<'_>,
    ) -> Result<()> {
        let (graph, to) = (self.routine.graph, self.buffer(Value::Step(step)));
        let Step { work, args } = &graph.steps[step];
        // SAFETY: the arguments are ready, and the result's buffer is apart.
        unsafe {
            match work {
                Work::Call(function) => (function.run)(columns, to, range.len),
                Work::Gather => {
                    gather(&columns, &range.space.operands[graph.table(args)], to, range.len)
                }
                Work::CheckIndex => check_indices(&columns, to, range.len)?,
                Work::Reduce(..) | Work::Scan(..) => {
                    unreachable!("a reducer needs more than a block")
                }
            }
        }
        Ok(())
    }

    /// Runs a chain over runs of `run_len` points. Memory is read and written a little at a time
    /// between the calls, to overlap with them.
    ///
    /// Several runs must each reach [`MIN_STRIP`], as must one whose values are
    /// [summed](Contents::Summed). They may `share_calls` if all that is read outside sequences has
    /// them one after another.
    pub unsafe fn run(
        &mut self,
        chain: &Chain,
        range: PointRange<'_>,
        run_len: usize,
        share_calls: bool,
    ) {
        let mut copies = self.aim_outputs(chain, range);
        let calls = chain.links.len() * self.routine.schedule.chain_count.max(1);
        let read = self.ahead.iter().map(|cursor| cursor.pace).sum();
        let most = match copies.iter().map(|copy| copy.width).fold(read, usize::max) {
            // A lone sequence keeps no strips in memory.
            0 if matches!(chain.links[..], [Link { sequence: Some(_), .. }]) => range.len,
            0 => STRIP,
            width => {
                (TRANSFER_BYTES * calls).div_ceil(width).next_multiple_of(MIN_STRIP).min(STRIP)
            }
        };
        let len = run_len.div_ceil(run_len.div_ceil(most)).next_multiple_of(MIN_STRIP).min(run_len);
        let together = if share_calls { (most / run_len).max(1) } else { 1 };

        let (cursors, ahead) = (&self.cursors[..], &mut self.ahead[..]);
        let [fetched, stored] =
            [calls, chain.links.len()].map(|calls| (together * len).div_ceil(calls));
        let (runs, mut written) = (range.len / run_len, 0);
        // SAFETY: each call's arguments are ready, and its result's buffer is apart. The outputs are
        // ours to write, and nothing reads them before the block is dropped.
        unsafe {
            for run in (0..runs).step_by(together) {
                for index in (0..run_len).step_by(len) {
                    let end = run_len.min(index + len);
                    // A short last strip overlaps the one before it.
                    let start = index.min(end.saturating_sub(MIN_STRIP) / GROUP * GROUP);
                    let strip =
                        Strip { run, runs: together.min(runs - run), start, len: end - start };
                    for link in &chain.links {
                        for cursor in ahead.iter_mut() {
                            let end = cursor.at(0, fetched);
                            nontemporal::prefetch(std::mem::replace(&mut cursor.start, end)..end);
                        }
                        written = (run * run_len + index).min(written + stored);
                        copies.iter_mut().for_each(|copy| copy.advance(written));
                        run_link(chain, link, cursors, strip);
                    }
                }
            }
            copies.into_iter().for_each(|copy| copy.finish());
        }
    }

    /// Has the chain write each of its outputs where it lies, if it can. An output that is too
    /// large for the caches goes through its buffer instead, by one of the returned copies.
    #[inline(always)]
    fn aim_outputs(
        &mut self,
        chain: &Chain,
        range: PointRange<'_>,
    ) -> SmallVec<[NonTemporalCopy; 2]> {
        let (routine, mut copies) = (self.routine, SmallVec::new());
        for &(value, output) in &chain.outputs {
            let (operand, mut start) = (&range.space.operands[output], self.buffer(value));
            if let Some(to) =
                range.dense_address(operand).filter(|_| !routine.is_in_place).map(pointer_to)
            {
                match routine.is_non_temporal(output) {
                    true => copies.push(NonTemporalCopy::new(start, to, operand.width, range.len)),
                    false => start = to,
                }
                self.is_stored[output] = true;
            }
            self.cursor(value).start = start;
        }
        copies
    }

    /// Where to make a value outside a chain: in an output that takes it, if possible.
    pub fn aim(&mut self, value: Value, range: PointRange<'_>) -> *mut u8 {
        let mut start = self.buffer(value);
        if let Some(output) = self.routine.allocation(value).output
            && let Some(to) = range.dense_address(&range.space.operands[output])
            && !self.routine.is_in_place
        {
            (start, self.is_stored[output]) = (pointer_to(to), true);
        }
        self.cursor(value).start = start;
        start
    }

    /// Runs the routine's [direct chain](Routine::direct_chain) over all of `space`, in strips that
    /// must fit the block. Finding every operand anew for each run would cost as much as plain
    /// arithmetic does.
    pub unsafe fn run_directly(&mut self, chain: &Chain, space: &IterSpace, strip: usize) {
        let graph = self.routine.graph;
        let values = graph.outputs.iter().copied().chain((0..graph.inputs.len()).map(Value::Input));
        let (run_len, runs) = (space.sizes[0], *space.sizes.get(1).unwrap_or(&1));
        for plane in (0..space.len()).step_by(runs * run_len) {
            let first_run = PointRange::new(space, plane, run_len);
            for (value, operand) in values.clone().zip(&space.operands) {
                let cursor = self.cursor(value);
                cursor.start =
                    pointer_to(first_run.dense_address(operand).expect("a run is dense"));
                cursor.down = *operand.strides.get(1).unwrap_or(&0) as isize;
            }
            for run in 0..runs {
                for start in (0..run_len).step_by(strip) {
                    let strip = Strip { run, runs: 1, start, len: strip.min(run_len - start) };
                    for link in &chain.links {
                        // SAFETY: every operand has this run, and no output is also read.
                        unsafe { run_link(chain, link, &self.cursors, strip) };
                    }
                }
            }
        }
    }

    /// Writes the values at `from` to an output, unless a chain has done so.
    pub unsafe fn store(&mut self, from: *const u8, output: usize, range: PointRange<'_>) {
        if std::mem::take(&mut self.is_stored[output]) {
            return;
        }
        let operand = &range.space.operands[output];
        // SAFETY: the output is ours to write. Without in-from work nothing reads it before the
        // block is dropped.
        unsafe {
            match range.dense_address(operand).map(pointer_to) {
                Some(to) if self.routine.is_non_temporal(output) => {
                    NonTemporalCopy::new(from, to, operand.width, range.len).finish()
                }
                _ => range.scatter(from, operand),
            }
        }
    }
}

impl Drop for Block<'_> {
    fn drop(&mut self) {
        nontemporal::fence();
    }
}

/// # Safety
/// The cursors must have the link's arguments for the strip, and room for its results. Unless it is a
/// sequence, their runs in the strip must follow one another.
#[inline]
unsafe fn run_link(chain: &Chain, link: &Link, cursors: &[Cursor], strip: Strip) {
    if let Some(sequence) = link.sequence.as_ref().filter(|sequence| strip.len >= sequence.least())
    {
        // SAFETY: the cursors hold the strip, which is long enough. The schedule keeps results
        // apart from arguments.
        return unsafe { sequence.run(cursors, strip) };
    }
    let (start_of, len) =
        (|value: usize| cursors[value].at(strip.run, strip.start), strip.runs * strip.len);
    for call in &chain.calls[link.calls.clone()] {
        // SAFETY: as above.
        unsafe {
            (call.function.run)(call.args.map(start_of), start_of(call.result).cast_mut(), len)
        };
    }
}

pub(crate) fn columns_of<V: Copy>(args: &[V], start_of: impl Fn(V) -> *const u8) -> Columns {
    std::array::from_fn(|at| args.get(at).map_or(std::ptr::null(), |&arg| start_of(arg)))
}
