//! Which nodes of an expression stand for what a gradient is taken by.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::overlap::share_an_element;
use crate::base::error::{Result, ensure};
use crate::expr::node::{Identity, Node};

/// A node that is the variable with this number, or another view of some of its elements.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub variable: usize,
    pub is_whole: bool,
}

pub(super) type Reads = FxHashMap<*const Node, SmallVec<[Read; 1]>>;

/// The reads among `nodes`. One belongs to the variable that it equals, or else to those that it
/// overlaps. Refuses what would make a gradient silently zero or partial, or count a read twice.
pub(super) fn reads(variables: &[Arc<Node>], nodes: &[&Arc<Node>]) -> Result<Reads> {
    let mut known = FxHashMap::<_, SmallVec<_>>::default();
    for (variable, node) in variables.iter().enumerate() {
        let dtype = node.dtype;
        ensure!(
            dtype.is_float(),
            DType,
            "gradients: operand {variable} is {dtype}, and only floats have one"
        );
        known.entry(Identity::of(node)).or_default().push(Read { variable, is_whole: true });
    }
    let (mut reads, mut are_read) = (Reads::default(), vec![false; variables.len()]);
    for node in nodes {
        let own = match known.get(&Identity::of(node)) {
            Some(own) => own.clone(),
            None => overlapping(variables, node)?,
        };
        own.iter().for_each(|read| are_read[read.variable] = true);
        reads.extend((!own.is_empty()).then_some((Arc::as_ptr(node), own)));
    }
    let unread = are_read.iter().take_while(|&&is_read| is_read).count();
    ensure!(
        unread == variables.len(),
        Argument,
        "gradients: the expression does not read operand {unread}"
    );
    Ok(reads)
}

fn overlapping(variables: &[Arc<Node>], node: &Node) -> Result<SmallVec<[Read; 1]>> {
    let (mut reads, shape) = (SmallVec::<[Read; 1]>::new(), &node.shape);
    let Some(read) = node.region() else { return Ok(reads) };
    let regions = variables.iter().enumerate().filter_map(|(at, node)| Some((at, node.region()?)));
    for (variable, region) in regions.filter(|(_, region)| share_an_element(read, region)) {
        ensure!(
            region.dtype == read.dtype && region.layout.is_nested(),
            Argument,
            "gradients: operand {variable} is read through another view, of shape {shape:?}, but has \
             another dtype or repeats its own elements; derive by the tensor that both are views of"
        );
        for &Read { variable: other, .. } in &reads {
            let is_apart =
                variables[other].region().is_none_or(|other| !share_an_element(other, region));
            ensure!(
                is_apart || Identity::of(&variables[other]) == Identity::of(&variables[variable]),
                Argument,
                "gradients: a view of shape {shape:?} reads operands {other} and {variable}, which overlap; \
                 derive by one of them, or by that view too"
            );
        }
        reads.push(Read { variable, is_whole: false });
    }
    Ok(reads)
}
