//! Builds the node of an element-wise operation.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;

use super::node::{Args, Node};
use super::patterns::deciding_scalar;
use super::term::Term;
use super::{Expr, comparison, promotion};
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
            if let Some(exact) = comparison::without_common_dtype(operation, &args) {
                return exact.node;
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
