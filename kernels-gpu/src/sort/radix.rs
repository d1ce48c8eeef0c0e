//! One pass of a radix sort, which orders each row stably by one digit of its keys.
//!
//! `count` counts each span's digits, `scan` sums those counts along a row of many spans, and
//! `scatter` moves each tile's values to their places. No block waits for another.

use core::hint::select_unpredictable;

use super::for_each_width;
use super::order::{Bits, Order};
use super::tile::{self, ITEMS, Span, THREADS, TILE, WARPS, address_at, divide};
use crate::simt::collective::{Sums, block_scan, earlier_lanes};
use crate::simt::{Simt, WARP, WholeKernel, address_in, arguments, unroll, whole_kernel};
use crate::snippets::words::join_halves;
use crate::word::{Word, join_double, split_double};

/// A block has a thread for each digit.
pub const DIGITS: u32 = THREADS;
const SPANS_PER_THREAD: usize = 4;
/// The most spans in a row.
pub const MAX_SPANS: u32 = THREADS * SPANS_PER_THREAD as u32;

pub static COUNT: [WholeKernel; 4] = for_each_width!("radix_count", count);
pub static SCAN: WholeKernel = whole_kernel!("radix_scan", scan);
pub static SCATTER: [WholeKernel; 4] = for_each_width!("radix_scatter", scatter);

#[inline(always)]
fn digit_of<R: Bits>(value: R, order: u32, shift: u32, mask: u32) -> u32 {
    (Order(order).key(value) >> shift as usize).to_word() as u32 & mask
}

arguments! {
    /// A block takes a span, and needs [`DIGITS`] shared words.
    pub struct Count {
        values: Address,
        /// `[rows, tiles, DIGITS]`: the counts in the earlier tiles of a tile's span.
        tile_counts: Address,
        /// `[rows, spans + 1, DIGITS]`: the counts in each span.
        span_counts: Address,
        len: Number,
        spans: Number,
        span_len: Number,
        order: Number,
        /// The digit is `key >> shift & mask`.
        shift: Number,
        mask: Number,
    }
}

#[inline(always)]
fn count<V: Bits>(thread: &mut dyn Simt, args: Count) {
    let Count { len, spans, order, shift, mask, .. } = args;
    let (span, own) = (Span::of(thread, len, spans, args.span_len), thread.thread_index());
    let (mut start, mut count) = (span.start, 0u32);
    thread.store_shared(own, 0);
    while start < span.end {
        let address = address_at::<V>(args.values, len, span.row, start);
        let values = tile::load::<V>(thread, address, len - start);
        let tile = span.row * len.div_ceil(TILE) + start / TILE;
        thread.store(address_at::<u32>(args.tile_counts, DIGITS, tile, 0), own, count);
        thread.barrier();
        let within = tile::items_within(thread, len - start);
        unroll!(for item in 0..ITEMS {
            if (item as u32) < within {
                thread.atomic_add_shared(digit_of(values[item], order, shift, mask), 1);
            }
        });
        thread.barrier();
        count = thread.load_shared(own);
        start += TILE;
    }
    let line = span.row * (spans + 1) + span.number;
    thread.store(address_at::<u32>(args.span_counts, DIGITS, line, 0), own, count);
}

arguments! {
    /// A block takes one digit of a row, and needs a shared word for each warp.
    pub struct Scan {
        /// Each count becomes the sum of those in earlier spans. The row's sum goes after the last.
        span_counts: Address,
        spans: Number,
    }
}

#[inline(always)]
fn scan(thread: &mut dyn Simt, Scan { span_counts, spans }: Scan) {
    let (row, digit) = divide(thread.block_index(), DIGITS);
    let column = address_at::<u32>(span_counts, DIGITS, row * (spans + 1), digit);
    let first = thread.thread_index() * SPANS_PER_THREAD as u32;
    let (mut counts, mut sum) = ([0u32; SPANS_PER_THREAD], 0);
    unroll!(for item in 0..SPANS_PER_THREAD {
        if first + (item as u32) < spans {
            counts[item] = thread.load(column, (first + item as u32) * DIGITS);
        }
    });
    unroll!(for item in 0..SPANS_PER_THREAD {
        sum += counts[item];
    });
    let Sums { mut before, total } = block_scan::<WARPS>(thread, sum, 0);
    unroll!(for item in 0..SPANS_PER_THREAD {
        if first + (item as u32) < spans {
            thread.store(column, (first + item as u32) * DIGITS, before);
        }
        before += counts[item];
    });
    if first == 0 {
        thread.store(column, spans * DIGITS, total);
    }
}

