//! The gradient rules of scatters.

use std::sync::Arc;

use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::task::{Request, Scatter};

pub(super) fn by_operand<'a>(
    _scatter: Scatter,
    _request: &Request,
    _node: &Arc<Node>,
    _position: usize,
    _flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    todo!()
}
