//! What lets one algorithm serve both f32 and f64.

use super::constants::{LOG_TABLE_F32, LOG_TABLE_F64};
use crate::primitives::{Float, fma};

/// The generated constants of a type. An array is a sum of ever smaller parts, and a slice is a
/// polynomial.
pub trait Constants: Sized + 'static {
    /// The first part is short enough that its product with any exponent is exact.
    const LN_2: [Self; 2];
    const LOG2_E: [Self; 2];
    const LOG10_E: [Self; 2];
    const HALF_PI: [Self; 3];
    const TWO_OVER_PI: Self;
    /// From here on, erf rounds to 1.
    const ERF_END: Self;
    /// `(e^r - 1 - r) / r^2` for `|r|` up to `ln(2) / 2`.
    const EXP: &[Self];
    /// `(e^r - 1 - r - r^2 / 2) / r^3` on the same range.
    const EXP_CUBIC: &[Self];
    /// `(ln(1 + r) - r + r^2 / 2) / r^3` for the `r` that [`Real::log_row`] leaves.
    const LOG: &[Self];
    /// `(sin(r) - r) / r^3` in `r^2`, for `|r|` up to a little over `pi / 4`.
    const SIN: &[Self];
    /// `(cos(r) - 1) / r^2` in `r^2`, on the same range.
    const COS: &[Self];
    /// `(asin(s) - s) / s^3` in `s^2`, for `|s|` up to 1/2.
    const ASIN: &[Self];
    /// `(atan(t) - t) / t^3` in `t^2`, for `|t|` up to 1/2.
    const ATAN: &[Self];
    /// `erf(x) / x - 1` in `x^2`, for `|x|` up to 1.
    const ERF: &[Self];
    /// `ln(erfc(x))` in `x - 1`, from 1 to `ERF_END`.
    const LOG_ERFC: &[Self];
    /// From here on, erfc rounds to zero.
    const ERFC_END: Self;
    /// The `g` of `erfc(a) = exp(-a^2) (1 + s g) / (1 + 2 a)` in `s - 3/8`, where `s = a / (a + 3)`.
    const ERFC: &[Self];
    /// `(ln(1 + e) - e) / e^2` on [0, 1].
    const SOFTPLUS: &[Self];
    /// From here on, `gelu(-a)` rounds to zero.
    const GELU_END: Self;
    /// The `g` of `-gelu(-a) = s exp(s g - a^2 / 2)` in `s - 1/2`, where `s = a / (a + 2)`.
    const GELU: &[Self];
    /// From here on, `gelu_tanh(-a)` rounds to zero.
    const GELU_TANH_END: Self;
    /// `sqrt(8 / pi)`.
    const GELU_TANH_LINEAR: [Self; 2];
    /// `0.044715 sqrt(8 / pi)`.
    const GELU_TANH_CUBIC: [Self; 2];
    /// `erfinv(x) / x` in `w - 3`, for `w = -ln(1 - x^2)` up to 6.
    const ERFINV_NEAR: &[Self];
    const ERFINV_FAR_CENTRE: Self;
    /// The same in `w - ERFINV_FAR_CENTRE`, for any greater `w`.
    const ERFINV_FAR: &[Self];
    /// The positive root of digamma.
    const DIGAMMA_ROOT: [Self; 2];
    /// The `q` of `digamma(x) = ln(1 + d / 2) + q d / x` in `1 / (x + 3/2) - 1/3`, where `d` is
    /// `x - DIGAMMA_ROOT`.
    const DIGAMMA: &[Self];
}

/// Stored by column and aligned to a GPU cache line, so that a warp's load touches few lines.
#[repr(align(128))]
pub struct Table<F, const COLUMNS: usize, const ROWS: usize>(pub [[F; ROWS]; COLUMNS]);

/// A float seen as 32-bit words, the GPU's integer width. In f32 the two words are the same.
pub trait Real: Float + Constants + Into<f64> {
    /// The bits of the significand, the implied one included.
    const PRECISION: i32;
    const BIAS: i32;
    /// Where the exponent starts in the high word.
    const SHIFT: i32;
    const LOG_TABLE_BITS: i32;
    /// Adding this rounds a small value to an integer, which the sum's low word ends with.
    const ROUNDER: Self;

    /// The word with the sign and the exponent.
    fn high_word(self) -> i32;
    /// The word with the end of the significand.
    fn low_word(self) -> i32;
    fn with_high_word(self, word: i32) -> Self;
    fn from_i32(value: i32) -> Self;
    fn from_f64(value: f64) -> Self;
    /// For `c = 1 + i / 2^LOG_TABLE_BITS`, where `i` is the low bits of `index`: an inverse so short
    /// that `m * inverse - 1` is exact for `m` near `c`, then `-ln(inverse)` in two parts, the first
    /// on the grid of `LN_2[0]`.
    fn log_row(index: i32) -> [Self; 3];
}

