//! `logaddexp`, `xlogy` and `xlog1py`: short formulas over logarithms that have bits to spare.

use core::hint::select_unpredictable as pick;

use super::activation::log1p_of_fraction;
use super::exp::{Exponential, decay, saturation};
use super::log::{Normalised, log_extended, log_half, log1p_extended, with_edges};
use super::real::{Real, at_least, lit, two_to};
use super::sigmoid::decay_half;
use crate::primitives::{abs, fma};
use crate::special::pair::Pair;

/// The greater operand, or NaN if either is, and the other less that, from `-limit` up. The
/// exponential would magnify what the difference loses.
#[inline(always)]
fn greater_and_gap<F: Real>(x: F, y: F, limit: F) -> (F, Pair<F>) {
    let (large, small) = (pick(x > y, x, y), pick(x > y, y, x));
    let gap = Pair::sum(small, -large);
    let gap = Pair::pick(gap.hi > -limit, gap, Pair::exact(-limit));
    (pick(small <= lit(f32::INFINITY), large, small), gap)
}

/// `large + ln(1 + e)`, rounded once. A negative `large` cancels part of the logarithm.
#[inline(always)]
fn plus_log1p<F: Real>(large: F, e: Pair<F>) -> F {
    let logarithm = log1p_extended(e);
    let sum = Pair::sum(large, logarithm.hi).nudged(logarithm.lo).value();
    pick(abs(large) < lit(f32::INFINITY), sum, large)
}

/// Results that have cancelled too far are rare.
#[inline(always)]
pub fn logaddexp_half(x: f32, y: f32) -> (f32, bool) {
    let (large, gap) = greater_and_gap(x, y, saturation());
    let term = log1p_of_fraction(decay(abs(gap.hi)));
    (large + term, abs(large + term) < term * two_to::<f32>(-8))
}

/// Results that have cancelled too far are rare, and so are tiny ones.
#[inline(always)]
pub fn logaddexp_f32(x: f32, y: f32) -> (f32, bool) {
    let (large, gap) = greater_and_gap(x, y, 60.0);
    // The logarithm has many more bits than any exponential here, so it mends a rough one.
    let rough = decay_half(gap.hi);
    let (high, low) = log_extended(Normalised::normal(rough));
    let result =
        plus_log1p(large, Pair::ordered_sum(rough, rough * (gap.hi - high + (gap.lo - low))));
    (result, abs(result) < at_least(rough * two_to::<f32>(-8), two_to(-56)))
}

#[inline(never)]
pub fn logaddexp_f32_rare(x: f32, y: f32) -> f32 {
    logaddexp_f64(x.into(), y.into()) as f32
}

#[inline(always)]
pub fn logaddexp_f64(x: f64, y: f64) -> f64 {
    let (large, gap) = greater_and_gap(x, y, saturation());
    plus_log1p(large, Exponential::of_sum(gap.hi, gap.lo).pair())
}

#[inline(always)]
fn unless_zero<F: Real>(x: F, y: F, product: F) -> F {
    let is_number = y <= lit(f32::INFINITY);
    pick((x == lit(0.0)) & is_number, lit(0.0), product)
}

/// `x` times the logarithm of `argument`, rounded once.
#[inline(always)]
fn times_logarithm<F: Real>(x: F, argument: F, logarithm: Pair<F>) -> F {
    let rough = x * with_edges(argument, logarithm.hi);
    let is_ordinary = (abs(rough) > lit(0.0)) & (abs(rough) < lit(f32::INFINITY));
    unless_zero(x, argument, pick(is_ordinary, fma(x, logarithm.hi, x * logarithm.lo), rough))
}

#[inline(always)]
pub fn xlogy_half(x: f32, y: f32) -> f32 {
    unless_zero(x, y, x * log_half(y))
}

#[inline(always)]
pub fn xlogy<F: Real>(x: F, y: F) -> F {
    times_logarithm(x, y, Pair::exact(y).ln())
}

/// A scalar `y` may have more bits than a half, which `1 + y` would lose.
#[inline(always)]
pub fn xlog1py_half(x: f32, y: f32) -> f32 {
    let series = y * fma(y, fma(y, 1.0 / 3.0, -0.5), 1.0);
    unless_zero(x, y, x * pick(abs(y) < two_to(-6), series, log_half(y + 1.0)))
}

#[inline(always)]
pub fn xlog1py<F: Real>(x: F, y: F) -> F {
    times_logarithm(x, y + lit(1.0), log1p_extended(Pair::exact(y)))
}
