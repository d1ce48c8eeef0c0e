//! The nodes of an expression.

use std::sync::Arc;

use smallvec::SmallVec;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::Operation;
use stridewise_kernels::source::{Settings, Source};

use crate::element::Scalar;
use crate::error::{ensure, error};
use crate::layout::{Layout, Shape, broadcast_shapes, checked_len};
use crate::region::Region;
use crate::{DType, Device, Result, Tensor};

pub(crate) type Args = SmallVec<[Arc<Node>; 3]>;

pub(crate) struct Node {
    pub kind: Kind,
    pub args: Args,
    pub dtype: DType,
    /// Whether this is made of Rust scalars alone. Its dtype then stands only for a kind.
    pub is_weak: bool,
    pub shape: Shape,
    /// None if no tensor takes part.
    pub device: Option<Device>,
    /// The longest path down to a leaf.
    pub depth: u32,
}

pub(crate) enum Kind {
    Memory {
        region: Region,
        _owner: Option<Box<Tensor>>,
    },
    /// Each element is its own place in the layout, as a u64 that wraps.
    Index(Layout),
    Source(&'static Source, Settings, Layout),
    Scalar(Scalar),
    /// Stands for something that the call with this ticket supplies.
    Slot {
        ticket: Ticket,
        slot: Slot,
    },
    Cast,
    /// A row of the table, with `T = operands`.
    Operation {
        operation: &'static Operation,
        operands: DType,
        function: &'static Function,
    },
    /// A function outside the table. Its arguments are cast to the types it takes.
    Function(&'static Function),
}

#[derive(Clone, Copy)]
pub(crate) enum Slot {
    Input(usize),
    Scalar(usize),
    /// What an output holds before it is written.
    Output(usize),
}

/// Ties slots to the one update or program that may fill them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

impl Ticket {
    pub fn new() -> Self {
        use std::sync::atomic::{AtomicU64, Ordering};
        static ISSUED: AtomicU64 = AtomicU64::new(0);
        Self(ISSUED.fetch_add(1, Ordering::Relaxed))
    }
}

impl Node {
    pub fn leaf(kind: Kind, dtype: DType, shape: &[usize], device: Option<Device>) -> Self {
        let shape = Shape::from_slice(shape);
        Self { kind, args: Args::new(), dtype, is_weak: false, shape, device, depth: 0 }
    }

    /// A node over `args`, whose shapes must broadcast and whose devices must agree.
    pub fn branch(name: &str, kind: Kind, dtype: DType, args: Args) -> Result<Self> {
        let mut node = Self::leaf(kind, dtype, &[], None);
        for arg in &args {
            node.shape = broadcast_shapes(&node.shape, &arg.shape).ok_or_else(|| {
                error!(
                    Shape,
                    "{name}: shapes {:?} and {:?} do not broadcast", node.shape, arg.shape
                )
            })?;
            if let Some(device) = &arg.device {
                same_device(name, node.device.get_or_insert_with(|| device.clone()), device)?;
            }
            node.depth = node.depth.max(arg.depth.saturating_add(1));
        }
        checked_len(&node.shape)?;
        node.args = args;
        Ok(node)
    }
}

pub(crate) fn same_device(name: &str, a: &Device, b: &Device) -> Result<()> {
    ensure!(a == b, Device, "{name}: the operands are on {a} and {b}; move one with to_device");
    Ok(())
}

// The derived drop would recurse once for each level, and overflow the stack on a long chain.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.args);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                orphans.append(&mut node.args);
            }
        }
    }
}
