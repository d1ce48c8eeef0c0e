//! Chooses how threads share rows. Any choice gives the same results.

use stridewise_kernels::registry::OpCode;

use super::layout::{Strategy, ThreadLayout, pattern_of};
use super::liveness::words_kept;
use super::plan::{can_overlap, can_shift, is_read_only};
use crate::backend::gpu::pattern::{Span, power_of_two_below};
use crate::backend::gpu::properties::{
    CACHE_LINE_BYTES, MAX_SHARED_BYTES, MAX_THREADS, VECTOR_BYTES, WARP,
};
use crate::backend::gpu::snippets::weight_without;
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::reduce::*;
use crate::job::graph::{Graph, Input, Value, Work};
use crate::job::reduce::rows::RowMatrix;

/// A layout in which one block takes whole rows, if there is a good one.
pub(crate) fn for_rows(graph: &Graph, matrix: &RowMatrix) -> Option<ThreadLayout> {
    let planner = Planner::new(graph, matrix);
    let layout = planner
        .rows_in_one_thread()
        .or_else(|| planner.interleaved_rows())
        .or_else(|| if matrix.is_along { planner.rows_along() } else { planner.rows_across() });
    layout.filter(|layout| layout.shared_bytes(graph) <= MAX_SHARED_BYTES)
}

/// A layout that takes rows in chunks of up to `limit` elements.
pub(crate) fn for_chunks(
    graph: &Graph,
    matrix: &RowMatrix,
    limit: usize,
    is_one_launch: bool,
) -> Option<ThreadLayout> {
    let planner = Planner::new(graph, matrix);
    if let Some(layout) =
        planner.interleaved_chunks().filter(|_| is_one_launch && limit >= matrix.row_len())
    {
        return Some(layout);
    }
    let len = matrix.row_len().next_power_of_two().min(limit);
    if matrix.is_along && limit >= matrix.row_len() {
        let vector_len = planner.vector_len(true, true);
        let depth = (planner.elements / vector_len).min(HELD);
        let chunk = planner.trimmed(
            len.min(THREADS * depth * vector_len),
            MIN_ROW_CHUNK_THREADS * depth * vector_len,
        );
        let layout = planner
            .chunks_of_wide_states(vector_len)
            .unwrap_or_else(|| planner.along(chunk, vector_len, depth));
        return (layout.shared_bytes(graph) <= MAX_SHARED_BYTES).then_some(layout);
    }
    let widest = planner.choices_across(len, THREADS).next()?;
    planner
        .choices_across(
            planner.trimmed(widest.chunk(), MIN_COLUMN_CHUNK_THREADS * widest.depth),
            THREADS,
        )
        .next()
}

/// `depth`, or half of it if that leaves clearly less idle when `side_by_side` threads take `len`.
fn fitted(depth: usize, side_by_side: usize, len: usize) -> usize {
    let covered = |depth: usize| len.next_multiple_of(depth * side_by_side);
    let saves = || 100 * covered(depth / 2) < HALVED_PERCENT * covered(depth);
    if depth >= MIN_HALVED_DEPTH && saves() { depth / 2 } else { depth }
}

/// Whether each element takes a quotient or a root before it is reduced.
fn divides(graph: &Graph) -> bool {
    let stages = graph.stages();
    graph.steps.iter().enumerate().any(|(index, step)| {
        let Work::Call(function) = step.work else { return false };
        let is_own = |code: OpCode| code.operation().function(function.result) == Some(function);
        stages[graph.number(Value::Step(index))] == 0
            && [OpCode::Divide, OpCode::Reciprocal, OpCode::Sqrt].into_iter().any(is_own)
    })
}

/// The interleaved channels of a row.
struct Channels {
    /// The axes in a channel.
    rank: usize,
    count: usize,
    /// The elements in a thread's chunk, and the most chunks that start in one channel.
    depth: usize,
    chunks: usize,
}

struct Planner<'a> {
    graph: &'a Graph,
    matrix: &'a RowMatrix,
    is_multi_stage: bool,
    weight: usize,
    /// How many copies of the arithmetic are worth compiling.
    copies: usize,
    /// The bytes that are loaded for each element.
    loaded: usize,
    /// How many elements a thread should hold: a power of two.
    elements: usize,
}

