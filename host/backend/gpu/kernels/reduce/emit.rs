//! Emits the bodies of the reduction loop. A thread holds its elements in registers from the first
//! load to the last store. The graph runs stage by stage, and each stage ends in its reductions.

use stridewise_kernels::snippets::Snippet;

use super::args::ReduceCount::{FirstBlocks, WholeBlocks};
use super::group::Group;
use super::layout::Strategy;
use super::liveness::due_stages;
use super::mapping::{Mapping, Position};
use super::memory::Elements;
use super::plan::{Checks, ReducePlan, Tail};
use super::thread::constant;
use crate::backend::gpu::emit::eval::Evaluator;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Call, Kernel};
use crate::backend::gpu::ir::reorder::depth_first;
use crate::backend::gpu::tuning::reduce::READ_ONLY_THREADS;
use crate::job::graph::{Graph, Value};
use crate::job::reduce::op::{Reducer, State};

pub(crate) fn emit(graph: &Graph, plan: &ReducePlan) -> Kernel {
    let (mut code, layout) = (Builder::default(), plan.layout);
    let unchecked = (plan.checks != Checks::AllBlocks).then(|| body(&mut code, graph, plan, None));
    let checked =
        (plan.checks != Checks::None).then(|| body(&mut code, graph, plan, Some(plan.tail)));
    let bodies = [unchecked, checked].map(Option::unwrap_or_default);

    let [blocks, multiplier, shift] = code.divisor(FirstBlocks);
    let whole_blocks = match plan.checks {
        Checks::None => Arg::Constant(u32::MAX.into()),
        Checks::LastBlocks => code.count(WholeBlocks),
        Checks::AllBlocks => 0.into(),
    };
    let args = [blocks, multiplier, shift, usize::from(layout.is_along()).into(), whole_blocks];
    let (shared_bytes, threads) = (layout.shared_bytes(graph), layout.threads());
    let is_plain = layout.vector_len > 1
        && plan.tail == Tail::Whole
        && plan.pattern.accesses.iter().all(|access| access.is_linear == [true; 2]);
    Kernel {
        resident_blocks: (plan.is_read_only && is_plain)
            .then(|| (READ_ONLY_THREADS / threads).max(1)),
        ..code.finish(Snippet::ReduceLoop, &args, bodies, shared_bytes, threads)
    }
}

/// `tail` is None for the body that makes no checks against a row's end.
fn body(code: &mut Builder, graph: &Graph, plan: &ReducePlan, tail: Option<Tail>) -> Vec<Call> {
    let [] = code.outputs(Snippet::AwaitLaunch, &[]);
    let pattern = &match tail {
        Some(Tail::ByElement) => plan.pattern.by_element(),
        Some(Tail::Overlapped) => plan.pattern.clone().unaligned(),
        Some(Tail::Whole | Tail::Spread) | None => plan.pattern.clone(),
    };
    let mut elements =
        Elements { graph, plan, pattern, tail, mapping: Mapping::new(code, plan, tail, 0) };
    let mut values = Evaluator::new(code, graph, pattern, elements.len());
    let (stages, due, mut shared_bytes) = (graph.stages(), due_stages(graph), 0);
    let last = stages.iter().copied().max().unwrap_or(0);
    for stage in 0..=last {
        let is_ready = |value| stages[graph.number(value)] == stage;
        let reductions = graph.reductions().filter(|&(step, _)| is_ready(Value::Step(step)));
        let is_for_one_warp = stage == last && plan.writes_only_rows;
        reduce(code, &elements, &mut values, reductions, &mut shared_bytes, is_for_one_warp);

        elements.mapping = Mapping::new(code, plan, tail, 2 * stage);
        if let (1, Some(ahead)) = (stage, plan.rows_ahead) {
            elements.prefetch(code, ahead);
        }
        let is_due = |value| due[graph.number(value)] == stage;
        for (operand, input) in
            (graph.outputs.len()..).zip((0..graph.inputs.len()).map(Value::Input))
        {
            let is_late = elements.is_loaded_late(operand);
            if is_late && is_due(input) || !is_late && stage == 0 {
                values.set(input, elements.load(code, operand));
            }
        }
        values.run(code, is_due);
        for (output, &value) in graph.outputs.iter().enumerate().filter(|one| is_ready(*one.1)) {
            elements.store(code, output, values.get(value));
        }
        elements.mapping = Mapping::new(code, plan, tail, 2 * stage + 1);
    }
    let calls = code.take_body();
    if plan.is_register_bound { depth_first(&calls) } else { calls }
}

