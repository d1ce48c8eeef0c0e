//! The body of a map, and the second body of a transpose: load every input, compute, and store.

use super::eval::Evaluator;
use super::global::{Accessor, Index};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Call};
use crate::backend::gpu::pattern::AccessPattern;
use crate::job::graph::{Graph, Value, Work};

/// One of a thread's vectors.
#[derive(Clone, Copy)]
pub(crate) struct Vector {
    pub index: Index,
    pub store: Store,
}

/// What the thread writes of a vector.
#[derive(Clone, Copy)]
pub(crate) enum Store {
    /// All of it, unless this is 0. Then the vector lies past the end, and its index is another's.
    Whole(Arg),
    /// What lies in the aligned vector so many bytes before it.
    Within(Arg),
}

/// Loads every vector before the first store, which the compiler could not move them above.
///
/// The operands in `tiled` come from `load_tiled`, which is given one and the number of a vector.
pub(crate) fn body(
    code: &mut Builder,
    graph: &Graph,
    pattern: &AccessPattern,
    vectors: &[Vector],
    tiled: &[usize],
    load_tiled: impl Fn(&mut Builder, usize, usize) -> Vec<Arg>,
) -> Vec<Call> {
    let inputs = graph.outputs.len()..pattern.accesses.len();
    let accessor = |operand| Accessor::new(graph, pattern, operand);
    for operand in inputs.clone().filter(|operand| !tiled.contains(operand)) {
        vectors.iter().for_each(|vector| accessor(operand).draw_early(code, vector.index));
    }
    let mut load = |number: usize, operand| match tiled.contains(&operand) {
        true => load_tiled(code, operand, number),
        false => {
            let is_same = pattern.accesses[operand].is_same_in_a_thread;
            accessor(operand).load(code, vectors[if is_same { 0 } else { number }].index)
        }
    };
    let loaded = |number| Vec::from_iter(inputs.clone().map(|operand| load(number, operand)));
    let loaded = Vec::from_iter((0..vectors.len()).map(loaded));

    // Gathers are loads too, so with those all vectors are computed before any is stored.
    let has_gather = graph.steps.iter().any(|step| step.work == Work::Gather);
    let batch = if has_gather { vectors.len() } else { 1 };
    for (vectors, loaded) in vectors.chunks(batch).zip(loaded.chunks(batch)) {
        let results = loaded.iter().map(|inputs| evaluate(code, graph, pattern, inputs));
        for (&Vector { index, store }, values) in vectors.iter().zip(Vec::from_iter(results)) {
            for (output, &value) in graph.outputs.iter().enumerate() {
                let (accessor, elements) = (accessor(output), values.get(value));
                match store {
                    Store::Whole(wanted) => accessor.store(code, index, wanted, elements.to_vec()),
                    Store::Within(past) => accessor.store_within(code, index, past, elements),
                }
            }
        }
    }
    code.take_body()
}

fn evaluate<'a>(
    code: &mut Builder,
    graph: &'a Graph,
    pattern: &'a AccessPattern,
    inputs: &[Vec<Arg>],
) -> Evaluator<'a> {
    let mut values = Evaluator::new(code, graph, pattern, pattern.vector_len);
    for (input, vector) in inputs.iter().enumerate() {
        values.set(Value::Input(input), vector.clone());
    }
    values.run(code, |_| true);
    values
}