impl<'a> Planner<'a> {
    fn new(graph: &'a Graph, matrix: &'a RowMatrix) -> Self {
        let inputs = graph.inputs.iter().zip(&matrix.space.operands[graph.outputs.len()..]);
        let is_whole = |strides: &[i64]| {
            strides.iter().zip(&matrix.space.sizes).all(|(&stride, &size)| stride != 0 || size == 1)
        };
        let loaded =
            inputs.filter(|(input, operand)| input.is_memory() && is_whole(&operand.strides));
        let bytes: usize = loaded.map(|(_, operand)| operand.width).sum();
        let loaded = bytes.max(1);
        let (is_multi_stage, is_per_row) = (matrix.is_multi_stage(graph), graph.per_row(|_| false));
        // The steps between a row's stages are emitted once, however much of the row a thread holds.
        let is_emitted_once =
            |step| is_multi_stage && matrix.is_along && is_per_row[graph.number(Value::Step(step))];
        let weight = weight_without(graph, is_emitted_once).max(1);
        let copies =
            if is_read_only(graph, matrix) { MAX_READ_ONLY_WEIGHT } else { MAX_WEIGHT } / weight;
        let copies = if bytes == 0 && divides(graph) { copies.min(MAX_DIVISIONS) } else { copies };
        let most = if is_multi_stage { HELD } else { MAX_HELD };
        let elements = power_of_two_below((BYTES_IN_FLIGHT / loaded).min(copies).min(most));
        Self { graph, matrix, is_multi_stage, weight, copies, loaded, elements }
    }

    /// Halves `chunk`, but not below `least`, while a row's last chunk would be largely idle.
    fn trimmed(&self, mut chunk: usize, least: usize) -> usize {
        let len = self.matrix.row_len();
        while chunk > least && len.next_multiple_of(chunk) - len > len / MAX_IDLE_RATIO {
            chunk /= 2;
        }
        chunk
    }

    /// The most elements that a thread can hold, where that saves a pass.
    fn most_elements(&self, bytes: usize) -> usize {
        power_of_two_below((bytes / self.loaded.max(4)).min(MAX_WEIGHT_FOR_ONE_PASS / self.weight))
            .max(self.elements)
    }

    /// Whether a thread can hold twice the usual elements: it keeps a word for each, and little else.
    fn is_light(&self) -> bool {
        let Self { graph, matrix, .. } = self;
        let stages = graph.stages();
        let reduction_stages =
            graph.reductions().map(|(step, _)| stages[graph.number(Value::Step(step))]);
        let count_in = |stage| reduction_stages.clone().filter(|&other| other == stage).count();
        words_kept(graph, matrix) <= 1
            && graph
                .reductions()
                .all(|(_, reducer)| reducer.components() == 1 && reducer.dtype.size() <= 4)
            && reduction_stages.clone().all(|stage| count_in(stage) <= MAX_LIGHT_REDUCTIONS)
    }

    /// A wide state, such as a variance's, costs more to exchange than its elements do to load. So if
    /// one dense operand is all that it loads, a thread takes twice the elements, in longer vectors.
    fn chunks_of_wide_states(&self, vector_len: usize) -> Option<ThreadLayout> {
        let Self { graph, matrix, loaded, .. } = *self;
        let elements = 2 * BYTES_IN_FLIGHT / loaded;
        let chunk = MIN_ROW_CHUNK_THREADS * elements;
        let suits = graph.reductions().any(|(_, reducer)| reducer.components() >= WIDE_STATE)
            && is_read_only(graph, matrix)
            && matches!(loaded, 2 | 4)
            && vector_len * loaded == VECTOR_BYTES
            && elements <= self.copies
            && matrix.space.sizes[0].is_multiple_of(WIDE_STATE_VECTOR)
            && chunk <= matrix.row_len();
        suits.then(|| self.along(chunk, WIDE_STATE_VECTOR, elements / WIDE_STATE_VECTOR))
    }

    fn elements_across(&self) -> usize {
        let times =
            if self.matrix.row_len() > COLUMN_HELD && self.matrix.rows() >= WARP { 2 } else { 1 };
        let most = if self.is_multi_stage {
            HELD
        } else {
            (times * COLUMN_HELD).min(MAX_COLUMN_TERMS / self.graph.reductions().count().max(1))
        };
        power_of_two_below((times * MAX_BYTES_HELD / self.loaded).min(self.copies).min(most))
    }

