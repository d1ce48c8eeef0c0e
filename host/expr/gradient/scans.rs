//! The gradient rules of scans.

use std::sync::Arc;

use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::task::{Request, Scan};

pub(super) fn by_operand<'a>(
    _scan: Scan,
    _request: &Request,
    _node: &Arc<Node>,
    _position: usize,
    _flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    todo!()
}
