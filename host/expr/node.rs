//! The nodes of an expression.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;
use stridewise_kernels::source::Source;

use super::built::Built;
use super::key::Draw;
use super::request::Request;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{Layout, Shape, broadcast_shapes, broadcasts_to, checked_len};
use crate::device::Device;
use crate::device::region::Region;
use crate::job::fold::Fold;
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
    /// The longest path down to a leaf.
    pub depth: u32,
    /// Whether it depends on a program's slot, so that its shape is known only in each run.
    pub is_open: bool,
    /// That of the largest fold below it with no other fold between.
    pub frame: Option<Arc<Frame>>,
    /// The most times that the frame changes on a path down from here.
    pub level: u32,
    /// The most folds on a path down from here.
    pub rounds: u32,
}

/// What a fold runs over. Folds with equal frames can share a pass.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Frame {
    /// The operand's sizes other than 1.
    pub sizes: Shape,
    /// A bit for each of those that is reduced.
    pub reduced: u64,
}

impl Frame {
    pub fn new(shape: &[usize], is_reduced: impl Fn(usize) -> bool) -> Self {
        let long = || (0..shape.len()).filter(|&axis| shape[axis] != 1);
        let reduced =
            long().enumerate().map(|(place, axis)| u64::from(is_reduced(axis)) << place).sum();
        Self { sizes: long().map(|axis| shape[axis]).collect(), reduced }
    }

    /// The axes that are not reduced.
    pub fn kept(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.sizes.len()).filter(|axis| self.reduced >> axis & 1 == 0)
    }
}

pub(crate) enum Term {
    /// Leaves box what is large, since every node is moved several times as it is built.
    Memory {
        region: Box<Region>,
        _owner: Option<Box<Tensor>>,
    },
    /// Each element is its own place in the layout, as a u64 that wraps.
    Index(Box<Layout>),
    Source(&'static Source, Box<Draw>, Box<Layout>),
    Scalar(Scalar),
    /// Stands for something that the call with this ticket supplies.
    Slot {
        ticket: Ticket,
        slot: Slot,
    },
    Cast,
    /// Its argument, repeated to fill a larger shape.
    Broadcast,
    /// A row of the table, with `T = operands`.
    Operation {
        operation: &'static Operation,
        operands: DType,
        function: &'static Function,
    },
    /// A function outside the table. Its arguments are cast to the types it takes.
    Function(&'static Function),
    /// One value of the state into which each row of the arguments folds. Reduced axes are kept
    /// with size 1. The node's frame is the fold's own.
    Fold(Fold, usize),
    /// Its argument, with axes of size 1 added or dropped.
    Relabel,
    /// A request whose arguments are open, to be built in each run.
    Pending(Arc<Request>),
    /// What a request makes of the arguments, relabelled.
    Built(Box<Built>),
    /// Of a u64 index, a bool, a fallback and a tensor: the tensor's element at that index along
    /// `axis` where the bool is true, and else the fallback. The result has `width` axes in place of
    /// that one.
    Gather {
        axis: usize,
        width: usize,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Slot {
    Input(usize),
    Scalar(usize),
    Integer(usize),
    /// What an output holds before it is written.
    Output(usize),
}

/// Ties slots to the one update or program that may fill them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket(u64);

impl Ticket {
    pub fn new() -> Self {
        use std::sync::atomic::{AtomicU64, Ordering};
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

impl Node {
    pub fn leaf(term: Term, dtype: DType, shape: &[usize], device: Option<Device>) -> Self {
        Self::over(term, dtype, Shape::from_slice(shape), device, Args::new())
    }

    pub fn over(
        term: Term,
        dtype: DType,
        shape: Shape,
        device: Option<Device>,
        args: Args,
    ) -> Self {
        let depth = args.iter().map(|arg| arg.depth.saturating_add(1)).max().unwrap_or(0);
        let is_open = args.iter().any(|arg| arg.is_open);
        let level = args.iter().map(|arg| arg.level).max().unwrap_or(0);
        let rounds = args.iter().map(|arg| arg.rounds).max().unwrap_or(0)
            + u32::from(matches!(term, Term::Fold(..)));
        let frames = args.iter().filter_map(|arg| Some((arg.frame.as_ref()?, arg.level)));
        let largest =
            frames.max_by_key(|(frame, level)| (frame.sizes.iter().product::<usize>(), *level));
        let frame = largest.map(|(frame, _)| frame.clone());
        Self {
            is_open,
            frame,
            level,
            rounds,
            term,
            args,
            dtype,
            is_weak: false,
            is_unrounded: false,
            shape,
            device,
            depth,
        }
    }

    /// Values are stored from one era for the next. Each pass of a long chain of folds would
    /// otherwise compute all of it again.
    pub fn era(&self) -> u32 {
        const ROUNDS: u32 = 16;
        self.rounds / ROUNDS
    }

    /// The arguments whose values it needs.
    pub fn operands(&self) -> &[Arc<Self>] {
        match self.term {
            Term::Built(ref built) => std::slice::from_ref(&built.formula),
            Term::Gather { .. } => &self.args[..3],
            _ => &self.args,
        }
    }

    /// The value, if this is a Rust scalar as it was written.
    pub fn literal(&self) -> Option<f64> {
        match self.term {
            Term::Scalar(scalar) if self.is_weak => Some(scalar.to_f64()),
            _ => None,
        }
    }

    /// An element-wise node over `args`.
    pub fn branch(name: &str, term: Term, dtype: DType, args: Args) -> Result<Self> {
        let (shape, device) = span(name, &args)?;
        Ok(Self::over(term, dtype, shape, device, args))
    }
}

/// The shape to which `args` broadcast, and the device on which they must agree.
pub(super) fn span(name: &str, args: &Args) -> Result<(Shape, Option<Device>)> {
    let (mut shape, mut device) = (Shape::new(), None);
    for arg in args {
        if shape.is_empty() {
            shape.extend_from_slice(&arg.shape);
        } else if !broadcasts_to(&arg.shape, &shape) {
            shape = broadcast_shapes(&shape, &arg.shape).ok_or_else(|| {
                error!(Shape, "{name}: shapes {shape:?} and {:?} do not broadcast", arg.shape)
            })?;
        }
        if let Some(own) = &arg.device {
            same_device(name, device.get_or_insert_with(|| own.clone()), own)?;
        }
    }
    checked_len(&shape)?;
    Ok((shape, device))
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
