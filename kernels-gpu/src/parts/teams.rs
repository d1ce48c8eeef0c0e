//! What the threads that share a row need to find their places and to pool their results.

use crate::thread::Thread;

/// The bits of the thread's index from `shift` up, under `mask`.
#[inline(always)]
pub(super) fn thread_bits(thread: &mut impl Thread, shift: u32, mask: u32) -> u32 {
    thread.thread_index() >> shift & mask
}

#[inline(always)]
pub(super) fn scaled(count: u32, step: u32, start: u32) -> u32 {
    count.wrapping_mul(step).wrapping_add(start)
}

/// `index` if it is below `end`, else `inside`; and whether it is below.
#[inline(always)]
pub(super) fn confined(index: u32, end: u32, inside: u32) -> [u32; 2] {
    [if index < end { index } else { inside }, u32::from(index < end)]
}

/// The start of a vector, or that of the last `lanes` elements if it would pass `end`. Then whether
/// it lies before the end in whole, and whether in part.
#[inline(always)]
pub(super) fn overlapped(index: u32, end: u32, lanes: u32) -> [u32; 3] {
    let last = end - lanes;
    [index.min(last), u32::from(index <= last), u32::from(index < end)]
}

/// For a row of lines of `line_len` elements: the `place`th chunk that starts in line number `line`,
/// whether the line has that many, and where the line starts.
#[inline(always)]
pub(super) fn chunk_in_line(line: u32, place: u32, line_len: u32, chunk_shift: u32) -> [u32; 3] {
    let first_in = |line: u32| (line * line_len + (1 << chunk_shift) - 1) >> chunk_shift;
    let chunk = first_in(line) + place;
    [chunk, u32::from(chunk < first_in(line + 1)), line * line_len]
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
