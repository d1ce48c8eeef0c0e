//! Lists the positions of a mask's true elements.
//!
//! A block takes a *span* of consecutive tiles. `count` counts each span's true elements, and in
//! [`write`] each block adds up the counts before its own. No block waits for another.
//!
//! ```text
//! position in the tile   0 .. 15 | 16 .. 31 | ..
//! thread                    0    |     1    | ..
//! ```

use super::threads::{THREADS, share_out};
use crate::simt::collective::{Sums, block_scan};
use crate::simt::{Simt, WARP, WholeKernel, arguments, whole_kernel};
use crate::word::join_double;

/// The bools of a block's one load.
pub const TILE: u32 = 16 * THREADS;
const WARPS: usize = (THREADS / WARP) as usize;
/// A tile's positions, and then a scan's sums.
pub const SHARED_WORDS: usize = TILE as usize + WARPS;

pub static COUNT: WholeKernel = whole_kernel!("compact_count", count);
pub static WRITE: WholeKernel = whole_kernel!("compact_write", write);

arguments! {
    /// Both kernels take this, and need [`SHARED_WORDS`].
    pub struct Compact {
        /// A u32 for each true element, or null while they are counted.
        positions: Address,
        /// A u32 for each span.
        counts: Address,
        /// It starts at a multiple of 16 bytes.
        mask: Address,
        len: Number,
        span_len: Number,
    }
}

/// A bit for each of eight bools. Any byte but 0 is true.
#[inline(always)]
pub fn bits_of(bools: u64) -> u32 {
    const LOW_BITS: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let high_bits = (((bools & LOW_BITS) + LOW_BITS) | bools) & !LOW_BITS;
    // The product has them all in its top byte.
    (high_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u32
}

/// A bit for each of the thread's bools in the tile from `start` on.
#[inline(always)]
fn load_bits(thread: &mut dyn Simt, Compact { mask, len, .. }: Compact, start: u32) -> u32 {
    let (first, mut bits) = (start + 16 * thread.thread_index(), 0);
    if first + 16 <= len {
        let [a, b, c, d] = thread.load_vector(mask + u64::from(first));
        return bits_of(join_double(a, b)) | bits_of(join_double(c, d)) << 8;
    }
    let mut position = first;
    while position < len {
        bits |= u32::from(thread.load::<bool>(mask, position)) << (position % 16);
        position += 1;
    }
    bits
}

#[inline(always)]
fn count(thread: &mut dyn Simt, args: Compact) {
    let (span, mut count) = (thread.block_index(), 0);
    let mut start = span * args.span_len;
    while start < args.len.min((span + 1) * args.span_len) {
        count += load_bits(thread, args, start).count_ones();
        start += TILE;
    }
    let total = block_scan::<WARPS>(thread, count, TILE).total;
    if thread.thread_index() == 0 {
        thread.store(args.counts, span, total);
    }
}

/// A tile's positions go through shared memory, so that neighbouring threads store neighbours.
#[inline(always)]
fn write(thread: &mut dyn Simt, args: Compact) {
    let (span, mut earlier, mut count) = (thread.block_index(), thread.thread_index(), 0);
    while earlier < span {
        count += thread.load::<u32>(args.counts, earlier);
        earlier += THREADS;
    }
    let mut written = block_scan::<WARPS>(thread, count, TILE).total;
    thread.barrier();
    let mut start = span * args.span_len;
    while start < args.len.min((span + 1) * args.span_len) {
        let (mut bits, first) =
            (load_bits(thread, args, start), start + 16 * thread.thread_index());
        let Sums { mut before, total } = block_scan::<WARPS>(thread, bits.count_ones(), TILE);
        while bits != 0 {
            thread.store_shared(before, first + bits.trailing_zeros());
            (before, bits) = (before + 1, bits & (bits - 1));
        }
        thread.barrier();
        share_out(
            thread,
            total,
            #[inline(always)]
            |thread, rank| {
                let position = thread.load_shared(rank);
                thread.store(args.positions, written + rank, position);
            },
        );
        (written, start) = (written + total, start + TILE);
    }
}
