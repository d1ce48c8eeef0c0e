//! Whole quotients of floats and their remainders, as if computed exactly and rounded once.
//!
//! Huge quotients, zero divisors, infinities and NaN are rare, as are remainders by a huge or tiny
//! divisor. Rust's `%` is of no use here: on the GPU it is wrong for large quotients.

use num_traits::float::FloatCore;

use crate::math::real::{Real, flip_sign, inverse, lit, two_to};
use crate::primitives::{Float, abs, copysign, floor, fma};

/// `floor(x / y)`, the remainder (a zero may have either sign), and whether both are void.
///
/// While whole numbers are one apart, the rounded quotient is at most one too high, and an fma
/// shows when it is.
#[inline(always)]
fn floored<F: Float + FloatCore>(x: F, y: F) -> (F, F, bool) {
    let quotient = floor(x / y);
    let rest = fma(-quotient, y, x);
    let is_common =
        (abs(quotient) <= (F::one() + F::one()) / F::epsilon() - F::one()) & !rest.is_nan();
    let is_too_high = (if y < F::zero() { -rest } else { rest }) < F::zero();
    let (quotient, rest) =
        if is_too_high { (quotient - F::one(), rest + y) } else { (quotient, rest) };
    (quotient, rest, !is_common)
}

#[inline(always)]
pub fn floor_divide<F: Float + FloatCore>(x: F, y: F) -> (F, bool) {
    let (quotient, _, is_rare) = floored(x, y);
    (quotient, is_rare)
}

#[inline(never)]
pub fn floor_divide_rare<F: Float + FloatCore>(x: F, y: F) -> F {
    let quotient = x / y;
    if x.is_infinite() && y != F::zero() {
        return F::nan();
    }
    if y.is_infinite() && x * y < F::zero() {
        return -F::one();
    }
    // Dropping the fraction can turn a quotient just above a tie into the tie itself.
    let (correction, is_rare) = floor_divide(fma(-quotient, y, x), y);
    if is_rare { quotient } else { quotient + correction }
}

/// What is left of `x` after a whole multiple of a positive `y`, from 0 to `y`, and whether it is void.
///
/// It takes two digits of the quotient, each short enough for an inverse to find it and for the rest
/// to be exact. That is quicker than one division, and reaches quotients of 2^40 in f32.
#[inline(always)]
fn modulo<F: Real>(x: F, y: F) -> (F, bool) {
    let (digit, reach) = (F::PRECISION - 4, F::BIAS - 2 * F::PRECISION);
    let inverse = inverse(y);
    let less_nearest = |x: F, rounder: F| fma(rounder - fma(x, inverse, rounder), y, x);
    let rest = less_nearest(less_nearest(x, F::ROUNDER * two_to(digit)), F::ROUNDER);
    let is_common = (abs(x) < y * two_to(2 * digit)) & (y > two_to(-reach)) & (y < two_to(reach));
    (if rest < lit(0.0) { rest + y } else { rest }, !is_common)
}

#[inline(always)]
pub fn remainder<F: Real>(x: F, y: F) -> (F, bool) {
    let (rest, is_rare) = modulo(flip_sign(x, y.high_word()), abs(y));
    (copysign(rest, y), is_rare)
}

#[inline(always)]
pub fn remainder_rare<F: Float + FloatCore>(x: F, y: F) -> F {
    let rest = fmod_rare(x, y);
    let signs_differ = (rest != F::zero()) & ((rest < F::zero()) != (y < F::zero()));
    copysign(if signs_differ { rest + y } else { rest }, y)
}

#[inline(always)]
pub fn fmod<F: Real>(x: F, y: F) -> (F, bool) {
    let (rest, is_rare) = modulo(abs(x), abs(y));
    (copysign(rest, x), is_rare)
}

/// Long division, with digits as wide as the significand: at most 13 in f32 and 41 in f64.
#[inline(never)]
pub fn fmod_rare<F: Float + FloatCore>(x: F, y: F) -> F {
    if !x.is_finite() || y.is_nan() || y == F::zero() {
        return F::nan();
    }
    let (mut rest, mut divisor) = (abs(x), abs(y));
    while divisor / F::epsilon() <= rest {
        divisor = divisor / F::epsilon();
    }
    while rest >= abs(y) {
        rest = floored(rest, divisor).1;
        divisor = divisor * F::epsilon();
    }
    copysign(rest, x)
}
