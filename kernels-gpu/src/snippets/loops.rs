//! The loop of each kind of kernel. The host supplies its bodies: loads, arithmetic and stores.

use crate::thread::Thread;

/// Visits `len` elements in order.
///
/// The first `whole_blocks` blocks start `head` elements in and need no bounds checks: body 0 gets
/// the index of the first of a thread's `unroll` vectors, which lie `threads * vector_len` apart.
/// Later blocks give body 1 the head and the tail, one element for each thread.
#[inline(always)]
pub fn map(
    thread: &mut impl Thread,
    threads: u32,
    vector_len: u32,
    unroll: u32,
    head: u32,
    whole_blocks: u32,
    len: u32,
) {
    let (block, own) = (thread.block_index(), thread.thread_index());
    let block_len = threads * vector_len * unroll;
    if block < whole_blocks {
        thread.body(0, head + block * block_len + own * vector_len);
    } else {
        let leftover = (block - whole_blocks) * threads + own;
        let index = if leftover < head { leftover } else { leftover + whole_blocks * block_len };
        if index < len {
            thread.body(1, index);
        }
    }
}

/// Gives each block one tile. Body 0 copies transposed operands into shared memory along their own
/// fast axis, and body 1 computes along the output's. A *share* is what one thread takes of one run
/// of the tile. Each body gets the number of its first share, and a block does `step` in a round.
#[inline(always)]
pub fn transpose(
    thread: &mut impl Thread,
    copy_step: u32,
    copy_shares: u32,
    compute_step: u32,
    compute_shares: u32,
) {
    rounds(thread, 0, copy_step, copy_shares);
    thread.barrier();
    rounds(thread, 1, compute_step, compute_shares);
}

#[inline(always)]
fn rounds(thread: &mut impl Thread, body: usize, step: u32, shares: u32) {
    let mut start = 0;
    loop {
        let own = thread.thread_index();
        start = thread.body(body, start + own) - own + step;
        if start >= shares {
            break;
        }
    }
}

/// Gives each block one chunk of a few rows. Each body gets the chunk's number: body 0 takes the
/// first `whole_chunks`, which need no check against the row's end, and body 1 the rest.
#[inline(always)]
pub fn reduce(
    thread: &mut impl Thread,
    first_count: u32,
    multiplier: u32,
    shift: u32,
    is_along: u32,
    whole_chunks: u32,
) {
    let [chunk, _] = super::index::tile(thread, first_count, multiplier, shift, is_along);
    if chunk < whole_chunks {
        thread.body(0, chunk);
    } else {
        thread.body(1, chunk);
    }
}

/// As [`reduce`], but each block takes `turns` chunks, one after another.
#[inline(always)]
pub fn scan(
    thread: &mut impl Thread,
    first_count: u32,
    multiplier: u32,
    shift: u32,
    is_along: u32,
    whole_chunks: u32,
    turns: u32,
) {
    let [mut chunk, _] = super::index::tile(thread, first_count, multiplier, shift, is_along);
    let end = chunk + turns;
    while chunk < whole_chunks {
        chunk = thread.body(0, chunk) + 1;
        if chunk == end {
            return;
        }
    }
    thread.body(1, chunk);
}