    /// How many states and inputs a thread holds for each of its rows, in one stage.
    fn values_for_a_row(&self) -> usize {
        let inputs = self.matrix.space.operands[self.graph.outputs.len()..].iter();
        let states = self.graph.reductions().map(|(_, reducer)| reducer.components());
        let stages = self.graph.stages().into_iter().max().unwrap_or(0).max(1);
        inputs.filter(|input| self.matrix.is_per_row(input)).count()
            + states.sum::<usize>() / stages
    }

    /// The width of the widest operand that has a different element all along a vector.
    fn widest(&self, is_along: bool) -> usize {
        let Self { graph, matrix, .. } = self;
        let axis = if is_along { matrix.along() } else { matrix.across() }.start;
        let moving = matrix.space.operands.iter().enumerate().filter(|&(index, operand)| {
            !matrix.is_per_row(operand)
                && operand.strides[axis] != 0
                && graph.operand(index) != Input::Index
        });
        moving.map(|(_, operand)| operand.width).max().unwrap_or(4)
    }

    /// The widest vector that every output takes whole. With `may_straddle`, a row may end in one.
    fn vector_len(&self, is_along: bool, may_straddle: bool) -> usize {
        let Self { graph, matrix, .. } = self;
        let (axes, operands) =
            (if is_along { matrix.along() } else { matrix.across() }, &matrix.space.operands);
        let is_full = |index: &usize| !matrix.is_per_row(&operands[*index]);
        let widest = self.widest(is_along);
        let mut vector_len = (VECTOR_BYTES / widest).min(self.elements);
        // Narrow elements are too many to load one by one.
        let overlaps = is_along
            && widest <= 2
            && matrix.space.sizes[0] >= vector_len
            && can_overlap(graph, matrix, vector_len);
        if !overlaps && (!may_straddle || axes.len() > 1) {
            vector_len = vector_len.min(1 << matrix.space.sizes[axes.start].trailing_zeros());
        }
        let dominant = &operands[matrix.dominant];
        if dominant.strides[axes.start].unsigned_abs() > dominant.width as u64 {
            return 1;
        }
        if !is_along {
            vector_len = vector_len
                .min(MAX_COLUMN_VECTOR)
                .min(power_of_two_below(MAX_COLUMN_WORDS / self.values_for_a_row().max(1)))
                .min((self.elements_across() / MIN_COLUMN_DEPTH).max(1));
        }
        let stores = || (0..graph.outputs.len()).filter(is_full);
        while vector_len > 1 && stores().next().is_some() {
            let pattern = pattern_of(matrix, is_along, vector_len);
            if stores().all(|output| pattern.accesses[output].span == Span::Aligned) {
                break;
            }
            vector_len /= 2;
        }
        vector_len
    }

    /// Rows so short that a warp's loads cover whole sectors even with a row for each thread.
    fn rows_in_one_thread(&self) -> Option<ThreadLayout> {
        let Self { matrix, .. } = self;
        let (len, width) = (matrix.row_len(), matrix.space.operands[matrix.dominant].width);
        if matrix.is_along {
            let is_short = len < TINY_ROW && len * width < VECTOR_BYTES && !len.is_power_of_two();
            return (is_short && !self.is_multi_stage && len <= self.most_elements(MAX_BYTES_HELD))
                .then(|| self.alone(len, 1));
        }
        let most = if self.is_multi_stage {
            self.most_elements(MAX_BYTES_HELD)
        } else {
            self.elements_across()
        };
        let vector_len = self.vector_len(false, false).min(power_of_two_below(most / len));
        let is_wide_enough = vector_len * width >= 4 || vector_len == self.vector_len(false, false);
        (len <= most.min(HELD) && is_wide_enough).then(|| self.alone(len, vector_len))
    }

    /// The row's channels, if they are interleaved and suit threads that take up to `most` elements
    /// each.
    fn channels(&self, most: usize) -> Option<Channels> {
        let (matrix, sizes) = (self.matrix, &self.matrix.space.sizes);
        let nearest = matrix.space.operands[matrix.dominant].transposed_axis();
        let rank =
            nearest.filter(|axis| matrix.along().contains(axis) && sizes[*axis] >= MIN_CHANNELS)?;
        let len: usize = sizes[..rank].iter().product();
        let most = power_of_two_below(if len < LONG_CHANNEL { most.min(HELD) } else { most });
        let least = most.clamp(MIN_CHUNK, MIN_HALVED_CHUNK);
        let keeps_busy = |depth| 100 * len >= MIN_BUSY_PERCENT * len.next_multiple_of(depth);
        let depth = [most, most / 2]
            .into_iter()
            .find(|&depth| (least..=len).contains(&depth) && keeps_busy(depth))?;
        Some(Channels { rank, count: matrix.row_len() / len, depth, chunks: len.div_ceil(depth) })
    }

