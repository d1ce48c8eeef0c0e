//! What the threads that share a row need to find their elements and to combine their results.

use crate::thread::Thread;

/// The bits of the thread's index from `shift` up, under `mask`.
#[inline(always)]
pub(super) fn thread_bits(thread: &mut impl Thread, shift: u32, mask: u32) -> u32 {
    thread.thread_index() >> shift & mask
}

#[inline(always)]
pub(super) fn mul_add(count: u32, step: u32, start: u32) -> u32 {
    count.wrapping_mul(step).wrapping_add(start)
}

/// `index` if it is below `end`, else `inside`; and whether it is below.
#[inline(always)]
pub(super) fn bounded(index: u32, end: u32, inside: u32) -> [u32; 2] {
    [if index < end { index } else { inside }, u32::from(index < end)]
}

/// The start of the vector `more` elements after `start`, or `last` if that is less. Then whether it
/// lies in whole, and whether in part, in a row whose last `vector_len` elements start there.
#[inline(always)]
pub(super) fn overlapped(start: u32, more: u32, last: u32, vector_len: u32) -> [u32; 3] {
    // A thread's vectors share this, and each compares it with a constant.
    let room = last.wrapping_sub(start) as i32;
    let [is_whole, starts_inside] =
        [more as i32 <= room, (more.wrapping_sub(vector_len) as i32) < room];
    [(start + more).min(last), is_whole.into(), starts_inside.into()]
}

/// For a thread whose vectors lie `step` apart from `start`, in a warp that takes `span` elements:
/// one of the elements that follow a row's whole vectors, and whether it is the thread's own. They
/// go to the `vector_len` neighbours among which their vector would lie.
#[inline(always)]
pub(super) fn leftover(start: u32, step: u32, span: u32, end: u32, vector_len: u32) -> [u32; 2] {
    let (first, in_group) =
        (end & vector_len.wrapping_neg(), start & (vector_len * vector_len - 1));
    let index = first + (in_group >> vector_len.trailing_zeros());
    let distance = first.wrapping_sub(start - in_group);
    let is_own =
        (index < end) & (distance < span) & (distance & (step - 1) < vector_len * vector_len);
    [index.min(end - 1), is_own.into()]
}

/// The bits of `mask` in which two numbers differ.
#[inline(always)]
pub(super) fn masked_xor(a: u32, b: u32, mask: u32) -> u32 {
    (a ^ b) & mask
}

/// For a row made of channels of `channel_len` elements: of the chunks that start in `channel`, the
/// one with this `number`, whether there are that many, and the index at which the channel starts.
#[inline(always)]
pub(super) fn chunk_in_channel(
    channel: u32,
    number: u32,
    channel_len: u32,
    chunk_shift: u32,
) -> [u32; 3] {
    let first_in = |channel: u32| (channel * channel_len + (1 << chunk_shift) - 1) >> chunk_shift;
    let chunk = first_in(channel) + number;
    [chunk, u32::from(chunk < first_in(channel + 1)), channel * channel_len]
}

/// The chunk that has the carry for a `bit` of a chunk's `number`, or 0 if that bit is not set.
#[inline(always)]
pub(super) fn chunk_of_carry(number: u32, bit: u32) -> u32 {
    let high = number.wrapping_shr(bit);
    if high & 1 == 1 { high.wrapping_shl(bit) - 1 } else { 0 }
}

#[inline(always)]
pub(super) fn shuffle(thread: &mut impl Thread, word: u32, lane_mask: u32) -> u32 {
    thread.shuffle(word, lane_mask)
}

#[inline(always)]
pub(super) fn barrier(thread: &mut impl Thread) {
    thread.barrier();
}

#[inline(always)]
pub(super) fn fence(thread: &mut impl Thread) {
    thread.fence();
}

#[inline(always)]
pub(super) fn exit_if(thread: &mut impl Thread, condition: u32) {
    if condition != 0 {
        thread.exit();
    }
}

/// Waits for the stream's earlier kernels. Before sm_90 they are over when this one starts.
#[inline(always)]
pub(super) fn await_launch() {}

crate::thread::export_snippet!("AwaitLaunch_sm90", (|_| crate::gpu::await_launch_sm90()));
