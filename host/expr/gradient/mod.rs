//! Derives gradients from an expression, as further expressions. There is no tape.
//!
//! `gradients` only checks its operands, and makes a node that stands for the derivation. The rules
//! are applied when a call is planned, so a call that repeats does not apply them again.

mod guarded;
mod layouts;
mod operations;
mod overlap;
mod probabilities;
mod reductions;
mod scans;
mod scatters;
mod sorts;
mod variables;

use std::slice;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use self::layouts::{by_overlapped, by_viewed};
use self::probabilities::{Nodes, never_crosses_zero, through_logarithm};
use self::variables::overlaps;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::Shape;
use crate::base::list::List;
use crate::expr::Expr;
use crate::expr::node::{Args, Node, in_order};
use crate::expr::promotion::working;
use crate::expr::task::{Over, Request, Task};
use crate::expr::term::{Derivation, Term};

impl<'a> Expr<'a> {
    /// The gradient of this expression, which must have one element, by each of `by`.
    ///
    /// Those are tensors or views, slots, or steps of it, in an array or a `Vec`. A gradient by a tensor
    /// takes in every view of it that the expression reads. Each gradient is an ordinary
    /// expression with the shape and dtype of what it is taken by. Evaluated together, the value and
    /// its gradients share their steps. docs/gradients.md has the conventions at kinks.
    ///
    /// ```
    /// # use stridewise::{Tensor, eval_all};
    /// let x = Tensor::from_vec(vec![1.0f32, 2.0], [2])?;
    /// let loss = x.square().sum(..);
    /// let [by_x] = loss.gradients([&x]);
    /// let [loss, by_x] = eval_all([loss, by_x])?;
    /// assert_eq!(by_x.to_vec::<f32>()?, [2.0, 4.0]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "grad", alias = "backward")]
    pub fn gradients<L: List<Item: Into<Self>>>(&self, by: L) -> L::Of<Self> {
        self.gradients_from(Request::new("gradients", Task::Seed, all()).of([self.clone()]), by)
    }

    /// As [`gradients`](Self::gradients), for an expression of any shape. `incoming` is the gradient
    /// by this expression itself, and broadcasts to its shape.
    #[doc(alias = "vjp")]
    pub fn gradients_from<L: List<Item: Into<Self>>>(
        &self,
        incoming: impl Into<Self>,
        by: L,
    ) -> L::Of<Self> {
        let by = SmallVec::<[Self; 4]>::from_iter(by.into_iter().map(Into::into));
        let derivation = Self::over([self.clone()].into_iter().chain(by.clone()), |args| {
            derivation(args, incoming.into())
        });
        L::collect(by.iter().enumerate().map(|(number, variable)| {
            Self::over([derivation.clone()], |args| {
                let (variable, device) = (variable.node()?, args[0].device.clone());
                let shape = if args[0].is_open { Shape::new() } else { variable.shape.clone() };
                Ok(Node::over(Term::Gradient(number), variable.dtype, shape, device, args))
            })
        }))
    }

    /// Undoes the broadcast of `original` to this shape.
    fn summed_like(self, original: &Node) -> Self {
        match self.shape() {
            Ok(shape) if *shape == *original.shape => self,
            _ => {
                Request::new("gradients", Task::Sum, Over::Shape(original.shape.clone())).of([self])
            }
        }
    }

    fn spread_like(self, original: &Arc<Node>) -> Self {
        let over = Over::Axes(Vec::<isize>::new().into());
        Request::new("gradients", Task::Spread, over).of([Self::of(original), self])
    }
}

fn all() -> Over {
    Over::Axes((..).into())
}

/// The node for the gradients of the first of `args` by the others.
fn derivation(mut args: Args, incoming: Expr<'_>) -> Result<Node> {
    let (root, dtype, variables) = (args[0].clone(), args[0].dtype, args.len() - 1);
    ensure!(
        dtype.is_float(),
        DType,
        "gradients: the expression is {dtype}, and only floats have one"
    );
    let (views, overlaps): (Vec<_>, _) =
        overlaps(&args[1..], &in_order(slice::from_ref(&root)))?.into_iter().unzip();
    let seed = incoming.cast(working(dtype)).spread_like(&root).node?;
    let device = seed.device.clone();
    args.insert(1, seed);
    args.extend(views.into_iter().cloned());
    let term = Term::Derivation(Arc::new(Derivation { variables, overlaps }));
    Ok(Node::over(term, dtype, Shape::new(), device, args))
}

