//! A radix select, which copies a few *candidates* from each row, among them its first `keep`.
//!
//! A row's *bucket* is a range of keys that holds the last of those. From the highest digit down,
//! `count` cuts the bucket into bins and `narrow` makes one of them the bucket. Both do nothing
//! once it is *settled*: a single key, or so small that all values up to its end can be candidates.
//! `collect` then copies them. Equal keys keep their order, so a stable sort finishes the job.

use num_traits::WrappingSub;

use super::for_each_width;
use super::order::{Bits, Order};
use super::tile::{self, ITEMS, Span, THREADS, TILE, WARPS, address_at};
use crate::simt::collective::{Sums, block_scan, earlier_lanes};
use crate::simt::{Simt, WholeKernel, address_in, arguments, unroll, whole_kernel};
use crate::word::Word;

const BINS_PER_THREAD: usize = 8;
pub const BINS: u32 = THREADS * BINS_PER_THREAD as u32;
pub const BUCKET_BYTES: usize = 24;
/// What each kernel needs.
pub const SHARED_WORDS: usize = BINS as usize + 3 * WARPS;

pub static START: WholeKernel = whole_kernel!("select_start", start);
pub static COUNT: [WholeKernel; 4] = for_each_width!("select_count", count);
pub static NARROW: WholeKernel = whole_kernel!("select_narrow", narrow);
pub static COLLECT: [WholeKernel; 4] = for_each_width!("select_collect", collect);

#[derive(Clone, Copy, Default)]
struct Bucket {
    /// It has the `1 << shift` keys from `low` on.
    low: u64,
    shift: u32,
    /// Its number among the bins of the last count.
    bin: u32,
    /// The row's values with lesser keys.
    before: u32,
    is_settled: bool,
}

impl Bucket {
    #[inline(always)]
    fn load(thread: &mut dyn Simt, buckets: u64, row: u32) -> Self {
        let address = address_in::<[u8; BUCKET_BYTES]>(buckets, row);
        Self {
            low: thread.load(address, 0u32),
            shift: thread.load(address, 2u32),
            bin: thread.load(address, 3u32),
            before: thread.load(address, 4u32),
            is_settled: thread.load::<u32>(address, 5u32) != 0,
        }
    }

    #[inline(always)]
    fn store(self, thread: &mut dyn Simt, buckets: u64, row: u32) {
        let address = address_in::<[u8; BUCKET_BYTES]>(buckets, row);
        thread.store(address, 0u32, self.low);
        thread.store(address, 2u32, self.shift);
        thread.store(address, 3u32, self.bin);
        thread.store(address, 4u32, self.before);
        thread.store(address, 5u32, u32::from(self.is_settled));
    }
}

/// The bins that a thread takes where their order does not matter.
#[inline(always)]
fn bin_apart(thread: &dyn Simt, item: usize) -> u32 {
    thread.thread_index() + item as u32 * THREADS
}

#[inline(always)]
fn clear(thread: &mut dyn Simt, totals: u64) {
    unroll!(for item in 0..BINS_PER_THREAD {
        thread.store(totals, bin_apart(thread, item), 0u32);
    });
}

arguments! {
    /// A block takes a row, and puts every key in its bucket.
    pub struct Start {
        buckets: Address,
        /// `[rows, BINS]`: the row's values in each bin.
        totals: Address,
        bits: Number,
    }
}

#[inline(always)]
fn start(thread: &mut dyn Simt, args: Start) {
    let row = thread.block_index();
    if thread.thread_index() == 0 {
        Bucket { shift: args.bits, ..Bucket::default() }.store(thread, args.buckets, row);
    }
    clear(thread, address_at::<u32>(args.totals, BINS, row, 0));
}

arguments! {
    /// A block takes a span.
    pub struct Count {
        values: Address,
        buckets: Address,
        totals: Address,
        /// `[rows, spans, BINS + 1]`: the span's values with keys below the start of each bin.
        ranks: Address,
        len: Number,
        spans: Number,
        span_len: Number,
        order: Number,
        /// A bin has `1 << shift` keys. Bins past the bucket's end are counted, but never chosen.
        shift: Number,
    }
}

