//! Counts, by integer atomics.

use stridewise_kernels::scatter::THREADS;
use stridewise_kernels::scatter::histogram::{COUNT, Count, SLOTS};

use super::launch::{TILE, add_fill, checks, of_threads};
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::tuning::scatter::{INDICES_PER_SLOT, MAX_SPANS};
use crate::backend::gpu::whole_launch::Address::{Read, Written};
use crate::backend::gpu::whole_launch::Array;
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::job::plan::PlanBuilder;
use crate::job::scatter::ScatterJob;

const STRATEGY: &str = "histogram";

pub(super) fn add(plan: &mut PlanBuilder<Config>, job: &ScatterJob, counts: Array, indices: Array) {
    let (len, size, slots) = (indices.len, counts.len, counts.len.min(SLOTS as usize));
    let per_block = len.div_ceil(MAX_SPANS).max(INDICES_PER_SLOT * slots);
    let tiles_per_block = per_block.div_ceil(TILE);
    let (is_cache, (format, record, site)) = (size > slots, checks(job.indexing, job.index_dtype));
    let count = Count {
        counts: Written(counts),
        len: Given(len),
        tiles_per_block: Given(tiles_per_block),
        is_cache: Fixed(is_cache.into()),
        indices: Read(indices),
        format,
        size: Given(size),
        record,
        site,
    };
    let blocks = len.div_ceil(tiles_per_block * TILE);
    let mut launch = of_threads(STRATEGY, &COUNT, blocks * THREADS as usize, len);
    launch.block.shared_words = SLOTS as usize * if is_cache { 2 } else { 1 };
    add_fill(plan, STRATEGY, counts, 0);
    launch.add(plan, count);
}
