//! `exp` and `expm1`, and the cores that other functions share with them.

use core::f32::consts::{LN_2, LOG2_E};

use super::constants::EXP2_HALF;
use super::real::{Real, at_least, at_most, lit, polynomial, two_to};
use crate::primitives::{abs, copysign, fma};
use crate::special::pair::Pair;

/// `2^k (1 + r + tail)`, where `r` is exact and at most about `ln(2) / 2`.
pub struct Exponential<F> {
    /// The exponent, in as many low bits as fit the type's own; the higher ones are arbitrary.
    pub k: i32,
    pub r: F,
    pub tail: F,
}

impl<F: Real> Exponential<F> {
    /// `e^x`, for `|x|` up to [`saturation`].
    #[inline(always)]
    pub fn of(x: F) -> Self {
        // Adding -0 changes nothing, so the compiler drops it.
        Self::of_sum(x, lit(-0.0))
    }

    /// `e^(high + low)`, for `|low|` under 0.001.
    #[inline(always)]
    pub fn of_sum(high: F, low: F) -> Self {
        let rounded = fma(high, F::LOG2_E[0], F::ROUNDER);
        let k = rounded - F::ROUNDER;
        let r = fma(k, -F::LN_2[0], high);
        Self::reduced(rounded.low_word(), r, fma(k, -F::LN_2[1], low))
    }

    /// `e^x` and `e^-x`, as [`Self::of`] but with a tail that is right to its last bit or so.
    #[inline(always)]
    pub fn both_ways(x: F) -> [Self; 2] {
        let rounded = fma(x, F::LOG2_E[0], F::ROUNDER);
        let k = rounded - F::ROUNDER;
        let exact = fma(k, -F::LN_2[0], x);
        let r = fma(k, -F::LN_2[1], exact);
        let (r_low, k) = (fma(k, -F::LN_2[1], exact - r), rounded.low_word());
        [Self::finely_reduced(k, r, r_low), Self::finely_reduced(k.wrapping_neg(), -r, -r_low)]
    }

    /// `2^k e^(r + r_low)`, for an `r_low` within the rounding of `r`.
    #[inline(always)]
    fn finely_reduced(k: i32, r: F, r_low: F) -> Self {
        let rest = fma(r * r * r, polynomial(r, F::EXP_CUBIC), fma(r_low, r, r_low));
        Self { k, r, tail: fma(r * lit(0.5), r, rest) }
    }

    /// `2^k e^(r + r_low)`.
    #[inline(always)]
    fn reduced(k: i32, r: F, r_low: F) -> Self {
        let sum = r + r_low;
        Self { k, r, tail: fma(sum * sum, polynomial(sum, F::EXP), r_low) }
    }

    /// `significand * 2^k`, where that is known to be a normal number.
    #[inline(always)]
    pub fn scale_normal(&self, significand: F) -> F {
        significand.with_high_word(significand.high_word().wrapping_add(self.k << F::SHIFT))
    }

    /// `significand * 2^k`, in two steps so that it overflows and underflows as it should.
    #[inline(always)]
    pub fn scale(&self, significand: F) -> F {
        let half = self.k >> 1;
        significand * two_to(half) * two_to(self.k.wrapping_sub(half))
    }

    #[inline(always)]
    pub fn significand(&self) -> F {
        self.r + self.tail + lit(1.0)
    }

    /// The value as an unevaluated sum.
    #[inline(always)]
    pub fn pair(&self) -> Pair<F> {
        let significand = self.significand();
        let lost = lit::<F>(1.0) - significand + self.r + self.tail;
        Pair { hi: self.scale(significand), lo: self.scale(lost) }
    }

    /// `(e^x - 1) * 2^exponent` as an unevaluated sum, where `2^(k + exponent)` is a normal number.
    #[inline(always)]
    pub fn minus_one(&self, exponent: i32) -> (F, F) {
        let scale: F = two_to(self.k.wrapping_add(exponent));
        let Pair { hi: base, lo: base_low } = Pair::sum(scale, -two_to::<F>(exponent));
        let high = fma(scale, self.r, base);
        (high, fma(scale, self.tail, fma(scale, self.r, base - high) + base_low))
    }
}

/// A magnitude from which `e^x` rounds to zero or infinity.
#[inline(always)]
pub fn saturation<F: Real>() -> F {
    F::from_i32(F::BIAS + F::PRECISION + 1) * lit(LN_2)
}

/// A magnitude from which `e^-x` is lost beside 1.
#[inline(always)]
pub fn negligible<F: Real>() -> F {
    F::from_i32(F::PRECISION + 4) * lit(LN_2)
}

