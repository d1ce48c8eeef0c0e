//! Which nodes of an expression stand for what a gradient is taken by.

use std::cmp::Reverse;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::overlap::share_an_element;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, Shape};
use crate::base::memo::Memo;
use crate::device::region::Region;
use crate::expr::node::{Identity, Node};
use crate::expr::term::Overlap;

/// The views among `nodes` that are no variable, but share elements with one. Refuses what would make a
/// gradient silently zero or partial, or count a read twice.
pub(super) fn overlaps<'a>(
    variables: &[Arc<Node>],
    nodes: &[&'a Arc<Node>],
) -> Result<Vec<(&'a Arc<Node>, Overlap)>> {
    // For each variable, the first that is the same value.
    let (mut known, mut firsts) = (Memo::default(), SmallVec::<[usize; 8]>::new());
    for (variable, node) in variables.iter().enumerate() {
        let dtype = node.dtype;
        ensure!(
            dtype.is_float(),
            DType,
            "gradients: operand {variable} is {dtype}, and only floats have one"
        );
        firsts.extend(known.get_or_insert_with(Identity::of(node), |_| Some(variable)));
    }
    let mut are_read: SmallVec<[bool; 8]> = smallvec![false; variables.len()];
    let mut overlaps = Vec::new();
    for &node in nodes {
        match (known.get(&Identity::of(node)), node.region()) {
            (Some(Some(variable)), _) => are_read[variable] = true,
            (None, Some(read)) => {
                // A call has one node for all views that are the same.
                known.insert(Identity::of(node), None);
                for (variable, region) in overlapped(variables, read)? {
                    are_read[variable] = true;
                    overlaps.push((node, overlap(read, variable, region)));
                }
            }
            _ => {}
        }
    }
    let unread = firsts.iter().take_while(|&&first| are_read[first]).count();
    ensure!(
        unread == variables.len(),
        Argument,
        "gradients: the expression does not read operand {unread}"
    );
    Ok(overlaps)
}

/// The variables that share elements with `read`, by their numbers.
fn overlapped<'a>(variables: &'a [Arc<Node>], read: &Region) -> Result<Vec<(usize, &'a Region)>> {
    let (mut found, shape) = (Vec::<(usize, &Region)>::new(), &read.layout.shape);
    let regions = variables.iter().enumerate().filter_map(|(at, node)| Some((at, node.region()?)));
    for (variable, region) in regions.filter(|(_, region)| share_an_element(read, region)) {
        ensure!(
            region.dtype == read.dtype && region.layout.is_nested(),
            Argument,
            "gradients: operand {variable} is read through another view, of shape {shape:?}, but has \
             another dtype or repeats its own elements; derive by the tensor that both are views of"
        );
        for &(other, earlier) in &found {
            ensure!(
                !share_an_element(earlier, region)
                    || Identity::of(&variables[other]) == Identity::of(&variables[variable]),
                Argument,
                "gradients: a view of shape {shape:?} reads operands {other} and {variable}, which overlap; \
                 derive by one of them, or by that view too"
            );
        }
        found.push((variable, region));
    }
    Ok(found)
}

fn overlap(read: &Region, variable: usize, region: &Region) -> Overlap {
    let ([own, other], width) = ([region, read].map(Region::extent), region.dtype.size() as u64);
    let (start, end) = (own.start.min(other.start), own.end.max(other.end));
    let mut memory = Shape::from_elem(((end - start) / width) as usize, 1);
    if memory[0] == region.layout.len() {
        let Layout { shape, strides, .. } = &region.layout;
        memory = (0..shape.len()).collect();
        memory.sort_by_key(|&axis| Reverse(strides[axis].unsigned_abs()));
        memory.iter_mut().for_each(|axis| *axis = shape[*axis]);
    }
    let in_memory = |region: &Region| Layout {
        offset: ((region.address() - start) / width) as isize,
        ..region.layout.clone()
    };
    Overlap { variable, memory, of_view: in_memory(read), of_variable: in_memory(region) }
}
