//! The gradient rules of gathers and scatters. Each is made of the other.

use std::sync::Arc;

use super::guarded::ratio;
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::promotion::working;
use crate::expr::task::{Gather, IndexedAxis, Over, Request, Scatter};
use crate::job::scatter::Rule;

/// The gradient by a gather's source.
pub(super) fn by_source<'a>(
    gather: Gather,
    request: &Request,
    node: &Arc<Node>,
    flow: &Expr<'a>,
) -> Expr<'a> {
    to_source(gather, request, [0, 1].map(|at| Expr::of(&node.args[at])), flow)
}

/// Sums `flow` into the shape of `source`, where `gather` along the request's axis would read it.
pub(super) fn to_source<'a>(
    gather: Gather,
    request: &Request,
    [source, indices]: [Expr<'a>; 2],
    flow: &Expr<'a>,
) -> Expr<'a> {
    let Over::Axes(axes) = &request.over else { unreachable!("a gather names its axis") };
    let along = IndexedAxis { axis: axes.first(), names_elements: gather == Gather::TakeAlongAxis };
    let is_checked = gather != Gather::TakeUnchecked;
    let operands = [flow.clone(), indices, source];
    Scatter::Reduce { rule: Rule::Sum, along, size: None, is_checked }.of(request.name, operands)
}

pub(super) fn by_operand<'a>(
    scatter: Scatter,
    request: &Request,
    node: &Arc<Node>,
    position: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let (name, [first, indices]) = (request.name, [0, 1].map(|at| Expr::of(&node.args[at])));
    let taken = |from: &Expr<'a>, along: IndexedAxis| {
        let gather = if along.names_elements { Gather::TakeAlongAxis } else { Gather::Take };
        from.gather_by(name, gather, along.axis, indices.clone())
    };
    Some(match (scatter, position) {
        (Scatter::Put(_), 0) => scatter
            .of(name, [flow.clone(), indices.clone(), Expr::from(0).cast(working(node.dtype))]),
        (Scatter::Put(along), _) => Scatter::IsLastWrite(along)
            .of(name, [first.cast(working(node.dtype)), indices.clone()])
            .select(taken(flow, along), 0),
        // The third operand lends only its shape.
        (_, 1..) => return None,
        (Scatter::Reduce { along, is_checked: false, .. }, _) => {
            flow.gather_or(along.axis, indices.clone(), 0.into())
        }
        (Scatter::Reduce { rule, along, size, is_checked }, _) => {
            let per_target = |rule, values: Expr<'a>| {
                taken(
                    &Scatter::Reduce { rule, along, size, is_checked }
                        .of(name, [values, indices.clone()]),
                    along,
                )
            };
            match rule {
                Rule::Sum => taken(flow, along),
                Rule::Mean => taken(flow, along) / per_target(Rule::Count, first),
                Rule::Min | Rule::Max => {
                    let is_chosen = first.equal(taken(&Expr::of(node), along)) | first.isnan();
                    let ties = per_target(Rule::Sum, is_chosen.cast(working(node.dtype)));
                    is_chosen.select(ratio(&taken(flow, along), ties), 0)
                }
                Rule::Count | Rule::Position => unreachable!("these give no float"),
            }
        }
        _ => unreachable!("these give no float"),
    })
}