/// `e^x / 2^k` by Horner's rule, and a float whose low bits are `k + offset`. It is shorter than
/// [`Exponential`], but keeps no tail.
#[inline(always)]
fn reduced<F: Real>(x: F, offset: i32) -> (F, F) {
    let rounder = F::ROUNDER + F::from_i32(offset);
    let rounded = fma(x, F::LOG2_E[0], rounder);
    let k = rounded - rounder;
    let r = fma(k, -F::LN_2[1], fma(k, -F::LN_2[0], x));
    (fma(fma(polynomial(r, F::EXP), r, lit(1.0)), r, lit(1.0)), rounded)
}

/// `e^-x` for `x` from 0 to [`saturation`]. It is exactly 1 at the one end and 0 at the other.
#[inline(always)]
pub fn decay<F: Real>(x: F) -> F {
    // Raising the exponent by this keeps the power normal until the last product rounds it.
    const LIFT: i32 = 64;
    let (significand, rounded) = reduced(-x, LIFT);
    let lifted = significand.high_word().wrapping_add(rounded.low_word() << F::SHIFT);
    significand.with_high_word(lifted) * two_to(-LIFT)
}

#[inline(always)]
fn expm1<F: Real>(x: F) -> F {
    // This limit overflows, yet keeps `2^(k - 1)` finite.
    let limit = (F::from_i32(F::BIAS) + lit(1.25)) * lit(LN_2);
    let [power, _] = Exponential::both_ways(at_least(at_most(x, limit), -negligible::<F>()));
    let (high, low) = power.minus_one(-1);
    // Halving would cost a subnormal its last bit, and zero its sign.
    if abs(x) < two_to(-F::PRECISION - 1) { x } else { (high + low) * lit(2.0) }
}

/// Splits `2^(x * factor)` into `2^k (1 + r * slope)`, for the half types.
///
/// Returns `2^(k + offset)`, which must be a normal number, then `r` and `slope`.
#[inline(always)]
pub fn exp2_parts_half(x: f32, factor: f32, offset: i32) -> (f32, f32, f32) {
    // With the bias in the rounder, one shift makes the power of two.
    let rounder = f32::ROUNDER + (f32::BIAS + offset) as f32;
    let rounded = fma(x, factor, rounder);
    let r = fma(x, factor, rounder - rounded);
    (f32::from_bits(rounded.to_bits() << 23), r, polynomial(r, EXP2_HALF))
}

/// The square root of `2^(x * factor)`. It is a normal number even where bf16 overflows or
/// underflows, so squaring it is the cheapest way to round those results properly.
#[inline(always)]
pub fn exp2_root_half(x: f32, factor: f32) -> f32 {
    let (scale, r, slope) = exp2_parts_half(x, 0.5 * factor, 0);
    scale * fma(r, slope, 1.0)
}

#[inline(always)]
pub fn exp_half(x: f32) -> f32 {
    let root = exp2_root_half(at_least(at_most(x, 110.0), -110.0), LOG2_E);
    root * root
}

#[inline(always)]
pub fn exp_f32(x: f32) -> f32 {
    let x = at_least(at_most(x, saturation()), -saturation::<f32>());
    // Two factors, so that it overflows and underflows as it should. The offset is their biases.
    let (significand, rounded) = reduced(x, 2 * f32::BIAS);
    let first = rounded.to_bits() << 22 & f32::INFINITY.to_bits();
    let second = (rounded.to_bits() << 23).wrapping_sub(first);
    significand * f32::from_bits(first) * f32::from_bits(second)
}

#[inline(always)]
pub fn exp_f64(x: f64) -> f64 {
    let power = Exponential::of(at_least(at_most(x, saturation()), -saturation::<f64>()));
    power.scale(power.significand())
}

#[inline(always)]
pub fn expm1_half(x: f32) -> f32 {
    let (scale, r, slope) = exp2_parts_half(at_least(at_most(x, 89.0), -20.0), LOG2_E, -1);
    copysign(2.0 * fma(scale * r, slope, scale - 0.5), x)
}

#[inline(always)]
pub fn expm1_f32(x: f32) -> f32 {
    expm1(x)
}

#[inline(always)]
pub fn expm1_f64(x: f64) -> f64 {
    expm1(x)
}

#[inline(always)]
pub fn exp2_half(x: f32) -> f32 {
    let root = exp2_root_half(at_least(at_most(x, 160.0), -160.0), 1.0);
    root * root
}

#[inline(always)]
pub fn exp2<F: Real>(x: F) -> F {
    let limit = F::from_i32(F::BIAS + F::PRECISION + 1);
    let x = at_least(at_most(x, limit), -limit);
    let rounded = x + F::ROUNDER;
    let fraction = x - (rounded - F::ROUNDER);
    let r = fraction * F::LN_2[0];
    let r_low = fma(fraction, F::LN_2[1], fma(fraction, F::LN_2[0], -r));
    let power = Exponential::reduced(rounded.low_word(), r, r_low);
    power.scale(power.significand())
}
