//! Lazy expressions.

mod axes;
mod categorical;
mod comparison;
mod cross_entropy;
mod cumprod;
mod deferred;
mod dependence;
pub(crate) mod forward;
pub(crate) mod gather;
mod gradient;
pub(crate) mod join;
pub(crate) mod key;
mod moments;
pub(crate) mod node;
mod normalisation;
mod operation;
mod operators;
pub mod ops;
mod patterns;
pub(crate) mod promotion;
mod quantile;
mod reduction;
pub(crate) mod request;
mod scan;
mod scatter;
mod search;
pub(crate) mod signature;
mod sort;
mod sorted_matrix;
pub(crate) mod states;
mod statistics;
mod task;
pub(crate) mod term;
mod view;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::source::Source;

pub use self::axes::Axes;
use self::key::{Key, Scope};
use self::node::{Args, Binding, Node, Slot};
pub use self::task::Side;
use self::term::Term;
use crate::base::element::{Number, Scalar};
use crate::base::error::{Error, Result};
use crate::base::layout::Layout;
use crate::device::region::Region;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View};

/// A computation that has not run yet.
///
/// Operators and the functions of [`ops`](crate::ops) build one from tensors, views, Rust scalars
/// and other expressions. It runs when it is given to [`eval`](Self::eval),
/// [`assign`](crate::ViewMut::assign) or [`update`](crate::ViewMut::update), and a mistake made in
/// building it is reported there. Up to 512 element-wise steps are fused into one kernel.
///
/// It borrows the tensors it reads. Cloning is cheap, and a step used twice is computed once.
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated or assigned"]
pub struct Expr<'a> {
    node: Result<Arc<Node>>,
    borrow: PhantomData<&'a ()>,
}

impl<'a> Expr<'a> {
    #[inline]
    fn new(node: Result<Node>) -> Self {
        Self { node: node.map(Arc::new), borrow: PhantomData }
    }

    /// An expression that reports `error` when it runs.
    pub(crate) fn failed(error: Error) -> Self {
        Self::new(Err(error))
    }

    pub(crate) fn node(&self) -> Result<&Arc<Node>> {
        self.node.as_ref().map_err(Error::clone)
    }

    #[inline(always)]
    fn memory(region: Region, owner: Option<Box<Tensor>>) -> Self {
        let mut node = Node::leaf(Term::Tensor, region.dtype, &region.layout.shape, None);
        node.device = Some(region.device.clone());
        node.binding = Some(Binding::Memory { region: Box::new(region), _owner: owner });
        Self::new(Ok(node))
    }

    #[inline(always)]
    fn scalar(Scalar { dtype, word }: Scalar, is_weak: bool) -> Self {
        let mut node = Node::leaf(Term::Scalar, dtype, &[], Some(Binding::Word(word)));
        node.is_weak = is_weak;
        Self::new(Ok(node))
    }

    /// A value that promotes like a tensor of its dtype.
    pub(crate) fn constant(scalar: Scalar) -> Self {
        Self::scalar(scalar, false)
    }

    /// A [constant](Self::constant) in every element of `shape`.
    pub(crate) fn repeated(scalar: Scalar, shape: &[usize]) -> Self {
        Self::constant(scalar).broadcast("fill", shape)
    }

    /// A value that promotes like a Rust scalar.
    pub(crate) fn weak(scalar: Scalar) -> Self {
        Self::scalar(scalar.widened(), true)
    }

    /// Each element's own offset in `layout`, as a u64 that wraps.
    pub(crate) fn offsets(layout: Layout) -> Self {
        let shape = layout.shape.clone();
        Self::new(Ok(Node::leaf(Term::Index(layout.into()), DType::U64, &shape, None)))
    }

    /// The elements of `source` at the offsets that `layout` gives. `parameter` is its distribution's.
    pub(crate) fn source(
        source: &'static Source,
        key: Key,
        parameter: u64,
        layout: Layout,
    ) -> Self {
        let (shape, binding) = (layout.shape.clone(), Some(Binding::Key(key)));
        let term = Term::Source(source, parameter, layout.into());
        Self::new(Ok(Node::leaf(term, source.dtype, &shape, binding)))
    }

