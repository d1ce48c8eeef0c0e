//! What the launches of every strategy have in common.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::scatter::fill::{FILL, Fill};
use stridewise_kernels::scatter::index::{COUNTS_FROM_END, IS_SIGNED};
use stridewise_kernels::scatter::{ITEMS, THREADS};
use stridewise_kernels::simt::WholeKernel;

use crate::backend::gpu::kernels::whole::BlockSize;
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::whole_launch::Address::{self, Wide, Written};
use crate::backend::gpu::whole_launch::{Array, Number, WholeLaunch};
use crate::job::plan::PlanBuilder;
use crate::job::scatter::Indexing;

/// The indices that a block loads at once.
pub(super) const TILE: usize = THREADS as usize * ITEMS;

/// A launch of at least so many threads, which share no memory.
pub(super) fn of_threads(
    strategy: &'static str,
    kernel: &'static WholeKernel,
    threads: usize,
    elements: usize,
) -> WholeLaunch {
    let block = BlockSize { threads: THREADS as usize, shared_words: 0, resident_blocks: None };
    WholeLaunch { kernel, blocks: threads.div_ceil(block.threads), block, strategy, elements }
}

/// The `format`, `record` and `site` by which a kernel reads and checks indices of `dtype`.
pub(super) fn checks(indexing: Indexing, dtype: DType) -> (Number, Address, Address) {
    let flag = |flag: u32, is_set: bool| if is_set { flag } else { 0 };
    let flags =
        flag(IS_SIGNED, dtype.is_signed()) | flag(COUNTS_FROM_END, indexing.wrap(dtype) > 0);
    let record = indexing.site().map_or(Address::Null, |_| Address::ErrorRecord);
    (Number::Fixed(dtype.size() as u32 | flags), record, Wide(indexing.site().unwrap_or(0)))
}

/// Gives every element the bits `word`.
pub(super) fn add_fill(
    plan: &mut PlanBuilder<Config>,
    strategy: &'static str,
    array: Array,
    word: u64,
) {
    let (bytes, bits) = (array.len * array.width, 8 * array.width);
    let element = word & u64::MAX >> (64 - bits);
    let pattern = (0..64).step_by(bits).fold(0, |pattern, shift| pattern | element << shift);
    let vectors = (array.address as usize % VECTOR_BYTES + bytes).div_ceil(VECTOR_BYTES);
    let width = Number::Fixed(array.width as u32);
    let fill =
        Fill { array: Written(array), bytes: Wide(bytes as u64), pattern: Wide(pattern), width };
    of_threads(strategy, &FILL, vectors, array.len).add(plan, fill);
}