/// Runs the reductions of one stage, which share a barrier. They take shared memory from
/// `shared_bytes` on, and move that past it. If the results are only for a group's first warp to
/// write, the others end at the barrier.
fn reduce(
    code: &mut Builder,
    elements: &Elements<'_>,
    values: &mut Evaluator<'_>,
    reductions: impl Iterator<Item = (usize, Reducer)>,
    shared_bytes: &mut usize,
    is_for_one_warp: bool,
) {
    let (layout, mut results) = (elements.plan.layout, Vec::new());
    for (step, reducer) in reductions {
        let columns = values.arguments(code, &elements.graph.steps[step].args);
        let group = &mut Group::new(code, layout, reducer);
        results.push((step, reducer, in_warps(group, elements, &columns, shared_bytes)));
    }
    if layout.warps() > 1 && !results.is_empty() {
        let mut starts = Vec::new();
        for &(_, reducer, ref states) in &results {
            for state in states {
                starts.push(*shared_bytes);
                Group::new(code, layout, reducer).store_for_warp(state, shared_bytes);
            }
        }
        let [] = code.outputs(Snippet::Barrier, &[]);
        if is_for_one_warp {
            let [_, warp, _] = layout.group_warp_lane(code);
            let [] = code.outputs(Snippet::ExitIf, &[warp]);
        }
        let mut starts = starts.into_iter();
        for &mut (_, reducer, ref mut states) in &mut results {
            for (state, start) in states.iter_mut().zip(&mut starts) {
                *state = Group::new(code, layout, reducer).between_warps(state, start);
            }
        }
    }
    // Each element gets the result of its row.
    let ([_, across], in_row) =
        (layout.vector_shape(), elements.len() / elements.mapping.rows.len());
    for (step, reducer, states) in results {
        for (component, value) in (step..step + reducer.components()).map(Value::Step).enumerate() {
            let of_element = |at: usize| states[at / in_row * across + at % across][component];
            values.set(value, (0..elements.len()).map(of_element).collect());
        }
    }
}

/// For each of the thread's rows, the state of all that its warp holds of it. `columns` are the
/// reduction's arguments.
fn in_warps(
    group: &mut Group<'_>,
    elements: &Elements<'_>,
    columns: &[Vec<Arg>],
    shared_bytes: &mut usize,
) -> Vec<State<Arg>> {
    let (Elements { mapping, .. }, layout, reducer) =
        (elements, elements.plan.layout, group.tree.reducer);
    let (len, [_, across]) = (elements.pattern.vector_len, layout.vector_shape());
    let state = |at: usize| -> State<Arg> {
        let seeds = reducer.seeds(columns.len()).map(constant);
        columns.iter().map(|column| column[at]).chain(seeds).collect()
    };
    let mut results = Vec::new();
    for (number, row) in mapping.rows.iter().enumerate() {
        // A vector that lies across has an element of each of several rows.
        for offset in 0..across {
            let vector = |at: usize| {
                let first = (number * mapping.vectors.len() + at) * len + offset;
                (first..).take(len / across).map(state).collect()
            };
            let mut states = of_vectors(group, elements, vector);
            if let Some(rotation) = mapping.rotation {
                let mut state = group.tree.rotated(states, rotation);
                if let Strategy::InterleavedRow { .. } = layout.strategy {
                    let is_own = group.tree.code.all([row.is_inside, None]);
                    state = group.in_order(&state, mapping.chunk, is_own, shared_bytes);
                }
                states = vec![state];
            }
            // Vectors that were loaded element by element are put together here.
            let vectors = states.chunks(states.len().div_ceil(layout.depth));
            let vectors = vectors.map(|states| group.tree.in_thread(states.to_vec())).collect();
            results.push(group.in_warp(vectors));
        }
    }
    results
}

/// The state of each of a thread's vectors in one row, given those of each one's elements. The
/// vector in which the row ends gets the state of the tail, and any later one the identity.
fn of_vectors(
    group: &mut Group<'_>,
    elements: &Elements<'_>,
    vector: impl Fn(usize) -> Vec<State<Arg>>,
) -> Vec<State<Arg>> {
    let (mut positions, mut tail) = (&elements.mapping.vectors[..], None);
    if let [whole @ .., last] = positions
        && positions[0].starts_inside.is_some()
    {
        let mut states = vector(whole.len());
        positions = whole;
        tail = Some(if elements.tail == Some(Tail::Spread) {
            let own = group.tree.masked(last.is_inside, states.remove(0));
            group.between_lanes(elements.pattern.vector_len, own)
        } else {
            group.tree.of_tail(states)
        });
    }
    let state = |(at, position): (usize, &Position)| {
        let state = group.tree.in_thread(vector(at));
        match (position.is_inside, tail.clone()) {
            (Some(is_whole), Some(tail)) => {
                let rest = group.tree.masked(position.starts_inside, tail);
                group.tree.select(is_whole, &state, &rest)
            }
            _ => group.tree.masked(position.is_inside, state),
        }
    };
    positions.iter().enumerate().map(state).collect()
}
