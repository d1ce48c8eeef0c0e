//! Emits the indices of the elements that a thread holds.

use stridewise_kernels::snippets::Snippet;

use super::args::ReduceCount::{ChannelLen, ChannelSets, Channels, End, FirstBlocks, Rows, Start};
use super::layout::{Strategy, ThreadLayout};
use super::plan::{ReducePlan, Tail};
use crate::backend::gpu::emit::global::RunStarts;
use crate::backend::gpu::emit::words::select_for;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::Arg;

/// A row's number, or an index along a row, that may lie past the end.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// Always that of a real element, so that loads need no condition.
    pub index: Arg,
    /// Equal to `index` where the position is inside, and else any number. It is cheaper.
    pub unchecked: Arg,
    /// None if it is known to be inside.
    pub is_inside: Option<Arg>,
    /// For a vector that may overlap the row's end: whether at least its first element is inside.
    pub starts_inside: Option<Arg>,
}

impl Position {
    fn new(index: Arg, is_inside: Option<Arg>) -> Self {
        Self { index, unchecked: index, is_inside, starts_inside: None }
    }

    /// `more` elements after `start`, or else the start of the row's last `len` elements.
    fn overlapped(code: &mut Builder, start: Arg, more: usize, len: usize, visit: usize) -> Self {
        let end = code.count(End);
        let last = code.plus(end, len.wrapping_neg());
        let last = opaque(code, last, visit);
        let [index, is_whole, starts_inside] =
            code.outputs(Snippet::Overlapped, &[start, more.into(), last, len.into()]);
        let unchecked = code.plus(start, more);
        Self { index, unchecked, is_inside: Some(is_whole), starts_inside: Some(starts_inside) }
    }
}

/// `number`, but new to the compiler at each visit. Else it keeps every check's result in a register.
fn opaque(code: &mut Builder, number: Arg, visit: usize) -> Arg {
    let zero = code.snippet(Snippet::Opaque4, &[0.into()]);
    code.mul_add(zero, visit + 1, number)
}

impl ThreadLayout {
    /// The lowest bit of a thread's index that tells the threads of one group apart.
    pub(super) fn lane_shift(self) -> usize {
        if self.is_along() { 0 } else { self.groups.ilog2() as usize }
    }

    /// The thread's group, its warp within that, and its number among the group's lanes in that warp.
    pub(super) fn group_warp_lane(self, code: &mut Builder) -> [Arg; 3] {
        let (step, lanes) = (1 << self.lane_shift(), self.lanes_of_group());
        [
            code.thread_field(if self.is_along() { self.group_size } else { 1 }, self.groups),
            code.thread_field(step * lanes, self.warps()),
            code.thread_field(step, lanes),
        ]
    }
}

/// A thread holds a vector at each of `vectors` in each of `rows`.
pub(super) struct Mapping {
    /// The number of the group's chunk.
    pub chunk: Arg,
    pub rows: Vec<Position>,
    /// If the tail is overlapped or spread, the last of these is that of the tail.
    pub vectors: Vec<Position>,
    /// If the thread goes round its chunk, a number whose low bits say where in the chunk it starts.
    pub rotation: Option<Arg>,
    pub channels: Option<RunStarts>,
}

impl Mapping {
    /// `tail` is None in the body that makes no checks against a row's end. The checks of mappings
    /// with different `visit`s are computed apart.
    pub fn new(code: &mut Builder, plan: &ReducePlan, tail: Option<Tail>, visit: usize) -> Self {
        let (layout, [blocks, multiplier, shift]) = (plan.layout, code.divisor(FirstBlocks));
        let is_along = usize::from(layout.is_along()).into();
        let [_, block] = code.outputs(Snippet::Tile, &[blocks, multiplier, shift, is_along]);
        if layout.strategy.channel_rank().is_some() {
            return Self::interleaved(code, layout, tail, block, visit);
        }
        let [group, warp, lane] = layout.group_warp_lane(code);
        let rows = rows(code, layout, block, group);
        let vectors = vectors(code, plan, [warp, lane], tail, visit);
        Self { chunk: Arg::LoopIndex, rows, vectors, rotation: None, channels: None }
    }

