//! The grid and the counts of a transpose's launch.

use super::plan::TransposePlan;
use crate::backend::gpu::emit::realigned::aligned_vectors;
use crate::backend::gpu::ir::kernel::Count;
use crate::backend::gpu::kernels::Grid;
use crate::backend::gpu::pattern::len_of;
use crate::backend::gpu::tuning::THREADS;
use crate::backend::gpu::tuning::transpose::MAX_X_FIRST_RATIO;
use crate::job::iter_space::IterSpace;

#[derive(Clone, Copy)]
pub(super) enum TransposeCount {
    /// The matrix's elements along x, and along y.
    Width,
    Height,
    /// Whether consecutive blocks go along x, and the tiles in the direction that they take.
    IsXFirst,
    FirstTiles,
    /// The aligned vectors that a run of the output may touch.
    RunVectors,
}

impl From<TransposeCount> for Count {
    fn from(count: TransposeCount) -> Self {
        Self::Own(count as u8)
    }
}

pub(crate) fn launch(plan: &TransposePlan, space: &IterSpace) -> Grid {
    use TransposeCount::{FirstTiles, Height, IsXFirst, RunVectors, Width};
    let TransposePlan { copy, compute, .. } = plan;
    let [width, height] = [compute, copy].map(|phase| len_of(space, &phase.pattern.minor));
    let vectors = aligned_vectors(width, compute.pattern.vector_len);
    let x_tiles = match plan.is_realigned {
        true => vectors.div_ceil(compute.threads - 1),
        false => width.div_ceil(compute.side()),
    };
    let y_tiles = height.div_ceil(copy.side());
    let is_x_first = x_tiles <= MAX_X_FIRST_RATIO * y_tiles;
    let counts = [
        (Width, width),
        (Height, height),
        (IsXFirst, is_x_first.into()),
        (FirstTiles, if is_x_first { x_tiles } else { y_tiles }),
        (RunVectors, vectors),
    ];
    Grid::new(x_tiles * y_tiles, THREADS, counts)
}
