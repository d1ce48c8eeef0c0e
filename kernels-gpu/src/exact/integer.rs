//! Arithmetic on integers, which wraps. Division by zero gives 0.

use core::hint::select_unpredictable as pick;

use num_traits::{AsPrimitive, PrimInt, WrappingAdd, WrappingMul, WrappingSub};

use crate::cast::Cast;
use crate::math::real::{Real, inverse};
use crate::primitives;

/// Any of the eight integer types.
pub trait Integer:
    PrimInt + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<u64> + Cast
{
}

impl<I: PrimInt + WrappingAdd + WrappingSub + WrappingMul + AsPrimitive<u64> + Cast> Integer for I {}

/// Whether i32 and f32 hold the type with bits to spare.
#[inline(always)]
pub(super) fn is_narrow<I: Integer>() -> bool {
    size_of::<I>() <= 2
}

#[inline(always)]
pub fn add<I: Integer>(x: I, y: I) -> I {
    x.wrapping_add(&y)
}

#[inline(always)]
pub fn subtract<I: Integer>(x: I, y: I) -> I {
    x.wrapping_sub(&y)
}

#[inline(always)]
pub fn multiply<I: Integer>(x: I, y: I) -> I {
    x.wrapping_mul(&y)
}

#[inline(always)]
pub fn fma<I: Integer>(x: I, y: I, z: I) -> I {
    add(multiply(x, y), z)
}

#[inline(always)]
pub fn square<I: Integer>(x: I) -> I {
    multiply(x, x)
}

#[inline(always)]
pub fn negative<I: Integer>(x: I) -> I {
    subtract(I::zero(), x)
}

#[inline(always)]
pub fn abs<I: Integer>(x: I) -> I {
    if x < I::zero() { negative(x) } else { x }
}

#[inline(always)]
pub fn sign<I: Integer>(x: I) -> I {
    if x < I::zero() { !I::zero() } else { x.min(I::one()) }
}

/// [`floored`] for magnitudes under 2^16, without the division that neither device does quickly.
///
/// A quotient's fraction is a multiple of `1 / |y|`. Adding half of that and taking away 1/2 puts it
/// nearest to its floor, by a margin far above the roundings.
#[inline(always)]
fn floored_narrow(x: i32, y: i32) -> (i32, i32) {
    let inverse = inverse(y.cast::<f32>());
    let offset = primitives::fma(primitives::abs(inverse), 0.5, -0.5);
    let rounded = primitives::fma(x.cast(), inverse, offset) + f32::ROUNDER;
    let quotient = rounded.low_word().wrapping_sub(f32::ROUNDER.low_word());
    (pick(y == 0, 0, quotient), pick(y == 0, 0, x.wrapping_sub(quotient.wrapping_mul(y))))
}

/// The quotient rounded toward zero, and its remainder.
#[inline(always)]
fn truncated<I: Integer>(x: I, y: I) -> (I, I) {
    match x.checked_div(&y) {
        Some(quotient) => (quotient, subtract(x, multiply(quotient, y))),
        // `y` is 0, or it is -1 and the quotient wraps.
        None => (multiply(x, y), I::zero()),
    }
}

/// The quotient rounded down, and its remainder.
#[inline(always)]
fn floored<I: Integer>(x: I, y: I) -> (I, I) {
    if is_narrow::<I>() {
        let (quotient, rest) = floored_narrow(x.cast(), y.cast());
        return (quotient.cast(), rest.cast());
    }
    let (quotient, rest) = truncated(x, y);
    let went_up = (rest != I::zero()) & ((rest ^ y) < I::zero());
    if went_up { (subtract(quotient, I::one()), add(rest, y)) } else { (quotient, rest) }
}

#[inline(always)]
pub fn floor_divide<I: Integer>(x: I, y: I) -> I {
    floored(x, y).0
}

#[inline(always)]
pub fn remainder<I: Integer>(x: I, y: I) -> I {
    floored(x, y).1
}

#[inline(always)]
pub fn fmod<I: Integer>(x: I, y: I) -> I {
    if is_narrow::<I>() {
        let (x, y): (i32, i32) = (x.cast(), y.cast());
        let (_, rest) = floored_narrow(x, pick(x ^ y < 0, -y, y));
        return rest.cast();
    }
    truncated(x, y).1
}

/// Squares once for each bit of `y`.
#[inline(always)]
pub fn pow<I: Integer>(mut x: I, mut y: I) -> I {
    let (zero, one) = (I::zero(), I::one());
    let mut power = if y & one == one { x } else { one };
    if y < zero {
        return if abs(x) == one { power } else { zero };
    }
    while y > one {
        (x, y) = (square(x), y >> 1);
        power = if y & one == one { multiply(power, x) } else { power };
    }
    power
}

/// The distance is taken between integers, so that large neighbours stay apart.
#[inline(always)]
pub fn isclose<I: Integer>(x: I, y: I, rtol: f64, atol: f64) -> bool {
    let distance = |a: I, b: I| a.max(b).as_().wrapping_sub(a.min(b).as_()) as f64;
    (x == y) | (distance(x, y) <= atol + rtol * distance(y, I::zero()))
}
