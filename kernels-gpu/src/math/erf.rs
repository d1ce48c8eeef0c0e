//! The error function, its complement and its inverse.

use core::hint::select_unpredictable;

use super::constants::{ERF_HALF, ERFINV_HALF};
use super::exp::Exponential;
use super::log::{log_f32, log_f64, log_half};
use super::real::{Real, at_most, inverse, lit, polynomial};
use crate::primitives::{abs, copysign, fma};
use crate::special::pair::Pair;

#[inline(always)]
fn erf<F: Real>(x: F) -> F {
    let one = lit::<F>(1.0);
    let a = at_most(abs(x), F::ERF_END);
    let near = fma(a, polynomial(a * a, F::ERF), a);
    let (at_one, slope) = (F::LOG_ERFC[0], polynomial(a - one, &F::LOG_ERFC[1..]));
    let logarithm = fma(a - one, slope, at_one);
    let erfc = Exponential::of_sum(logarithm, fma(a - one, slope, at_one - logarithm));
    let far = one - erfc.scale_normal(erfc.significand());
    // A NaN must take `near`, since scaling its bits could make a number of it.
    copysign(if a >= one { far } else { near }, x)
}

#[inline(always)]
pub fn erf_half(x: f32) -> f32 {
    let a = at_most(abs(x), 3.0);
    copysign(a * polynomial(a * a, ERF_HALF), x)
}

#[inline(always)]
pub fn erf_f32(x: f32) -> f32 {
    erf(x)
}

#[inline(always)]
pub fn erf_f64(x: f64) -> f64 {
    erf(x)
}

/// What is left to the polynomial is under a quarter of the whole, so its roundings matter little.
#[inline(always)]
pub fn erfc<F: Real>(x: F) -> F {
    let (a, one) = (at_most(abs(x), F::ERFC_END), lit::<F>(1.0));
    let (shifted, divisor) = (a + lit(3.0), fma(a, lit(2.0), one));
    let both = inverse(shifted * divisor);
    let (s, reciprocal) = (a * divisor * both, shifted * both);
    let power = Pair::product(a, -a).exp();
    let rest = fma(s * power.significand(), polynomial(s - lit(0.375), F::ERFC), power.tail);

    let quotient = (power.r + rest + one) * reciprocal;
    let residual = fma(-quotient, divisor, one) + power.r + rest;
    let residual = fma(-quotient, fma(a, lit(2.0), one - divisor), residual);
    let tail = power.scale(fma(residual, reciprocal, quotient));
    if x < lit(0.0) { lit::<F>(2.0) - tail } else { tail }
}

/// `x * ratio`, but infinite at 1 and -1, where a polynomial could give either sign.
#[inline(always)]
fn with_poles<F: Real>(x: F, ratio: F) -> F {
    x * if abs(x) == lit(1.0) { lit(f32::INFINITY) } else { ratio }
}

/// `erfinv(x) / x` is smooth in `w = -ln(1 - x^2)`, as Giles found. Past 1, `w` is NaN. This is the
/// result near 0, and whether `x` is too far out for it.
#[inline(always)]
fn erfinv_near<F: Real>(x: F, w: F) -> (F, bool) {
    (x * polynomial(w - lit(3.0), F::ERFINV_NEAR), w >= lit(6.0))
}

#[inline(always)]
fn erfinv_far<F: Real>(x: F, w: F) -> F {
    with_poles(x, polynomial(w - F::ERFINV_FAR_CENTRE, F::ERFINV_FAR))
}

#[inline(always)]
pub fn erfinv_half(x: f32) -> f32 {
    with_poles(x, polynomial(-log_half(fma(-x, x, 1.0)), ERFINV_HALF))
}

#[inline(always)]
pub fn erfinv_f32(x: f32) -> f32 {
    let w = -log_f32(fma(-x, x, 1.0));
    let (near, is_far) = erfinv_near(x, w);
    select_unpredictable(is_far, erfinv_far(x, w), near)
}

/// The outermost thousandth of the arguments is rare, since its polynomial is the longer one.
#[inline(always)]
pub fn erfinv_f64(x: f64) -> (f64, bool) {
    erfinv_near(x, -log_f64(fma(-x, x, 1.0)))
}

#[inline(never)]
pub fn erfinv_f64_rare(x: f64) -> f64 {
    erfinv_far(x, -log_f64(fma(-x, x, 1.0)))
}