impl<F: Copy, const COLUMNS: usize, const ROWS: usize> Table<F, COLUMNS, ROWS> {
    /// The row that the low bits of `index` name.
    #[inline(always)]
    pub fn row(&self, index: i32) -> [F; COLUMNS] {
        core::array::from_fn(|column| self.0[column][index as usize % ROWS])
    }
}

impl Real for f32 {
    const PRECISION: i32 = 24;
    const BIAS: i32 = 127;
    const SHIFT: i32 = 23;
    const LOG_TABLE_BITS: i32 = 5;
    const ROUNDER: f32 = (3 << 22) as f32;

    #[inline(always)]
    fn high_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn low_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn with_high_word(self, word: i32) -> f32 {
        f32::from_bits(word as u32)
    }

    #[inline(always)]
    fn from_i32(value: i32) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn from_f64(value: f64) -> f32 {
        value as f32
    }

    #[inline(always)]
    fn log_row(index: i32) -> [f32; 3] {
        LOG_TABLE_F32.row(index)
    }
}

impl Real for f64 {
    const PRECISION: i32 = 53;
    const BIAS: i32 = 1023;
    const SHIFT: i32 = 20;
    const LOG_TABLE_BITS: i32 = 6;
    const ROUNDER: f64 = (3u64 << 51) as f64;

    #[inline(always)]
    fn high_word(self) -> i32 {
        (self.to_bits() >> 32) as i32
    }

    #[inline(always)]
    fn low_word(self) -> i32 {
        self.to_bits() as i32
    }

    #[inline(always)]
    fn with_high_word(self, word: i32) -> f64 {
        f64::from_bits((word as u64) << 32 | self.to_bits() & 0xffff_ffff)
    }

    #[inline(always)]
    fn from_i32(value: i32) -> f64 {
        value.into()
    }

    #[inline(always)]
    fn from_f64(value: f64) -> f64 {
        value
    }

    #[inline(always)]
    fn log_row(index: i32) -> [f64; 3] {
        LOG_TABLE_F64.row(index)
    }
}

/// A literal, in either type.
#[inline(always)]
pub fn lit<F: Real>(value: f32) -> F {
    value.into()
}

/// `2^k`, for `k` in the normal range. Bits of `k` that do not fit the high word are dropped.
#[inline(always)]
pub fn two_to<F: Real>(k: i32) -> F {
    lit::<F>(0.0).with_high_word(k.wrapping_add(F::BIAS) << F::SHIFT)
}

/// `x`, negated if the top bit of `word` is set.
#[inline(always)]
pub fn flip_sign<F: Real>(x: F, word: i32) -> F {
    x.with_high_word(x.high_word() ^ word & i32::MIN)
}

/// The lesser of the two; a NaN `x` stays.
#[inline(always)]
pub fn at_most<F: Real>(x: F, limit: F) -> F {
    if x > limit { limit } else { x }
}

/// The greater of the two; a NaN `x` stays.
#[inline(always)]
pub fn at_least<F: Real>(x: F, limit: F) -> F {
    if x < limit { limit } else { x }
}

/// `1 / x` within 5.1%, by mirroring the bits about a point a little below 1.
#[inline(always)]
pub fn rough_inverse<F: Real>(x: F) -> F {
    let mirror = 2 * lit::<F>(1.0).high_word() - (207 << (F::SHIFT - 11));
    lit::<F>(0.0).with_high_word(mirror.wrapping_sub(x.high_word()))
}

/// `1 / x` to about an ulp, where both are well inside the normal range. The GPU's division is
/// longer, and branches.
#[inline(always)]
pub fn inverse<F: Real>(x: F) -> F {
    let (one, mut y) = (lit::<F>(1.0), rough_inverse(x));
    for _ in 0..F::PRECISION / 24 {
        let error = fma(-x, y, one);
        y = fma(fma(error, error, error), y, y);
    }
    fma(fma(-x, y, one), y, y)
}

/// Evaluates a polynomial whose coefficients start at the constant term.
#[inline(always)]
pub fn polynomial<F: Real, C: Copy + Into<F>>(x: F, coefficients: &[C]) -> F {
    let [rest @ .., last] = coefficients else { return lit(0.0) };
    let mut sum = (*last).into();
    for &coefficient in rest.iter().rev() {
        sum = fma(sum, x, coefficient.into());
    }
    sum
}
