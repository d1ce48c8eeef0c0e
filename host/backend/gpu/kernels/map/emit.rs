//! Emits the bodies of the map loop.

use stridewise_kernels::snippets::Snippet;

use super::args::MapCount::{End, Head, RunLen, RunVectors, WholeBlocks};
use super::plan::MapPlan;
use crate::backend::gpu::emit::elementwise::{self, Store, Vector};
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Kernel};
use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::tuning::THREADS;
use crate::job::graph::Graph;

pub(crate) fn emit(graph: &Graph, plan: &MapPlan) -> Kernel {
    let mut code = Builder::default();
    let mut body = |pattern: &AccessPattern| {
        let [] = code.outputs(Snippet::AwaitLaunch, &[]);
        let vectors = match plan {
            MapPlan::Flat(_) => flat(&mut code, pattern),
            MapPlan::Realigned(_) => vec![realigned(&mut code, graph, pattern)],
        };
        let load_tiled = |_: &mut Builder, _, _| unreachable!("nothing is tiled");
        elementwise::body(&mut code, graph, pattern, &vectors, &[], load_tiled)
    };
    let (vector_len, unroll, bodies) = match plan {
        MapPlan::Flat(pattern @ AccessPattern { vector_len, unroll, .. }) => {
            let whole = if vector_len * unroll > 1 { body(pattern) } else { Vec::new() };
            (*vector_len, *unroll, [whole, body(&pattern.by_element())])
        }
        MapPlan::Realigned(pattern) => (1, 1, [Vec::new(), body(pattern)]),
    };
    let [head, whole_blocks, end] = [Head, WholeBlocks, End].map(|count| code.count(count));
    let args = [THREADS.into(), vector_len.into(), unroll.into(), head, whole_blocks, end];
    code.finish(Snippet::MapLoop, &args, bodies, 0, THREADS)
}

/// The loop's index is that of the thread's first element.
fn flat(code: &mut Builder, pattern: &AccessPattern) -> Vec<Vector> {
    let vector = |number| {
        let start = code.plus(Arg::LoopIndex, number * THREADS * pattern.vector_len);
        Vector { index: Index::new(start, 0.into()), store: Store::Whole(1.into()) }
    };
    (0..pattern.unroll).map(vector).collect()
}

/// The loop's index numbers the aligned vectors of all runs.
fn realigned(code: &mut Builder, graph: &Graph, pattern: &AccessPattern) -> Vector {
    let [run, number] = code.div_mod(Arg::LoopIndex, RunVectors);
    let output = Accessor::new(graph, pattern, 0);
    let [start, past] = output.aligned_vector(code, run, number, RunLen.into());
    let index = Index::new(start, run);
    output.prefetch_ends(code, index, RunLen.into());
    Vector { index, store: Store::Within(past) }
}
