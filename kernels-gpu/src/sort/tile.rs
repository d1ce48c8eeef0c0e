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

/// The address of an element of a matrix whose rows have `len`.
#[inline(always)]
pub(super) fn address_at<T>(matrix: u64, len: u32, row: u32, column: u32) -> u64 {
    address_in::<T>(matrix, u64::from(row) * u64::from(len) + u64::from(column))
}

/// The thread's items of the tile at `address`, where the row has `left` more values. The last one
/// stands in for those past the end, which keeps branches from between the loads.
#[inline(always)]
pub(super) fn load<V: Bits>(
    thread: &mut dyn Simt,
    address: u64,
    left: u32,
) -> [V::Register; ITEMS] {
    let mut items = [Default::default(); ITEMS];
    if left >= TILE {
        let first = address_in::<V>(address, index_of(thread, 0));
        unroll!(for item in 0..ITEMS {
            items[item] = load_widened::<V>(thread, first, item as u32 * WARP);
        });
    } else {
        unroll!(for item in 0..ITEMS {
            let index = index_of(thread, item).min(left - 1);
            items[item] = load_widened::<V>(thread, address, index);
        });
    }
    items
}

#[inline(always)]
pub(super) fn load_widened<V: Bits>(thread: &mut dyn Simt, array: u64, index: u32) -> V::Register {
    Word::from_word(thread.load_bytes(address_in::<V>(array, index), size_of::<V>()))
}

#[inline(always)]
pub(super) fn store_narrowed<V: Bits>(
    thread: &mut dyn Simt,
    array: u64,
    index: u32,
    value: V::Register,
) {
    thread.store_bytes(address_in::<V>(array, index), size_of::<V>(), value.to_word());
}

/// Stores a position as an integer of 4 or 8 `bytes`, at `start + index` of the array.
#[inline(always)]
pub(super) fn store_position(
    thread: &mut dyn Simt,
    (array, bytes): (u64, u32),
    (start, index): (u64, u32),
    position: u32,
) {
    if bytes == 8 {
        thread.store(address_in::<u64>(array, start), index, u64::from(position));
    } else {
        thread.store(address_in::<u32>(array, start), index, position);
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
