//! Chooses how threads share rows. Any choice gives the same results; these were the quickest on
//! an H100.

use super::lifetimes::words_kept;
use super::recipe::{
    HELD, LINE_BYTES, Span, Sweep, THREADS, Teams, UNASKED_SHARED_BYTES, VECTOR_BYTES, WARP,
};
use super::row_plan::{can_overlap, can_shift, is_lean};
use super::tuning::power_of_two_below;
use crate::job::graph::{Graph, Input, Value};
use crate::job::reduce::rows::RowMatrix;

const MAX_THREADS: usize = 1024;
/// The bytes that a thread should load at once, and the most that its registers can take.
const BYTES_IN_FLIGHT: usize = 128;
const MAX_BYTES_HELD: usize = 256;
/// Instructions of arithmetic in a kernel: what is worth compiling, and what saves a pass.
const MAX_WEIGHT: usize = 3200;
const MAX_WEIGHT_FOR_ONE_PASS: usize = 12_800;
/// Up to this many blocks all run at once, so that one launch matters more than their size.
const FEW_BLOCKS: usize = 128;
/// One thread with one element.
const LONE: Teams = Teams {
    is_along: true,
    lanes: 1,
    count: 1,
    members: 1,
    depth: 1,
    repeats: 1,
    line_rank: 0,
    abreast: 0,
};

pub(super) fn for_rows(graph: &Graph, matrix: &RowMatrix) -> Option<Teams> {
    let planner = Planner::new(graph, matrix);
    let teams = planner
        .rows_in_one_thread()
        .or_else(|| planner.rows_by_lines())
        .or_else(|| if matrix.is_along { planner.rows_along() } else { planner.rows_across() });
    teams.filter(|teams| teams.shared_bytes(graph) <= UNASKED_SHARED_BYTES)
}

pub(super) fn for_chunks(
    graph: &Graph,
    matrix: &RowMatrix,
    limit: usize,
    is_one_launch: bool,
) -> Option<Teams> {
    let planner = Planner::new(graph, matrix);
    if let Some(teams) =
        planner.chunks_by_lines().filter(|_| is_one_launch && limit >= matrix.row_len())
    {
        return Some(teams);
    }
    let len = matrix.row_len().next_power_of_two().min(limit);
    if matrix.is_along && limit >= matrix.row_len() {
        let lanes = planner.lanes(true, true);
        let depth = (planner.elements / lanes).min(HELD);
        let chunk = planner.trimmed(len.min(THREADS * depth * lanes), 2 * WARP * depth * lanes);
        let teams = planner.along(chunk, lanes, depth);
        return (teams.shared_bytes(graph) <= UNASKED_SHARED_BYTES).then_some(teams);
    }
    let widest = planner.choices_across(len, THREADS).next()?;
    planner.choices_across(planner.trimmed(widest.chunk(), 4 * widest.depth), THREADS).next()
}