    fn interleaved_rows(&self) -> Option<ThreadLayout> {
        let Channels { rank, count, depth, chunks } = self.channels(self.elements.min(HELD))?;
        let fits = (MIN_INTERLEAVED_THREADS..=MAX_THREADS).contains(&(count * chunks));
        let group_size = (count * chunks).next_multiple_of(WARP);
        let single = ThreadLayout::single(Strategy::InterleavedRow { rank });
        (fits && !self.is_multi_stage).then_some(ThreadLayout { group_size, depth, ..single })
    }

    fn interleaved_chunks(&self) -> Option<ThreadLayout> {
        let most = (MAX_BYTES_HELD / self.loaded).min(self.copies).min(MAX_HELD);
        let Channels { rank, count, depth, chunks } = self.channels(most)?;
        // Neighbouring threads share sectors both ways, so a block should be neither narrow nor short.
        let channels = if count > MANY_CHANNELS { 2 * WARP } else { WARP };
        let in_block = chunks.div_ceil(chunks.div_ceil(THREADS / channels));
        let single = ThreadLayout::single(Strategy::InterleavedChunks { rank, channels });
        Some(ThreadLayout { groups: in_block * channels, depth, ..single })
    }

    /// A thread for each row, or for each vector of rows.
    fn alone(&self, depth: usize, vector_len: usize) -> ThreadLayout {
        let vectors = self.matrix.rows() / vector_len;
        let groups = vectors.next_power_of_two().clamp(WARP, THREADS);
        let repeats = self.repeats(depth * vector_len, vectors / groups);
        ThreadLayout {
            strategy: Strategy::Columns,
            vector_len,
            groups,
            group_size: 1,
            depth,
            repeats,
        }
    }

    /// How often to repeat `held` elements, if the rows would fill `blocks` without repeats.
    fn repeats(&self, held: usize, blocks: usize) -> usize {
        if blocks < MANY_BLOCKS {
            1
        } else {
            power_of_two_below(self.elements.min(HELD) / held).min(MAX_REPEATS)
        }
    }

    fn rows_along(&self) -> Option<ThreadLayout> {
        let (vector_len, dominant) =
            (self.vector_len(true, false), &self.matrix.space.operands[self.matrix.dominant]);
        // Shifting costs more than narrow vectors, but less than 16-bit elements one by one.
        let shifted = (self.is_multi_stage
            && vector_len == 1
            && dominant.strides[0].unsigned_abs() == 2)
            .then(|| self.rows_in_vectors((VECTOR_BYTES / self.widest(true)).min(self.elements)))
            .flatten()
            .filter(|&layout| {
                layout.depth >= MIN_SHIFTED_DEPTH && can_shift(self.graph, self.matrix, layout)
            });
        shifted.or_else(|| self.rows_in_vectors(vector_len))
    }

    fn rows_in_vectors(&self, vector_len: usize) -> Option<ThreadLayout> {
        let len = self.matrix.row_len();
        let is_few = self.matrix.rows() <= FEW_BLOCKS;
        let most_threads = if self.is_multi_stage || is_few { MAX_THREADS } else { LARGE_BLOCK };
        let usual = self.elements.min(HELD * vector_len);
        let most = match (self.is_multi_stage, is_few) {
            (true, _) if len > MAX_THREADS * HELD && self.is_light() => {
                self.most_elements(MAX_BYTES_HELD)
            }
            (true, _) => self.most_elements(BYTES_IN_FLIGHT),
            (false, true) => {
                power_of_two_below((MAX_BYTES_HELD / self.loaded).min(self.copies)).max(usual)
            }
            (false, false) => usual,
        }
        .min(if self.is_multi_stage { MAX_HELD } else { HELD * vector_len });
        let elements = usual.max(len.div_ceil(most_threads).next_power_of_two());
        let is_better_cut = !self.is_multi_stage
            && vector_len < self.vector_len(true, true)
            && len > MAX_RAGGED_THREADS * usual
            && !is_few;
        (elements <= most && !is_better_cut)
            .then(|| self.along(len, vector_len, (elements / vector_len).max(1)))
    }

