//! Operations on the bits of integers. The first four are also the logic of bools.

use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::integer::Integer;

#[inline(always)]
pub fn and<B: BitAnd>(x: B, y: B) -> B::Output {
    x & y
}

#[inline(always)]
pub fn or<B: BitOr>(x: B, y: B) -> B::Output {
    x | y
}

#[inline(always)]
pub fn xor<B: BitXor>(x: B, y: B) -> B::Output {
    x ^ y
}

#[inline(always)]
pub fn not<B: Not>(x: B) -> B::Output {
    !x
}

/// The count, unless it shifts every bit out. A negative one reads as very large.
#[inline(always)]
fn within_width<I: Integer>(count: I) -> Option<usize> {
    let count: u64 = count.as_();
    (count < 8 * size_of::<I>() as u64).then_some(count as usize)
}

#[inline(always)]
pub fn shift_left<I: Integer>(x: I, count: I) -> I {
    within_width(count).map_or(I::zero(), |count| x << count)
}

#[inline(always)]
pub fn shift_right<I: Integer>(x: I, count: I) -> I {
    let fill = if x < I::zero() { !I::zero() } else { I::zero() };
    within_width(count).map_or(fill, |count| x >> count)
}

#[inline(always)]
pub fn rotate_left<I: Integer>(x: I, count: I) -> I {
    x.rotate_left(count.as_() as u32)
}

#[inline(always)]
pub fn rotate_right<I: Integer>(x: I, count: I) -> I {
    x.rotate_right(count.as_() as u32)
}
