//! The shape of a transpose's tiles.

use smallvec::SmallVec;

use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::tuning::THREADS;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TransposePlan {
    /// The operands that pass through shared memory.
    pub tiled: SmallVec<[usize; 4]>,
    /// The phase that fills shared memory, in runs along y.
    pub copy: Phase,
    /// The phase that computes and stores, in runs along x.
    pub compute: Phase,
    /// Whether threads compute the aligned vectors of the one output's runs. Such a vector starts
    /// up to its own length early, so tiles overlap by one, and the last thread on each run is
    /// idle.
    pub is_realigned: bool,
}

/// How a block's threads cover a tile in one direction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Phase {
    pub pattern: AccessPattern,
    /// Threads side by side on a run of the tile: a power of two.
    pub threads: usize,
    /// The vectors that each of those threads has in a run.
    pub repeats: usize,
}

impl Phase {
    /// The length of the tile's side along which this phase's vectors lie.
    pub(super) fn side(&self) -> usize {
        self.threads * self.repeats * self.pattern.vector_len
    }

    /// The runs that the block's threads cover at once.
    pub(super) fn runs(&self) -> usize {
        THREADS / self.threads
    }
}
