//! Everything that a kernel's text depends on. Equal recipes share one compiled kernel.

use smallvec::SmallVec;

use crate::graph::{Graph, Input};
use crate::plan::{Operand, Walk};

/// Threads in a block.
pub(crate) const THREADS: usize = 256;
/// The widest memory access.
pub(super) const VECTOR_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub graph: Graph,
    pub rank: usize,
    pub form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    Flat(Sweep),
    Tiled(Box<Tiling>),
}

/// The walk seen as a matrix and cut into tiles. Axes below `stage.first_axis` run along its rows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tiling {
    /// Both are powers of two.
    pub width: usize,
    pub height: usize,
    /// The operands that pass through shared memory.
    pub staged: SmallVec<[usize; 4]>,
    pub stage: Sweep,
    pub compute: Sweep,
}

/// One way to pass over the elements in vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Sweep {
    /// The axis along which vectors lie. The others follow it in a circle.
    pub first_axis: usize,
    /// Elements in a vector.
    pub lanes: usize,
    /// Vectors that a thread loads before it uses any.
    pub unroll: usize,
    /// For each operand of the walk.
    pub accesses: SmallVec<[Access; 4]>,
}

/// How the elements of a vector lie in one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    /// One bit for each axis along which the operand is not broadcast.
    pub moving_axes: u32,
    /// Whether the address follows from the flat index alone.
    pub is_dense: bool,
    /// Whether some stride needs more than 32 bits.
    pub is_far: bool,
    pub spacing: Spacing,
    pub span: Span,
}

/// The distance between neighbours in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Spacing {
    Zero,
    Forward,
    Backward,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Span {
    /// Consecutive, and aligned for the widest access.
    Aligned,
    /// Evenly spaced.
    OneRun,
    /// May run on into the next row.
    TwoRows,
    /// Rows are shorter than a vector, so each element has its own address.
    Scattered,
}

/// The axes in the order that a sweep takes them.
pub(super) fn axes_from(first_axis: usize, rank: usize) -> impl Iterator<Item = usize> + Clone {
    (first_axis..rank).chain(0..first_axis)
}

/// The elements that come before the first output's first aligned vector. They are left to the
/// flat loop's element-by-element blocks.
pub(super) fn head(walk: &Walk, lanes: usize) -> usize {
    let output = &walk.operands[0];
    if !walk.is_dense(output, 0..walk.rank()) {
        return 0;
    }
    let alignment = (lanes * output.width).min(VECTOR_BYTES) as u64;
    ((output.address.wrapping_neg() % alignment) as usize / output.width).min(walk.len())
}

impl Recipe {
    /// What operand number `operand` of the walk is. Outputs count as memory.
    pub(super) fn kind(&self, operand: usize) -> Input {
        match self.graph.outputs.get(operand) {
            Some(&value) => Input::Memory(self.graph.dtype(value)),
            None => self.graph.inputs[operand - self.graph.outputs.len()],
        }
    }
}

impl Sweep {
    /// Vectors start at `head` and at every `lanes` elements after it.
    pub(super) fn new(walk: &Walk, first_axis: usize, lanes: usize, head: usize) -> Self {
        let accesses =
            walk.operands.iter().map(|operand| Access::new(walk, operand, first_axis, lanes, head));
        Self { first_axis, lanes, unroll: 1, accesses: accesses.collect() }
    }
}

impl Access {
    fn new(walk: &Walk, operand: &Operand, first_axis: usize, lanes: usize, head: usize) -> Self {
        let (strides, width) = (&operand.strides, operand.width as i64);
        let axes = axes_from(first_axis, walk.rank());
        let moving_axes = axes.clone().map(|axis| u32::from(strides[axis] != 0) << axis).sum();
        let is_dense = walk.is_dense(operand, axes.clone());
        let (row_len, stride) = (walk.sizes[first_axis], strides[first_axis]);
        let spacing = match stride {
            0 => Spacing::Zero,
            _ if stride == width => Spacing::Forward,
            _ if stride == -width => Spacing::Backward,
            _ => Spacing::Other,
        };
        let is_linear = is_dense || moving_axes == 0 || walk.rank() == 1;
        let span = if is_linear || row_len.is_multiple_of(lanes) && head == 0 {
            let alignment = (lanes as i64 * width).min(VECTOR_BYTES as i64);
            let lowest_lane = if spacing == Spacing::Backward { head + lanes - 1 } else { head };
            let start = operand.address.wrapping_add_signed(stride * lowest_lane as i64);
            let is_aligned = matches!(spacing, Spacing::Forward | Spacing::Backward)
                && start.is_multiple_of(alignment as u64)
                && (is_linear || axes.skip(1).all(|axis| strides[axis] % alignment == 0));
            if is_aligned { Span::Aligned } else { Span::OneRun }
        } else if row_len >= lanes {
            Span::TwoRows
        } else {
            Span::Scattered
        };
        let is_far = strides.iter().any(|&stride| i32::try_from(stride).is_err());
        Self { moving_axes, is_dense, is_far, spacing, span }
    }
}
