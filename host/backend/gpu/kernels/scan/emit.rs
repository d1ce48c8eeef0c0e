//! Emits the bodies of the scan loop. A thread holds its elements in registers from the first load to
//! the last store, in the order of rows, then of vectors, and then of the elements in a vector.

use stridewise_kernels::snippets::Snippet;

use super::args::ScanCount::{Chunks, EarlierChunks, FirstBlocks, WholeChunks};
use super::levels::Levels;
use super::mapping::Position;
use super::plan::ScanPlan;
use crate::backend::gpu::emit::eval::Evaluator;
use crate::backend::gpu::emit::global::{Accessor, Index};
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Call, Kernel};
use crate::backend::gpu::kernels::reduce::{Tree, constant};
use crate::job::graph::{Graph, Value};
use crate::job::reduce::op::{Reducer, State};
use crate::job::scan::sweep::Sweep;

pub(crate) fn emit(graph: &Graph, plan: &ScanPlan) -> Kernel {
    let (mut code, layout) = (Builder::default(), plan.layout);
    let whole = plan.has_whole_chunk.then(|| body(&mut code, graph, plan, None));
    let last = plan.last_chunk.map(|is_ragged| body(&mut code, graph, plan, Some(is_ragged)));
    let whole_chunks = match (&whole, &last) {
        (_, None) => Arg::Constant(u32::MAX.into()),
        (None, _) => 0.into(),
        _ => code.count(WholeChunks),
    };
    let turns = if layout.is_serial { code.count(Chunks) } else { 1.into() };
    let [blocks, multiplier, shift] = code.divisor(FirstBlocks);
    let args =
        [blocks, multiplier, shift, usize::from(layout.is_along).into(), whole_chunks, turns];
    let bodies = [whole, last].map(Option::unwrap_or_default);
    let shared_bytes = layout.shared_bytes(graph, plan.carry_bits);
    code.finish(Snippet::ScanLoop, &args, bodies, shared_bytes, layout.threads())
}

/// `last_chunk` is None for the body that takes whole chunks.
fn body(code: &mut Builder, graph: &Graph, plan: &ScanPlan, last_chunk: Option<bool>) -> Vec<Call> {
    let [] = code.outputs(Snippet::AwaitLaunch, &[]);
    let (layout, by_element) = (plan.layout, plan.pattern.by_element());
    let pattern = if last_chunk == Some(true) { &by_element } else { &plan.pattern };
    let rows = layout.own_rows(code);
    let along = pattern.vector_len / layout.vector_shape()[1];
    let positions = plan.own_vectors(code, along, last_chunk.is_some());
    let vectors =
        Vec::from_iter(rows.iter().flat_map(|row| positions.iter().map(move |at| (row, at))));

    let len = vectors.len() * pattern.vector_len;
    let mut values = Evaluator::new(code, graph, pattern, len);
    let carries = if plan.sweep == Sweep::Down { graph.scanned_values() } else { 0 };
    for input in 0..graph.inputs.len() - carries {
        let accessor = Accessor::new(graph, pattern, graph.outputs.len() + input);
        let load = |(row, at): &(&Position, &Position)| {
            accessor.load(code, layout.index(row.index, at.index))
        };
        values.set(Value::Input(input), vectors.iter().flat_map(load).collect());
    }
    let inside =
        Vec::from_iter(vectors.iter().map(|(row, at)| code.all([row.is_inside, at.is_inside])));
    values.check_only(inside.iter().flat_map(|&flag| [flag].repeat(pattern.vector_len)).collect());

    let (stages, mut shared_bytes) = (graph.stages(), 0);
    values.run(code, |value| stages[graph.number(value)] == 0);
    for (step, reducer) in graph.scans() {
        let carries = load_carries(code, graph, plan, &rows, step, reducer);
        let columns = values.arguments(code, &graph.steps[step].args);
        let states = scan(code, plan, reducer, &columns, &carries, &mut shared_bytes);
        for component in 0..reducer.components() {
            values.set(
                Value::Step(step + component),
                states.iter().map(|state| state[component]).collect(),
            );
        }
    }
    values.run(code, |value| stages[graph.number(value)] > 0);

    for (output, &value) in graph.outputs.iter().enumerate() {
        let accessor = Accessor::new(graph, pattern, output);
        let elements = values.get(value).chunks(pattern.vector_len);
        for (((row, at), &wanted), elements) in vectors.iter().zip(&inside).zip(elements) {
            accessor.store(code, layout.index(row.index, at.unchecked), wanted, elements.to_vec());
        }
    }
    code.take_body()
}

