//! The grid and the counts of a map's launch.

use super::plan::{MapPlan, head};
use crate::backend::gpu::emit::realigned::aligned_vectors;
use crate::backend::gpu::ir::kernel::Count;
use crate::backend::gpu::kernels::Grid;
use crate::backend::gpu::tuning::THREADS;
use crate::job::iter_space::IterSpace;

#[derive(Clone, Copy)]
pub(super) enum MapCount {
    /// The end of the loop's index.
    End,
    /// The elements before the first vector.
    Head,
    /// The blocks that take vectors, and need no check against the end.
    WholeBlocks,
    /// The elements in a realigned run, and the aligned vectors that it may touch.
    RunLen,
    RunVectors,
}

impl From<MapCount> for Count {
    fn from(count: MapCount) -> Self {
        Self::Own(count as u8)
    }
}

pub(crate) fn launch(plan: &MapPlan, space: &IterSpace) -> Grid {
    use MapCount::{End, Head, RunLen, RunVectors, WholeBlocks};
    let (len, run_len) = (space.len(), space.sizes[0]);
    match plan {
        MapPlan::Flat(pattern) => {
            let block_len = THREADS * pattern.vector_len * pattern.unroll;
            // With one element for each thread, the checked blocks do everything.
            let head = if block_len > THREADS { head(space, pattern.vector_len) } else { 0 };
            let whole = if block_len > THREADS { (len - head) / block_len } else { 0 };
            let blocks = whole + (len - whole * block_len).div_ceil(THREADS);
            Grid::new(blocks, THREADS, [(End, len), (Head, head), (WholeBlocks, whole)])
        }
        MapPlan::Realigned(pattern) => {
            let vectors = aligned_vectors(run_len, pattern.vector_len);
            let end = len / run_len * vectors;
            let counts =
                [(End, end), (Head, 0), (WholeBlocks, 0), (RunLen, run_len), (RunVectors, vectors)];
            Grid::new(end.div_ceil(THREADS), THREADS, counts)
        }
    }
}
