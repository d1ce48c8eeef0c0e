//! Gradients through probabilities that underflow.
//!
//! The slope of `log(p)` is infinite at 0, and that of the exponential that made `p` is 0 there. The
//! chain rule would give NaN for their product, so these steps are derived together.

use std::f64::consts::{LOG2_E, LOG10_E};
use std::sync::Arc;

use rustc_hash::FxHashSet;
use stridewise_kernels::registry::OpCode;

use super::guarded::times;
use super::reductions;
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::patterns::{code_of, is_complement};
use crate::expr::promotion::working;
use crate::expr::task::{Request, Task};
use crate::expr::term::Term;

pub(super) type Nodes = FxHashSet<*const Node>;

fn request_of(node: &Node) -> Option<&Request> {
    if let Term::Request(request) = &node.term { Some(request) } else { None }
}

/// Whether the node is 0 only where it has underflowed, or where no variable moves it. `earlier` has
/// the nodes below it of which that is true, and `affected` those that depend on a variable.
pub(super) fn never_crosses_zero(node: &Node, earlier: &Nodes, affected: &Nodes) -> bool {
    let holds = |arg: &Arc<Node>| earlier.contains(&Arc::as_ptr(arg));
    let holds_where_affected =
        || node.args.iter().filter(|arg| affected.contains(&Arc::as_ptr(arg))).all(holds);
    let task = |node: &Node| request_of(node).map(|request| request.task);
    use OpCode::*;
    match (code_of(node), task(node)) {
        (Some(Exp | Exp2 | Sigmoid | Softplus | Erfc), _) | (_, Some(Task::Softmax)) => true,
        (Some(Square | Sqrt | Pow | Divide), _) | (_, Some(Task::Sum | Task::Mean)) => {
            holds(&node.args[0])
        }
        (Some(Add), _) => node.args.iter().all(holds),
        (Some(Multiply | Select), _) => holds_where_affected(),
        // The complement of a probability is one too.
        (Some(Subtract), _) => is_complement(&node.args) && holds(&node.args[1]),
        _ => match node.term {
            Term::Cast | Term::CheckedCast(_) | Term::View(_) | Term::Concat(_) => {
                holds_where_affected()
            }
            _ => false,
        },
    }
}

/// Where `node` takes the logarithm of an exponential, a sigmoid or a softmax at `position`: the operand
/// of that, and its share of `flow`. No step between the two may be a variable.
pub(super) fn through_logarithm<'a, 'n>(
    node: &'n Node,
    position: usize,
    flow: &Expr<'a>,
    is_variable: impl Fn(&Node) -> bool,
) -> Option<(&'n Arc<Node>, Expr<'a>)> {
    let by_logarithm = match (code_of(node)?, position) {
        (OpCode::Log, _) => flow.clone(),
        (OpCode::Log2, _) => flow * LOG2_E,
        (OpCode::Log10, _) => flow * LOG10_E,
        // In an entropy this slope is just 1.
        (OpCode::Xlogy, 1) if !Arc::ptr_eq(&node.args[0], &node.args[1]) => {
            times(flow, Expr::of(&node.args[0]))
        }
        _ => return None,
    };
    let mut inner = &node.args[position];
    while matches!(inner.term, Term::Cast) && !is_variable(inner) {
        inner = &inner.args[0];
    }
    let operand =
        inner.args.first().filter(|operand| operand.dtype.is_float() && !is_variable(inner))?;
    let flow = || by_logarithm.summed_like(inner).cast(working(operand.dtype));
    let share = match (code_of(inner), request_of(inner)) {
        (Some(OpCode::Exp), _) => flow(),
        (Some(OpCode::Sigmoid), _) => {
            times(&flow(), (-Expr::of(operand).cast(working(operand.dtype))).sigmoid())
        }
        (_, Some(request)) if request.task == Task::Softmax => {
            let request = Request { task: Task::LogSoftmax, ..request.clone() };
            reductions::by_operand(&request, inner, 0, &flow())?
        }
        _ => return None,
    };
    Some((operand, share))
}
