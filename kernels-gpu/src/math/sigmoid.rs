//! `sigmoid` and `tanh`. Both divide by a number between 1 and 2, where a polynomial is cheaper
//! than the GPU's division and has no branch.

use core::f32::consts::LOG2_E;

use super::constants::{RECIPROCAL, TANH_HALF};
use super::exp::{Exponential, exp2_parts_half, negligible, saturation};
use super::real::{Real, at_most, lit, polynomial, two_to};
use crate::primitives::{abs, copysign, fma};
use crate::special::pair::Pair;

/// `1 / (1 + e)` for `e` in [0, 1], to over half the type's precision. One correction of a quotient
/// by its residual then gives the rest.
#[inline(always)]
fn reciprocal<F: Real>(e: F) -> F {
    let rough = polynomial(e, RECIPROCAL);
    if F::PRECISION <= 24 {
        return rough;
    }
    fma(fma(-rough, e, lit::<F>(1.0) - rough), rough, rough)
}

/// `numerator / (1 + e)` for `e` in [0, 1].
#[inline(always)]
pub fn over_one_plus<F: Real>(numerator: F, e: F) -> F {
    let reciprocal = reciprocal(e);
    let quotient = numerator * reciprocal;
    fma(fma(-quotient, e, numerator - quotient), reciprocal, quotient)
}

#[inline(always)]
fn sigmoid<F: Real>(x: F) -> F {
    let (e, one) = (Exponential::of(-at_most(abs(x), saturation())).pair(), lit::<F>(1.0));
    let numerator = Pair::pick(x < lit(0.0), e, Pair::exact(one));
    let divisor = Pair::ordered_sum(one, e.hi).nudged(e.lo);
    numerator.over_with(divisor, reciprocal(e.hi)).value()
}

/// `s (1 - s)` for the lesser of the sigmoids of `x` and `-x`, from which 1 takes no digit.
#[inline(always)]
pub fn sigmoid_slope<F: Real>(x: F) -> F {
    let lesser = sigmoid(-abs(x));
    fma(-lesser, lesser, lesser)
}

#[inline(always)]
fn tanh<F: Real>(x: F) -> F {
    // tanh|x| = n / (2 - n), where n = 1 - e^(-2|x|).
    let [power, _] =
        Exponential::both_ways(at_most(abs(x), negligible::<F>() * lit(0.5)) * lit(-2.0));
    let (high, low) = power.minus_one(0);
    let n = -(high + low);
    let n_low = -(high + n) - low;
    let reciprocal = reciprocal(lit::<F>(1.0) - n);
    let quotient = n * reciprocal;
    let residual = fma(quotient, n, fma(quotient, lit(-2.0), n)) + fma(quotient, n_low, n_low);
    copysign(fma(residual, reciprocal, quotient), x)
}

/// `e^-|x|`, for the half types.
#[inline(always)]
pub fn decay_half(x: f32) -> f32 {
    // The offset keeps the scale a normal number down to bf16's least subnormal.
    let (scale, r, slope) = exp2_parts_half(at_most(abs(x), 100.0), -LOG2_E, 32);
    scale * two_to::<f32>(-32) * fma(r, slope, 1.0)
}

#[inline(always)]
pub fn sigmoid_half(x: f32) -> f32 {
    let e = decay_half(x);
    let reciprocal = polynomial(e, RECIPROCAL);
    if x < 0.0 { e * reciprocal } else { reciprocal }
}

#[inline(always)]
pub fn sigmoid_slope_half(x: f32) -> f32 {
    let e = decay_half(x);
    let reciprocal = polynomial(e, RECIPROCAL);
    e * reciprocal * reciprocal
}

#[inline(always)]
pub fn sigmoid_f32(x: f32) -> f32 {
    sigmoid(x)
}

#[inline(always)]
pub fn sigmoid_f64(x: f64) -> f64 {
    sigmoid(x)
}

#[inline(always)]
pub fn tanh_half(x: f32) -> f32 {
    let (scale, r, slope) = exp2_parts_half(at_most(abs(x), 10.0), -2.0 * LOG2_E, 0);
    let n = fma(-scale * r, slope, 1.0 - scale);
    copysign(n * polynomial(n, TANH_HALF), x)
}

#[inline(always)]
pub fn tanh_f32(x: f32) -> f32 {
    tanh(x)
}

#[inline(always)]
pub fn tanh_f64(x: f64) -> f64 {
    tanh(x)
}
