//! A pass over the rows for each digit of the keys, from the lowest.

use stridewise_kernels::sort::radix::{
    COUNT, Count, DIGITS, MAX_SPANS, SCAN, SCATTER, Scan, Scatter, scatter_shared_words,
};
use stridewise_kernels::sort::tile::THREADS;

use super::rows::{Rows, Sorted, read, written};
use crate::backend::gpu::kernels::whole::BlockSize;
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::tuning::sort::{MAX_UNSCANNED_SPANS, RESIDENT_BLOCKS, SPANS};
use crate::backend::gpu::whole_launch::Address::{Read, Written};
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::backend::gpu::whole_launch::{Array, WholeLaunch};
use crate::job::plan::PlanBuilder;

const _: () = assert!(SPANS <= MAX_SPANS as usize);

pub(super) fn add(plan: &mut PlanBuilder<Config>, mut rows: Rows, sorted: Sorted) {
    // Digits of equal width give the longest runs of consecutive stores.
    let bits = rows.order.bits();
    let digit_bits = bits.div_ceil(bits.div_ceil(DIGITS.ilog2()));
    let (mut shift, mask) = (0, (1 << digit_bits) - 1);
    while shift + digit_bits < bits {
        let values = Array::temporary(plan, rows.values.width, rows.values.len);
        let positions =
            sorted.positions.map(|_| Array::temporary(plan, size_of::<u32>(), rows.values.len));
        let between = Sorted { values: Some(values), positions, keep: rows.len };
        add_pass(plan, rows, between, shift, mask);
        (rows, shift) = (Rows { values, positions, ..rows }, shift + digit_bits);
    }
    add_pass(plan, rows, sorted, shift, mask);
}

fn add_pass(plan: &mut PlanBuilder<Config>, rows: Rows, sorted: Sorted, shift: u32, mask: u32) {
    let ((spans, span_len), digits) = (rows.spans(), DIGITS as usize);
    let [tile_counts, span_counts] = [rows.tiles(), spans + 1]
        .map(|lines| Array::temporary(plan, size_of::<u32>(), rows.count() * lines * digits));
    let launch = |kernel, blocks_in_row, shared_words, resident_blocks| WholeLaunch {
        kernel,
        blocks: rows.count() * blocks_in_row,
        block: BlockSize { threads: THREADS as usize, shared_words, resident_blocks },
        strategy: "radix sort",
        elements: rows.values.len,
    };
    let (len, order, shift, mask) =
        (Given(rows.len), Fixed(rows.order.0), Given(shift as usize), Fixed(mask));
    let count = Count {
        values: Read(rows.values),
        tile_counts: Written(tile_counts),
        span_counts: Written(span_counts),
        len,
        spans: Given(spans),
        span_len: Given(span_len),
        order,
        shift,
        mask,
    };
    launch(rows.kernel(&COUNT), spans, digits, None).add(plan, count);
    let is_scanned = spans > MAX_UNSCANNED_SPANS;
    if is_scanned {
        let scan = Scan { span_counts: Written(span_counts), spans: Given(spans) };
        launch(&SCAN, digits, digits, None).add(plan, scan);
    }
    let scatter = Scatter {
        values: Read(rows.values),
        positions: read(rows.positions),
        tile_counts: Read(tile_counts),
        span_counts: Read(span_counts),
        sorted_values: written(sorted.values),
        sorted_positions: written(sorted.positions),
        position_bytes: sorted.position_bytes(),
        len,
        keep: Given(sorted.keep),
        spans: Given(spans),
        span_len: Given(span_len),
        is_scanned: Fixed(is_scanned.into()),
        order,
        shift,
        mask,
    };
    let shared_words = scatter_shared_words(rows.values.width);
    launch(rows.kernel(&SCATTER), rows.tiles(), shared_words, Some(RESIDENT_BLOCKS))
        .add(plan, scatter);
}
