//! The nodes of an expression.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::key::{Key, Scope};
use super::term::Term;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Shape, broadcast_shapes, broadcasts_to, checked_len};
use crate::base::memo::Memo;
use crate::device::Device;
use crate::device::region::Region;
use crate::tensor::Tensor;

pub(crate) type Args = SmallVec<[Arc<Node>; 3]>;

pub(crate) struct Node {
    pub term: Term,
    pub args: Args,
    pub dtype: DType,
    /// Whether this is made of Rust scalars alone. Its dtype then stands only for a kind.
    pub is_weak: bool,
    /// Whether its values are Rust scalars, among which a tensor only chooses. It promotes as a
    /// tensor of its dtype does, but floats are held as f64 until something else rounds them.
    pub is_unrounded: bool,
    pub shape: Shape,
    /// None if no tensor takes part.
    pub device: Option<Device>,
    /// Whether it depends on a program's slot, so that its shape is known only in each run.
    pub is_open: bool,
    /// What a tensor, a scalar or a source stands for.
    pub binding: Option<Binding>,
    /// The longest path down to a leaf.
    depth: u32,
}

pub(crate) enum Binding {
    /// The region is boxed, since every node is moved several times as it is built.
    Memory {
        region: Box<Region>,
        _owner: Option<Box<Tensor>>,
    },
    /// The bits of a scalar.
    Word(u64),
    Key(Key),
    /// What the update or program with this scope supplies.
    Slot(Scope, Slot),
    /// While a call is planned: the number of its tensor, scalar or key.
    Parameter(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Slot {
    Input(usize),
    Scalar(usize),
    Integer(usize),
    /// What an output holds before it is written.
    Output(usize),
}

/// What makes two nodes one value. Scalars never are for their values, since those may part later.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Identity<'a> {
    Node(*const Node),
    Memory(u64, DType, &'a [usize], &'a [isize]),
    Source(&'a Term, Key),
}

impl<'a> Identity<'a> {
    #[inline]
    pub fn of(node: &'a Node) -> Self {
        match node.binding {
            Some(Binding::Memory { ref region, .. }) => {
                Self::Memory(region.address(), node.dtype, &node.shape, &region.layout.strides)
            }
            Some(Binding::Key(key)) => Self::Source(&node.term, key),
            _ => Self::Node(node),
        }
    }
}

impl Node {
    #[inline]
    pub fn leaf(term: Term, dtype: DType, shape: &[usize], binding: Option<Binding>) -> Self {
        let mut leaf = Self::over(term, dtype, Shape::from_slice(shape), None, Args::new());
        leaf.binding = binding;
        leaf
    }

    #[inline]
    pub fn over(
        term: Term,
        dtype: DType,
        shape: Shape,
        device: Option<Device>,
        args: Args,
    ) -> Self {
        let depth = args.iter().map(|arg| arg.depth.saturating_add(1)).max().unwrap_or(0);
        let is_open = args.iter().any(|arg| arg.is_open);
        let (is_weak, is_unrounded, binding) = (false, false, None);
        Self { term, args, dtype, is_weak, is_unrounded, shape, device, is_open, binding, depth }
    }

    /// The node with the shape that `term` gives for `args`, or the mistake that their shapes show.
    pub fn new(term: Term, dtype: DType, args: Args) -> Result<Self> {
        let device = shared_device(term.name(), &args)?;
        let shape = match &term {
            Term::Deferred(_) => Shape::new(),
            Term::Request(_) if args.iter().any(|arg| arg.is_open) => Shape::new(),
            Term::Request(request) => request.rows(&args)?.shape()?,
            Term::View(indices) => indices.shape.clone(),
            &Term::Concat(axis) => {
                let (mut shape, sizes) =
                    (args[0].shape.clone(), args.iter().map(|arg| arg.shape[axis]));
                shape[axis] = sizes.fold(0, usize::saturating_add);
                checked_len(&shape).map(|_| shape)?
            }
            _ => broadcast_shape(term.name(), &args)?,
        };
        Ok(Self::over(term, dtype, shape, device, args))
    }

    /// An element-wise node over `args`.
    #[inline]
    pub fn branch(name: &str, term: Term, dtype: DType, args: Args) -> Result<Self> {
        let (shape, device) = (broadcast_shape(name, &args)?, shared_device(name, &args)?);
        Ok(Self::over(term, dtype, shape, device, args))
    }

    /// The memory that this reads, if it is a tensor or a view.
    pub fn region(&self) -> Option<&Region> {
        match &self.binding {
            Some(Binding::Memory { region, .. }) => Some(region),
            _ => None,
        }
    }

    /// The value, if this is a scalar and no slot.
    pub fn scalar(&self) -> Option<Scalar> {
        match (&self.term, &self.binding) {
            (&Term::Literal(scalar), _) => Some(scalar),
            (_, &Some(Binding::Word(word))) => Some(Scalar { dtype: self.dtype, word }),
            _ => None,
        }
    }

    pub fn slot(&self) -> Option<(Scope, Slot)> {
        match self.binding {
            Some(Binding::Slot(scope, slot)) => Some((scope, slot)),
            _ => None,
        }
    }

    /// The value, if this is a Rust scalar as it was written.
    pub fn literal(&self) -> Option<f64> {
        self.scalar().filter(|_| self.is_weak).map(Scalar::to_f64)
    }
}

/// Every node below `roots` once, each after its arguments.
pub(crate) fn in_order(roots: &[Arc<Node>]) -> Vec<&Arc<Node>> {
    let (mut order, mut seen) = (Vec::with_capacity(16), Memo::default());
    // The nodes on the way down, each with its next argument.
    let mut path = SmallVec::<[_; 16]>::from_iter(roots.iter().rev().map(|root| (root, 0)));
    while let Some((node, next)) = path.pop() {
        // Any other node can be reached in only one way.
        if next == 0 && Arc::strong_count(node) > 1 {
            if seen.get(&Arc::as_ptr(node)).is_some() {
                continue;
            }
            seen.insert(Arc::as_ptr(node), ());
        }
        match node.args.get(next) {
            Some(arg) => path.extend([(node, next + 1), (arg, 0)]),
            None => order.push(node),
        }
    }
    order
}

/// The shape to which `args` broadcast.
#[inline]
pub(super) fn broadcast_shape(name: &str, args: &[Arc<Node>]) -> Result<Shape> {
    let mut shape = Shape::new();
    for arg in args {
        if shape.is_empty() {
            shape.extend_from_slice(&arg.shape);
        } else if !broadcasts_to(&arg.shape, &shape) {
            shape = broadcast_shapes(&shape, &arg.shape).ok_or_else(|| {
                error!(Shape, "{name}: shapes {shape:?} and {:?} do not broadcast", arg.shape)
            })?;
            checked_len(&shape)?;
        }
    }
    Ok(shape)
}

/// The device on which `nodes` must agree. None if none of them reads a tensor.
pub(crate) fn shared_device<'a>(
    name: &str,
    nodes: impl IntoIterator<Item = &'a Arc<Node>>,
) -> Result<Option<Device>> {
    let mut devices = nodes.into_iter().filter_map(|node| node.device.as_ref());
    let Some(first) = devices.next() else { return Ok(None) };
    devices.try_for_each(|other| same_device(name, first, other))?;
    Ok(Some(first.clone()))
}

pub(crate) fn same_device(name: &str, a: &Device, b: &Device) -> Result<()> {
    ensure!(a == b, Device, "{name}: the operands are on {a} and {b}; move one with to_device");
    Ok(())
}

// The derived drop would recurse once for each level, and overflow the stack on a long chain.
impl Drop for Node {
    fn drop(&mut self) {
        const SHALLOW: u32 = 32;
        if self.depth < SHALLOW {
            return;
        }
        let mut orphans = std::mem::take(&mut self.args);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                orphans.append(&mut node.args);
            }
        }
    }
}
