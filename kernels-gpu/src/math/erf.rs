//! The error function.

use super::constants::ERF_HALF;
use super::exp::Exponential;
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
