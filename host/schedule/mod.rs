//! From the expressions of a call to jobs: what fuses, and what is stored in between.
//!
//! ```text
//! call -> dag         gradients derived, formulas written out, equal values made one (facts)
//!      -> partition   which values each job writes (queue, scan); for each job:
//!           fusion      which values it computes, at which indices (maps), and where it is cut (concat, slabs)
//!           lower       its graph (simplify, scalars)
//!      -> allocate    layouts for new tensors and temporaries
//! ```

mod allocate;
pub(crate) mod call;
mod concat;
mod dag;
mod domain;
mod facts;
mod fusion;
pub(crate) mod lower;
mod maps;
mod partition;
mod queue;
pub(crate) mod scalars;
mod scan;
mod simplify;
mod slabs;

use std::sync::Arc;

use rustc_hash::FxHashSet;
use stridewise_kernels::dtype::kind_of;

pub(crate) use self::allocate::Schedule;
use self::call::{Call, Output};
use self::dag::{Dag, stretched};
use self::queue::{Root, Target};
use self::scalars::{ScalarBuilder, Scalars};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::layout::broadcasts_to;
use crate::expr::node::Node;
use crate::expr::node::in_order;
use crate::expr::promotion::default_for;

/// The schedule holds for other `scalars` too, as far as its guards allow. Errors name `name`.
pub(crate) fn schedule(name: &str, call: &Call, scalars: &[Scalar]) -> Result<(Schedule, Scalars)> {
    let values = call.signature.expand(|input| &call.input(input).layout.shape)?;
    let (nodes, mut chunked) = (in_order(&values), FxHashSet::default());
    loop {
        let mut dag = Dag::new(call, nodes.len(), chunked.clone());
        nodes.iter().try_for_each(|node| dag.add(node).map(drop))?;
        let (roots, mut scalars) =
            (roots(name, call, &values, &mut dag)?, ScalarBuilder::new(scalars));
        let mut partition = partition::partition(name, call, &mut dag, &roots, &mut scalars)?;
        if partition.too_long.is_empty() {
            return Ok((allocate::allocate(call, &dag, &roots, partition)?, scalars.finish()));
        }
        chunked.extend(partition.too_long.drain());
    }
}

/// What each output is to hold, or the reason that it cannot.
fn roots(name: &str, call: &Call, values: &[Arc<Node>], dag: &mut Dag) -> Result<Vec<Root>> {
    let mut roots = Vec::new();
    for (number, (node, output)) in values.iter().zip(&call.outputs).enumerate() {
        let mut vertex = dag.add(node)?;
        let mut dtype = if node.is_weak { default_for(node.dtype) } else { node.dtype };
        if let Output::Existing(target) = output {
            let (from, to) = (&node.shape, &target.layout.shape);
            ensure!(
                broadcasts_to(from, to),
                Shape,
                "{name}: shape {from:?} does not broadcast to the target's {to:?}"
            );
            ensure!(
                kind_of(dtype) <= kind_of(target.dtype),
                DType,
                "{name}: writing {dtype} into {} needs a cast",
                target.dtype
            );
            (vertex, dtype) = (dag.view(vertex, stretched(from, to)), target.dtype);
        }
        roots.push(Root::new(vertex, dtype, Target::Output(number)));
    }
    Ok(roots)
}
