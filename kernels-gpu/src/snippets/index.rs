//! Index arithmetic. Indices are below 2^31, which the host ensures by splitting larger work.

use crate::thread::Thread;

/// Division by a run-time constant as a multiplication and a shift (Granlund and Montgomery).
///
/// With `s = ceil(log2 d)` and `m = ceil(2^(31+s) / d)`, the excess `m d - 2^(31+s)` is below
/// `2^s`. For `n < 2^31` it therefore adds less than `1/d` to `n/d`, and the floor is unchanged.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    pub multiplier: u32,
    pub shift: u32,
}

impl Divisor {
    /// `divisor` must be from 1 to 2^31.
    pub fn new(divisor: u32) -> Self {
        let shift = 31 + divisor.next_power_of_two().ilog2();
        Self { multiplier: (1u64 << shift).div_ceil(u64::from(divisor)) as u32, shift }
    }
}

/// The quotient and remainder of `index / size`, given the fields of `size`'s [`Divisor`].
#[inline(always)]
pub fn div_mod(index: u32, size: u32, multiplier: u32, shift: u32) -> [u32; 2] {
    let quotient = ((u64::from(index) * u64::from(multiplier)) >> shift) as u32;
    [quotient, index - quotient * size]
}

#[inline(always)]
pub(super) fn plus(index: u32, step: u32) -> u32 {
    index.wrapping_add(step)
}

/// `address + count * stride`, in one instruction. `count` may be negative.
#[inline(always)]
pub(super) fn advance(address: u64, count: i32, stride: i32) -> u64 {
    advance_far(address, count, i64::from(stride))
}

#[inline(always)]
pub(super) fn advance_far(address: u64, count: i32, stride: i64) -> u64 {
    address.wrapping_add_signed(i64::from(count).wrapping_mul(stride))
}

/// `address + index * stride`, for the 64-bit index of a gather.
#[inline(always)]
pub(super) fn seek(address: u64, index: u64, stride: u64) -> u64 {
    address.wrapping_add(index.wrapping_mul(stride))
}

/// For a vector that starts at `coordinate` in a run of `size` and may go on into the next run:
/// `first` if its `element` is still in the first run, else `last`.
#[inline(always)]
pub(super) fn straddle(first: u64, last: u64, coordinate: u32, size: u32, element: u32) -> u64 {
    if element < size - coordinate { first } else { last }
}

/// Takes the aligned vector with this `number`, among those that a run at `address` touches. Gives the
/// nearest index at which a whole vector lies in the run, and how many bytes after the aligned one
/// that is.
#[inline(always)]
pub(super) fn aligned_vector(
    address: u64,
    number: u32,
    run_len: u32,
    vector_len: u32,
    width_shift: u32,
) -> [u32; 2] {
    let start =
        (number * vector_len) as i32 - (address as u32 >> width_shift & (vector_len - 1)) as i32;
    let index = start.max(0).min((run_len - vector_len) as i32);
    [index as u32, ((index - start) << width_shift) as u32]
}

#[inline(always)]
pub(super) fn displace(address: u64, offset: u64) -> u64 {
    address.wrapping_add(offset)
}

/// This block's tile, as `[x, y]`. Consecutive blocks go along x or along y, where there are
/// `first_count` tiles.
#[inline(always)]
pub(super) fn tile(
    thread: &mut impl Thread,
    first_count: u32,
    multiplier: u32,
    shift: u32,
    is_x_first: u32,
) -> [u32; 2] {
    let [second, first] = div_mod(thread.block_index(), first_count, multiplier, shift);
    if is_x_first != 0 { [first, second] } else { [second, first] }
}

/// The run of the tile in which a share lies, when each run takes `1 << threads_shift` threads.
#[inline(always)]
pub(super) fn tile_run(share: u32, threads_shift: u32) -> u32 {
    share >> threads_shift
}

/// Where in its run this thread's first vector starts. That is the same in every round.
#[inline(always)]
pub(super) fn tile_start(thread: &mut impl Thread, threads_shift: u32, vector_len: u32) -> u32 {
    (thread.thread_index() & ((1 << threads_shift) - 1)) * vector_len
}

/// An offset along a tile's side as an index along the matrix's, and whether it is inside. One
/// outside becomes the tile's first, so that loads need no condition and fetch nothing new.
#[inline(always)]
pub(super) fn tile_index(tile: u32, side: u32, offset: u32, len: u32) -> [u32; 2] {
    let (start, index) = (tile * side, tile * side + offset);
    [if index < len { index } else { start }, u32::from(index < len)]
}

#[inline(always)]
pub(super) fn and(a: u32, b: u32) -> u32 {
    a & b
}

#[inline(always)]
pub(super) fn or(a: u32, b: u32) -> u32 {
    a | b
}

/// A byte offset in a shared-memory tile. Each group of `1 << skew_shift` values of `x` is read by one
/// thread and starts one bank after the group before, so that a warp's reads do not collide.
#[inline(always)]
pub(super) fn tile_offset(x: u32, y: u32, pitch: u32, bytes: u32, skew_shift: u32) -> u32 {
    x * pitch + (x >> skew_shift) * 4 + y * bytes
}
