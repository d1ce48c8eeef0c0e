//! Emits the bodies of the map loop.

use stridewise_kernels::snippets::Snippet;

use super::args::MapCount::{End, Head, RunLen, RunVectors, WholeBlocks};
use super::plan::MapPlan;
use crate::backend::gpu::emit::elementwise::{self, Store, Vector};
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Call, Kernel};
use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::tuning::THREADS;
use crate::job::graph::Graph;

pub(crate) fn emit(graph: &Graph, plan: &MapPlan) -> Kernel {
    let mut code = Builder::default();
    let (vector_len, unroll, bodies) = match plan {
        MapPlan::Flat(pattern @ AccessPattern { vector_len, unroll, .. }) => {
            let whole =
                if vector_len * unroll > 1 { flat(&mut code, graph, pattern) } else { Vec::new() };
            (*vector_len, *unroll, [whole, flat(&mut code, graph, &pattern.by_element())])
        }
        MapPlan::Realigned(pattern) => (1, 1, [Vec::new(), realigned(&mut code, graph, pattern)]),
    };
    let [head, whole_blocks, end] = [Head, WholeBlocks, End].map(|count| code.count(count));
    let args = [THREADS.into(), vector_len.into(), unroll.into(), head, whole_blocks, end];
    code.finish(Snippet::MapLoop, &args, bodies, 0, THREADS)
}

/// The loop's index is that of the thread's first element.
fn flat(code: &mut Builder, graph: &Graph, pattern: &AccessPattern) -> Vec<Call> {
    let vector = |number| {
        let start = code.plus(Arg::LoopIndex, number * THREADS * pattern.vector_len);
        Vector { index: Index::new(start, 0.into()), store: Store::Whole(1.into()) }
    };
    let vectors = Vec::from_iter((0..pattern.unroll).map(vector));
    body(code, graph, pattern, &vectors)
}

/// The loop's index numbers the aligned vectors of all runs.
fn realigned(code: &mut Builder, graph: &Graph, pattern: &AccessPattern) -> Vec<Call> {
    let [run, number] = code.div_mod(Arg::LoopIndex, RunVectors);
    let output = Accessor::new(graph, pattern, 0);
    let [start, past] = output.aligned_vector(code, run, number, RunLen.into());
    let index = Index::new(start, run);
    output.prefetch_ends(code, index, RunLen.into());
    body(code, graph, pattern, &[Vector { index, store: Store::Within(past) }])
}

fn body(
    code: &mut Builder,
    graph: &Graph,
    pattern: &AccessPattern,
    vectors: &[Vector],
) -> Vec<Call> {
    elementwise::body(code, graph, pattern, vectors, &[], |_, _, _| {
        unreachable!("nothing is tiled")
    })
}
