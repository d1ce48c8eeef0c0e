//! Sums that the threads of a warp or a block compute together. They wrap.

use super::{Simt, WARP, unroll};

/// The sum of the terms of the threads before this one, and of all.
#[derive(Clone, Copy)]
pub struct Sums {
    pub before: u32,
    pub total: u32,
}

/// A bit for each lane before this one.
#[inline(always)]
pub fn earlier_lanes(thread: &dyn Simt) -> u32 {
    (1 << thread.lane()) - 1
}

/// The sum of the terms of the lanes up to and including this one.
#[inline(always)]
pub fn warp_scan(thread: &mut dyn Simt, term: u32) -> u32 {
    let (lane, mut sum) = (thread.lane(), term);
    unroll!(for step in 0..5 {
        let theirs = thread.shuffle(sum, lane.wrapping_sub(1 << step));
        sum = sum.wrapping_add(if lane >= 1 << step { theirs } else { 0 });
    });
    sum
}

/// Scans a block of `WARPS` warps. It uses as many shared words from `shared` on, which need a
/// barrier before they are written again.
#[inline(always)]
pub fn block_scan<const WARPS: usize>(thread: &mut dyn Simt, term: u32, shared: u32) -> Sums {
    let in_warp = warp_scan(thread, term);
    if thread.lane() == WARP - 1 {
        thread.store_shared(shared + thread.warp(), in_warp);
    }
    thread.barrier();
    let (mut before, mut total) = (in_warp.wrapping_sub(term), 0u32);
    unroll!(for warp in 0..WARPS {
        let sum = thread.load_shared(shared + warp as u32);
        before = before.wrapping_add(if (warp as u32) < thread.warp() { sum } else { 0 });
        total = total.wrapping_add(sum);
    });
    Sums { before, total }
}
