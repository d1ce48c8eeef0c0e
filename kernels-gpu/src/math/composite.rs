//! Functions that are short formulas over the others. Where the formula's own roundings would pass
//! 2 ulp, it is computed in the next wider type or carries what they lose.

use super::exp::{Exponential, saturation};
use super::log::{Normalised, log_extended, log_f32, log_f64, log1p_f32, log1p_f64};
use super::real::{Real, lit, two_to};
use super::trig::{cos_f32, cos_f64, cos_f64_rare, sin_f32, sin_f64, sin_f64_rare};
use crate::primitives::{abs, fma, sqrt};

#[inline(always)]
pub fn rsqrt<F: Real>(x: F) -> F {
    lit::<F>(1.0) / sqrt(x)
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

#[inline(always)]
pub fn tan_half(x: f32) -> (f32, bool) {
    let (sin, is_rare) = sin_f32(x);
    (sin / cos_f32(x).0, is_rare)
}

#[inline(always)]
pub fn tan_f32(x: f32) -> (f32, bool) {
    let (sin, is_rare) = sin_f64(x.into());
    ((sin / cos_f64(x.into()).0) as f32, is_rare)
}

#[inline(always)]
pub fn tan_f32_rare(x: f32) -> f32 {
    (sin_f64_rare(x.into()) / cos_f64_rare(x.into())) as f32
}

// The two logarithms have opposite signs, so nothing cancels.
#[inline(always)]
pub fn atanh_f32(x: f32) -> f32 {
    0.5 * (log1p_f32(x) - log1p_f32(-x))
}

#[inline(always)]
pub fn atanh_f64(x: f64) -> f64 {
    0.5 * (log1p_f64(x) - log1p_f64(-x))
}

#[inline(always)]
pub fn logaddexp_f32(x: f32, y: f32) -> f32 {
    logaddexp_f64(x.into(), y.into()) as f32
}

#[inline(always)]
pub fn logaddexp_f64(x: f64, y: f64) -> f64 {
    let (large, small) = if x > y { (x, y) } else { (y, x) };
    // The exponential would magnify what the difference loses.
    let gap = small - large;
    let share = gap - small;
    let lost = (small - (gap - share)) - (large + share);
    let (gap, lost) =
        if gap > -saturation::<f64>() { (gap, lost) } else { (-saturation::<f64>(), 0.0) };
    // A negative `large` cancels part of the logarithm, which therefore needs bits to spare.
    let power = Exponential::of_sum(gap, lost);
    let significand = power.significand();
    let (high, low) = log1p_of_sum(
        power.scale(significand),
        power.scale(1.0 - significand + power.r + power.tail),
    );
    if small.is_nan() { small } else { large + high + low }
}

/// `ln(1 + x + x_low)` as an unevaluated sum, for `x` from 0 to 1.
#[inline(always)]
fn log1p_of_sum(x: f64, x_low: f64) -> (f64, f64) {
    let sum = 1.0 + x;
    let (high, low) = log_extended(Normalised::new(sum));
    let lost = x - (sum - 1.0) + x_low;
    if x < two_to(-30) { (x, fma(-0.5 * x, x, x_low)) } else { (high, low + lost / sum) }
}

#[inline(always)]
fn times_unless_zero<F: Real>(x: F, y: F, logarithm: F) -> F {
    let is_number = y <= lit(f32::INFINITY);
    if (x == lit(0.0)) & is_number { lit(0.0) } else { x * logarithm }
}

#[inline(always)]
pub fn xlogy_half(x: f32, y: f32) -> f32 {
    times_unless_zero(x, y, log_f32(y))
}

#[inline(always)]
pub fn xlogy_f32(x: f32, y: f32) -> f32 {
    xlogy_f64(x.into(), y.into()) as f32
}

#[inline(always)]
pub fn xlogy_f64(x: f64, y: f64) -> f64 {
    times_unless_zero(x, y, log_f64(y))
}

/// `log1p` passes 1 ulp where `1 + y` keeps little of `y`, and a product can double that.
#[inline(always)]
fn refined<F: Real>(y: F, log1p: F) -> F {
    if abs(y) < two_to(-F::PRECISION / 2 - 2) { fma(y * lit(-0.5), y, y) } else { log1p }
}

#[inline(always)]
pub fn xlog1py_f32(x: f32, y: f32) -> f32 {
    times_unless_zero(x, y, refined(y, log1p_f32(y)))
}

#[inline(always)]
pub fn xlog1py_f64(x: f64, y: f64) -> f64 {
    times_unless_zero(x, y, refined(y, log1p_f64(y)))
}
