//! Derives gradients from an expression, as further expressions. There is no tape.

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

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use stridewise_kernels::dtype::DType;

use self::layouts::{by_overlapped, by_viewed};
use self::probabilities::{Nodes, never_crosses_zero, through_logarithm};
use self::variables::reads;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::list::List;
use crate::expr::Expr;
use crate::expr::node::Node;
use crate::expr::promotion::working;
use crate::expr::task::{Over, Request, Task};
use crate::expr::term::{Deferred, Term};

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
        let by = Vec::from_iter(by.into_iter().map(Into::into));
        let gradients = derive(self, incoming.into(), &by);
        L::collect(
            gradients.unwrap_or_else(|error| vec![Self::failed(error); by.len()]).into_iter(),
        )
    }

    /// Undoes the broadcast of `original` to this shape.
    fn summed_like(self, original: &Arc<Node>) -> Self {
        match self.node() {
            Ok(node) if !node.is_open && !original.is_open && node.shape == original.shape => self,
            _ => Request::new("gradients", Task::Sum, Over::ShapeOfLast)
                .of([self, Self::of(original)]),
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

/// Every node below `root`, each after its arguments.
fn in_order(root: &Arc<Node>) -> Vec<&Arc<Node>> {
    let (mut order, mut seen, mut waiting) =
        (Vec::new(), FxHashSet::default(), vec![(root, false)]);
    while let Some((node, is_ready)) = waiting.pop() {
        if is_ready {
            order.push(node);
        } else if seen.insert(Arc::as_ptr(node)) {
            waiting.push((node, true));
            waiting.extend(node.args.iter().map(|arg| (arg, false)));
        }
    }
    order
}

fn derive<'a>(result: &Expr<'a>, incoming: Expr<'a>, by: &[Expr<'a>]) -> Result<Vec<Expr<'a>>> {
    let node_of = |expr: &Expr<'a>| expr.node.clone();
    let (root, by) = (node_of(result)?, by.iter().map(node_of).collect::<Result<Vec<_>>>()?);
    ensure!(
        root.dtype.is_float(),
        DType,
        "gradients: the expression is {}, and only floats have one",
        root.dtype
    );
    let order = in_order(&root);
    let reads = reads(&by, &order)?;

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
    let seed = incoming.cast(working(root.dtype)).spread_like(&root);
    seed.node()?;
    let mut flows = FxHashMap::from_iter([(Arc::as_ptr(&root), seed)]);
    let mut totals: Vec<Option<Expr<'a>>> = vec![None; by.len()];
    for node in order.into_iter().rev() {
        let Some(flow) = flows.remove(&Arc::as_ptr(node)) else { continue };
        for read in reads.get(&Arc::as_ptr(node)).into_iter().flatten() {
            let share = match node.region().zip(by[read.variable].region()) {
                Some((own, variable)) if !read.is_whole => by_overlapped(&flow, own, variable)?,
                _ => flow.clone(),
            };
            totals[read.variable] = Some(plus(totals[read.variable].take(), share));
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
    let finish = |(total, variable): (Option<Expr<'a>>, &Arc<Node>)| {
        let zero = || Expr::constant(Scalar { dtype: DType::F32, word: 0 });
        total.unwrap_or_else(zero).cast(variable.dtype).spread_like(variable)
    };
    Ok(totals.into_iter().zip(&by).map(finish).collect())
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
        Term::Cast | Term::CheckedCast(_) => Some(flow.clone()),
        Term::View(indices) => {
            Some(by_viewed(flow, indices, &arg.shape).unwrap_or_else(Expr::failed))
        }
        &Term::Concat(axis) => {
            let start: usize = node.args[..position].iter().map(|part| part.shape[axis]).sum();
            Some(flow.slice(axis, start..start + arg.shape[axis]))
        }
        // All but the first operand of a pullback lend only their shapes.
        Term::Deferred(step) if matches!(**step, Deferred::Pullback(..)) && position > 0 => None,
        Term::Deferred(step) => {
            let operands = [flow.clone()].into_iter().chain(node.args.iter().map(Expr::of));
            Some(Expr::deferred(
                Arc::new(Deferred::Pullback(step.clone(), position)),
                operands.collect(),
            ))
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
        _ => unreachable!("a leaf has no arguments"),
    }
}
