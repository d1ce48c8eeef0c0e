//! Finds a few candidates in each long row, so that only those need sorting.

use stridewise_kernels::sort::select::{
    BINS, BUCKET_BYTES, COLLECT, COUNT, Collect, Count, NARROW, Narrow, SHARED_WORDS, START, Start,
};
use stridewise_kernels::sort::tile::THREADS;

use super::rows::Rows;
use crate::backend::gpu::kernels::whole::BlockSize;
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::tuning::sort::{
    LEN_PER_SPARE_CANDIDATE, MAX_BLOCK_LEN, MAX_SPARE_CANDIDATES, MAX_UNSELECTED_LEN,
    MIN_LEN_PER_CANDIDATE, RESIDENT_SELECT_BLOCKS,
};
use crate::backend::gpu::whole_launch::Address::{Read, Written};
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::backend::gpu::whole_launch::{Array, WholeLaunch};
use crate::job::plan::PlanBuilder;

/// The candidates for the first `keep` of a row of `len`, if selecting them pays.
pub(super) fn capacity(len: usize, keep: usize) -> Option<usize> {
    let wanted = keep + (len / LEN_PER_SPARE_CANDIDATE).min(MAX_SPARE_CANDIDATES);
    // A block pads its row to a power of two anyway.
    let capacity =
        if keep <= MAX_BLOCK_LEN { wanted.next_power_of_two().min(MAX_BLOCK_LEN) } else { wanted };
    (len > MAX_UNSELECTED_LEN && capacity <= len / MIN_LEN_PER_CANDIDATE).then_some(capacity)
}

/// Gives rows of `capacity` candidates, whose first `keep` in sorted order are those of `rows`.
pub(super) fn add(
    plan: &mut PlanBuilder<Config>,
    rows: Rows,
    keep: usize,
    capacity: usize,
) -> Rows {
    let ((spans, span_len), bins) = (rows.spans(), BINS as usize);
    let mut for_each_row = |width, len| Array::temporary(plan, width, rows.count() * len);
    let buckets = for_each_row(BUCKET_BYTES, 1);
    let [totals, ranks, positions] =
        [bins, spans * (bins + 1), capacity].map(|len| for_each_row(size_of::<u32>(), len));
    let candidates = for_each_row(rows.values.width, capacity);
    let block = BlockSize {
        threads: THREADS as usize,
        shared_words: SHARED_WORDS,
        resident_blocks: Some(RESIDENT_SELECT_BLOCKS),
    };
    let launch = |kernel, blocks_in_row| WholeLaunch {
        kernel,
        blocks: rows.count() * blocks_in_row,
        block,
        strategy: "radix select",
        elements: rows.values.len,
    };
    let (values, len, order) = (Read(rows.values), Given(rows.len), Fixed(rows.order.0));

    let mut shift = rows.order.bits() as usize;
    let start = Start { buckets: Written(buckets), totals: Written(totals), bits: Given(shift) };
    launch(&START, 1).add(plan, start);
    while shift > 0 {
        shift = shift.saturating_sub(BINS.ilog2() as usize);
        let count = Count {
            values,
            buckets: Read(buckets),
            totals: Written(totals),
            ranks: Written(ranks),
            len,
            spans: Given(spans),
            span_len: Given(span_len),
            order,
            shift: Given(shift),
        };
        launch(rows.kernel(&COUNT), spans).add(plan, count);
        let narrow = Narrow {
            buckets: Written(buckets),
            totals: Written(totals),
            keep: Given(keep),
            capacity: Given(capacity),
            shift: Given(shift),
        };
        launch(&NARROW, 1).add(plan, narrow);
    }
    let collect = Collect {
        values,
        buckets: Read(buckets),
        ranks: Read(ranks),
        candidates: Written(candidates),
        positions: Written(positions),
        len,
        capacity: Given(capacity),
        spans: Given(spans),
        span_len: Given(span_len),
        order,
    };
    launch(rows.kernel(&COLLECT), spans).add(plan, collect);
    Rows { values: candidates, positions: Some(positions), len: capacity, ..rows }
}
