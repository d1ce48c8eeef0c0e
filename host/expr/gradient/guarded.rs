//! Products and quotients that are 0 where a gradient is, even beside an infinite slope.

use std::sync::Arc;

use stridewise_kernels::registry::OpCode;

use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::term::Term;

/// `flow * slope`, but 0 where `flow` is 0, whatever the slope. So a branch that was not taken
/// cannot spoil the result.
pub(super) fn times<'a>(flow: &Expr<'a>, slope: impl Into<Expr<'a>>) -> Expr<'a> {
    flow.select(flow * slope, 0)
}

/// `x * y`, but 0 where either is 0.
pub(super) fn either_way<'a>(x: &Expr<'a>, y: &Expr<'a>) -> Expr<'a> {
    x.logical_and(y).select(x * y, 0)
}

/// `x / y`, but 0 where `x` is 0.
pub(super) fn ratio<'a>(x: &Expr<'a>, y: impl Into<Expr<'a>>) -> Expr<'a> {
    x.select(x / y, 0)
}

/// Whether a `select` has the form that [`times`], [`either_way`] and [`ratio`] give. It then equals
/// its product wherever that is a number, and must have the product's derivative even at 0.
pub(super) fn is_guarded_product(select: &Node) -> bool {
    let [condition, product, fallback] = &select.args[..] else { return false };
    let is_of_both = || {
        matches!(code_of(condition), Some(OpCode::LogicalAnd))
            && condition.args.iter().zip(&product.args).all(|(a, b)| Arc::ptr_eq(a, b))
    };
    fallback.scalar().is_some_and(|scalar| scalar.word == 0)
        && match code_of(product) {
            Some(OpCode::Multiply) => Arc::ptr_eq(condition, &product.args[0]) || is_of_both(),
            Some(OpCode::Divide) => Arc::ptr_eq(condition, &product.args[0]),
            _ => false,
        }
}

/// The node's operation, if it is one.
pub(super) fn code_of(node: &Node) -> Option<OpCode> {
    if let Term::Operation { operation, .. } = node.term { Some(operation.code) } else { None }
}
