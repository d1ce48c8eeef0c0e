//! `pow`, under 1 ulp and with all of C's special cases.
//!
//! Zero bases and whole powers of negative bases are on the common path. What is rare: NaN results,
//! bases within a factor of `2^PRECISION` of overflow, `0^0` in the half types and, in f32 and f64,
//! results at or beyond the ends of the normal range.

use core::f32::consts::LN_2;

use super::exp::{Exponential, exp2_root_half, saturation};
use super::log::{HALF_UNIT, Normalised, log_extended, log2_scaled_half, with_edges};
use super::real::{Real, flip_sign, lit, two_to};
use crate::primitives::{abs, fma, trunc};

/// What an exponent does to a negative base.
struct Parity {
    is_odd: bool,
    /// Also set for an infinity or a NaN.
    is_fractional: bool,
}

impl Parity {
    #[inline(always)]
    fn of<F: Real>(y: F) -> Self {
        let remainder = fma(trunc(y * lit(0.5)), lit(-2.0), y);
        let is_odd = abs(remainder) == lit(1.0);
        Self { is_odd, is_fractional: !is_odd & (remainder != lit(0.0)) }
    }

    #[inline(always)]
    fn sign<F: Real>(&self, magnitude: F, x: F) -> F {
        flip_sign(magnitude, x.high_word() & if self.is_odd { i32::MIN } else { 0 })
    }

    /// That of the exponent less 1, which rounding would lose if the exponent is huge or tiny.
    #[inline(always)]
    fn lowered(&self) -> Self {
        Self { is_odd: !self.is_odd & !self.is_fractional, is_fractional: self.is_fractional }
    }
}

/// From the logarithm of `x`: `x^y` as its rough logarithm, its significand and the scale to apply to
/// that. The last two mean nothing once the logarithm is past [`saturation`].
#[inline(always)]
fn power<F: Real>((log_high, log_low): (F, F), y: F) -> (F, F, Exponential<F>) {
    // On this coarse grid, `1 + r` is exact too, which leaves one rounding of any size.
    let grid = lit::<F>(3072.0);
    let high = fma(y, log_high, grid) - grid;
    let low = fma(y, log_low, fma(y, log_high, -high));
    let power = Exponential::of_sum(high, low);
    (high, power.r + lit(1.0) + power.tail, power)
}

/// What the common path takes the logarithm of.
#[inline(always)]
pub fn base<F: Real>(x: F) -> Normalised<F> {
    Normalised::raised(abs(x))
}

#[inline(always)]
fn pow<F: Real>(x: F, y: F) -> (F, bool) {
    pow_from_log(x, y, log_extended(base(x)))
}

#[inline(always)]
pub fn pow_from_log<F: Real>(x: F, y: F, log_of_base: (F, F)) -> (F, bool) {
    let ((magnitude, is_rare), parity) = (magnitude(x, y, log_of_base), Parity::of(y));
    (parity.sign(magnitude, x), is_rare | (x < lit(0.0)) & parity.is_fractional)
}

/// `|x|^y`, and whether it is rare.
#[inline(always)]
fn magnitude<F: Real>(x: F, y: F, log_of_base: (F, F)) -> (F, bool) {
    let (zero, infinity) = (lit::<F>(0.0), lit::<F>(f32::INFINITY));
    let (logarithm, significand, power) = power(log_of_base, y);
    // The product with zero is NaN if the base was not finite, or overflowed when raised.
    let is_normal = abs(fma(base(x).value, zero, logarithm)) < F::from_i32(F::BIAS - 2) * lit(LN_2);
    let normal = power.scale_normal(significand);

    // The logarithm of zero comes out finite, so 0^0 is 1 like any other zeroth power.
    let is_power_of_zero = (x == zero) & (abs(y) > zero);
    let power_of_zero = if y < zero { infinity } else { zero };
    (if is_power_of_zero { power_of_zero } else { normal }, !(is_normal | is_power_of_zero))
}

/// Right for every argument.
#[inline(always)]
fn pow_rare<F: Real>(x: F, y: F) -> F {
    let (zero, one, infinity) = (lit::<F>(0.0), lit::<F>(1.0), lit::<F>(f32::INFINITY));
    let base = abs(x);
    if y == zero || x == one || (base == one && abs(y) == infinity) {
        return one;
    }
    let parity = Parity::of(y);
    let is_finite = base > zero && base < infinity && abs(y) < infinity;
    if x.partial_cmp(&y).is_none() || (is_finite && x < zero && parity.is_fractional) {
        return lit(f32::NAN);
    }
    let (logarithm, significand, power) = power(log_extended(Normalised::new(base)), y);
    let magnitude = if is_finite && abs(logarithm) < saturation() {
        power.scale(significand)
    } else if (base > one) == (y > zero) {
        infinity
    } else {
        zero
    };
    parity.sign(magnitude, x)
}

/// The root of `|x|^y`, kept between `2^-100` and `2^100`, and whether `pow` takes its rare path.
#[inline(always)]
fn root_half(x: f32, y: f32) -> (f32, bool) {
    const LIMIT: f32 = 200.0 / HALF_UNIT;
    let base = Normalised::raised(abs(x));
    let logarithm = log2_scaled_half(base);
    let exponent = y * if x == 0.0 { f32::NEG_INFINITY } else { logarithm };
    let capped = if exponent < LIMIT { exponent } else { LIMIT };
    let root = exp2_root_half(if capped > -LIMIT { capped } else { -LIMIT }, HALF_UNIT);
    // The product with zero is NaN if the base was not finite, or overflowed when raised.
    (root, fma(base.value, 0.0, exponent).is_nan() | (x < 0.0) & Parity::of(y).is_fractional)
}