arguments! {
    /// A block takes a tile, and needs [`scatter_shared_words`].
    pub struct Scatter {
        values: Address,
        /// A u32 for each value, or null in the first pass.
        positions: Address,
        tile_counts: Address,
        span_counts: Address,
        /// `[rows, keep]` each, or null.
        sorted_values: Address,
        sorted_positions: Address,
        /// The bytes of a sorted position: 4 or 8.
        position_bytes: Number,
        len: Number,
        keep: Number,
        spans: Number,
        span_len: Number,
        /// Whether `scan` has run. If not, each block sums the spans' counts itself.
        is_scanned: Number,
        order: Number,
        shift: Number,
        mask: Number,
    }
}

/// Where each array starts in the shared memory of [`scatter`]: each warp's count of each digit, what
/// takes each digit from the sorted tile to the sorted row, two scans' sums, and the sorted tile.
const COUNTS: u32 = 0;
const OFFSETS: u32 = COUNTS + WARPS as u32 * DIGITS;
const SUMS: u32 = OFFSETS + DIGITS;
const SORTED: u32 = SUMS + 2 * WARPS as u32;

pub const fn scatter_shared_words(value_bytes: usize) -> usize {
    SORTED as usize + TILE as usize * value_bytes.div_ceil(4)
}

/// Sorts the tile in shared memory first, so that neighbouring threads store to neighbouring places.
#[inline(always)]
fn scatter<V: Bits>(thread: &mut dyn Simt, args: Scatter) {
    let Scatter { len, keep, order, shift, mask, .. } = args;
    let (row, tile) = divide(thread.block_index(), len.div_ceil(TILE));
    let (start, own) = (tile * TILE, thread.thread_index());
    let left = len - start;
    let values = tile::load::<V>(thread, address_at::<V>(args.values, len, row, start), left);
    let in_row = counts_in_row(thread, &args, row, start);

    // What lies past the row's end takes the last digit, and so stays at the end of the tile.
    let within = tile::items_within(thread, left);
    let (ranks, digit_start) = rank_in_tile(
        thread,
        #[inline(always)]
        |item| {
            let digit = digit_of(values[item], order, shift, mask);
            select_unpredictable((item as u32) < within, digit, mask)
        },
    );
    let smaller = block_scan::<WARPS>(thread, in_row.total, SUMS + WARPS as u32).before;
    thread.store_shared(OFFSETS + own, (smaller + in_row.before).wrapping_sub(digit_start));
    unroll!(for item in 0..ITEMS {
        let [low, high] = split_double(values[item].to_word());
        thread.store_shared(SORTED + ranks[item], low);
        if V::BITS > 32 {
            thread.store_shared(SORTED + TILE + ranks[item], high);
        }
    });
    let mut positions = [0; ITEMS];
    if args.positions == 0 {
        unroll!(for item in 0..ITEMS {
            positions[item] = start + tile::index_of(thread, item);
        });
    } else {
        let address = address_at::<u32>(args.positions, len, row, start);
        positions = tile::load::<u32>(thread, address, left);
    }
    thread.barrier();

    let (row_start, mut places) = (u64::from(row) * u64::from(keep), [0; ITEMS]);
    let sorted_values = address_in::<V>(args.sorted_values, row_start);
    let (own_left, values_end) =
        (left.saturating_sub(own), if args.sorted_values == 0 { 0 } else { keep });
    unroll!(for item in 0..ITEMS {
        let rank = own + item as u32 * THREADS;
        let high = if V::BITS > 32 { thread.load_shared(SORTED + TILE + rank) } else { 0 };
        let value = V::Register::from_word(join_double(thread.load_shared(SORTED + rank), high));
        let offset = thread.load_shared(OFFSETS + digit_of(value, order, shift, mask));
        places[item] =
            if item as u32 * THREADS < own_left { offset.wrapping_add(rank) } else { keep };
        tile::store_below::<V>(thread, sorted_values, (places[item], values_end), value);
    });
    if args.sorted_positions == 0 {
        return;
    }
    thread.barrier();
    unroll!(for item in 0..ITEMS {
        thread.store_shared(SORTED + ranks[item], positions[item]);
    });
    thread.barrier();
    unroll!(for item in 0..ITEMS {
        let position = thread.load_shared(SORTED + own + item as u32 * THREADS);
        let array = (args.sorted_positions, args.position_bytes, row_start);
        tile::store_position(thread, array, (places[item], keep), position);
    });
}

