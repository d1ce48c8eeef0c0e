//! `log`, `log2`, `log10` and `log1p`, and the cores that `pow` shares with them.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG10_2};

use super::constants::{LOG_F32, LOG2_HALF};
use super::real::{Constants, Real, lit, polynomial, two_to};
use crate::primitives::{abs, fma};
use crate::special::pair::Pair;

/// The unit in which [`log2_scaled_half`] counts.
pub const HALF_UNIT: f32 = 1.0 / (1 << 23) as f32;

/// A positive number, held as the normal number `value` divided by `2^exponent`.
#[derive(Clone, Copy)]
pub struct Normalised<F> {
    pub value: F,
    exponent: i32,
}

impl<F: Real> Normalised<F> {
    #[inline(always)]
    pub fn new(x: F) -> Self {
        if x < two_to(1 - F::BIAS) { Self::raised(x) } else { Self::normal(x) }
    }

    /// For an `x` that is known not to be subnormal.
    #[inline(always)]
    pub fn normal(x: F) -> Self {
        Self { value: x, exponent: 0 }
    }

    /// Saves the test for a subnormal, but `value` overflows for the largest `x`.
    #[inline(always)]
    pub fn raised(x: F) -> Self {
        Self { value: x * two_to(F::PRECISION), exponent: F::PRECISION }
    }

    /// Splits the number into `2^e * m`, with `m` from `start` to twice that.
    ///
    /// Returns `e * 2^SHIFT`, `m`, and a word whose fraction bits say how far `m` is past `start`.
    #[inline(always)]
    fn split(self, start: F) -> (F, F, i32) {
        let word = self.value.high_word().wrapping_sub(self.exponent << F::SHIFT);
        let offset = word.wrapping_sub(start.high_word());
        let e = offset & -1 << F::SHIFT;
        (F::from_i32(e), self.value.with_high_word(word.wrapping_sub(e)), offset)
    }

    /// The same split for [`log_extended`], with the index of its row in the table.
    #[inline(always)]
    pub fn split_by_row(self) -> (F, F, i32) {
        // 1 lies inside the first row, whose logarithm is zero, so nothing cancels near it.
        let (e, m, offset) = self.split(lit::<F>(1.0) - two_to(-F::LOG_TABLE_BITS - 2));
        (e, m, offset >> (F::SHIFT - F::LOG_TABLE_BITS))
    }
}

/// `ln(x)` as an unevaluated sum, with enough bits beyond the type's for any finite power of `x`.
#[inline(always)]
pub fn log_extended<F: Real>(x: Normalised<F>) -> (F, F) {
    log_with_row(x, F::log_row(x.split_by_row().2))
}

/// [`log_extended`], for an `x` whose row of the table has been fetched.
#[inline(always)]
pub fn log_with_row<F: Real>(x: Normalised<F>, [inverse, row_high, row_low]: [F; 3]) -> (F, F) {
    let ((e, m, _), unit) = (x.split_by_row(), two_to::<F>(-F::SHIFT));
    let base = fma(e, F::LN_2[0] * unit, row_high);
    let r = fma(m, inverse, lit(-1.0));

    // ln(x) = base + r - r^2 / 2 + small, where `base` and `r` are exact.
    let small = fma(r * r * r, polynomial(r, F::LOG), fma(e, F::LN_2[1] * unit, row_low));
    let minus_half_r = r * lit(-0.5);
    let high = base + (fma(minus_half_r, r, r) + small);
    (high, fma(minus_half_r, r, base - high + r) + small)
}

/// `2^23 log2(x)`, with a relative error of 2^-17. Callers fold the scale into their next product.
#[inline(always)]
pub fn log2_scaled_half(x: Normalised<f32>) -> f32 {
    let (e, m, _) = x.split(FRAC_1_SQRT_2);
    let f = m - 1.0;
    fma(f, polynomial(f, LOG2_HALF), e)
}

/// `logarithm` where `x` is positive and finite, and what any logarithm of `x` is elsewhere.
#[inline(always)]
pub fn with_edges<F: Real>(x: F, logarithm: F) -> F {
    let infinity = lit::<F>(f32::INFINITY);
    let positive = if x == infinity { x } else { logarithm };
    let other = if x == lit(0.0) { -infinity } else { lit(f32::NAN) };
    if x > lit(0.0) { positive } else { other }
}