/// The gradient by each variable. `args` are those of the derivation's node, as a call is planned:
/// they have shapes, hold no other derivation, and have one node for each view.
pub(super) fn derive(derivation: &Derivation, args: &[Arc<Node>]) -> Result<Vec<Expr<'static>>> {
    let (root, seed, order) = (&args[0], &args[1], in_order(&args[..1]));
    let (by, views) = args[2..].split_at(derivation.variables);
    // For a node, the variables that it is or overlaps.
    let mut reads = FxHashMap::<_, SmallVec<[_; 1]>>::default();
    for (variable, node) in by.iter().enumerate() {
        reads.entry(Arc::as_ptr(node)).or_default().push((variable, None));
    }
    for (view, overlap) in views.iter().zip(&derivation.overlaps) {
        reads.entry(Arc::as_ptr(view)).or_default().push((overlap.variable, Some(overlap)));
    }

    // Gradients flow only into the affected nodes. They stay in the working type until the end.
    let is_variable = |node: &Node| reads.contains_key(&std::ptr::from_ref(node));
    let (mut affected, mut one_sided) = (Nodes::default(), Nodes::default());
    for node in &order {
        let is_reached = node.term != Term::Detach
            && node.args.iter().any(|arg| affected.contains(&Arc::as_ptr(arg)));
        if is_variable(node) {
            affected.insert(Arc::as_ptr(node));
        } else if is_reached && (node.dtype.is_float() || holds_bits(node, &affected)) {
            affected.insert(Arc::as_ptr(node));
            if never_crosses_zero(node, &one_sided, &affected) {
                one_sided.insert(Arc::as_ptr(node));
            }
        }
    }
    let mut flows = FxHashMap::from_iter([(Arc::as_ptr(root), Expr::of(seed))]);
    let mut totals = vec![None; by.len()];
    for node in order.into_iter().rev() {
        let Some(flow) = flows.remove(&Arc::as_ptr(node)) else { continue };
        for &(variable, overlap) in reads.get(&Arc::as_ptr(node)).into_iter().flatten() {
            let share =
                overlap.map_or(Ok(flow.clone()), |overlap| by_overlapped(&flow, overlap))?;
            totals[variable] = Some(plus(totals[variable].take(), share));
        }
        let args = node.args.iter().enumerate();
        for (position, arg) in args.filter(|(_, arg)| affected.contains(&Arc::as_ptr(arg))) {
            let may_underflow = one_sided.contains(&Arc::as_ptr(arg));
            let share = through_logarithm(node, position, &flow, is_variable)
                .or_else(|| Some((arg, by_argument(node, position, &flow, may_underflow)?)));
            if let Some((arg, share)) = share {
                let share = share.summed_like(arg).cast(working(arg.dtype));
                let earlier = flows.remove(&Arc::as_ptr(arg));
                flows.insert(Arc::as_ptr(arg), plus(earlier, share));
            }
        }
    }
    let finish = |(total, variable): (Option<Expr<'static>>, &Arc<Node>)| {
        let zero = || Expr::constant(Scalar { dtype: DType::F32, word: 0 });
        total.unwrap_or_else(zero).cast(variable.dtype).spread_like(variable)
    };
    Ok(totals.into_iter().zip(by).map(finish).collect())
}

/// Whether an integer is made from the bits of an affected float. Unlike its rounded value, those
/// can give the float back, so a gradient of zero would be wrong.
fn holds_bits(node: &Node, affected: &Nodes) -> bool {
    let is_bits = |arg: &Arc<Node>| {
        affected.contains(&Arc::as_ptr(arg))
            && (arg.dtype.is_integer() || matches!(node.term, Term::Function(_)))
    };
    node.dtype.is_integer() && node.args.iter().any(is_bits)
}

fn plus<'a>(earlier: Option<Expr<'a>>, share: Expr<'a>) -> Expr<'a> {
    earlier.map_or_else(|| share.clone(), |earlier| earlier + &share)
}

/// What `node` passes of its own gradient `flow` to its argument at `position`, in the node's shape or
/// the argument's. None stands for zero. `may_underflow` says that the argument is 0 only that way.
fn by_argument<'a>(
    node: &Arc<Node>,
    position: usize,
    flow: &Expr<'a>,
    may_underflow: bool,
) -> Option<Expr<'a>> {
    let arg = &node.args[position];
    match &node.term {
        _ if arg.dtype.is_integer() => {
            Some(Expr::failed(error!(Argument, "gradients: there is none through bitcast")))
        }
        Term::Detach => None,
        Term::Cast | Term::CheckedCast(_) | Term::Literal(_) => Some(flow.clone()),
        Term::View(indices) => {
            Some(by_viewed(flow, indices, &arg.shape).unwrap_or_else(Expr::failed))
        }
        &Term::Concat(axis) => {
            let start: usize = node.args[..position].iter().map(|part| part.shape[axis]).sum();
            Some(flow.slice(axis, start..start + arg.shape[axis]))
        }
        &Term::Operation { operation, function, .. } => {
            operations::by_operand(node, operation, function, position, flow, may_underflow)
        }
        Term::Function(function) => operations::by_argument(node, function, position, flow),
        Term::Request(request) => reductions::by_operand(request, node, position, flow),
        Term::Reduce { .. }
        | Term::Scan { .. }
        | Term::Unfused(..)
        | Term::Gather(_)
        | Term::CheckIndex => {
            unreachable!("their request has the rule")
        }
        _ => unreachable!("the rest are leaves, or have been expanded"),
    }
}
