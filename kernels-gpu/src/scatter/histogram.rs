//! Counts indices with integer atomics, first in shared memory and then in the result.
//!
//! With many targets, shared memory is a cache. A sample of the block's indices claims its slots, so an
//! index that is frequent enough to make threads queue for the result has most likely got one.

use super::index::Indices;
use super::threads::{ITEMS, THREADS, for_each_item, share_out};
use crate::simt::{Simt, WholeKernel, address_in, arguments, whole_kernel};

/// The counters in shared memory. A cache has as many words again, with the target of each.
pub const SLOTS: u32 = 4096;
/// No target has this number.
const UNCLAIMED: u32 = u32::MAX;

pub static COUNT: WholeKernel = whole_kernel!("scatter_count", count);

arguments! {
    /// A block takes consecutive tiles of indices. See `Indices` for the fields that describe those.
    pub struct Count {
        /// An i64 for each target, which starts as 0. Only its low word ever changes.
        counts: Address,
        len: Number,
        tiles_per_block: Number,
        /// Whether there are more targets than slots.
        is_cache: Number,
        indices: Address,
        format: Number,
        size: Number,
        record: Address,
        site: Address,
    }
}

/// Multiplying by 2^32 over the golden ratio spreads targets that are evenly spaced.
#[inline(always)]
fn slot_of(target: u32) -> u32 {
    target.wrapping_mul(0x9e37_79b9) >> (32 - SLOTS.ilog2())
}

#[inline(always)]
fn count(thread: &mut dyn Simt, args: Count) {
    let Count { counts, len, tiles_per_block, indices: array, format, size, record, site, .. } =
        args;
    let indices = Indices { array, format, size: size.into(), record, site };
    let (is_cache, first_tile) = (args.is_cache != 0, thread.block_index() * tiles_per_block);
    let slots = if is_cache { SLOTS } else { size };
    if is_cache {
        claim_slots(thread, indices, first_tile * THREADS * ITEMS as u32, tiles_per_block, len);
    }
    share_out(
        thread,
        slots,
        #[inline(always)]
        |thread, slot| thread.store_shared(slot, 0),
    );
    thread.barrier();
    let mut tile = first_tile;
    while tile < len.div_ceil(THREADS * ITEMS as u32).min(first_tile + tiles_per_block) {
        for_each_item(
            thread,
            tile,
            len,
            #[inline(always)]
            |thread, position| indices.load(thread, position),
            #[inline(always)]
            |thread, _, index| {
                let Some(target) = indices.checked(thread, index) else { return };
                let slot = if is_cache { slot_of(target as u32) } else { target as u32 };
                if !is_cache || thread.load_shared(SLOTS + slot) == target as u32 {
                    thread.atomic_add_shared(slot, 1);
                } else {
                    thread.atomic_add(address_in::<i64>(counts, target), 1);
                }
            },
        );
        tile += 1;
    }
    thread.barrier();
    share_out(
        thread,
        slots,
        #[inline(always)]
        |thread, slot| {
            let count = thread.load_shared(slot);
            if count > 0 {
                let target = if is_cache { thread.load_shared(SLOTS + slot) } else { slot };
                thread.atomic_add(address_in::<i64>(counts, target), count);
            }
        },
    );
}

/// Samples one tile's worth of the `tiles` from the position `start` on.
#[inline(always)]
fn claim_slots(thread: &mut dyn Simt, indices: Indices, start: u32, tiles: u32, len: u32) {
    share_out(
        thread,
        SLOTS,
        #[inline(always)]
        |thread, slot| {
            thread.store_shared(slot, 0);
            thread.store_shared(SLOTS + slot, UNCLAIMED);
        },
    );
    thread.barrier();
    share_out(
        thread,
        THREADS * ITEMS as u32,
        #[inline(always)]
        |thread, sample| {
            // The uneven steps keep the samples from falling in with a period of the indices.
            let position = start + sample * tiles + slot_of(sample) * tiles / SLOTS;
            let index = indices.load(thread, position.min(len - 1));
            let target = indices.target(index);
            if target < indices.size && thread.atomic_add_shared(slot_of(target as u32), 1) == 0 {
                thread.store_shared(SLOTS + slot_of(target as u32), target as u32);
            }
        },
    );
    thread.barrier();
}