/// `ln(x) * factor`, so nearly correctly rounded that whole results are exact.
#[inline(always)]
fn log_times<F: Real>(x: F, factor: [F; 2]) -> F {
    let (high, low) = log_extended(Normalised::new(x));
    with_edges(x, fma(high, factor[0], fma(high, factor[1], low * factor[0])))
}

#[inline(always)]
fn log_times_half(x: f32, log_of_two: f32) -> f32 {
    with_edges(x, log2_scaled_half(Normalised::new(x)) * (log_of_two * HALF_UNIT))
}

/// `ln(1 + x)` as an unevaluated sum, for a finite `x` above -1.
#[inline(always)]
pub fn log1p_extended<F: Real>(x: Pair<F>) -> Pair<F> {
    let (one, Pair { hi: x, lo: x_low }) = (lit::<F>(1.0), x);
    let sum = x + one;
    let (high, low) = log_extended(Normalised::normal(sum));
    // What the sum lost adds `lost / sum`. Mirroring the bits about 1 gives a rough reciprocal that
    // is best near 1, where it matters most, and one cubic step is then enough.
    let lost = x - (sum - one) + x_low;
    let rough = lit::<F>(0.0).with_high_word((2 * one.high_word()).wrapping_sub(sum.high_word()));
    let error = fma(-sum, rough, one);
    let reciprocal = fma(fma(error, error, error), rough, rough);
    let low = if x < two_to(F::PRECISION) { fma(lost, reciprocal, low) } else { low };
    // Here the sum keeps too little of `x`. The series' rest is -0 for either zero.
    let is_small = abs(x) < two_to(1 - F::PRECISION / 2);
    let rest = fma(x * x, fma(x, F::from_f64(1.0 / 3.0), lit(-0.5)), x_low);
    Pair::pick(is_small, Pair::of([x, rest]), Pair::of([high, low]))
}

#[inline(always)]
pub fn log1p<F: Real>(x: F) -> F {
    with_edges(x + lit(1.0), log1p_extended(Pair::exact(x)).value())
}

#[inline(always)]
pub fn log_half(x: f32) -> f32 {
    log_times_half(x, LN_2)
}

/// Needs no table, which makes it several times faster on the CPU.
#[inline(always)]
pub fn log_f32(x: f32) -> f32 {
    let (e, m, _) = Normalised::new(x).split(FRAC_1_SQRT_2);
    let f = m - 1.0;
    with_edges(x, fma(e, LN_2 * two_to::<f32>(-f32::SHIFT), fma(f * polynomial(f, LOG_F32), f, f)))
}

#[inline(always)]
pub fn log_f64(x: f64) -> f64 {
    let (high, low) = log_extended(Normalised::new(x));
    with_edges(x, high + low)
}

#[inline(always)]
pub fn log2_half(x: f32) -> f32 {
    log_times_half(x, 1.0)
}

#[inline(always)]
pub fn log2_f32(x: f32) -> f32 {
    log_times(x, f32::LOG2_E)
}

#[inline(always)]
pub fn log2_f64(x: f64) -> f64 {
    log_times(x, f64::LOG2_E)
}

#[inline(always)]
pub fn log10_half(x: f32) -> f32 {
    log_times_half(x, LOG10_2)
}

#[inline(always)]
pub fn log10_f32(x: f32) -> f32 {
    log_times(x, f32::LOG10_E)
}

#[inline(always)]
pub fn log10_f64(x: f64) -> f64 {
    log_times(x, f64::LOG10_E)
}

#[inline(always)]
pub fn log1p_half(x: f32) -> f32 {
    let sum = x + 1.0;
    let logarithm = log2_scaled_half(Normalised::normal(sum)) * (LN_2 * HALF_UNIT);
    let result = with_edges(sum, logarithm);
    // The sum keeps every bit of a half until `x` is so small that it is its own result.
    if abs(x) < two_to(-13) { x } else { result }
}

#[inline(always)]
pub fn log1p_f32(x: f32) -> f32 {
    log1p(x)
}

#[inline(always)]
pub fn log1p_f64(x: f64) -> f64 {
    log1p(x)
}
