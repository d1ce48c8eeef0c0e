//! Emits the two bodies of the transpose loop.

use stridewise_kernels::snippets::Snippet;

use super::args::TransposeCount::{FirstTiles, Height, IsXFirst, RunVectors, Width};
use super::plan::{Phase, TransposePlan};
use super::shared::{SharedTiles, TileCoord};
use crate::backend::gpu::emit::elementwise::{self, Store, Vector};
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::emit::words::select_for;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Kernel};
use crate::backend::gpu::tuning::THREADS;
use crate::job::graph::Graph;

/// The matrix's axes, as indices into pairs.
const X: usize = 0;
const Y: usize = 1;

pub(crate) fn emit(graph: &Graph, plan: &TransposePlan) -> Kernel {
    let (TransposePlan { tiled, copy, compute, .. }, mut code) = (plan, Builder::default());
    let (shared, (vectors, coords)) =
        (SharedTiles { graph, plan }, vectors_along(&mut code, plan, Y));
    let mut loaded = Vec::new();
    for &operand in tiled {
        let accessor = Accessor::new(graph, &copy.pattern, operand);
        for (vector, &coord) in vectors.iter().zip(&coords) {
            loaded.push((operand, coord, accessor.load_words(&mut code, vector.index)));
        }
    }
    for (operand, coord, words) in loaded {
        shared.store(&mut code, operand, coord, &words);
    }
    let first = code.take_body();

    let (vectors, coords) = match plan.is_realigned {
        true => realigned_vectors(&mut code, graph, plan),
        false => vectors_along(&mut code, plan, X),
    };
    let load =
        |code: &mut Builder, operand, number: usize| shared.load(code, operand, coords[number]);
    let second = elementwise::body(&mut code, graph, &compute.pattern, &vectors, tiled, load);

    let shares = [(copy, compute), (compute, copy)].map(|(phase, other)| {
        [THREADS * phase.pattern.unroll, phase.threads * other.side()].map(Arg::from)
    });
    code.finish(
        Snippet::TransposeLoop,
        shares.as_flattened(),
        [first, second],
        shared.bytes(),
        THREADS,
    )
}

/// The block's tile: its number along x and along y.
fn tile(code: &mut Builder) -> [Arg; 2] {
    let [first_tiles, multiplier, shift] = code.divisor(FirstTiles);
    let is_x_first = code.count(IsXFirst);
    code.outputs(Snippet::Tile, &[first_tiles, multiplier, shift, is_x_first])
}

/// The x at which a realigned tile starts, which is negative for the first. That is a vector before
/// its first aligned one, or before the run's end, since the last vector is moved back into the
/// run.
fn realigned_origin(code: &mut Builder, compute: &Phase) -> Arg {
    let ([number, _], vector_len) = (tile(code), compute.pattern.vector_len);
    let first = code.mul_add(number, compute.side() - vector_len, 0.into());
    let width = code.count(Width);
    let [first, _] = code.bounded(first, width, width);
    code.plus(first, vector_len.wrapping_neg())
}

/// The thread's first run in a round of `phase`, and `step` times its number on that run.
fn run_and_start(code: &mut Builder, phase: &Phase, step: usize) -> [Arg; 2] {
    let shift = (phase.threads.ilog2() as usize).into();
    [
        code.snippet(Snippet::TileRun, &[Arg::LoopIndex, shift]),
        code.snippet(Snippet::TileStart, &[shift, step.into()]),
    ]
}

/// A thread's vectors in one round of the phase whose runs go along `axis`.
fn vectors_along(
    code: &mut Builder,
    plan: &TransposePlan,
    axis: usize,
) -> (Vec<Vector>, Vec<TileCoord>) {
    let phases = [&plan.compute, &plan.copy];
    let (phase, vector_len) = (phases[axis], phases[axis].pattern.vector_len);
    let (tile, [first_run, start]) = (tile(code), run_and_start(code, phase, vector_len));
    // An offset in the tile as an index in the matrix, and whether it is inside.
    let in_matrix = |code: &mut Builder, axis: usize, offset| -> [Arg; 2] {
        let len = code.count([Width, Height][axis]);
        if axis == X && plan.is_realigned {
            let origin = realigned_origin(code, &plan.compute);
            let index = code.snippet(Snippet::Plus, &[origin, offset]);
            return code.bounded(index, len, 0.into());
        }
        code.outputs(Snippet::TileIndex, &[tile[axis], phases[axis].side().into(), offset, len])
    };
    let (mut vectors, mut coords) = (Vec::new(), Vec::new());
    for number in 0..phase.pattern.unroll {
        let run = code.plus(first_run, number * phase.runs());
        let [major, has_run] = in_matrix(code, 1 - axis, run);
        for more in (0..phase.side()).step_by(phase.threads * vector_len) {
            let offset = code.plus(start, more);
            let [minor, is_in_run] = in_matrix(code, axis, offset);
            let store = Store::Whole(code.snippet(Snippet::And, &[has_run, is_in_run]));
            vectors.push(Vector { index: Index::new(minor, major), store });
            coords.push(TileCoord { run, start, more });
        }
    }
    (vectors, coords)
}

/// A thread's vectors in one round of the computing phase, if that is realigned.
fn realigned_vectors(
    code: &mut Builder,
    graph: &Graph,
    plan: &TransposePlan,
) -> (Vec<Vector>, Vec<TileCoord>) {
    let TransposePlan { copy, compute, .. } = plan;
    let (vector_len, busy_threads) = (compute.pattern.vector_len, compute.threads - 1);
    let (tile, [first_run, thread]) = (tile(code), run_and_start(code, compute, 1));
    let has_vector = code.is_less(thread, busy_threads.into());
    let (own, idle) = (code.mul_add(tile[X], busy_threads, thread), code.count(RunVectors));
    let origin = realigned_origin(code, compute);
    let (output, height) = (Accessor::new(graph, &compute.pattern, 0), code.count(Height));
    let vector = |number| {
        let run = code.plus(first_run, number * compute.runs());
        let [y, has_run] =
            code.outputs(Snippet::TileIndex, &[tile[Y], copy.side().into(), run, height]);
        let is_busy = code.snippet(Snippet::And, &[has_run, has_vector]);
        let [aligned] = code.call(select_for(4), &[is_busy, own, idle]);
        let [x, past] = output.aligned_vector(code, y, aligned, Width.into());
        // An idle thread's vector may lie in another tile.
        let start = code.sub(x, origin);
        let [start, _] = code.bounded(start, (busy_threads * vector_len + 1).into(), 0.into());
        (
            Vector { index: Index::new(x, y), store: Store::Within(past) },
            TileCoord { run, start, more: 0 },
        )
    };
    (0..compute.pattern.unroll).map(vector).unzip()
}