    /// A program's slot for a tensor has no shape.
    pub(crate) fn slot(scope: Scope, slot: Slot, dtype: DType, shape: Option<&[usize]>) -> Self {
        let is_weak = matches!(slot, Slot::Scalar(_) | Slot::Integer(_));
        let (term, binding) =
            (if is_weak { Term::Scalar } else { Term::Tensor }, Binding::Slot(scope, slot));
        let mut node = Node::leaf(term, dtype, shape.unwrap_or_default(), Some(binding));
        (node.is_open, node.is_weak) = (shape.is_none(), is_weak);
        Self::new(Ok(node))
    }

    /// Rust scalars become the tensor that they would evaluate to. Anything else stays as it is.
    fn settled(&self) -> Self {
        match (self.node(), self.dtype()) {
            (Ok(node), Ok(dtype)) if node.is_weak || node.is_unrounded => self.cast(dtype),
            _ => self.clone(),
        }
    }

    fn over<N: Into<Arc<Node>>>(
        args: impl IntoIterator<Item = Self>,
        make: impl FnOnce(Args) -> Result<N>,
    ) -> Self {
        let node = || {
            let mut nodes = Args::new();
            for arg in args {
                nodes.push(arg.node?);
            }
            make(nodes).map(Into::into)
        };
        Self { node: node(), borrow: PhantomData }
    }

    /// The caller must hold the borrows that the node stands for.
    fn of(node: &Arc<Node>) -> Self {
        Self { node: Ok(node.clone()), borrow: PhantomData }
    }

    /// Converts to `dtype`, rounding once. Floats saturate into integers, NaN giving 0; integers
    /// wrap; anything but zero is `true`. The 8-bit floats saturate, and only e5m2 keeps an infinity.
    pub fn cast(&self, dtype: DType) -> Self {
        Self::over([self.clone()], |args| Node::branch("cast", Term::Cast, dtype, args))
    }

    /// The same values, through which no gradient flows.
    #[doc(alias = "stop_gradient")]
    pub fn detach(&self) -> Self {
        Self::over([self.clone()], |args| {
            let Node { dtype, is_weak, is_unrounded, .. } = *args[0];
            let mut node = Node::new(Term::Detach, dtype, args)?;
            (node.is_weak, node.is_unrounded) = (is_weak, is_unrounded);
            Ok(node)
        })
    }

    /// The same values, with the shape and device that an operation on `operands` would have.
    /// `self` must be built from those operands and scalars alone.
    pub(crate) fn spanning(self, name: &str, operands: [Self; 2]) -> Self {
        Self::over(operands, |operands| {
            let shape = node::broadcast_shape(name, &operands)?;
            let (device, value) =
                (node::shared_device(name, &operands)?, self.broadcast(name, &shape).node?);
            Ok(Node::over(Term::Cast, value.dtype, shape, device, Args::from_elem(value, 1)))
        })
    }

    /// The dtype of the result, or the first mistake in the expression.
    pub fn dtype(&self) -> Result<DType> {
        let node = self.node()?;
        Ok(if node.is_weak { promotion::default_for(node.dtype) } else { node.dtype })
    }

    /// The shape of the result, or the first mistake in the expression.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(&self.node()?.shape)
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.dtype().and_then(|dtype| Ok((dtype, self.shape()?))) {
            Ok((dtype, shape)) => write!(formatter, "Expr({dtype} {shape:?})"),
            Err(error) => write!(formatter, "Expr(<{error}>)"),
        }
    }
}

impl<T: Number> From<T> for Expr<'_> {
    fn from(value: T) -> Self {
        Self::weak(Scalar::new(value))
    }
}

impl<'a> From<&Expr<'a>> for Expr<'a> {
    fn from(expr: &Expr<'a>) -> Self {
        expr.clone()
    }
}

impl From<Tensor> for Expr<'_> {
    fn from(tensor: Tensor) -> Self {
        Self::memory(tensor.region.clone(), Some(Box::new(tensor)))
    }
}

impl<'a> From<&'a Tensor> for Expr<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self::memory(tensor.region.clone(), None)
    }
}

impl<'a> From<View<'a>> for Expr<'a> {
    fn from(view: View<'a>) -> Self {
        Self::memory(view.region, None)
    }
}

impl<'a, Borrow> From<&'a TensorView<Borrow>> for Expr<'a> {
    fn from(view: &'a TensorView<Borrow>) -> Self {
        view.view().into()
    }
}