#[inline(always)]
fn count<V: Bits>(thread: &mut dyn Simt, args: Count) {
    let (len, order) = (args.len, Order(args.order));
    let span = Span::of(thread, len, args.spans, args.span_len);
    let bucket = Bucket::load(thread, args.buckets, span.row);
    if bucket.is_settled {
        return;
    }
    let ranks = address_at::<u32>(args.ranks, BINS + 1, thread.block_index(), 0);
    let lesser = if bucket.shift == order.bits() { 0 } else { thread.load(ranks, bucket.bin) };
    unroll!(for item in 0..BINS_PER_THREAD {
        thread.store_shared(bin_apart(thread, item), 0);
    });
    thread.barrier();
    let (low, mut start) = (V::Register::from_word(bucket.low), span.start);
    while start < span.end {
        let address = address_at::<V>(args.values, len, span.row, start);
        let values = tile::load::<V>(thread, address, len - start);
        let within = tile::items_within(thread, len - start);
        unroll!(for item in 0..ITEMS {
            let bin = order.key(values[item]).wrapping_sub(&low) >> args.shift as usize;
            if (bin.to_word() < BINS.into()) & ((item as u32) < within) {
                thread.atomic_add_shared(bin.to_word() as u32, 1);
            }
        });
        start += TILE;
    }
    thread.barrier();

    let first = thread.thread_index() * BINS_PER_THREAD as u32;
    let (mut counts, mut sum) = ([0; BINS_PER_THREAD], 0);
    unroll!(for item in 0..BINS_PER_THREAD {
        counts[item] = thread.load_shared(first + item as u32);
        sum += counts[item];
    });
    let Sums { mut before, total } = block_scan::<WARPS>(thread, sum, BINS);
    let totals = address_at::<u32>(args.totals, BINS, span.row, first);
    unroll!(for item in 0..BINS_PER_THREAD {
        thread.store_shared(first + item as u32, lesser + before);
        before += counts[item];
        if counts[item] != 0 {
            thread.atomic_add(address_in::<u32>(totals, item as u32), counts[item]);
        }
    });
    thread.barrier();
    unroll!(for item in 0..BINS_PER_THREAD {
        let rank = thread.load_shared(bin_apart(thread, item));
        thread.store(ranks, bin_apart(thread, item), rank);
    });
    if first == 0 {
        thread.store(ranks, BINS, lesser + total);
    }
}

arguments! {
    /// A block takes a row, and clears its totals for the next count.
    pub struct Narrow {
        buckets: Address,
        totals: Address,
        keep: Number,
        /// The candidates of a row. There are at least `keep`.
        capacity: Number,
        shift: Number,
    }
}

#[inline(always)]
fn narrow(thread: &mut dyn Simt, Narrow { buckets, totals, keep, capacity, shift }: Narrow) {
    let (row, first) = (thread.block_index(), thread.thread_index() * BINS_PER_THREAD as u32);
    let (bucket, totals) =
        (Bucket::load(thread, buckets, row), address_at::<u32>(totals, BINS, row, 0));
    if bucket.is_settled {
        return;
    }
    let (mut counts, mut sum) = ([0u32; BINS_PER_THREAD], 0);
    unroll!(for item in 0..BINS_PER_THREAD {
        counts[item] = thread.load(totals, first + item as u32);
        sum += counts[item];
    });
    let mut before = bucket.before + block_scan::<WARPS>(thread, sum, 0).before;
    clear(thread, totals);
    unroll!(for item in 0..BINS_PER_THREAD {
        let (bin, end) = (first + item as u32, before + counts[item]);
        if (before < keep) & (keep <= end) {
            let low = bucket.low + (u64::from(bin) << shift);
            let is_settled = (end <= capacity) | (shift == 0);
            Bucket { low, shift, bin, before, is_settled }.store(thread, buckets, row);
        }
        before = end;
    });
}

arguments! {
    /// A block takes a span.
    pub struct Collect {
        values: Address,
        buckets: Address,
        ranks: Address,
        /// `[rows, capacity]`: the values before the bucket, then as many of its own as fit, and then
        /// padding that sorts last.
        candidates: Address,
        /// The u32 position of each.
        positions: Address,
        len: Number,
        capacity: Number,
        spans: Number,
        span_len: Number,
        order: Number,
    }
}

/// Where a row's candidates go.
#[derive(Clone, Copy)]
struct Candidates {
    values: u64,
    positions: u64,
    capacity: u32,
}

impl Candidates {
    #[inline(always)]
    fn store<V: Bits>(self, thread: &mut dyn Simt, place: u32, value: V::Register, position: u32) {
        tile::store_below::<V>(thread, self.values, (place, self.capacity), value);
        tile::store_below::<u32>(thread, self.positions, (place, self.capacity), position);
    }
}

