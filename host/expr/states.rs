//! The nodes of a reduction's state.

use std::sync::Arc;

use super::Expr;
use super::join::end_to_end;
use super::node::{Args, Node};
use super::term::Term;
use crate::base::error::Result;
use crate::base::layout::{Layout, Shape};
use crate::job::reduce::op::{Reducer, State};

/// The state of each row of `shape`, whose axes have a bit in `reduced` and are kept with size 1. The
/// `operands` start a state for each element, and the first has that shape.
pub(super) fn reduced_state(
    reducer: Reducer,
    operands: State<Expr<'static>>,
    shape: &[usize],
    reduced: u64,
) -> State<Expr<'static>> {
    let is_reduced = |axis: usize| reduced >> axis & 1 == 1;
    let axes = 0..shape.len();
    let rows =
        Shape::from_iter(axes.clone().map(|axis| if is_reduced(axis) { 1 } else { shape[axis] }));
    let constant = |scalar| Expr::repeated(scalar, &rows);
    match axes.filter(|&axis| is_reduced(axis)).map(|axis| shape[axis]).product() {
        0usize => reducer.identity().into_iter().map(constant).collect(),
        1 => operands.iter().cloned().chain(reducer.seeds(operands.len()).map(constant)).collect(),
        _ => {
            let node = |args: Args, component| {
                let term = Term::Reduce { reducer, component, reduced };
                Ok(Node::over(term, reducer.dtype_of(component), rows.clone(), None, args))
            };
            (0..reducer.components())
                .map(|component| Expr::over(operands.clone(), |args| node(args, component)))
                .collect()
        }
    }
}

/// The same state, merged from those of the chunks of each row. A chunk's length is a power of two
/// below the row's, so it is a subtree of the row's tree. Each value has the shape `[rows, 1]`.
pub(crate) fn in_chunks(
    reducer: Reducer,
    args: &[Arc<Node>],
    reduced: u64,
    chunk: usize,
) -> Result<State<Expr<'static>>> {
    let shape = &args[0].shape;
    let axes =
        |is_reduced| (0..shape.len()).filter(move |axis| (reduced >> axis & 1 == 1) == is_reduced);
    let [rows, len] =
        [false, true].map(|kind| axes(kind).map(|axis| shape[axis]).product::<usize>());
    let by_rows = Layout::row_major(shape)?.with_axes(axes(false).chain(axes(true)));
    // The states of `count` chunks of `size` elements, from `start` on.
    let states = |start: usize, count: usize, size: usize| {
        let chunks = [rows, count, size];
        let strides = [len, size, 1].map(usize::cast_signed)[..].into();
        let indices = Layout { shape: chunks[..].into(), strides, offset: start.cast_signed() };
        let operands = args.iter().map(|arg| {
            Expr::of(arg).broadcast("sum", shape).strided(by_rows.clone()).strided(indices.clone())
        });
        reduced_state(reducer, operands.collect(), &chunks, 0b100)
    };
    let (count, rest) = (len / chunk, len % chunk);
    let parts = [Some(states(0, count, chunk)), (rest > 0).then(|| states(count * chunk, 1, rest))];
    let joined = (0..reducer.components()).map(|component| {
        end_to_end(1, parts.iter().flatten().map(|state| state[component].clone())).squeeze(2)
    });
    Ok(reduced_state(reducer, joined.collect(), &[rows, len.div_ceil(chunk)], 0b10))
}

/// The same state, with a reduction of its own for each index of `axis`, which is not reduced.
pub(crate) fn by_index(
    reducer: Reducer,
    args: &[Arc<Node>],
    reduced: u64,
    axis: usize,
) -> State<Expr<'static>> {
    let (whole, mut shape) = (&args[0].shape, args[0].shape.clone());
    shape[axis] = 1;
    let states = Vec::from_iter((0..whole[axis]).map(|index| {
        let part = |arg| Expr::of(arg).broadcast("sum", whole).slice(axis, index..=index);
        reduced_state(reducer, args.iter().map(part).collect(), &shape, reduced)
    }));
    let joined =
        |component: usize| end_to_end(axis, states.iter().map(|own| own[component].clone()));
    (0..reducer.components()).map(joined).collect()
}
