//! The gradient rules of sorts.

use std::sync::Arc;

use super::guarded::times;
use crate::base::error::error;
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::task::{Request, Sort, Task};

pub(super) fn by_operand<'a>(
    sort: Sort,
    request: &Request,
    node: &Arc<Node>,
    _position: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let x = Expr::of(&node.args[0]);
    let over_rows = |task| Request { task, ..request.clone() };
    match sort {
        Sort::Values(_) => Some(Expr::failed(error!(Argument, "gradients: a sort has none"))),
        Sort::Quantile(q) => {
            let shares = over_rows(Task::Sort(Sort::Shares(q))).of([x.clone()]);
            Some(times(&over_rows(Task::Spread).of([x, flow.clone()]), shares))
        }
        Sort::Indices(_) | Sort::Shares(_) => None,
    }
}
