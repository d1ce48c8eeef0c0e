//! How the radix kernels cut a row. A block holds a *tile* in its registers, and a *span* is the
//! consecutive tiles that one block takes in turn.
//!
//! Each warp has a consecutive part of the tile, so that warp, item and lane give the row's order.
//! With 2 warps of 4 lanes, and 2 items:
//!
//! ```text
//! thread  0 1 2 3 0 1 2 3 4 5 6 7 4 5 6 7
//! item    0 0 0 0 1 1 1 1 0 0 0 0 1 1 1 1
//! ```

use super::order::Bits;
use crate::simt::{Simt, WARP, address_in, unroll};
use crate::word::Word;

pub const THREADS: u32 = 256;
pub(super) const WARPS: usize = (THREADS / WARP) as usize;
/// The values that a thread holds.
pub const ITEMS: usize = 16;
pub const TILE: u32 = THREADS * ITEMS as u32;

/// The index in a tile of one of the thread's items.
#[inline(always)]
pub(super) fn index_of(thread: &dyn Simt, item: usize) -> u32 {
    thread.warp() * WARP * ITEMS as u32 + thread.lane() + item as u32 * WARP
}

/// How many of the thread's items lie within a row that has `left` more values.
#[inline(always)]
pub(super) fn items_within(thread: &dyn Simt, left: u32) -> u32 {
    left.saturating_sub(index_of(thread, 0)).div_ceil(WARP).min(ITEMS as u32)
}

/// The address of an element of a matrix whose rows have `len`.
#[inline(always)]
pub(super) fn address_at<T>(matrix: u64, len: u32, row: u32, column: u32) -> u64 {
    address_in::<T>(matrix, u64::from(row) * u64::from(len) + u64::from(column))
}

/// The thread's items of the tile at `address`, where the row has `left` more values. Those past the
/// end are 0.
#[inline(always)]
pub(super) fn load<V: Bits>(
    thread: &mut dyn Simt,
    address: u64,
    left: u32,
) -> [V::Register; ITEMS] {
    let (first, mut items) =
        (address_in::<V>(address, index_of(thread, 0)), [Default::default(); ITEMS]);
    if left >= TILE {
        unroll!(for item in 0..ITEMS {
            items[item] = load_widened::<V>(thread, first, item as u32 * WARP);
        });
    } else {
        let within = items_within(thread, left);
        unroll!(for item in 0..ITEMS {
            if (item as u32) < within {
                items[item] = load_widened::<V>(thread, first, item as u32 * WARP);
            }
        });
    }
    items
}

#[inline(always)]
pub(super) fn load_widened<V: Bits>(thread: &mut dyn Simt, array: u64, index: u32) -> V::Register {
    Word::from_word(thread.load_bytes(address_in::<V>(array, index), size_of::<V>()))
}

/// Stores to an element of the array that starts at the address `array`, if `index` is below `end`.
#[inline(always)]
pub(super) fn store_below<V: Bits>(
    thread: &mut dyn Simt,
    array: u64,
    (index, end): (u32, u32),
    value: V::Register,
) {
    #[cfg(target_arch = "nvptx64")]
    let address =
        crate::gpu::wide_multiply_add(index, size_of::<V>() as u32, crate::gpu::pinned(array));
    #[cfg(not(target_arch = "nvptx64"))]
    let address = address_in::<V>(array, index);
    if index < end {
        thread.store_bytes(address, size_of::<V>(), value.to_word());
    }
}

/// The same for a position, in an array of integers of 4 or 8 `bytes` whose indices count from `start`.
#[inline(always)]
pub(super) fn store_position(
    thread: &mut dyn Simt,
    (array, bytes, start): (u64, u32, u64),
    place: (u32, u32),
    position: u32,
) {
    if bytes == 8 {
        store_below::<u64>(thread, address_in::<u64>(array, start), place, position.into());
    } else {
        store_below::<u32>(thread, address_in::<u32>(array, start), place, position);
    }
}

/// A block's span.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub row: u32,
    /// Its number within the row.
    pub number: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Each row of `len` values has `spans` blocks, which take `span_len` values each.
    #[inline(always)]
    pub fn of(thread: &dyn Simt, len: u32, spans: u32, span_len: u32) -> Self {
        let (row, number) = divide(thread.block_index(), spans);
        let start = number * span_len;
        Self { row, number, start, end: start + span_len.min(len - start) }
    }
}

/// The quotient and the remainder, with no path to a panic.
#[inline(always)]
pub(super) fn divide(dividend: u32, divisor: u32) -> (u32, u32) {
    let quotient = dividend / divisor.max(1);
    (quotient, dividend - quotient * divisor)
}
