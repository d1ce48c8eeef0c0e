//! What a back end is given: a list of steps, and the operands that they run over.

pub(crate) mod bad_index;
pub(crate) mod cost;
pub(crate) mod extract;
pub(crate) mod fold;
pub(crate) mod graph;
pub(crate) mod grid;
mod listing;
mod lookup;
pub(crate) mod passes;
pub(crate) mod plan;
pub(crate) mod walk;

use smallvec::smallvec;
use stridewise_kernels::dtype::DType;

use self::graph::{Graph, Input, Value};
use self::walk::Operand;
use crate::base::layout::Shape;

/// A graph to run at each point of a shape.
///
/// The points that differ only on the reduced axes are a *row*. Folds run over each row, and an
/// output that is broadcast along the rows is written once for each.
///
/// A job is *sound* for a device if its operands lie in live memory of that device, and each
/// output's elements are distinct and shared with no other operand. The one exception is an input
/// with the layout of an output that is written at every point.
#[derive(Clone)]
pub(crate) struct Job {
    pub graph: Graph,
    /// For each of the graph's scalars, its index in [`Arguments::scalars`](plan::Arguments).
    pub scalars: Vec<usize>,
    /// No size is 0.
    pub shape: Shape,
    /// A bit for each reduced axis. All have more than one index.
    pub reduced: u64,
    /// The graph's outputs, then its inputs.
    pub operands: Vec<Operand>,
}

impl Job {
    pub fn copy(dtype: DType, shape: &[usize], from: Operand, to: Operand) -> Self {
        let (inputs, outputs) = (smallvec![Input::Memory(dtype)], smallvec![Value::Input(0)]);
        let graph = Graph { inputs, outputs, ..Graph::default() };
        Self {
            graph,
            scalars: Vec::new(),
            shape: shape.into(),
            reduced: 0,
            operands: vec![to, from],
        }
    }

    pub fn is_reduced(&self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    /// Whether the operand is the same all along each row.
    pub fn is_per_row(&self, operand: &Operand) -> bool {
        (0..self.shape.len()).all(|axis| !self.is_reduced(axis) || operand.strides[axis] == 0)
    }

    /// The shape with one point for each row.
    pub fn shape_of_rows(&self) -> Shape {
        let size = |axis| if self.is_reduced(axis) { 1 } else { self.shape[axis] };
        (0..self.shape.len()).map(size).collect()
    }
}

/// What to do with a kernel once it is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Run,
    CompileOnly,
}