    /// Groups that take `len` elements of a row, with at most `depth` vectors for each thread.
    fn along(&self, len: usize, vector_len: usize, depth: usize) -> ThreadLayout {
        let vectors = len.div_ceil(vector_len);
        let layout = ThreadLayout { vector_len, depth, ..ThreadLayout::single(Strategy::Rows) };
        if vectors > WARP * depth {
            let depth =
                if vectors < THREADS * depth { fitted(depth, WARP, vectors) } else { depth };
            return ThreadLayout {
                group_size: vectors.div_ceil(WARP * depth) * WARP,
                depth,
                ..layout
            };
        }
        let most = if len.is_multiple_of(vector_len) {
            MAX_SPREAD_LANES
        } else {
            power_of_two_below(vectors / MIN_RAGGED_DEPTH).clamp(2, MAX_SPREAD_LANES)
        };
        // Fewer lanes need fewer shuffles, but each load should cover much of a cache line.
        let width = self.matrix.space.operands[self.matrix.dominant].width;
        let side_by_side = (CACHE_LINE_BYTES / (vector_len * width))
            .clamp(1, most)
            .min(power_of_two_below(vectors));
        let group_size = vectors.div_ceil(depth).next_power_of_two().max(side_by_side);
        let depth = vectors.div_ceil(group_size);
        let groups =
            self.matrix.rows().next_power_of_two().clamp(WARP / group_size, THREADS / group_size);
        ThreadLayout {
            groups,
            group_size,
            depth,
            repeats: self.repeats(depth * vector_len, self.matrix.rows() / groups),
            ..layout
        }
    }

    fn rows_across(&self) -> Option<ThreadLayout> {
        let len = self.matrix.row_len();
        // Narrower vectors leave room for more of a row, but are worth it only to save a pass.
        let tries = if self.is_multi_stage { usize::MAX } else { 1 };
        self.choices_across(len, LARGE_BLOCK).take(tries).find(|layout| layout.chunk() >= len)
    }

    /// From the widest vectors to the narrowest.
    fn choices_across(
        &self,
        len: usize,
        most_threads: usize,
    ) -> impl Iterator<Item = ThreadLayout> {
        let vector_len = (0..=self.vector_len(false, false).ilog2()).rev().map(|log| 1 << log);
        let choices = vector_len.map(move |vector_len| self.across(len, vector_len, most_threads));
        choices.filter(|layout| layout.shared_bytes(self.graph) <= MAX_SHARED_BYTES)
    }

    /// Groups that take as much of `len` as a block can. If that is a power of two, so is their share.
    fn across(&self, len: usize, vector_len: usize, most_threads: usize) -> ThreadLayout {
        let (vectors, dominant) =
            (self.matrix.rows() / vector_len, &self.matrix.space.operands[self.matrix.dominant]);
        let is_aligned = dominant.strides[0] % CACHE_LINE_BYTES as i64 == 0;
        let lines = if is_aligned { ALIGNED_LINES } else { MISALIGNED_LINES };
        let side_by_side = (lines * CACHE_LINE_BYTES / (vector_len * dominant.width))
            .clamp(1, WARP)
            .min(vectors.next_power_of_two());
        let mut depth =
            (self.elements_across() / vector_len).clamp(1, HELD).min(len.next_power_of_two());
        if len < SMALL_GROUP * depth {
            depth = fitted(depth, 1, len);
        }
        let halved = len.div_ceil(HELD / 2);
        if !is_aligned
            && depth == HELD
            && vector_len >= COSTLY_MISALIGNED_VECTOR
            && halved % 2 == 1
            && halved * side_by_side <= most_threads
        {
            depth /= 2;
        }
        let is_small = |depth: usize| vectors * self.matrix.row_len() / depth < SMALL_JOB_THREADS;
        while depth > MIN_COLUMN_DEPTH
            && is_small(depth)
            && 2 * len.div_ceil(depth) * side_by_side <= THREADS
        {
            depth /= 2;
        }
        let wanted = len.div_ceil(depth).min(most_threads / side_by_side);
        let groups = vectors.next_power_of_two().min(power_of_two_below(THREADS / wanted));
        let groups = groups.max(side_by_side).max(WARP / wanted.next_power_of_two());
        let group_size = wanted.next_multiple_of((WARP / groups).max(1));
        let blocks = vectors / groups * self.matrix.row_len().div_ceil(group_size * depth);
        let repeats =
            self.repeats(depth * vector_len, blocks).min(power_of_two_below(vectors / groups));
        ThreadLayout { strategy: Strategy::Columns, vector_len, groups, group_size, depth, repeats }
    }
}
