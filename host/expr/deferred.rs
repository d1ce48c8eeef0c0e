//! Views and joins of a program's slots, which are built in each run that brings new shapes.

use std::sync::Arc;

use super::Expr;
use super::node::Node;
use super::term::{Deferred, Term};

impl<'a> Expr<'a> {
    /// What `deferred` makes of `operands`: now, or once their shapes are known. It has the dtype of
    /// the first.
    pub(super) fn deferred(deferred: Arc<Deferred>, operands: Vec<Self>) -> Self {
        if operands.iter().any(|operand| operand.node().map_or(true, |node| node.is_open)) {
            return Self::over(operands, |args| {
                Node::new(Term::Deferred(deferred), args[0].dtype, args)
            });
        }
        match &*deferred {
            Deferred::View(method) => operands[0].by_method(method),
            Deferred::Join(join) => {
                let nodes = operands.iter().flat_map(Self::node);
                let checked = super::node::shared_device(join.name(), nodes);
                checked.and_then(|_| join.formula(&operands)).unwrap_or_else(Self::failed)
            }
        }
    }
}
