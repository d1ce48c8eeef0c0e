//! A kernel as calls of snippets: what the splicer writes as PTX and the simulator interprets.

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::simt::WholeKernel;
use stridewise_kernels::snippets::{Effect, Snippet};
use stridewise_kernels::source::Source;

#[derive(Clone)]
pub(crate) struct Kernel {
    /// The loop.
    pub entry: Call,
    pub bodies: Vec<Vec<Call>>,
    /// Each parameter takes 8 bytes of the kernel's one argument.
    pub params: Vec<Param>,
    pub shared_bytes: usize,
    /// The threads in a block.
    pub threads: usize,
    /// The blocks that a multiprocessor must have registers for, or else the compiler's choice.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub resident_blocks: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub callee: Callee,
    pub args: SmallVec<[Arg; 6]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Snippet(Snippet),
    Function(&'static Function),
    /// A function's second snippet, which mends rare results.
    Patch(&'static Function),
    Source(&'static Source),
    /// Only a kernel's entry.
    Whole(&'static WholeKernel),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    Constant(i64),
    /// An index into [`Kernel::params`].
    Param(usize),
    /// The number that the loop passes to the body.
    LoopIndex,
    /// An output of an earlier call in the same body.
    Result {
        call: usize,
        output: usize,
    },
}

/// A value that is supplied at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Param {
    Address {
        operand: usize,
    },
    Stride {
        operand: usize,
        axis: usize,
    },
    ExtraStride {
        operand: usize,
    },
    Setting {
        operand: usize,
        index: usize,
    },
    Scalar(usize),
    /// What a quotient needs of a scalar of this type, which would else be computed by every thread.
    Inverse(usize, DType),
    /// The address at which a bad index is reported.
    ErrorRecord,
    Count(Count),
    /// One of a launch's own counts that may have any 64 bits.
    Wide(Count),
    /// The two fields of a count's `Divisor`.
    Multiplier(Count),
    Shift(Count),
}

/// A number below 2^31.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    AxisSize(usize),
    /// One of the counts that a kind of kernel lists in its `args.rs`.
    Own(u8),
}

#[cfg(feature = "cuda")]
impl Kernel {
    /// Whether it waits for the stream's earlier kernels by itself, and so may start before they end.
    pub fn may_start_early(&self) -> bool {
        let mut first_calls = self.bodies.iter().filter_map(|calls| calls.first());
        first_calls.all(|call| call.callee == Callee::Snippet(Snippet::AwaitLaunch))
    }
}

impl Callee {
    pub fn effect(self) -> Effect {
        match self {
            Self::Snippet(snippet) => snippet.effect(),
            Self::Function(_) | Self::Patch(_) | Self::Source(_) => Effect::Pure,
            Self::Whole(_) => Effect::Sync,
        }
    }

    /// The name of the PTX snippet.
    #[cfg(feature = "cuda")]
    pub fn name(self) -> &'static str {
        match self {
            Self::Snippet(snippet) => snippet.name(),
            Self::Function(function) => function.name,
            Self::Patch(function) => {
                function.patch.expect("only a function with a patch is patched")
            }
            Self::Source(source) => source.name,
            Self::Whole(kernel) => kernel.name,
        }
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::Constant(value as i64)
    }
}
