//! What code that is generic over `f32` and `f64` needs to know of their formats.

use super::coefficients::Coefficients;
use crate::primitives::{Float, fma};

/// Exponents are held as floats, because conversions to and from integers are slow on the GPU.
pub trait Real: Float + Coefficients {
    const PRECISION: f32;
    const MAX_EXPONENT: f32;
    const EPSILON: Self;
    const MIN_POSITIVE: Self;
    const INFINITY: Self;
    const NAN: Self;
    const LOG2_E: Self;
    /// Adding this rounds a small number to an integer, left in the sum's lowest bits.
    const ROUNDER: Self;

    /// `2^self`, for an integer in the normal range. One below that range gives zero.
    fn power_of_two(self) -> Self;

    /// `(m, e)` such that a positive normal `self` is `m 2^e`, with `√½ ≤ m < √2`.
    fn split_exponent(self) -> (Self, Self);
}

macro_rules! impl_real {
    ($float:ident) => {
        impl Real for $float {
            const PRECISION: f32 = $float::MANTISSA_DIGITS as f32;
            const MAX_EXPONENT: f32 = ($float::MAX_EXP - 1) as f32;
            const EPSILON: Self = $float::EPSILON;
            const MIN_POSITIVE: Self = $float::MIN_POSITIVE;
            const INFINITY: Self = $float::INFINITY;
            const NAN: Self = $float::NAN;
            const LOG2_E: Self = core::$float::consts::LOG2_E;
            const ROUNDER: Self = 1.5 / $float::EPSILON;

            #[inline(always)]
            fn power_of_two(self) -> Self {
                let biased = self + (Self::ROUNDER + Self::from(Self::MAX_EXPONENT));
                Self::from_bits(biased.to_bits() << (Self::MANTISSA_DIGITS - 1))
            }

            #[inline(always)]
            fn split_exponent(self) -> (Self, Self) {
                let shift = Self::MANTISSA_DIGITS - 1;
                let least = core::$float::consts::FRAC_1_SQRT_2.to_bits();
                let moved = self.to_bits().wrapping_add(Self::to_bits(1.0) - least);
                let mantissa = Self::from_bits((moved & ((1 << shift) - 1)) + least);
                let biased = Self::from_bits(Self::ROUNDER.to_bits() | moved >> shift);
                (mantissa, biased - (Self::ROUNDER + Self::from(Self::MAX_EXPONENT)))
            }
        }
    };
}

impl_real!(f32);
impl_real!(f64);

/// A literal that `f32` holds exactly, or whose exact value does not matter.
#[inline(always)]
pub fn lit<F: Real>(value: f32) -> F {
    F::from(value)
}

/// The smaller operand, or `limit` for NaN.
#[inline(always)]
pub fn at_most<F: Real>(x: F, limit: F) -> F {
    if x < limit { x } else { limit }
}

/// The larger operand, or `limit` for NaN.
#[inline(always)]
pub fn at_least<F: Real>(x: F, limit: F) -> F {
    if x > limit { x } else { limit }
}

/// `x 2^n` for an integer `n`, which saturates at twice the normal range.
#[inline(always)]
pub fn scale<F: Real>(x: F, n: F) -> F {
    let (least, most) = (lit(1.0 - F::MAX_EXPONENT), lit(F::MAX_EXPONENT));
    let last = at_most(at_least(n, least), most);
    let first = at_most(at_least(n - last, least), most);
    x * first.power_of_two() * last.power_of_two()
}

/// Horner's rule, lowest power first.
#[inline(always)]
pub fn polynomial<F: Real>(x: F, coefficients: &[F]) -> F {
    let [lower @ .., highest] = coefficients else { return lit(0.0) };
    let mut sum = *highest;
    for &coefficient in lower.iter().rev() {
        sum = fma(sum, x, coefficient);
    }
    sum
}