/// `depth`, or half of it if that leaves clearly less idle when `side_by_side` threads take `len`.
fn fitted(depth: usize, side_by_side: usize, len: usize) -> usize {
    let covered = |depth: usize| len.next_multiple_of(depth * side_by_side);
    if depth >= 4 && 10 * covered(depth / 2) < 9 * covered(depth) { depth / 2 } else { depth }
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
        let loaded = loaded.map(|(_, operand)| operand.width).sum::<usize>().max(1);
        let (weight, is_multi_stage) = (super::weight(graph).max(1), matrix.is_multi_stage(graph));
        let copies = if is_lean(graph, matrix) { 2 * MAX_WEIGHT } else { MAX_WEIGHT } / weight;
        let most = if is_multi_stage { HELD } else { 2 * HELD };
        let elements = power_of_two_below((BYTES_IN_FLIGHT / loaded).min(copies).min(most));
        Self { graph, matrix, is_multi_stage, weight, copies, loaded, elements }
    }

    /// Halves `chunk`, but not below `least`, while a row's last chunk would be largely idle.
    fn trimmed(&self, mut chunk: usize, least: usize) -> usize {
        let len = self.matrix.row_len();
        while chunk > least && len.next_multiple_of(chunk) - len > len / 16 {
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
        let stages_of_folds =
            graph.reductions().map(|(step, _)| stages[graph.number(Value::Step(step))]);
        words_kept(graph, matrix) <= 1
            && graph
                .reductions()
                .all(|(_, reducer)| reducer.components() == 1 && reducer.dtype.size() <= 4)
            && stages_of_folds.is_sorted_by(|a, b| a < b)
    }

    fn elements_across(&self) -> usize {
        // Longer chunks of many long rows leave fewer states to write.
        let times =
            if self.matrix.row_len() > 4 * HELD && self.matrix.rows() >= WARP { 2 } else { 1 };
        let most = if self.is_multi_stage { HELD } else { times * 4 * HELD };
        power_of_two_below((times * MAX_BYTES_HELD / self.loaded).min(self.copies).min(most))
    }

    /// The width of the widest operand that has an element for each lane.
    fn widest(&self, is_along: bool) -> usize {
        let Self { graph, matrix, .. } = self;
        let axis = if is_along { matrix.along() } else { matrix.across() }.start;
        let is_index = |place: usize| {
            place
                .checked_sub(graph.outputs.len())
                .is_some_and(|input| graph.inputs[input] == Input::Index)
        };
        let moving = matrix.space.operands.iter().enumerate().filter(|&(place, operand)| {
            !matrix.is_per_row(operand) && operand.strides[axis] != 0 && !is_index(place)
        });
        moving.map(|(_, operand)| operand.width).max().unwrap_or(4)
    }

    /// The widest vector that every output takes whole. With `may_straddle`, a row may end in one.
    fn lanes(&self, is_along: bool, may_straddle: bool) -> usize {
        let Self { graph, matrix, .. } = self;
        let (axes, operands) =
            (if is_along { matrix.along() } else { matrix.across() }, &matrix.space.operands);
        let is_full = |place: &usize| !matrix.is_per_row(&operands[*place]);
        let widest = self.widest(is_along);
        let mut lanes = (VECTOR_BYTES / widest).min(self.elements);
        // Narrow elements are too many to load one by one.
        let overlaps = is_along
            && widest <= 2
            && matrix.space.sizes[0] >= lanes
            && can_overlap(graph, matrix, lanes);
        if !overlaps && (!may_straddle || axes.len() > 1) {
            lanes = lanes.min(1 << matrix.space.sizes[axes.start].trailing_zeros());
        }
        let dominant = &operands[matrix.dominant];
        if dominant.strides[axes.start].unsigned_abs() > dominant.width as u64 {
            return 1;
        }
        if !is_along {
            // Each lane has a state of its own to exchange, which several elements must pay for.
            lanes = lanes.min(8).min((self.elements_across() / 4).max(1));
        }
        let stores = || (0..graph.outputs.len()).filter(is_full);
        while lanes > 1 && stores().next().is_some() {
            let sweep = Sweep::of_matrix(matrix, is_along, lanes);
            if stores().all(|output| sweep.accesses[output].span == Span::Aligned) {
                break;
            }
            lanes /= 2;
        }
        lanes
    }

    /// Rows so short that a warp's loads cover whole sectors even with a row for each thread.
    fn rows_in_one_thread(&self) -> Option<Teams> {
        let Self { matrix, .. } = self;
        let (len, width) = (matrix.row_len(), matrix.space.operands[matrix.dominant].width);
        if matrix.is_along {
            let is_short = len < 8 && len * width < VECTOR_BYTES && !len.is_power_of_two();
            return (is_short && !self.is_multi_stage && len <= self.most_elements(MAX_BYTES_HELD))
                .then(|| self.alone(len, 1));
        }
        let most = if self.is_multi_stage {
            self.most_elements(MAX_BYTES_HELD)
        } else {
            self.elements_across()
        };
        let lanes = self.lanes(false, false).min(power_of_two_below(most / len));
        let is_wide_enough = lanes * width >= 4 || lanes == self.lanes(false, false);
        (len <= most.min(HELD) && is_wide_enough).then(|| self.alone(len, lanes))
    }

    /// For a row whose order runs across memory, so that a chunk of it has an element in each sector:
    /// lone threads that take up to `most` elements, the lines, and the chunks that may start in each.
    fn by_lines(&self, most: usize) -> Option<(Teams, usize, usize)> {
        let (space, dominant) =
            (&self.matrix.space, &self.matrix.space.operands[self.matrix.dominant]);
        let line_rank =
            dominant.transposed_axis().filter(|axis| self.matrix.along().contains(axis))?;
        let teams = Teams { line_rank, ..LONE };
        let len = teams.line_len(self.matrix);
        let most = power_of_two_below(if len < 16 * HELD { most.min(HELD) } else { most });
        let keeps_busy = |depth: usize| depth <= len && 4 * len >= 3 * len.next_multiple_of(depth);
        let depths = [most, most / 2].into_iter().filter(|&depth| depth >= most.clamp(4, 16));
        let depth =
            depths.filter(|_| space.sizes[line_rank] >= 8).find(|&depth| keeps_busy(depth))?;
        Some((Teams { depth, ..teams }, self.matrix.row_len() / len, len.div_ceil(depth)))
    }

    fn rows_by_lines(&self) -> Option<Teams> {
        let (teams, lines, chunks) = self.by_lines(self.elements.min(HELD))?;
        (!self.is_multi_stage && (2 * WARP..=MAX_THREADS).contains(&(lines * chunks)))
            .then(|| Teams { members: (lines * chunks).next_multiple_of(WARP), ..teams })
    }

    fn chunks_by_lines(&self) -> Option<Teams> {
        let most = (MAX_BYTES_HELD / self.loaded).min(self.copies).min(2 * HELD);
        let (teams, lines, chunks) = self.by_lines(most)?;
        // Neighbouring threads share sectors both ways, so a block should be neither narrow nor short.
        let abreast = if lines > 3 * WARP { 2 * WARP } else { WARP };
        let behind = chunks.div_ceil(chunks.div_ceil(THREADS / abreast));
        Some(Teams { count: behind * abreast, abreast, ..teams })
    }

    fn alone(&self, depth: usize, lanes: usize) -> Teams {
        let vectors = self.matrix.rows() / lanes;
        let count = vectors.next_power_of_two().clamp(WARP, THREADS);
        let repeats = self.repeats(depth * lanes, vectors / count);
        Teams { is_along: false, lanes, count, depth, repeats, ..LONE }
    }

    /// How often to repeat `held` elements, if the rows would fill `blocks` without repeats.
    fn repeats(&self, held: usize, blocks: usize) -> usize {
        if blocks < 8 * FEW_BLOCKS {
            1
        } else {
            power_of_two_below(self.elements.min(HELD) / held).min(8)
        }
    }

    fn rows_along(&self) -> Option<Teams> {
        let (lanes, dominant) =
            (self.lanes(true, false), &self.matrix.space.operands[self.matrix.dominant]);
        // Shifting costs more than narrow vectors, but less than 16-bit elements one by one. Its
        // work at a warp's ends needs several vectors to pay for it.
        let shifted = (self.is_multi_stage
            && lanes == 1
            && dominant.strides[0].unsigned_abs() == 2)
            .then(|| self.rows_in_vectors((VECTOR_BYTES / self.widest(true)).min(self.elements)))
            .flatten()
            .filter(|&teams| teams.depth >= 4 && can_shift(self.graph, self.matrix, teams));
        shifted.or_else(|| self.rows_in_vectors(lanes))
    }

    fn rows_in_vectors(&self, lanes: usize) -> Option<Teams> {
        let len = self.matrix.row_len();
        let is_few = self.matrix.rows() <= FEW_BLOCKS;
        let most_threads = if self.is_multi_stage || is_few { MAX_THREADS } else { 2 * THREADS };
        let usual = self.elements.min(HELD * lanes);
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
        .min(if self.is_multi_stage { 2 * HELD } else { HELD * lanes });
        let elements = usual.max(len.div_ceil(most_threads).next_power_of_two());
        // Chunks of a ragged row can be loaded in vectors, but for the last.
        let is_better_cut = !self.is_multi_stage
            && lanes < self.lanes(true, true)
            && len > 4 * THREADS * usual
            && !is_few;
        (elements <= most && !is_better_cut)
            .then(|| self.along(len, lanes, (elements / lanes).max(1)))
    }

    /// Teams that take `len` elements of a row, with at most `depth` vectors for each member.
    fn along(&self, len: usize, lanes: usize, depth: usize) -> Teams {
        let vectors = len.div_ceil(lanes);
        let teams = Teams { lanes, depth, ..LONE };
        if vectors > WARP * depth {
            let depth =
                if vectors < THREADS * depth { fitted(depth, WARP, vectors) } else { depth };
            return Teams { members: vectors.div_ceil(WARP * depth) * WARP, depth, ..teams };
        }
        // Each member of a ragged row loads its last vector as well.
        let most =
            if len.is_multiple_of(lanes) { 8 } else { power_of_two_below(vectors / 3).clamp(2, 8) };
        // Fewer members need fewer shuffles, but each load should cover a good part of a line.
        let width = self.matrix.space.operands[self.matrix.dominant].width;
        let side_by_side =
            (LINE_BYTES / (lanes * width)).clamp(1, most).min(power_of_two_below(vectors));
        let members = vectors.div_ceil(depth).next_power_of_two().max(side_by_side);
        let depth = vectors.div_ceil(members);
        let count = self.matrix.rows().next_power_of_two().clamp(WARP / members, THREADS / members);
        Teams {
            count,
            members,
            depth,
            repeats: self.repeats(depth * lanes, self.matrix.rows() / count),
            ..teams
        }
    }

    fn rows_across(&self) -> Option<Teams> {
        let len = self.matrix.row_len();
        // Narrower vectors leave room for more of a row, but are worth it only to save a pass.
        let tries = if self.is_multi_stage { usize::MAX } else { 1 };
        self.choices_across(len, 2 * THREADS).take(tries).find(|teams| teams.chunk() >= len)
    }

    /// From the widest vectors to the narrowest.
    fn choices_across(&self, len: usize, most_threads: usize) -> impl Iterator<Item = Teams> {
        let lanes = (0..=self.lanes(false, false).ilog2()).rev().map(|log| 1 << log);
        let choices = lanes.map(move |lanes| self.across(len, lanes, most_threads));
        choices.filter(|teams| teams.shared_bytes(self.graph) <= UNASKED_SHARED_BYTES)
    }

    /// Teams that take as much of `len` as a block can. If that is a power of two, so is their share.
    fn across(&self, len: usize, lanes: usize, most_threads: usize) -> Teams {
        let (vectors, dominant) =
            (self.matrix.rows() / lanes, &self.matrix.space.operands[self.matrix.dominant]);
        // A misaligned run touches one line more, so it had better be long.
        let is_aligned = dominant.strides[0] % LINE_BYTES as i64 == 0;
        let lines = if is_aligned { 2 } else { 4 };
        let side_by_side = (lines * LINE_BYTES / (lanes * dominant.width))
            .clamp(1, WARP)
            .min(vectors.next_power_of_two());
        let mut depth =
            (self.elements_across() / lanes).clamp(1, HELD).min(len.next_power_of_two());
        if len < 8 * depth {
            depth = fitted(depth, 1, len);
        }
        // Misaligned vectors cost the cache the most, so the fullest threads should not load idle ones.
        let halved = len.div_ceil(HELD / 2);
        if !is_aligned
            && depth == HELD
            && lanes >= 4
            && halved % 2 == 1
            && halved * side_by_side <= most_threads
        {
            depth /= 2;
        }
        // A small job is over sooner if it is spread over more threads.
        let is_small =
            |depth: usize| vectors * self.matrix.row_len() / depth < 4 * FEW_BLOCKS * THREADS;
        while depth > 4 && is_small(depth) && 2 * len.div_ceil(depth) * side_by_side <= THREADS {
            depth /= 2;
        }
        let wanted = len.div_ceil(depth).min(most_threads / side_by_side);
        let count = vectors.next_power_of_two().min(power_of_two_below(THREADS / wanted));
        let count = count.max(side_by_side).max(WARP / wanted.next_power_of_two());
        let members = wanted.next_multiple_of((WARP / count).max(1));
        let blocks = vectors / count * self.matrix.row_len().div_ceil(members * depth);
        let repeats = self.repeats(depth * lanes, blocks).min(power_of_two_below(vectors / count));
        Teams { is_along: false, lanes, count, members, depth, repeats, ..LONE }
    }
}
