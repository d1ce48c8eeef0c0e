//! The gradient rules of scans. Each agrees with that of the reduction over every part of the row.

use std::sync::Arc;

use super::guarded::{ratio, times};
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::promotion::working;
use crate::expr::task::Direction::{Backward, Forward};
use crate::expr::task::{Extreme, Request, Scan, Task, Weights};

pub(super) fn by_operand<'a>(
    scan: Scan,
    request: &Request,
    node: &Arc<Node>,
    position: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let dtype = working(node.args[0].dtype);
    let (x, flow) = (Expr::of(&node.args[0]).cast(dtype), flow.cast(dtype));
    let along = |scan, operands: &[&Expr<'a>]| {
        Request { task: Task::Scan(scan), ..request.clone() }.of(operands.iter().copied().cloned())
    };
    // Each result shares its gradient among the elements up to it, by their weights. Those are given
    // for an element's own key, and fall as the key rises.
    let shared = |kind, weights: &Expr<'a>, keys: &Expr<'a>| {
        let totals = along(Scan::Weighted(kind, Forward), &[weights, keys]);
        along(Scan::Weighted(kind, Backward), &[&ratio(&flow, totals), keys])
    };
    Some(match scan {
        Scan::Sum(direction) => along(Scan::Sum(direction.reversed()), &[&flow]),
        Scan::Extreme(extreme) => {
            let is_chosen = x.equal(along(scan, &[&x])) | x.isnan();
            let keys = along(Scan::Position(extreme), &[&x]);
            is_chosen.select(shared(Weights::Ties, &is_chosen.cast(dtype), &keys), 0)
        }
        Scan::LogSumExp => {
            // Any shift gives the same shares. The elements that equal an infinite one tie.
            let shifts = along(
                Scan::Extreme(Extreme::Max),
                &[&x.isnan().select(f64::INFINITY, &x).detach()],
            );
            let weights = (x.isinf() & x.equal(&shifts)).select(0, &x - &shifts).exp();
            times(&shared(Weights::Exponential, &weights, &shifts), &weights)
        }
        Scan::Weighted(weights, direction) if position == 0 => {
            along(Scan::Weighted(weights, direction.reversed()), &[&flow, &Expr::of(&node.args[1])])
        }
        Scan::Weighted(..) | Scan::Position(_) => return None,
        Scan::Prod => along(Scan::ProdDerivative(Backward), &[&x, &flow]),
        // The result times its flow is a gradient times a derivative of `cumprod` along some tangents,
        // which is linear in each. Backward, the flow is one of those tangents.
        Scan::ProdDerivative(direction) => {
            let mut operands = Vec::from_iter(node.args.iter().map(Expr::of));
            operands.insert(if direction == Forward { 1 } else { operands.len() }, flow.clone());
            let index = position + usize::from(direction == Forward && position > 0);
            if index > 0 {
                drop(operands.remove(index));
            }
            let direction = if index == 1 { Forward } else { Backward };
            along(Scan::ProdDerivative(direction), &Vec::from_iter(&operands))
        }
    })
}
