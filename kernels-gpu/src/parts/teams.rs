//! What the threads that share a row need to find their places and to pool their results.

use crate::thread::Thread;

/// The bits of the thread's index from `shift` up, under `mask`.
#[inline(always)]
pub(super) fn thread_bits(thread: &mut impl Thread, shift: u32, mask: u32) -> u32 {
    thread.thread_index() >> shift & mask
}

#[inline(always)]
pub(super) fn scaled(count: u32, step: u32, start: u32) -> u32 {
    count * step + start
}

/// `index` if it is below `end`, else `inside`; and whether it is below.
#[inline(always)]
pub(super) fn confined(index: u32, end: u32, inside: u32) -> [u32; 2] {
    [if index < end { index } else { inside }, u32::from(index < end)]
}

#[inline(always)]
pub(super) fn shuffle(thread: &mut impl Thread, word: u32, flipped: u32) -> u32 {
    thread.shuffle(word, flipped)
}

/// The number tells apart calls that would otherwise be merged.
#[inline(always)]
pub(super) fn barrier(thread: &mut impl Thread, _number: u32) {
    thread.barrier();
}

#[inline(always)]
pub(super) fn post(thread: &mut impl Thread, wanted: u32, offset: u32, more: u32, word: u32) {
    if wanted != 0 {
        thread.store_shared(offset + more, 4, word);
    }
}
