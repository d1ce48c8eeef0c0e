//! What a back end is given: a list of steps, and the operands that they run over.

pub(crate) mod graph;
pub(crate) mod walk;

use self::graph::Graph;
use self::walk::Walk;

/// A job is *sound* for a device if its operands lie in live memory of that device, and each
/// output's elements are distinct and shared with no other operand but an input of the same layout.
pub(crate) struct Job {
    pub graph: Graph,
    /// The bits of the graph's scalars.
    pub scalars: Vec<u64>,
    /// Its operands are the graph's outputs, then its inputs.
    pub walk: Walk,
}

/// What to do with a kernel once it is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Run,
    CompileOnly,
}
