//! The kernel loops. The host fills their holes with loads, arithmetic and stores.

use crate::thread::Thread;

/// Walks `len` elements in order.
///
/// The first `whole_blocks` blocks start `head` elements in and need no bounds checks: hole 0 gets
/// the index of the first of a thread's `unroll` vectors, which have `lanes` elements and lie
/// `threads * lanes` apart. Later blocks give hole 1 the head and the tail, an element a thread.
#[inline(always)]
pub fn flat(
    thread: &mut impl Thread,
    threads: u32,
    lanes: u32,
    unroll: u32,
    head: u32,
    whole_blocks: u32,
    len: u32,
) {
    let (block, place) = (thread.block_index(), thread.thread_index());
    let block_len = threads * lanes * unroll;
    if block < whole_blocks {
        thread.hole(0, head + block * block_len + place * lanes);
    } else {
        let leftover = (block - whole_blocks) * threads + place;
        let index = if leftover < head { leftover } else { leftover + whole_blocks * block_len };
        if index < len {
            thread.hole(1, index);
        }
    }
}

/// Gives each block one tile. Hole 0 copies transposed operands into shared memory along their
/// own fast axis; hole 1 computes along the output's. A slot is a thread's share of one line
/// of the tile. Each hole gets the number of its first slot, and a block does `step` in a round.
#[inline(always)]
pub fn tiled(
    thread: &mut impl Thread,
    stage_step: u32,
    stage_slots: u32,
    compute_step: u32,
    compute_slots: u32,
) {
    passes(thread, 0, stage_step, stage_slots);
    thread.barrier();
    passes(thread, 1, compute_step, compute_slots);
}

#[inline(always)]
fn passes(thread: &mut impl Thread, hole: usize, step: u32, slots: u32) {
    let mut start = 0;
    loop {
        let place = thread.thread_index();
        start = thread.hole(hole, start + place) - place + step;
        if start >= slots {
            break;
        }
    }
}

/// Gives each block one chunk of a few rows. Each hole gets the chunk's number: hole 0 those of the
/// first `whole_chunks`, which need no check against the row's end, and hole 1 the rest.
#[inline(always)]
pub fn folding(
    thread: &mut impl Thread,
    first_count: u32,
    multiplier: u32,
    shift: u32,
    is_along: u32,
    whole_chunks: u32,
) {
    let [chunk, _] = super::index::tile(thread, first_count, multiplier, shift, is_along);
    if chunk < whole_chunks {
        thread.hole(0, chunk);
    } else {
        thread.hole(1, chunk);
    }
}

/// Goes through the block's window in steps of `depth`, of which it holds at least two. Hole 0
/// prepares, hole 1 takes each step but the last, and hole 2 the rest. Each gets the length done.
#[inline(always)]
pub fn streaming(
    thread: &mut impl Thread,
    windows: u32,
    multiplier: u32,
    shift: u32,
    line_len: u32,
    depth: u32,
) {
    let [_, _, len] = super::streams::window(thread, windows, multiplier, shift, line_len);
    let mut done = thread.hole(0, 0);
    loop {
        done = thread.hole(1, done) + depth;
        if done + depth >= len {
            break;
        }
    }
    thread.hole(2, done);
}
