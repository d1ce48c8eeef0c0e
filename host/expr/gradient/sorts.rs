//! The gradient rules of sorts.

use std::sync::Arc;

use super::guarded::times;
use super::scatters::to_source;
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::task::{Gather, Request, Sort, Task};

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
        Sort::Values(how) => {
            let indices = over_rows(Task::Sort(Sort::Indices(how))).of([x.clone()]);
            let gather = Request { name: "take_along_axis", ..request.clone() };
            Some(to_source(Gather::TakeAlongAxis, &gather, [x, indices], flow))
        }
        Sort::Quantile(q) => {
            let shares = over_rows(Task::Sort(Sort::Shares(q))).of([x.clone()]);
            Some(times(&over_rows(Task::Spread).of([x, flow.clone()]), shares))
        }
        Sort::Indices(_) | Sort::Shares(_) => None,
    }
}
