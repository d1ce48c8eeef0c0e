//! Chooses how threads share rows. Any choice gives the same results.

use super::layout::{ScanLayout, levels_of, words_of_states};
use crate::backend::gpu::pattern::{Span, power_of_two_below};
use crate::backend::gpu::properties::{
    CACHE_LINE_BYTES, DeviceProperties, MAX_SHARED_BYTES, VECTOR_BYTES, WARP,
};
use crate::backend::gpu::snippets::{weight_of, weight_without};
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::scan::*;
use crate::job::graph::{Graph, Input};
use crate::job::reduce::rows::RowMatrix;

/// None if the graph's states are too many for shared memory.
pub(crate) fn choose(
    graph: &Graph,
    matrix: &RowMatrix,
    device: &DeviceProperties,
) -> Option<ScanLayout> {
    let elements = elements(graph, matrix);
    let single = single_thread(graph, matrix, elements);
    let depth = elements / single.vector_len;
    let mut layout =
        if matrix.is_along { along(single, matrix, depth) } else { across(single, matrix, depth) };

    let (len, blocks) = (matrix.row_len(), matrix.rows().div_ceil(layout.rows()));
    let chunks = len.div_ceil(layout.chunk());
    if chunks == 1 && layout.warps == 1 && blocks >= MANY_BLOCKS {
        let held = layout.held() * layout.vector_shape()[1];
        layout.repeats = power_of_two_below(elements / held).min(MAX_REPEATS);
    }
    let is_busy = blocks * CACHE_BYTES_FOR_A_BLOCK >= device.cache_bytes;
    let is_serial = chunks > 1 && len <= device.window && (is_busy || chunks <= FEW_CHUNKS);
    let mut choices = [ScanLayout { is_serial, ..layout }, layout].into_iter();
    choices.find(|layout| layout.shared_bytes(graph, levels_of(chunks)) <= MAX_SHARED_BYTES)
}

/// How many elements a thread should hold: a power of two.
fn elements(graph: &Graph, matrix: &RowMatrix) -> usize {
    let inputs = graph.inputs.iter().zip(&matrix.space.operands[graph.outputs.len()..]);
    let loaded = inputs.filter(|(input, operand)| input.is_memory() && !matrix.is_per_row(operand));
    let loaded: usize = loaded.map(|(_, operand)| operand.width).sum();
    let words = words_of_states(graph).max(loaded / 4);
    let weight = weight_of(graph) + (MERGES - 1) * weight_without(graph, |_| true);
    power_of_two_below((HELD_WORDS / words).min(MAX_WEIGHT / weight.max(1)))
}

/// One thread, with the widest vector that every output takes whole.
fn single_thread(graph: &Graph, matrix: &RowMatrix, elements: usize) -> ScanLayout {
    let (is_along, operands) = (matrix.is_along, &matrix.space.operands);
    let axes = if is_along { matrix.along() } else { matrix.across() };
    let moving = operands.iter().enumerate().filter(|&(index, operand)| {
        operand.strides[axes.start] != 0 && graph.operand(index) != Input::Index
    });
    let widest = moving.map(|(_, operand)| operand.width).max().unwrap_or(4);
    let mut layout = ScanLayout {
        is_along,
        vector_len: (VECTOR_BYTES / widest).min(elements).min(if is_along {
            usize::MAX
        } else {
            MAX_VECTOR_ROWS
        }),
        run_len: 1,
        lanes: 1,
        runs: 1,
        warps: 1,
        groups: 1,
        repeats: 1,
        is_serial: false,
    };
    // Only the last chunk of a row can go element by element.
    let may_straddle = is_along && axes.len() == 1 && matrix.row_len() > THREADS * elements;
    let suits = |layout: ScanLayout| {
        let outputs = &layout.pattern(matrix).accesses[..graph.outputs.len()];
        (may_straddle || matrix.space.sizes[axes.start].is_multiple_of(layout.vector_len))
            && outputs.iter().all(|output| output.span == Span::Aligned)
    };
    while layout.vector_len > 1 && !suits(layout) {
        layout.vector_len /= 2;
    }
    layout
}

fn vector_bytes(layout: ScanLayout, matrix: &RowMatrix) -> usize {
    layout.vector_len * matrix.space.operands[matrix.dominant].width
}

/// Groups whose threads take at most `depth` vectors each.
fn along(single: ScanLayout, matrix: &RowMatrix, depth: usize) -> ScanLayout {
    let vectors = matrix.row_len().div_ceil(single.vector_len);
    let layout = ScanLayout { run_len: single.vector_len, ..single };
    if vectors > WARP * depth {
        let warps = vectors.div_ceil(WARP * depth).min(THREADS / WARP);
        return ScanLayout { lanes: WARP, runs: depth, warps, ..layout };
    }
    // Fewer lanes need fewer shuffles, but each load should cover a cache line.
    let side_by_side = (CACHE_LINE_BYTES / vector_bytes(single, matrix)).min(vectors);
    let lanes = vectors.div_ceil(depth).max(side_by_side).next_power_of_two().min(WARP);
    let groups = matrix.rows().next_power_of_two().clamp(WARP / lanes, THREADS / lanes);
    ScanLayout { lanes, runs: vectors.div_ceil(lanes), groups, ..layout }
}

/// The same, for vectors that lie across rows.
fn across(single: ScanLayout, matrix: &RowMatrix, depth: usize) -> ScanLayout {
    let (len, bytes) = (matrix.row_len(), vector_bytes(single, matrix));
    let vectors = (matrix.rows() / single.vector_len).next_power_of_two();
    if len <= depth {
        return ScanLayout { run_len: len, groups: vectors.clamp(WARP, THREADS), ..single };
    }
    let line =
        (SIDE_BY_SIDE_ROWS * bytes / single.vector_len).clamp(NARROW_BYTES, CACHE_LINE_BYTES);
    let side_by_side = (line / bytes).min(WARP).min(vectors);
    let in_group = len.div_ceil(depth).min(THREADS / side_by_side);
    let groups = vectors.min(power_of_two_below(THREADS / in_group));
    let lanes = (WARP / groups).max(1);
    let [run_len, runs] = if groups * bytes < NARROW_BYTES { [1, depth] } else { [depth, 1] };
    ScanLayout { run_len, lanes, runs, warps: in_group.div_ceil(lanes), groups, ..single }
}
