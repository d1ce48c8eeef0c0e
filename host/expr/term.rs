//! What a node can compute.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;
use stridewise_kernels::source::Source;

use super::task::Request;
use crate::base::element::Scalar;
use crate::base::layout::{Layout, Shape};
use crate::base::method::Method;
use crate::job::reduce::op::Reducer;
use crate::job::unfused::Unfused;

/// A term holds no address and no value that may change between calls.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    Tensor,
    Scalar,
    /// Its argument, a Rust scalar whose value decides the steps, as an exponent of 2 does.
    Literal(Scalar),
    /// Each element is its own offset in the layout, as a u64 that wraps.
    Index(Arc<Layout>),
    /// Random elements at the offsets in the layout, with the one parameter of their distribution.
    Source(&'static Source, u64, Arc<Layout>),
    Cast,
    /// An operation of the table, with `T = operands`.
    Operation {
        operation: &'static Operation,
        operands: DType,
        function: &'static Function,
    },
    /// A function outside the table. Its arguments are cast to the types it takes.
    Function(&'static Function),
    /// A cast that refuses a Rust integer which the dtype does not hold, in the name of this call.
    CheckedCast(&'static str),
    /// Its argument, to which no gradient flows.
    Detach,
    /// The elements of its argument at the row-major indices that the layout gives.
    View(Arc<Layout>),
    /// Its arguments, end to end along this axis.
    Concat(usize),
    /// Stands for views and joins of arguments whose shapes are not known yet.
    Deferred(Arc<Deferred>),
    /// Stands for the gradients of an expression, and is itself no value.
    Derivation(Arc<Derivation>),
    /// The gradient by the variable with this number, of the derivation that is its argument.
    Gradient(usize),
    /// Stands for the request's formula. Only such a formula has the terms below.
    Request(Arc<Request>),
    /// One value of the state into which each row of the arguments is reduced. `reduced` has a bit
    /// for each axis of a row, which the result keeps with size 1.
    Reduce {
        reducer: Reducer,
        component: usize,
        reduced: u64,
    },
    /// One value of the state into which the arguments are reduced up to each element along `axis`,
    /// which has several.
    Scan {
        reducer: Reducer,
        component: usize,
        axis: usize,
    },
    /// One result of a job that takes the arguments whole. None of them is empty. A put's first
    /// argument has the old values, and the shape and dtype of the result.
    Unfused(Unfused, usize),
    /// Of a u64 index that is in range, and a source. The layout has the result's axes and then the
    /// one that the index runs along, and gives row-major indices into the source.
    Gather(Arc<Layout>),
    /// See [`Work::CheckIndex`](crate::job::graph::Work::CheckIndex).
    CheckIndex,
}

/// A step that is built only once the shapes of its operands are known.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Deferred {
    View(Method),
    Join(Join),
}

/// Its node's arguments are the expression, the gradient by that, the variables, and the view of each
/// overlap.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Derivation {
    pub variables: usize,
    pub overlaps: Vec<Overlap>,
}

/// How a view lies against a variable with which it shares elements, without their addresses.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Overlap {
    pub variable: usize,
    /// The memory that holds both, as a row-major array into which the layouts give indices.
    pub memory: Shape,
    pub of_view: Layout,
    pub of_variable: Layout,
}

/// Axes are as the caller gave them, and so may count from the end.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Join {
    Concat(i128),
    Stack(i128),
    Roll { axis: i128, shift: i128 },
    Pad(Vec<(usize, usize)>, Border),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Border {
    /// The second operand.
    Constant,
    Edge,
    Wrap,
}

impl Term {
    /// What errors call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Operation { operation, .. } => operation.name,
            Self::Function(function) => function.name,
            Self::Deferred(deferred) => deferred.name(),
            Self::Concat(_) => "concat",
            Self::Request(request) => request.name,
            _ => "cast",
        }
    }
}

impl Deferred {
    /// What errors call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::View(_) => "view",
            Self::Join(join) => join.name(),
        }
    }
}

impl Join {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Concat(_) => "concat",
            Self::Stack(_) => "stack",
            Self::Roll { .. } => "roll",
            Self::Pad(_, Border::Constant) => "pad",
            Self::Pad(_, Border::Edge) => "pad_edge",
            Self::Pad(_, Border::Wrap) => "pad_wrap",
        }
    }
}
