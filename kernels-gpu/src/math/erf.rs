//! The error function and its inverse.

use super::constants::{ERF_HALF, ERFINV_HALF};
use super::exp::Exponential;
use super::log::{log_f32, log_f64, log_half};
use super::real::{Real, at_most, lit, polynomial};
use crate::primitives::{abs, copysign, fma};

#[inline(always)]
fn erf<F: Real>(x: F) -> F {
    let one = lit::<F>(1.0);
    let a = at_most(abs(x), F::ERF_END);
    let near = fma(a, polynomial(a * a, F::ERF), a);
    let erfc = Exponential::of(polynomial(a - one, F::LOG_ERFC));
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

/// `x * ratio`, but infinite at 1 and -1, where a polynomial could give either sign.
#[inline(always)]
fn with_poles<F: Real>(x: F, ratio: F) -> F {
    x * if abs(x) == lit(1.0) { lit(f32::INFINITY) } else { ratio }
}

/// `erfinv(x) / x` is smooth in `w = -ln(1 - x^2)`, as Giles found. Past 1, `w` is NaN.
#[inline(always)]
fn erfinv<F: Real>(x: F, w: F) -> F {
    let near = polynomial(w - lit(3.0), F::ERFINV_NEAR);
    let far = polynomial(w - F::ERFINV_FAR_CENTRE, F::ERFINV_FAR);
    with_poles(x, if w < lit(6.0) { near } else { far })
}

#[inline(always)]
pub fn erfinv_half(x: f32) -> f32 {
    with_poles(x, polynomial(-log_half(fma(-x, x, 1.0)), ERFINV_HALF))
}

#[inline(always)]
pub fn erfinv_f32(x: f32) -> f32 {
    erfinv(x, -log_f32(fma(-x, x, 1.0)))
}

#[inline(always)]
pub fn erfinv_f64(x: f64) -> f64 {
    erfinv(x, -log_f64(fma(-x, x, 1.0)))
}
