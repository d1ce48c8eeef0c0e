//! Steps in which the value of a Rust scalar decides the formula, or that of the gradient.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::power::fixed_power;
use stridewise_kernels::registry::OpCode;

use super::node::Node;
use super::task::Task;
use super::term::Term;

/// The position of such a scalar among an operation's arguments.
pub(super) fn deciding_scalar(code: OpCode, args: &[Arc<Node>]) -> Option<usize> {
    match code {
        OpCode::Pow => fixed_power(args[1].literal()?, DType::F64).map(|_| 1),
        OpCode::Subtract => is_complement(args).then_some(0),
        OpCode::Select => is_guarded_product(args).then_some(2),
        _ => None,
    }
}

/// Whether a subtraction with these arguments takes a probability from 1.
pub(super) fn is_complement(args: &[Arc<Node>]) -> bool {
    let is_softmax = matches!(&args[1].term, Term::Request(of) if of.task == Task::Softmax);
    (is_softmax || code_of(&args[1]) == Some(OpCode::Sigmoid)) && args[0].literal() == Some(1.0)
}

/// Whether a `select` with these arguments gives a product or a quotient, but 0 where a factor is. It
/// then equals its product wherever that is a number, and must have the product's derivative even at 0.
pub(super) fn is_guarded_product(args: &[Arc<Node>]) -> bool {
    let [condition, product, fallback] = args else { return false };
    let is_of_both = || {
        code_of(condition) == Some(OpCode::LogicalAnd)
            && condition.args.iter().zip(&product.args).all(|(a, b)| Arc::ptr_eq(a, b))
    };
    fallback.scalar().is_some_and(|scalar| scalar.word == 0)
        && match code_of(product) {
            Some(OpCode::Multiply) => Arc::ptr_eq(condition, &product.args[0]) || is_of_both(),
            Some(OpCode::Divide) => Arc::ptr_eq(condition, &product.args[0]),
            _ => false,
        }
}

/// The node's operation, if it is one.
pub(super) fn code_of(node: &Node) -> Option<OpCode> {
    if let Term::Operation { operation, .. } = node.term { Some(operation.code) } else { None }
}
