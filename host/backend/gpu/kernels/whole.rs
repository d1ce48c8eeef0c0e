//! Launches of kernels that are whole Rust functions in the kernel crate.

use smallvec::smallvec;
use stridewise_kernels::simt::WholeKernel;
use stridewise_kernels::snippets::Snippet;

use crate::backend::gpu::ir::kernel::{Arg, Call, Callee, Kernel, Param};

/// A whole kernel, with all that is fixed when it is compiled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WholePlan {
    pub kernel: &'static WholeKernel,
    pub block: BlockSize,
    /// What `explain` calls it.
    pub strategy: &'static str,
    pub args: Vec<Arg>,
    pub params: Vec<Param>,
}

/// What each block takes of a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct BlockSize {
    pub threads: usize,
    pub shared_words: usize,
    /// The blocks that a multiprocessor must have registers for, or else the compiler's choice.
    pub resident_blocks: Option<usize>,
}

pub(crate) fn emit(plan: &WholePlan) -> Kernel {
    let wait = Call { callee: Callee::Snippet(Snippet::AwaitLaunch), args: smallvec![] };
    Kernel {
        entry: Call { callee: Callee::Whole(plan.kernel), args: plan.args[..].into() },
        bodies: vec![vec![wait]],
        params: plan.params.clone(),
        shared_bytes: plan.block.shared_words * size_of::<u32>(),
        threads: plan.block.threads,
        resident_blocks: plan.block.resident_blocks,
    }
}
