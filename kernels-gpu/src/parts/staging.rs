//! Copies a run of global memory into shared memory, and touches no byte outside it.

use crate::thread::Thread;

const VECTOR_BYTES: u32 = 16;

/// For the `len` bytes after the first `done` of a run of `run_len`, which starts `lead` bytes into a
/// line of the cache: where in the run this thread's first vector is, and the bytes from there in
/// which that vector, and its later ones, must end.
#[inline(always)]
pub(super) fn share(
    thread: &mut impl Thread,
    lead: u32,
    done: u32,
    len: u32,
    run_len: u32,
) -> [i32; 3] {
    let place = (done + thread.thread_index() * VECTOR_BYTES) as i32 - lead as i32;
    let room = (done + len + VECTOR_BYTES - 1).min(run_len) as i32 - place;
    let is_wanted = (place >= 0) & (place + VECTOR_BYTES as i32 > done as i32);
    [place, if is_wanted { room } else { 0 }, room]
}

/// Starts to copy the vector `more` bytes on, if it ends within `room`.
#[inline(always)]
pub(super) fn vector(thread: &mut impl Thread, address: u64, offset: u32, more: u32, room: i32) {
    let is_wanted = (more + VECTOR_BYTES) as i32 <= room;
    thread.start_copy(is_wanted, address + u64::from(more), offset + more);
}

/// Copies the bytes at an end of a run that fill no vector, one for each thread from `first_thread`.
#[inline(always)]
pub(super) fn end(
    thread: &mut impl Thread,
    address: u64,
    offset: u32,
    run_len: u32,
    is_tail: u32,
    first_thread: u32,
) {
    let [head, tail] = [(address as u32).wrapping_neg(), (address as u32).wrapping_add(run_len)]
        .map(|bytes| bytes % VECTOR_BYTES);
    let (first, count) = if is_tail != 0 { (run_len - tail, tail) } else { (0, head) };
    let own = thread.thread_index().wrapping_sub(first_thread);
    if own < count {
        let [byte, ..] = thread.load(address + u64::from(first + own), 1);
        thread.store_shared(offset.wrapping_add(first + own), 1, byte);
    }
}

#[inline(always)]
pub(super) fn await_copies(thread: &mut impl Thread) {
    thread.await_copies();
}