/// How often the thread's digit occurs in the row before `start`, and in all of it.
#[inline(always)]
fn counts_in_row(thread: &mut dyn Simt, args: &Scatter, row: u32, start: u32) -> Sums {
    const BATCH: usize = 8;
    let (own, spans, (span, _)) = (thread.thread_index(), args.spans, divide(start, args.span_len));
    let column = address_at::<u32>(args.span_counts, DIGITS, row * (spans + 1), own);
    let in_span = address_at::<u32>(args.tile_counts, DIGITS, thread.block_index(), 0);
    let (mut before, mut total) = (thread.load::<u32>(in_span, own), 0);
    if args.is_scanned != 0 {
        before += thread.load::<u32>(column, span * DIGITS);
        return Sums { before, total: thread.load(column, spans * DIGITS) };
    }
    let mut first = 0;
    while first < spans {
        unroll!(for item in 0..BATCH {
            let other = first + item as u32;
            let count: u32 = thread.load(column, other.min(spans - 1) * DIGITS);
            before += if other < span { count } else { 0 };
            total += if other < spans { count } else { 0 };
        });
        first += BATCH as u32;
    }
    Sums { before, total }
}

/// Each item's index in the tile once that is sorted by digit, and the index at which the thread's own
/// digit starts there.
#[inline(always)]
fn rank_in_tile(thread: &mut dyn Simt, digit_of: impl Fn(usize) -> u32) -> ([u32; ITEMS], u32) {
    let (own, lane) = (thread.thread_index(), thread.lane());
    let (of_warp, mut ranks) = (COUNTS + thread.warp() * DIGITS, [0; ITEMS]);
    unroll!(for part in 0..WARPS {
        thread.store_shared(of_warp + part as u32 * WARP + lane, 0);
    });
    thread.warp_barrier();
    // The last of the lanes that have one digit counts them all. To save registers, an item's rank in
    // its warp shares a word with its digit.
    let earlier = earlier_lanes(thread);
    unroll!(for item in 0..ITEMS {
        let digit = digit_of(item);
        let peers = thread.matching_lanes(digit);
        let rank = thread.load_shared(of_warp + digit) + (peers & earlier).count_ones();
        thread.warp_barrier();
        if peers & !earlier << 1 == 0 {
            thread.store_shared(of_warp + digit, rank + 1);
        }
        thread.warp_barrier();
        ranks[item] = join_halves(digit as u16, rank as u16);
    });
    thread.barrier();

    let (mut in_earlier_warps, mut count) = ([0; WARPS], 0);
    unroll!(for warp in 0..WARPS {
        in_earlier_warps[warp] = count;
        count += thread.load_shared(COUNTS + warp as u32 * DIGITS + own);
    });
    let start = block_scan::<WARPS>(thread, count, SUMS).before;
    unroll!(for warp in 0..WARPS {
        thread.store_shared(COUNTS + warp as u32 * DIGITS + own, start + in_earlier_warps[warp]);
    });
    thread.barrier();
    unroll!(for item in 0..ITEMS {
        ranks[item] = thread.load_shared(of_warp + (ranks[item] & 0xffff)) + (ranks[item] >> 16);
    });
    (ranks, start)
}
