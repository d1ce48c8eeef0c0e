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
pub fn split(index: u32, size: u32, multiplier: u32, shift: u32) -> [u32; 2] {
    let quotient = ((u64::from(index) * u64::from(multiplier)) >> shift) as u32;
    [quotient, index - quotient * size]
}

#[inline(always)]
pub(super) fn plus(index: u32, step: u32) -> u32 {
    index + step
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

/// For a vector that starts at `coordinate` in a row of `size` and may run on into the next row:
/// `first` if `lane` is still in the first row, else `last`.
#[inline(always)]
pub(super) fn straddle(first: u64, last: u64, coordinate: u32, size: u32, lane: u32) -> u64 {
    if lane < size - coordinate { first } else { last }
}

/// The corner of this block's tile, when tiles of `width` by `height` lie `across` to a row.
#[inline(always)]
pub(super) fn tile_origin(
    thread: &mut (impl Thread + ?Sized),
    across: u32,
    multiplier: u32,
    shift: u32,
    width: u32,
    height: u32,
) -> [u32; 2] {
    let [row, column] = split(thread.block_index(), across, multiplier, shift);
    [column * width, row * height]
}

/// Where a slot's vector starts in a tile whose rows have `1 << row_shift` slots: along the row,
/// and which row.
#[inline(always)]
pub(super) fn tile_slot(slot: u32, lanes: u32, row_shift: u32) -> [u32; 2] {
    [(slot & ((1 << row_shift) - 1)) * lanes, slot >> row_shift]
}

/// The flat index of a position, and whether it is inside. One outside gets index 0, so that
/// loads need no condition.
#[inline(always)]
pub(super) fn tile_index(minor: u32, major: u32, minor_len: u32, major_len: u32) -> [u32; 2] {
    let inside = (minor < minor_len) & (major < major_len);
    [if inside { major.wrapping_mul(minor_len).wrapping_add(minor) } else { 0 }, u32::from(inside)]
}

/// A byte offset in a shared-memory tile. Each group of `1 << skew_shift` rows is read by one
/// thread and starts one bank after the group before, so that a warp's reads do not collide.
#[inline(always)]
pub(super) fn tile_offset(row: u32, column: u32, pitch: u32, bytes: u32, skew_shift: u32) -> u32 {
    row * pitch + (row >> skew_shift) * 4 + column * bytes
}
