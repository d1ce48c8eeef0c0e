//! Whole quotients of floats and their remainders, as if computed exactly and rounded once.
//!
//! While whole numbers are one apart, the rounded quotient is at most one too high, and an fma
//! shows when it is. Larger quotients, zero divisors, infinities and NaN are rare. Rust's `%` is of
//! no use here: on the GPU it is wrong for large quotients.

use num_traits::float::FloatCore;

use crate::primitives::{Float, abs, copysign, floor, fma};

/// `floor(x / y)`, the remainder (a zero may have either sign), and whether both are void.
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

#[inline(always)]
pub fn remainder<F: Float + FloatCore>(x: F, y: F) -> (F, bool) {
    let (_, rest, is_rare) = floored(x, y);
    (copysign(rest, y), is_rare)
}

#[inline(always)]
pub fn remainder_rare<F: Float + FloatCore>(x: F, y: F) -> F {
    let rest = fmod_rare(x, y);
    let signs_differ = (rest != F::zero()) & ((rest < F::zero()) != (y < F::zero()));
    copysign(if signs_differ { rest + y } else { rest }, y)
}

#[inline(always)]
pub fn fmod<F: Float + FloatCore>(x: F, y: F) -> (F, bool) {
    let (_, rest, is_rare) = floored(abs(x), abs(y));
    (copysign(rest, x), is_rare)
}

/// Long division, with digits as wide as the significand: at most 13 in f32 and 41 in f64.
#[inline(never)]
pub fn fmod_rare<F: Float + FloatCore>(x: F, y: F) -> F {
    if !x.is_finite() || y.is_nan() || y == F::zero() {
        return F::nan();
    }
    let (mut rest, mut divisor) = (abs(x), abs(y));
    // A rounded quotient leaves an exact rest, so two digits need no loop.
    let (_, short, is_long) = floored(fma(-floor(rest / divisor), divisor, rest), divisor);
    if !is_long {
        return copysign(short, x);
    }
    while divisor / F::epsilon() <= rest {
        divisor = divisor / F::epsilon();
    }
    while rest >= abs(y) {
        rest = floored(rest, divisor).1;
        divisor = divisor * F::epsilon();
    }
    copysign(rest, x)
}
