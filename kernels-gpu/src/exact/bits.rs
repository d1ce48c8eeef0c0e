//! Operations on the bits of integers. The first four are also the logic of bools.

use core::ops::{BitAnd, BitOr, BitXor, Not};

use super::integer::{Integer, is_narrow};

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

/// Two shifts that add up to the count, or to the width if it is more. A negative count reads as
/// very large. A test of the count would be simpler, but LLVM folds that into the GPU's saturating
/// shift, which sees only the low 32 bits of a 64-bit count.
#[inline(always)]
fn two_shifts<I: Integer>(count: I) -> [usize; 2] {
    let count = limited(count);
    [count / 2, count - count / 2]
}

#[inline(always)]
fn limited<I: Integer>(count: I) -> usize {
    let (count, width) = (count.as_(), 8 * size_of::<I>() as u32);
    if width < 64 { width.min(count as u32) as usize } else { count.min(64) as usize }
}

#[inline(always)]
pub fn shift_left<I: Integer>(x: I, count: I) -> I {
    if is_narrow::<I>() {
        return I::from_i32(x.cast::<i32>() << limited(count));
    }
    let [first, second] = two_shifts(count);
    x << first << second
}

#[inline(always)]
pub fn shift_right<I: Integer>(x: I, count: I) -> I {
    if is_narrow::<I>() {
        return I::from_i32(x.cast::<i32>() >> limited(count));
    }
    let [first, second] = two_shifts(count);
    x >> first >> second
}

#[inline(always)]
pub fn rotate_left<I: Integer>(x: I, count: I) -> I {
    x.rotate_left(count.as_() as u32)
}

#[inline(always)]
pub fn rotate_right<I: Integer>(x: I, count: I) -> I {
    x.rotate_right(count.as_() as u32)
}
