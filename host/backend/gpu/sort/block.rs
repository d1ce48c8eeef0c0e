//! One launch, in which each block sorts one or more whole rows.

use stridewise_kernels::sort::bitonic::{SORT, Sort, shared_words};
use stridewise_kernels::sort::tile::ITEMS;

use super::rows::{Rows, Sorted, read, written};
use crate::backend::gpu::kernels::whole::BlockSize;
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::tuning::sort::MIN_BLOCK_THREADS;
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::backend::gpu::whole_launch::{Address, WholeLaunch};
use crate::job::plan::PlanBuilder;

pub(super) fn add(plan: &mut PlanBuilder<Config>, rows: Rows, sorted: Sorted) {
    let padded_len = rows.len.next_power_of_two();
    let threads = (padded_len / ITEMS).max(MIN_BLOCK_THREADS);
    let block_rows = threads * ITEMS / padded_len;
    let blocks = rows.count().div_ceil(block_rows);
    let launch = WholeLaunch {
        kernel: rows.kernel(&SORT),
        blocks,
        block: BlockSize { threads, shared_words: shared_words(threads), resident_blocks: None },
        strategy: "block sort",
        elements: rows.values.len,
    };
    let arguments = Sort {
        values: Address::Read(rows.values),
        positions: read(rows.positions),
        sorted_values: written(sorted.values),
        sorted_positions: written(sorted.positions),
        position_bytes: sorted.position_bytes(),
        len: Given(rows.len),
        keep: Given(sorted.keep),
        levels: Fixed(padded_len.ilog2()),
        threads: Fixed(threads as u32),
        last_block: Given(blocks - 1),
        last_rows: Given(rows.count() - (blocks - 1) * block_rows),
        order: Fixed(rows.order.0),
    };
    launch.add(plan, arguments);
}
