//! `rsqrt`, `hypot`, and the powers that need no logarithm. Those keep `pow`'s special cases.

use core::hint::select_unpredictable as pick;

use super::real::{Real, lit, two_to};
use crate::primitives::{abs, fma, sqrt};
use crate::special::pair::Pair;

/// From `y` near `x^(-1/2)` and `error = 1 - x y^2`, one with about three times as many bits.
#[inline(always)]
fn nearer_rsqrt<F: Real>(y: F, error: F) -> F {
    fma(y * error, fma(error, lit(0.375), lit(0.5)), y)
}

#[inline(always)]
pub fn rsqrt<F: Real>(x: F) -> F {
    let (zero, one, infinity) = (lit::<F>(0.0), lit::<F>(1.0), lit::<F>(f32::INFINITY));
    let lift = pick(x < two_to(-64), two_to(32), one);
    let normal = x * lift * lift;
    // Halving the bits and mirroring them about a point a little below 1 comes within 3.5%.
    let mirror = one.high_word() / 2 * 3 - (139 << (F::SHIFT - 11));
    let mut y = zero.with_high_word(mirror.wrapping_sub(normal.high_word() >> 1));
    for _ in 0..F::PRECISION / 24 {
        y = nearer_rsqrt(y, fma(-normal * y, y, one));
    }
    let root = Pair::product(normal, y);
    let y = nearer_rsqrt(y, fma(-root.lo, y, fma(-root.hi, y, one))) * lift;
    // Swaps a zero and an infinity, and keeps the sign.
    let edge = x.with_high_word(x.high_word() ^ infinity.high_word());
    pick((x == zero) | (x == infinity), edge, pick(x < zero, lit(f32::NAN), y))
}

#[inline(always)]
pub fn hypot<F: Real>(x: F, y: F) -> F {
    let (x, y) = (abs(x), abs(y));
    let (large, small) = if x > y { (x, y) } else { (y, x) };
    // Moves the larger operand to where its square is a normal number.
    let (edge, shift) = (F::BIAS * 2 / 5, F::BIAS * 3 / 4);
    let exponent = if large < two_to(-edge) { shift } else { 0 };
    let exponent = if large > two_to(edge) { -shift } else { exponent };
    let (large, small) = (large * two_to(exponent), small * two_to(exponent));
    let length = sqrt(fma(large, large, small * small)) * two_to(-exponent);
    let infinity = lit(f32::INFINITY);
    if (x == infinity) | (y == infinity) { infinity } else { length }
}

/// `x * y + correction`, unless an overflow or a zero has made nonsense of the correction.
#[inline(always)]
fn corrected_product<F: Real>(x: F, y: F, correction: F) -> F {
    fma(x, y, pick(abs(correction) < lit(f32::INFINITY), correction, lit(-0.0)))
}

#[inline(always)]
pub fn cube<F: Real>(x: F) -> F {
    let square = Pair::product(x, x);
    corrected_product(square.hi, x, square.lo * x)
}

#[inline(always)]
pub fn inverse_square<F: Real>(x: F) -> F {
    let y = lit::<F>(1.0) / x;
    let error = fma(-y, x, lit(1.0));
    abs(corrected_product(y, y, (error + error) * y * y))
}

/// A half power, unlike a root, takes -0 and -inf for positive.
#[inline(always)]
fn as_base<F: Real>(x: F) -> F {
    pick(x == lit(f32::NEG_INFINITY), -x, x + lit(0.0))
}

#[inline(always)]
pub fn half_power<F: Real>(x: F) -> F {
    sqrt(as_base(x))
}

#[inline(always)]
pub fn inverse_half_power<F: Real>(x: F) -> F {
    rsqrt(as_base(x))
}