#[inline(always)]
fn collect<V: Bits>(thread: &mut dyn Simt, args: Collect) {
    let Collect { len, capacity, spans, .. } = args;
    let (span, order) = (Span::of(thread, len, spans, args.span_len), Order(args.order));
    let bucket = Bucket::load(thread, args.buckets, span.row);
    let candidates = Candidates {
        values: address_at::<V>(args.candidates, capacity, span.row, 0),
        positions: address_at::<u32>(args.positions, capacity, span.row, 0),
        capacity,
    };
    // The next places for a value before the bucket, and for one in it.
    let ([mut lesser, mut inside], end) = places_of_span(thread, &args, span, bucket);
    let mut place = end + span.number * THREADS + thread.thread_index();
    while place < capacity {
        candidates.store::<V>(thread, place, order.last(), 0);
        place += spans * THREADS;
    }

    let [low, high] = [bucket.low, bucket.low + ((1 << bucket.shift) - 1)];
    let (low, high) = (V::Register::from_word(low), V::Register::from_word(high));
    let mut start = span.start;
    // The span is read only as far as its last candidate.
    let block = thread.block_index();
    let own = counts_of(thread, &args, block, bucket);
    let ends = [lesser + own[0], (inside + own[1]).min(capacity)];
    while (start < span.end) & ((lesser < ends[0]) | (inside < ends[1])) {
        let address = address_at::<V>(args.values, len, span.row, start);
        let values = tile::load::<V>(thread, address, len - start);
        let found = find(values, order, [low, high], tile::items_within(thread, len - start));
        let counts = (found & 0xffff).count_ones() | (found >> 16).count_ones() << 16;
        let sums = block_scan::<WARPS>(thread, counts, 0);
        if thread.ballot(found != 0) != 0 {
            let before = thread.shuffle(sums.before, 0);
            let places = [lesser + (before & 0xffff), inside + (before >> 16)];
            copy_found::<V>(thread, candidates, places, (address, start), found);
        }
        (lesser, inside) = (lesser + (sums.total & 0xffff), inside + (sums.total >> 16));
        start += TILE;
        thread.barrier();
    }
}

/// The low half has a bit for each item before the bucket, and the high half for each in it.
#[inline(always)]
fn find<R: Bits>(values: [R; ITEMS], order: Order, [low, high]: [R; 2], within: u32) -> u32 {
    let (mut found, mut least) = (0u32, R::max_value());
    unroll!(for item in 0..ITEMS {
        least = least.min(order.key(values[item]));
    });
    if least <= high {
        unroll!(for item in 0..ITEMS {
            let key = order.key(values[item]);
            if key <= high {
                found |= if key < low { 1 << item } else { 1 << (16 + item) };
            }
        });
    }
    found & (((1 << within) - 1) * 0x1_0001)
}

/// Copies what a warp has found in the tile at `address`, whose first position is `start`. Few items
/// have a candidate as a rule, so those are loaded again, and not held in registers.
#[inline(always)]
fn copy_found<V: Bits>(
    thread: &mut dyn Simt,
    candidates: Candidates,
    mut places: [u32; 2],
    (address, start): (u64, u32),
    found: u32,
) {
    let mut items = (found | found >> 16) & 0xffff;
    unroll!(for step in 0..5 {
        items |= thread.shuffle(items, thread.lane() ^ 1 << step);
    });
    while items != 0 {
        let (item, mut place) = (items.trailing_zeros() as usize, candidates.capacity);
        unroll!(for half in 0..2 {
            let is_found = found >> (16 * half + item) & 1 == 1;
            let lanes = thread.ballot(is_found);
            if is_found {
                place = places[half] + (lanes & earlier_lanes(thread)).count_ones();
            }
            places[half] += lanes.count_ones();
        });
        if place < candidates.capacity {
            let index = tile::index_of(thread, item);
            let value = tile::load_widened::<V>(thread, address, index);
            candidates.store::<V>(thread, place, value, start + index);
        }
        items &= items - 1;
    }
}

/// A span's values before the bucket, and in it.
#[inline(always)]
fn counts_of(thread: &mut dyn Simt, args: &Collect, block: u32, bucket: Bucket) -> [u32; 2] {
    let ranks = address_at::<u32>(args.ranks, BINS + 1, block, bucket.bin);
    let lesser = thread.load(ranks, 0u32);
    [lesser, thread.load::<u32>(ranks, 1u32) - lesser]
}

/// The span's first places for both kinds of candidate, and the row's values up to the bucket's end.
#[inline(always)]
fn places_of_span(
    thread: &mut dyn Simt,
    args: &Collect,
    span: Span,
    bucket: Bucket,
) -> ([u32; 2], u32) {
    let (mut sums, mut other) = ([0; 3], thread.thread_index());
    while other < args.spans {
        let [lesser, inside] = counts_of(thread, args, span.row * args.spans + other, bucket);
        if other < span.number {
            (sums[0], sums[1]) = (sums[0] + lesser, sums[1] + inside);
        }
        (sums[2], other) = (sums[2] + inside, other + THREADS);
    }
    unroll!(for part in 0..3 {
        sums[part] = block_scan::<WARPS>(thread, sums[part], BINS + (part * WARPS) as u32).total;
    });
    ([sums[0], bucket.before + sums[1]], bucket.before + sums[2])
}
