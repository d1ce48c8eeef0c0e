//! The gradient rule of each reduction, and of the other steps that depend on shapes.

use std::sync::Arc;

use super::guarded::{either_way, ratio, times};
use super::{scans, scatters, sorts};
use crate::expr::node::Node;
use crate::expr::promotion::working;
use crate::expr::task::{Normalisation, Over, Request, Task};
use crate::expr::{Axes, Expr};

pub(super) fn by_operand<'a>(
    request: &Request,
    node: &Arc<Node>,
    position: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let (args, result) = (&node.args, Expr::of(node));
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
        Over::Shape(_) => value.clone().spread_like(&args[0]),
    };
    let count = |holds: &Expr<'a>| of_rows(Task::CountNonzero, holds);
    let (sum, mean) = (|x: &Expr<'a>| of_rows(Task::Sum, x), |x: &Expr<'a>| of_rows(Task::Mean, x));
    let others = |x: &Expr<'a>| of_rows(Task::SumOfOthers, x);
    let len = || of_rows(Task::Len, &x);
    let degrees_of_freedom = || (len() - request.correction.to_f64()).maximum(0);
    Some(match (request.task, position) {
        (Task::Scan(scan), _) => scans::by_operand(scan, request, node, position, flow)?,
        (Task::Sort(sort), _) => sorts::by_operand(sort, request, node, position, flow)?,
        (Task::Scatter(own), _) => scatters::by_operand(own, request, node, position, flow)?,
        (Task::Spread, 1) => Request { task: Task::Sum, ..request.clone() }.of([flow.clone()]),
        // The rest of the second operands, and the first of these, lend only their shapes.
        (_, 1..) | (Task::Spread | Task::SoftmaxPivot | Task::Len | Task::Seed, _) => return None,
        (
            Task::ArgMin
            | Task::ArgMax
            | Task::Any
            | Task::All
            | Task::CountNonzero
            | Task::Categorical
            | Task::IsLabel
            | Task::Search(_)
            | Task::Labels(_),
            _,
        ) => unreachable!("these give no float"),
        (Task::Sum, _) => spread(flow),
        (Task::Mean, _) => spread(&(flow / len())),
        (Task::Var, _) => {
            // Only a huge mean can make a deviation overflow, and halving prevents that.
            let rounded = mean(&x);
            let scale = rounded.abs().greater(1e30).select(0.5, 1).cast(working(args[0].dtype));
            let residuals = &x * &scale - rounded * &scale;
            let factor = ratio(&spread(flow), degrees_of_freedom() * scale * 0.5);
            // The residuals' own mean is what rounding left out of the first.
            times(&factor, &residuals - mean(&residuals))
        }
        (Task::Std, _) => {
            let scores = of_rows(Task::Normalised(Normalisation::new(true, 0.0)), &original);
            either_way(&spread(&ratio(flow, (len() * degrees_of_freedom()).sqrt())), &scores)
        }
        (Task::Norm, _) => either_way(&spread(flow), &of_rows(Task::Direction, &original)),
        (Task::Direction, _) => {
            let across = times(flow, others(&result.square()))
                - times(&others(&times(flow, &result)), &result);
            let norm = of_rows(Task::Norm, &x);
            norm.select(ratio(&across, &norm), 0)
        }
        (Task::Normalised(how), _) => {
            let centred = if how.is_centred { flow - mean(flow) } else { flow.clone() };
            let across = centred - times(&mean(&times(flow, &result)), &result);
            let gain = of_rows(Task::Gain(how), &original);
            (0..how.gain_factors(args[0].dtype)).fold(across, |share, _| times(&share, &gain))
        }
        (Task::Gain(how), _) => {
            let factors = how.gain_factors(args[0].dtype);
            let share = flow / (len() * -(factors as f64));
            let share = (0..=factors).fold(share, |share, _| times(&share, &result));
            times(&share, of_rows(Task::Normalised(how), &original))
        }
        (Task::SumOfOthers, _) => others(flow),
        (Task::ProductOfOthers, _) => ratio(&others(&times(flow, &result)), &x),
        (Task::Prod, _) => {
            let is_zero = x.equal(0);
            let (zeros, other_zeros) = (is_zero.select(&x, 0), count(&is_zero) - &is_zero);
            let product = of_rows(Task::ProductOfOthers, &is_zero.select(1, &x));
            // One other zero makes the slope 0, but not the slope's own derivative.
            let with_a_zero =
                other_zeros.equal(1).select(times(&(sum(&zeros) - zeros), &product), 0);
            times(&spread(flow), other_zeros.select(with_a_zero, product))
        }
        (Task::Min | Task::Max, _) => {
            let is_chosen = x.equal(of_rows(request.task, &x)) | x.isnan();
            is_chosen.select(ratio(&spread(flow), count(&is_chosen)), 0)
        }
        (Task::LogSumExp, _) => {
            // The elements that equal an infinite result share as in a tie.
            let result = of_rows(Task::LogSumExp, &x);
            let infinities = sum(&x.equal(f64::INFINITY).cast(working(args[0].dtype)));
            let share = result.less(0).select(len(), infinities).reciprocal();
            let of_ties = x.equal(&result).select(share, 0);
            times(&spread(flow), result.isinf().select(of_ties, of_rows(Task::Softmax, &x)))
        }
        (Task::Softmax, _) => {
            // A share near 1 would cancel in `flow - sum(flow * shares)`. A row's flow may be shifted
            // by any amount, so that share's own is taken off first.
            let (shares, flow) = (of_rows(Task::Softmax, &x), flow.cast(working(args[0].dtype)));
            let pivot = Request { task: Task::SoftmaxPivot, over: kept.clone(), ..request.clone() };
            let terms = times(&(&flow - pivot.of([x.clone(), flow.clone()])), &shares);
            &terms - times(&sum(&terms), shares)
        }
        (Task::LogSoftmax, _) => {
            // Each element's own term is kept apart, since `1 - share` cancels for the greatest.
            let logarithm = of_rows(Task::LogSoftmax, &x);
            -times(flow, logarithm.expm1()) - times(&others(flow), logarithm.exp())
        }
        (Task::CrossEntropy(ignored), _) => {
            let labels = Expr::of(&args[1]);
            let [loss, is_label] = [request.task, Task::IsLabel]
                .map(|task| Request { task, ..request.clone() }.of([x.clone(), labels.clone()]));
            let flow =
                ignored.map_or(flow.clone(), |ignored| labels.equal(ignored).select(0, flow));
            // The label's `share - 1` would cancel. It follows from the loss, once for each row.
            let at_label = times(&flow, (-loss).expm1());
            let elsewhere = times(&spread(&flow), of_rows(Task::LogSoftmax, &x).exp());
            is_label.select(spread(&at_label), elsewhere)
        }
        (Task::Gather(gather), _) => scatters::by_source(gather, request, node, flow),
    })
}
