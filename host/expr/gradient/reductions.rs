//! The gradient rule of each reduction, and of the other steps that depend on shapes.

use std::sync::Arc;

use super::{ratio, times};
use crate::base::error::error;
use crate::expr::node::Node;
use crate::expr::request::{Over, Request, Task};
use crate::expr::statistics::working;
use crate::expr::{Axes, Expr};

pub(super) fn by_operand<'a>(
    request: &Request,
    args: &[Arc<Node>],
    place: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let original = Expr::of(&args[0]);
    let x = original.cast(working(args[0].dtype));
    let kept = match &request.over {
        Over::Axes(axes) => Over::Axes(Axes::keep(axes.clone())),
        other => other.clone(),
    };
    // Another task over the same rows, whose result broadcasts against them.
    let of_rows = |task, x: &Expr<'a>| {
        Request { task, over: kept.clone(), ..request.clone() }.of([x.clone()])
    };
    let spread = |value: &Expr<'a>| match request.over {
        Over::Axes(_) => {
            Request { task: Task::Spread, ..request.clone() }.of([original.clone(), value.clone()])
        }
        Over::Shape(_) | Over::ShapeOfLast => value.clone().spread_like(&args[0]),
    };
    let count = |holds: &Expr<'a>| of_rows(Task::CountNonzero, holds);
    let deviation = || {
        (&x - of_rows(Task::Mean, &x))
            / (of_rows(Task::Len, &x) - request.correction.to_f64()).maximum(0)
    };
    Some(match (request.task, place) {
        (Task::Spread, 1) => Request { task: Task::Sum, ..request.clone() }.of([flow.clone()]),
        // The rest of the second operands, and the first of these, lend only their shapes.
        (_, 1..) | (Task::Spread | Task::Len | Task::Seed, _) => return None,
        (
            Task::ArgMin
            | Task::ArgMax
            | Task::Any
            | Task::All
            | Task::CountNonzero
            | Task::Places
            | Task::Labels(_),
            _,
        ) => unreachable!("these give no float"),
        (Task::Sum, _) => spread(flow),
        (Task::Mean, _) => spread(&(flow / of_rows(Task::Len, &x))),
        (Task::Var, _) => times(&spread(flow), deviation() * 2),
        (Task::Std, _) => {
            let std = of_rows(Task::Std, &x);
            std.select(times(&spread(flow), deviation() / &std), 0)
        }
        (Task::Norm, _) => {
            let norm = of_rows(Task::Norm, &x);
            norm.select(times(&spread(flow), &x / &norm), 0)
        }
        (Task::Prod, _) => {
            // Dividing the product by an element would give NaN at a zero.
            let is_zero = x.equal(0);
            let factors = is_zero.select(1, &x);
            let zeros = of_rows(Task::Sum, &is_zero.select(&x, 0));
            let others = of_rows(Task::Prod, &factors) / factors;
            let other_zeros = count(&is_zero) - &is_zero;
            let with_a_zero =
                other_zeros.equal(1).select(&others * (zeros - is_zero.select(&x, 0)), 0);
            times(&spread(flow), other_zeros.select(with_a_zero, others))
        }
        (Task::Min | Task::Max, _) => {
            let is_chosen = x.equal(of_rows(request.task, &x)) | x.isnan();
            is_chosen.select(ratio(&spread(flow), count(&is_chosen)), 0)
        }
        (Task::LogSumExp, _) => times(&spread(flow), of_rows(Task::Softmax, &x)),
        (Task::Softmax, _) => {
            let shares = of_rows(Task::Softmax, &x);
            times(&(flow - of_rows(Task::Sum, &times(flow, &shares))), shares)
        }
        (Task::LogSoftmax, _) => {
            // Each element's own term is kept apart, since `1 - share` cancels for the greatest.
            let logarithm = of_rows(Task::LogSoftmax, &x);
            -times(flow, logarithm.expm1())
                - times(&(of_rows(Task::Sum, flow) - flow), logarithm.exp())
        }
        (Task::CrossEntropy(ignored), _) => {
            let (labels, logarithm) = (spread(&Expr::of(&args[1])), of_rows(Task::LogSoftmax, &x));
            let is_label = of_rows(Task::Places, &x).equal(&labels);
            let slope = is_label.select(logarithm.expm1(), logarithm.exp());
            let gradient = times(&spread(flow), slope);
            ignored.map_or(gradient.clone(), |ignored| labels.equal(ignored).select(0, gradient))
        }
        (Task::Gather(_), _) => Expr::failed(error!(
            Argument,
            "gradients: there is none by the tensor that {} reads", request.name
        )),
    })
}