/// Either argument may be any f32, since a scalar is not rounded to the half type.
#[inline(always)]
pub fn pow_half(x: f32, y: f32) -> (f32, bool) {
    let (root, is_rare) = root_half(x, y);
    (Parity::of(y).sign(root * root, x), is_rare)
}

#[inline(always)]
pub fn pow_half_rare(x: f32, y: f32) -> f32 {
    pow_f32_rare(x, y)
}

#[inline(always)]
pub fn pow_f32(x: f32, y: f32) -> (f32, bool) {
    pow(x, y)
}

#[inline(never)]
pub fn pow_f32_rare(x: f32, y: f32) -> f32 {
    pow_rare(x, y)
}

#[inline(always)]
pub fn pow_f64(x: f64, y: f64) -> (f64, bool) {
    pow(x, y)
}

#[inline(never)]
pub fn pow_f64_rare(x: f64, y: f64) -> f64 {
    pow_rare(x, y)
}

/// Whether `y - 1` may round by a whole unit.
#[inline(always)]
fn is_huge<F: Real>(y: F) -> bool {
    abs(y) >= two_to(F::PRECISION)
}

/// What rounding takes from `y - 1`, unless `y` is huge.
#[inline(always)]
fn lost<F: Real>(y: F) -> F {
    y - (y - lit(1.0) + lit(1.0))
}

/// The derivative of `pow` by its base. It may be in range although `x^(y - 1)` is not.
#[inline(always)]
pub fn pow_by_base<F: Real>(x: F, y: F) -> (F, bool) {
    let (logarithm, parity) = (log_extended(base(x)), Parity::of(y));
    let (power, is_rare) = magnitude(x, y - lit(1.0), logarithm);
    let slope = parity.lowered().sign(fma(y * lost(y), logarithm.0, y) * power, x);
    let is_rare = is_rare | is_huge(y) | (x < lit(0.0)) & parity.is_fractional;
    (if y == lit(0.0) { y } else { slope }, is_rare)
}

/// Any `y` that is neither huge nor tiny leaves a slope out of range where the root is at a limit.
#[inline(always)]
pub fn pow_by_base_half(x: f32, y: f32) -> (f32, bool) {
    let (root, is_rare) = root_half(x, y - 1.0);
    let is_tiny = (y - 1.0 == -1.0) & (y != 0.0);
    (Parity::of(y - 1.0).sign(y * root * root, x), is_rare | (is_huge(y) | is_tiny))
}

#[inline(never)]
pub fn pow_by_base_rare<F: Real>(x: F, y: F) -> F {
    let (one, parity) = (lit::<F>(1.0), Parity::of(y));
    // The base may be NaN here, so its sign must not be read.
    if y == lit(0.0) {
        return y;
    }
    if x < lit(0.0) && x > lit(f32::NEG_INFINITY) && parity.is_fractional {
        return lit(f32::NAN);
    }
    // With the power's root as two factors, nothing is out of range on the way.
    let root = pow_rare(abs(x), (y - one) * lit(0.5));
    let lost = if is_huge(y) { y - (y - one) - one } else { lost(y) };
    let error = lost * log_extended(Normalised::new(abs(x))).0;
    // An error that is not small comes with a slope that is out of range.
    let factor = if abs(error) < lit(0.01) { fma(y, error, y) } else { y };
    let slope = if root == lit(0.0) { lit(0.0) } else { factor * root * root };
    parity.lowered().sign(slope, x)
}

/// `slope`, but 0 for a base of 0 and an exponent that is not negative.
#[inline(always)]
fn unless_flat<F: Real>(slope: F, x: F, y: F) -> F {
    if (x == lit(0.0)) & (y >= lit(0.0)) { lit(0.0) } else { slope }
}

/// The derivative of `pow` by its exponent. It may be a normal number although the power is not.
///
/// It takes the very steps of `pow`, so a GPU kernel that has both does them once.
#[inline(always)]
pub fn pow_by_exponent<F: Real>(x: F, y: F) -> (F, bool) {
    let logarithm = log_extended(base(x));
    let (power, is_rare) = magnitude(x, y, logarithm);
    (unless_flat(power * logarithm.0, x, y), is_rare | (x < lit(0.0)))
}

#[inline(always)]
pub fn pow_by_exponent_half(x: f32, y: f32) -> (f32, bool) {
    let (root, is_rare) = root_half(x, y);
    let logarithm = log2_scaled_half(base(x)) * (LN_2 * HALF_UNIT);
    (unless_flat(root * logarithm * root, x, y), is_rare | (x < 0.0))
}

#[inline(never)]
pub fn pow_by_exponent_rare<F: Real>(x: F, y: F) -> F {
    let root = pow_rare(abs(x), y * lit(0.5));
    let logarithm = with_edges(x, log_extended(Normalised::new(abs(x))).0);
    let vanishes = x == lit(f32::INFINITY) && y < lit(0.0);
    unless_flat(if vanishes { lit(0.0) } else { root * logarithm * root }, x, y)
}
