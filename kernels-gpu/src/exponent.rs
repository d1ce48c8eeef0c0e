//! Takes floats apart into a significand and an exponent, and puts them together again. Formulas use
//! these to keep what they compute on the way in range.

use core::hint::select_unpredictable as pick;

use crate::function::{ForFloats, function};
use crate::math::real::{Real, lit, two_to};
use crate::primitives::abs;

/// Of a number other than 0: its sign, and its digits as a number from 1 up to 2. A NaN stays.
pub static SIGNIFICAND: ForFloats = ForFloats::new([
    function!("significand_f32", (x: f32) -> f32, significand),
    function!("significand_f64", (x: f64) -> f64, significand),
]);

/// The power of two that goes with [`SIGNIFICAND`]. An infinity's is far beyond any other.
pub static EXPONENT: ForFloats = ForFloats::new([
    function!("exponent_f32", (x: f32) -> i64, exponent),
    function!("exponent_f64", (x: f64) -> i64, exponent),
]);

/// `x * 2^exponent`, rounded once, for a magnitude of `x` from 1/2 to 2.
pub static LDEXP: ForFloats = ForFloats::new([
    function!("ldexp_f32", (x: f32, exponent: i64) -> f32, ldexp),
    function!("ldexp_f64", (x: f64, exponent: i64) -> f64, ldexp),
]);

/// The normal power of two that brings `x` nearest to the numbers from 1 up to 2.
pub static UNIT_SCALE: ForFloats = ForFloats::new([
    function!("unit_scale_f32", (x: f32) -> f32, unit_scale),
    function!("unit_scale_f64", (x: f64) -> f64, unit_scale),
]);

/// The exponent as it is stored: 0 for a subnormal number, and `2 * BIAS + 1` for an infinity.
#[inline(always)]
fn biased_exponent<F: Real>(x: F) -> i32 {
    (x.high_word() >> F::SHIFT) & (2 * F::BIAS + 1)
}

/// `x` as a normal number, and the exponent of the power of two that made it one.
#[inline(always)]
fn normal<F: Real>(x: F) -> (F, i32) {
    let lift = pick(biased_exponent(x) == 0, F::PRECISION, 0);
    (x * two_to(lift), lift)
}

#[inline(always)]
pub(crate) fn significand<F: Real>(x: F) -> F {
    let (normal, _) = normal(x);
    let excess = (biased_exponent(normal) - F::BIAS) << F::SHIFT;
    pick(abs(x) >= lit(0.0), normal.with_high_word(normal.high_word().wrapping_sub(excess)), x)
}

#[inline(always)]
fn exponent<F: Real>(x: F) -> i64 {
    let (normal, lift) = normal(x);
    let biased = biased_exponent(normal);
    pick(biased > 2 * F::BIAS, 1 << 30, biased - F::BIAS - lift).into()
}

#[inline(always)]
fn ldexp<F: Real>(x: F, exponent: i64) -> F {
    let limit = i64::from(F::BIAS + F::PRECISION + 2);
    let exponent = exponent.max(-limit).min(limit) as i32;
    x * two_to(exponent >> 1) * two_to(exponent - (exponent >> 1))
}

#[inline(always)]
fn unit_scale<F: Real>(x: F) -> F {
    two_to(F::BIAS - biased_exponent(x).min(2 * F::BIAS - 1))
}
