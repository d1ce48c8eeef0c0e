//! Gives a program's expressions the shapes of one run.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Expr;
use super::node::{Args, Node, Slot, Term, Ticket};
use crate::base::error::Result;

/// Goes through the open nodes below `roots`, each after its arguments, without recursion.
fn for_each_open(
    roots: &[Expr<'_>],
    mut visit: impl FnMut(&Arc<Node>) -> Result<()>,
) -> Result<()> {
    let mut seen = rustc_hash::FxHashSet::default();
    let mut waiting: Vec<_> =
        roots.iter().flat_map(|root| &root.node).map(|root| (root, false)).collect();
    while let Some((node, is_ready)) = waiting.pop() {
        if is_ready {
            visit(node)?;
        } else if node.is_open && seen.insert(Arc::as_ptr(node)) {
            waiting.push((node, true));
            waiting.extend(node.args.iter().map(|arg| (arg, false)));
        }
    }
    Ok(())
}

/// Whether some step cannot be built without its operand's shape.
pub(crate) fn needs_shapes(roots: &[Expr<'_>]) -> bool {
    let mut is_found = false;
    let visit = |node: &Arc<Node>| {
        is_found |= matches!(node.term, Term::Pending(_));
        Ok(())
    };
    for_each_open(roots, visit).is_ok() && is_found
}

/// The same expressions, where each slot with `ticket` has the shape that `shape_of` gives.
pub(crate) fn with_shapes<'a, 'b>(
    roots: &[Expr<'a>],
    ticket: Ticket,
    shape_of: impl Fn(Slot) -> &'b [usize],
) -> Result<Vec<Expr<'a>>> {
    let mut built = FxHashMap::<*const Node, Arc<Node>>::default();
    let current = |built: &FxHashMap<_, Arc<Node>>, node: &Arc<Node>| {
        built.get(&Arc::as_ptr(node)).unwrap_or(node).clone()
    };
    for_each_open(roots, |node| {
        let args: Args = node.args.iter().map(|arg| current(&built, arg)).collect();
        let (name, term) = match node.term {
            Term::Slot { ticket: own, slot } if own == ticket => {
                built.insert(
                    Arc::as_ptr(node),
                    Expr::slot(ticket, slot, node.dtype, Some(shape_of(slot))).node?,
                );
                return Ok(());
            }
            Term::Pending(ref request) => {
                built.insert(
                    Arc::as_ptr(node),
                    request.clone().apply(args.iter().map(Expr::of)).node?,
                );
                return Ok(());
            }
            Term::Cast => ("cast", Term::Cast),
            Term::Function(function) => (function.name, Term::Function(function)),
            Term::Operation { operation, operands, function } => {
                (operation.name, Term::Operation { operation, operands, function })
            }
            // Another program's slot, which lowering refuses.
            _ => return Ok(()),
        };
        let mut shaped = Node::branch(name, term, node.dtype, args)?;
        shaped.is_unrounded = node.is_unrounded;
        built.insert(Arc::as_ptr(node), Arc::new(shaped));
        Ok(())
    })?;
    roots
        .iter()
        .map(|root| Ok(Expr::of(&current(&built, root.node.as_ref().map_err(Clone::clone)?))))
        .collect()
}
