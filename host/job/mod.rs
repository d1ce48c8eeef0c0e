//! What a back end is given: a list of steps, and the operands that they run over.

pub(crate) mod backend;
pub(crate) mod bad_index;
pub(crate) mod cost;
pub(crate) mod graph;
pub(crate) mod iter_space;
mod listing;
mod lut;
mod map;
pub(crate) mod operand;
pub(crate) mod plan;
pub(crate) mod planner;
pub(crate) mod reduce;
pub(crate) mod scan;
pub(crate) mod scatter;
mod scatter_plan;
pub(crate) mod sort;
pub(crate) mod unfused;
mod waves;

use smallvec::smallvec;
use stridewise_kernels::dtype::DType;

use self::graph::{Graph, Input, Value};
use self::operand::Operand;
use self::unfused::UnfusedJob;
use crate::base::layout::Shape;

pub(crate) enum AnyJob {
    Fused(Box<Job>),
    Unfused(Box<UnfusedJob>),
}

/// A graph to run at each point of a shape.
///
/// A job is *sound* for a device if its operands lie in live memory of that device, and each
/// output's elements are distinct and shared with no other operand. The one exception is an input
/// with the layout of an output that is written at every point.
#[derive(Clone)]
pub(crate) struct Job {
    pub kind: Kind,
    pub graph: Graph,
    /// For each of the graph's scalars, its index in [`Arguments::scalars`](plan::Arguments).
    pub scalars: Vec<usize>,
    /// No size is 0.
    pub shape: Shape,
    /// The graph's outputs, then its inputs.
    pub operands: Vec<Operand>,
}

/// How the results at a job's points depend on one another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Each point is computed alone.
    Map,
    /// The points that differ only on `axes` are a *row*. Reductions run over each row, and an output
    /// that is broadcast along the rows is written once for each.
    ///
    /// `axes` has a bit for each reduced axis. There is at least one, and each has several indices.
    Reduce { axes: u64 },
    /// Rows are as for a reduction, on the last axes, and scans run along each in row-major order. The
    /// graph has at least one scan, none that depends on another, and no reduction.
    Scan { axes: u64 },
}

impl Kind {
    /// A reduction over `axes`, or a map if there are none.
    pub fn reducing(axes: u64) -> Self {
        if axes == 0 { Self::Map } else { Self::Reduce { axes } }
    }
}

impl From<Job> for AnyJob {
    fn from(job: Job) -> Self {
        Self::Fused(Box::new(job))
    }
}

impl AnyJob {
    /// How many values it has, by which the plan cache counts its memory.
    pub fn size(&self) -> usize {
        match self {
            Self::Fused(job) => job.graph.value_count(),
            Self::Unfused(job) => job.inputs.len() + job.results.len(),
        }
    }
}

impl Job {
    pub fn copy(dtype: DType, shape: &[usize], from: Operand, to: Operand) -> Self {
        let (inputs, outputs) = (smallvec![Input::Memory(dtype)], smallvec![Value::Input(0)]);
        let graph = Graph { inputs, outputs, ..Graph::default() };
        Self {
            kind: Kind::Map,
            graph,
            scalars: Vec::new(),
            shape: shape.into(),
            operands: vec![to, from],
        }
    }

    /// Each output's value, with the operand that it is written to.
    pub fn outputs(&self) -> impl Iterator<Item = (Value, Operand)> {
        self.graph.outputs.iter().copied().zip(self.operands.iter().cloned())
    }
}

/// What to do with a kernel once it is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Run,
    CompileOnly,
}
