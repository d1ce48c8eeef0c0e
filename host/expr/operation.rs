//! Builds the node of an element-wise operation.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;

use super::Expr;
use super::node::{Args, Node, Slot};
use super::patterns::deciding_scalar;
use super::promotion::{self, is_misfit, promote};
use super::term::Term;
use crate::base::error::ensure;
use crate::base::layout::Shape;

impl Expr<'_> {
    pub(crate) fn operation(
        operation: &'static Operation,
        args: impl IntoIterator<Item = Self>,
    ) -> Self {
        Self::over(args, |mut args| {
            let (name, arity) = (operation.name, operation.promoted.len());
            ensure!(
                args.len() == arity,
                Argument,
                "{name} takes {arity} operands, not {}",
                args.len()
            );
            if let Some(comparison) = across_signs(operation, &args) {
                return comparison.node;
            }
            let (mut operands, mut function) = promotion::resolve(operation, &args)?;
            let dtype = if operation.keeps_type { operands } else { function.result };
            let is_weak = args.iter().all(|arg| arg.is_weak);
            let is_of_scalars =
                promotion::promoted(operation, &args).all(|arg| arg.is_weak || arg.is_unrounded);
            if is_of_scalars && operands.is_float() {
                (operands, function) = (DType::F64, operation.code.function(DType::F64));
            }
            if let Some(position) = deciding_scalar(operation.code, &args) {
                args[position] = Arc::new(literal(args[position].clone()));
            }
            let term = Term::Operation { operation, operands, function };
            let mut node = Node::branch(name, term, dtype, args)?;
            node.is_weak = is_weak;
            node.is_unrounded = is_of_scalars && operation.keeps_type && !is_weak;
            Ok(Arc::new(node))
        })
    }

    /// Applies a function outside the table, casting `args` to the types it takes.
    pub(crate) fn function(
        function: &'static Function,
        args: impl IntoIterator<Item = Self>,
    ) -> Self {
        Self::over(args, |args| {
            assert_eq!(args.len(), function.args.len(), "{}", function.name);
            Node::branch(function.name, Term::Function(function), function.result, args)
        })
    }
}

/// Makes a scalar's value a part of the plan cache's key. The scalar stays below, since a gradient may
/// be taken by it.
fn literal(scalar: Arc<Node>) -> Node {
    let (value, is_weak) = (scalar.scalar().expect("its value has decided"), scalar.is_weak);
    let args = Args::from_iter([scalar]);
    let mut node = Node::over(Term::Literal(value), value.dtype, Shape::new(), None, args);
    node.is_weak = is_weak;
    node
}

/// A comparison of a u64 with a signed integer, which no dtype holds both of.
fn across_signs<'a>(operation: &'static Operation, args: &Args) -> Option<Expr<'a>> {
    let ([a, b, tolerances @ ..], [true, true, ..], false) =
        (&args[..], operation.promoted, operation.keeps_type)
    else {
        return None;
    };
    let adapts = |scalar: &Node, other: &Node| scalar.is_weak && !is_misfit(scalar, other.dtype);
    let is_weak_pair = a.is_weak && b.is_weak;
    let adapts = if is_weak_pair { adapts(b, a) } else { adapts(a, b) || adapts(b, a) };
    if promote(a.dtype, b.dtype).is_some() || adapts {
        return None;
    }
    let signed = if a.dtype == DType::U64 { b } else { a };
    let is_negative = Expr::of(signed).less(0);
    if !tolerances.is_empty() {
        // `isclose` takes a literal as u64 or f64 by its sign, which a slot has only when it runs.
        let taken_as = |dtype| {
            let pair = [a, b].map(|node| Expr::of(node).cast(dtype));
            Expr::operation(operation, pair.into_iter().chain(tolerances.iter().map(Expr::of)))
        };
        return matches!(signed.slot(), Some((_, Slot::Integer(_))))
            .then(|| is_negative.select(taken_as(DType::F64), taken_as(DType::U64)));
    }
    // If the signed one is negative, the pair stands in the order of 1 and 0.
    let unsigned = |node: &Arc<Node>| {
        is_negative.select(node.dtype == DType::U64, Expr::of(node).cast(DType::U64))
    };
    Some(Expr::operation(operation, [unsigned(a), unsigned(b)]))
}
