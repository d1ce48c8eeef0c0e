//! Products and quotients that are 0 where a gradient is, even beside an infinite slope.

use crate::expr::Expr;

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