    /// Chunks start at another index in each channel. So each thread goes round its chunk from the
    /// element at which all are in step, and a warp's load lies in two runs of memory.
    fn interleaved(
        code: &mut Builder,
        layout: ThreadLayout,
        tail: Option<Tail>,
        row: Arg,
        visit: usize,
    ) -> Self {
        let (channel_len, end, len) = (code.count(ChannelLen), code.count(End), layout.depth);
        let [channel, number, has_channel] = channel_and_chunk(code, layout);
        let args = [channel, number, channel_len, (len.ilog2() as usize).into()];
        let [chunk, is_own, first] = code.outputs(Snippet::ChunkInChannel, &args);
        let own_start = code.mul_add(chunk, len, 0.into());
        let [start] = code.call(select_for(4), &[is_own, own_start, first]);
        let last = code.plus(end, usize::MAX);
        let rotation = opaque(code, first, visit);
        let element = |more| {
            let onward = code.plus(rotation, more);
            let within = code.snippet(Snippet::And, &[onward, (len - 1).into()]);
            if tail != Some(Tail::ByElement) {
                return Position::new(code.snippet(Snippet::Plus, &[start, within]), None);
            }
            let [index, is_inside] =
                code.outputs(Snippet::Overlapped, &[start, within, last, 1.into()]);
            Position::new(index, Some(is_inside))
        };
        let vectors = (0..len).map(element).collect();
        let rows =
            vec![Position::new(row, Some(code.snippet(Snippet::And, &[is_own, has_channel])))];
        let next = tail.map(|_| code.snippet(Snippet::Plus, &[first, channel_len]));
        let channels =
            (layout.strategy.channel_rank() == Some(1)).then_some(RunStarts { first, next });
        Self { chunk, rows, vectors, rotation: Some(rotation), channels }
    }
}

/// The first row of each of a group's repeats. `block` counts across the rows.
fn rows(code: &mut Builder, layout: ThreadLayout, block: Arg, group: Arg) -> Vec<Position> {
    let [_, across] = layout.vector_shape();
    let first = code.mul_add(block, layout.rows(), 0.into());
    let start = code.mul_add(group, across, first);
    let row = |repeat| {
        let index = code.plus(start, repeat * layout.groups * across);
        if layout.rows() == 1 {
            return Position::new(index, None);
        }
        let end = code.count(Rows);
        let [index, is_inside] = code.bounded(index, end, first);
        Position::new(index, Some(is_inside))
    };
    (0..layout.repeats).map(row).collect()
}

/// Where a thread's vectors start along a row.
fn vectors(
    code: &mut Builder,
    plan: &ReducePlan,
    [warp, lane]: [Arg; 2],
    tail: Option<Tail>,
    visit: usize,
) -> Vec<Position> {
    let layout @ ThreadLayout { depth, .. } = plan.layout;
    let ([len, _], lanes, mut first) = (layout.vector_shape(), layout.lanes_of_group(), 0.into());
    if plan.is_chunked {
        let start = code.count(Start);
        first = code.mul_add(Arg::LoopIndex, layout.chunk(), start);
    }
    let [lane_step, step] = if layout.takes_turns() { [len, lanes * len] } else { [depth, 1] };
    let start = code.mul_add(warp, lanes * depth * len, first);
    let start = code.mul_add(lane, lane_step, start);

    let loads = if tail == Some(Tail::ByElement) { len } else { 1 };
    let offsets = (0..depth).flat_map(|at| at * step..at * step + loads);
    let vector = |more| {
        let Some(tail) = tail else { return Position::new(code.plus(start, more), None) };
        let mut position = Position::overlapped(code, start, more, len / loads, visit);
        match tail {
            Tail::Whole | Tail::ByElement => position.starts_inside = None,
            Tail::Overlapped => {}
            // Unlike the row's last elements, its last whole vector is aligned if the others are.
            Tail::Spread => {
                position.index =
                    code.snippet(Snippet::And, &[position.index, len.wrapping_neg().into()])
            }
        }
        position
    };
    let mut vectors = Vec::from_iter(offsets.map(vector));
    if tail == Some(Tail::Overlapped) {
        let end = code.count(End);
        vectors.push(Position::overlapped(code, end, 0, len, visit));
    } else if tail == Some(Tail::Spread) {
        let args = [start, step.into(), (depth * step).into(), code.count(End), len.into()];
        let [index, is_own] = code.outputs(Snippet::Leftover, &args);
        vectors.push(Position::new(index, Some(is_own)));
    }
    vectors
}

/// A thread's channel, the number of its chunk among those that start there, and whether the row has
/// that channel. A thread without one repeats a neighbour's loads.
fn channel_and_chunk(code: &mut Builder, layout: ThreadLayout) -> [Arg; 3] {
    let Strategy::InterleavedChunks { channels, .. } = layout.strategy else {
        let thread = code.thread(layout.group_size);
        let [number, channel] = code.div_mod(thread, Channels);
        return [channel, number, 1.into()];
    };
    let ([block, set], chunks) =
        (code.div_mod(Arg::LoopIndex, ChannelSets), layout.groups / channels);
    let [in_set, in_block] =
        [(1, channels), (channels, chunks)].map(|(step, count)| code.thread_field(step, count));
    let [own, first] = [in_set, 0.into()].map(|in_set| code.mul_add(set, channels, in_set));
    let end = code.count(Channels);
    let [channel, has_channel] = code.bounded(own, end, first);
    [channel, code.mul_add(block, chunks, in_block), has_channel]
}