/// The number of the block's chunk in its whole row.
fn chunk_number(code: &mut Builder) -> Arg {
    let earlier = code.count(EarlierChunks);
    code.snippet(Snippet::Plus, &[Arg::LoopIndex, earlier])
}

/// In a downsweep: the carries of the thread's rows. A group's lanes take the bits of the chunk's
/// number in turn, which saves loads and registers.
fn load_carries(
    code: &mut Builder,
    graph: &Graph,
    plan: &ScanPlan,
    rows: &[Position],
    step: usize,
    reducer: Reducer,
) -> Vec<Vec<State<Arg>>> {
    let (layout, by_element) = (plan.layout, plan.pattern.by_element());
    let pattern = if layout.is_along { &by_element } else { &plan.pattern };
    let of_bits = |first: usize| {
        let (number, [.., lane]) = (chunk_number(code), layout.group_warp_lane(code));
        let bit = code.plus(lane, first);
        let chunk = code.snippet(Snippet::ChunkOfCarry, &[number, bit]);
        let mut states = vec![State::new(); rows.len() * pattern.vector_len];
        for operand in (graph.first_carry(step)..).take(reducer.components()) {
            let accessor = Accessor::new(graph, pattern, operand);
            let index =
                |row: &Position| Index { chunk: Some(chunk), ..layout.index(row.index, 0.into()) };
            let values = rows.iter().flat_map(|row| accessor.load(code, index(row)));
            states.iter_mut().zip(values).for_each(|(state, value)| state.push(value));
        }
        states
    };
    let bits = if plan.sweep == Sweep::Down { plan.carry_bits } else { 0 };
    (0..bits).step_by(layout.lanes).map(of_bits).collect()
}

/// The running state of each element. `columns` are the scan's arguments.
fn scan(
    code: &mut Builder,
    plan: &ScanPlan,
    reducer: Reducer,
    columns: &[Vec<Arg>],
    carries: &[Vec<State<Arg>>],
    shared_bytes: &mut usize,
) -> Vec<State<Arg>> {
    let layout = plan.layout;
    let (held, [_, across]) = (layout.held(), layout.vector_shape());
    let state = |row: usize, at: usize| -> State<Arg> {
        let element = (row / across * held + at) * across + row % across;
        let seeds = reducer.seeds(columns.len()).map(constant);
        columns.iter().map(|column| column[element]).chain(seeds).collect()
    };
    let of_row = |row| (0..held).map(|at| state(row, at)).collect();
    let rows = (0..layout.repeats * across).map(of_row).collect();
    if layout.is_serial {
        // The chunk before has then left its carry, and is done with shared memory.
        let [] = code.outputs(Snippet::Barrier, &[]);
    }
    let (tree, is_upsweep) = (Tree { code, reducer }, plan.sweep == Sweep::Up);
    let mut levels = Levels { tree, layout, is_upsweep, rows, ends_block: None, shared_bytes };
    levels.within_chunk();
    if layout.is_serial {
        levels.between_own_chunks(plan.carry_bits);
    } else if plan.sweep == Sweep::Down {
        let number = chunk_number(levels.tree.code);
        levels.with_carries(number, plan.carry_bits, carries);
    }
    let of_element = |element: usize| {
        let (vector, offset) = (element / across, element % across);
        levels.rows[vector / held * across + offset][vector % held].clone()
    };
    (0..columns[0].len()).map(of_element).collect()
}
