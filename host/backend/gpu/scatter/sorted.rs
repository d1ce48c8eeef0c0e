//! Sorts the indices by their targets, and reduces the run of each.

use stridewise_kernels::scatter::ITEMS;
use stridewise_kernels::scatter::runs::{
    BOUNDS, Bounds, CHUNK, Chunks, FAN_IN, Merge, RULES, TARGETS, Targets,
};

use super::launch::{add_fill, checks, of_threads};
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::sort::sort_by_low_bits;
use crate::backend::gpu::whole_launch::Address::{Read, Written};
use crate::backend::gpu::whole_launch::Array;
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::job::plan::PlanBuilder;
use crate::job::scatter::{IndexRange, ScatterJob};

const STRATEGY: &str = "sorted scatter";

pub(super) fn add(
    plan: &mut PlanBuilder<Config>,
    job: &ScatterJob,
    result: Array,
    indices: Array,
    values: Array,
) {
    let (ScatterJob { outer, len, inner, rule, dtype, .. }, size) = (*job, job.indexing.size);
    let name = format!("{rule:?}_{dtype}").to_lowercase();
    let kernels = RULES
        .iter()
        .find(|own| own.name == name)
        .expect("the formula casts to a dtype that the rule takes");
    let [targets, positions] = sorted(plan, job, indices);
    let windows = len.div_ceil(CHUNK as usize);
    let bounds = Array::temporary(plan, size_of::<u64>(), windows + 1);
    let arguments = Bounds { bounds: Written(bounds), targets: Read(targets), len: Given(len) };
    of_threads(STRATEGY, &BOUNDS, windows + 1, len).add(plan, arguments);
    add_fill(plan, STRATEGY, result, rule.of_nothing(dtype).word);

    // Within one window, every run is one chunk.
    let partial_states = if windows > 1 { outer * 2 * windows * inner } else { 1 };
    let partials = Array::temporary(plan, kernels.state_bytes, partial_states);
    let offsets = [result.address, values.address, (inner * dtype.size()) as u64];
    let is_wide = offsets.iter().all(|offset| offset.is_multiple_of(VECTOR_BYTES as u64));
    let vectors = if is_wide { inner * dtype.size() / VECTOR_BYTES } else { inner };
    let chunks = Chunks {
        result: Written(result),
        partials: Written(partials),
        values: Read(values),
        targets: Read(targets),
        positions: Read(positions),
        bounds: Read(bounds),
        outer: Given(outer),
        len: Given(len),
        size: Given(size),
        inner: Given(inner),
        is_wide: Fixed(is_wide.into()),
    };
    of_threads(STRATEGY, &kernels.chunks, outer * windows * vectors, values.len).add(plan, chunks);
    let Chunks { result, partials, targets, bounds, len, size, .. } = chunks;
    for stride in (0..).map(|round| FAN_IN.pow(round)).take_while(|&stride| stride < windows) {
        let threads = outer * windows.div_ceil(stride) * inner;
        let (outer, inner, stride) = (chunks.outer, chunks.inner, Given(stride));
        let merge = Merge { result, partials, targets, bounds, outer, len, size, inner, stride };
        of_threads(STRATEGY, &kernels.merge, threads, threads).add(plan, merge);
    }
}

/// The targets in ascending order, and the position of each one's index.
fn sorted(plan: &mut PlanBuilder<Config>, job: &ScatterJob, indices: Array) -> [Array; 2] {
    let (len, size, mut targets) = (job.len, job.indexing.size, indices);
    if let IndexRange::Unchecked { .. } = job.indexing.range {
        targets = Array::temporary(plan, size_of::<u32>(), len);
        let (format, record, site) = checks(job.indexing, job.index_dtype);
        let arguments = Targets {
            targets: Written(targets),
            len: Given(len),
            indices: Read(indices),
            format,
            size: Given(size),
            record,
            site,
        };
        of_threads(STRATEGY, &TARGETS, len.div_ceil(ITEMS), len).add(plan, arguments);
    }
    let greatest = if job.indexing.range == IndexRange::TargetsOrSize { size } else { size - 1 };
    sort_by_low_bits(plan, targets, len, usize::BITS - greatest.leading_zeros())
}
