//! The gradient rules of sorts.

use std::sync::Arc;

use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::task::{Request, Sort};

pub(super) fn by_operand<'a>(
    _sort: Sort,
    _request: &Request,
    _node: &Arc<Node>,
    _position: usize,
    _flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    todo!()
}
