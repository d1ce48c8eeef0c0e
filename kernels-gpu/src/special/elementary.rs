//! A logarithm with ten bits to spare and an exponential that takes them, both without branches.
//! The special functions raise `e` to powers of several hundred, which magnifies errors as much.

use super::pair::Pair;
use super::real::{Real, lit, polynomial, scale};
use crate::primitives::fma;

/// `2 atanh(v/2) - v` for `|v| ≤ 0.344`.
#[inline(always)]
pub fn atanh_excess<F: Real>(v: Pair<F>) -> Pair<F> {
    let square = Pair::product(v.hi, v.hi);
    let higher = polynomial(square.hi, F::LOG);
    let hi = fma(square.hi, higher, F::TWELFTH.hi);
    let lo = fma(square.hi, higher, F::TWELFTH.hi - hi) + F::TWELFTH.lo;
    let excess = square.times(v.hi).times_pair(Pair { hi, lo });
    let slope = square.hi * fma(square.hi, lit(0.0625), lit(0.25));
    Pair { hi: excess.hi, lo: fma(slope, v.lo, excess.lo) }
}

/// `ln(2^exponent (mantissa + low))`, where `√½ ≤ mantissa < √2` and `low` is within its ulp.
#[inline(always)]
fn log_of_parts<F: Real>(mantissa: F, low: F, exponent: F) -> Pair<F> {
    // With f = m - 1, ln m = 2 atanh(v/2) for v = f / (1 + f/2).
    let f = mantissa - lit(1.0);
    let half_f = f * lit(0.5);
    let inverse = lit::<F>(1.0) / (half_f + lit(1.0));
    let hi = f * inverse;
    let remainder = fma(-hi, half_f, f - hi);
    let v = Pair { hi, lo: fma(low, inverse, remainder) * inverse };
    F::LN_2.times(exponent).plus_smaller(v.plus_smaller(atanh_excess(v)))
}

/// `ln x` for a positive finite `x`, which must be normal if `x.lo` is to count.
#[inline(always)]
pub fn log<F: Real>(x: Pair<F>) -> Pair<F> {
    let is_subnormal = x.hi < F::MIN_POSITIVE;
    let normal = if is_subnormal { x.hi * lit::<F>(64.0).power_of_two() } else { x.hi };
    let (mantissa, exponent) = normal.split_exponent();
    let low = shifted_down(x.lo, exponent);
    log_of_parts(mantissa, low, if is_subnormal { exponent - lit(64.0) } else { exponent })
}

/// `ln x` for a positive normal `x`.
#[inline(always)]
pub fn log_of_normal<F: Real>(x: Pair<F>) -> Pair<F> {
    let (mantissa, exponent) = x.hi.split_exponent();
    log_of_parts(mantissa, shifted_down(x.lo, exponent), exponent)
}

/// `x 2^-exponent`, in two steps so that the largest exponent stays in range.
#[inline(always)]
fn shifted_down<F: Real>(x: F, exponent: F) -> F {
    x * (lit::<F>(1.0) - exponent).power_of_two() * lit(0.5)
}

/// `e^y` as `(1 + fraction) 2^exponent`, which neither overflows nor underflows.
#[derive(Clone, Copy)]
pub struct Exponential<F> {
    pub fraction: F,
    pub exponent: F,
}

impl<F: Real> Exponential<F> {
    /// Callers must discard the result for `|y|` above this.
    pub const LIMIT: f32 = 2048.0;

    #[inline(always)]
    pub fn of(y: Pair<F>) -> Self {
        let exponent = fma(y.hi, F::LOG2_E, F::ROUNDER) - F::ROUNDER;
        let hi = fma(-exponent, F::LN_2.hi, y.hi);
        let lo = fma(-exponent, F::LN_2.lo, y.lo);
        let r = hi + lo;
        Self { fraction: hi + fma(r * r, polynomial(r, F::EXP), lo), exponent }
    }

    /// `factor e^y`.
    #[inline(always)]
    pub fn times(self, factor: F) -> F {
        scale(fma(factor, self.fraction, factor), self.exponent)
    }

    /// `e^y - 1`.
    #[inline(always)]
    pub fn minus_one(self) -> F {
        let power = scale(lit(1.0), self.exponent);
        fma(power, self.fraction, power - lit(1.0))
    }
}
