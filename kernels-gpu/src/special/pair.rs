//! Arithmetic on unevaluated sums of two floats, which carry about twice the precision.

use core::hint::select_unpredictable as pick;

use crate::math::exp::Exponential;
use crate::math::log::{Normalised, log_extended};
use crate::math::real::{Real, lit};
use crate::primitives::fma;

/// `hi + lo`. Results are not renormalised, so `lo` may reach a few ulp of the operands.
#[derive(Clone, Copy)]
pub struct Pair<F> {
    pub hi: F,
    pub lo: F,
}

impl<F: Real> Pair<F> {
    #[inline(always)]
    pub fn exact(hi: F) -> Self {
        // The compiler folds away an addition of -0, but not of +0.
        Self { hi, lo: lit(-0.0) }
    }

    #[inline(always)]
    pub fn of([hi, lo]: [F; 2]) -> Self {
        Self { hi, lo }
    }

    /// `a + b`, exactly.
    #[inline(always)]
    pub fn sum(a: F, b: F) -> Self {
        let hi = a + b;
        let from_b = hi - a;
        Self { hi, lo: (a - (hi - from_b)) + (b - from_b) }
    }

    /// `a + b`, exactly if `a` is zero or its exponent is at least `b`'s.
    #[inline(always)]
    pub fn ordered_sum(a: F, b: F) -> Self {
        let hi = a + b;
        Self { hi, lo: b - (hi - a) }
    }

    /// `a b`, exactly.
    #[inline(always)]
    pub fn product(a: F, b: F) -> Self {
        let hi = a * b;
        Self { hi, lo: fma(a, b, -hi) }
    }

    /// `a` if `is_first`, and else `b`, without a branch.
    #[inline(always)]
    pub fn pick(is_first: bool, a: Self, b: Self) -> Self {
        Self { hi: pick(is_first, a.hi, b.hi), lo: pick(is_first, a.lo, b.lo) }
    }

    #[inline(always)]
    pub fn value(self) -> F {
        self.hi + self.lo
    }

    /// The same sum, with `lo` under half an ulp of `hi`.
    #[inline(always)]
    pub fn renormalised(self) -> Self {
        Self::ordered_sum(self.hi, self.lo)
    }

    #[inline(always)]
    pub fn negated(self) -> Self {
        Self { hi: -self.hi, lo: -self.lo }
    }

    /// Adds a number that is far smaller than `hi`.
    #[inline(always)]
    pub fn nudged(self, by: F) -> Self {
        Self { hi: self.hi, lo: self.lo + by }
    }

    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        Self::sum(self.hi, other.hi).nudged(self.lo + other.lo)
    }

    /// [`Self::plus`] on the terms of [`Self::ordered_sum`].
    #[inline(always)]
    pub fn plus_smaller(self, other: Self) -> Self {
        Self::ordered_sum(self.hi, other.hi).nudged(self.lo + other.lo)
    }

    #[inline(always)]
    pub fn times(self, factor: F) -> Self {
        let Self { hi, lo } = Self::product(self.hi, factor);
        Self { hi, lo: fma(self.lo, factor, lo) }
    }

    #[inline(always)]
    pub fn times_pair(self, other: Self) -> Self {
        let Self { hi, lo } = self.times(other.hi);
        Self { hi, lo: fma(self.hi, other.lo, lo) }
    }

    #[inline(always)]
    pub fn over(self, divisor: Self) -> Self {
        self.over_with(divisor, lit::<F>(1.0) / divisor.hi)
    }

    /// [`Self::over`], given the divisor's inverse to a few ulp.
    #[inline(always)]
    pub fn over_with(self, divisor: Self, inverse: F) -> Self {
        let hi = self.hi * inverse;
        let remainder = fma(-hi, divisor.hi, self.hi) + self.lo;
        Self { hi, lo: fma(-hi, divisor.lo, remainder) * inverse }
    }

    /// The logarithm of a positive finite number.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let (hi, lo) = log_extended(Normalised::new(self.hi));
        // The test folds away for an exact number, and spares a subnormal one its reciprocal.
        let correction = self.lo * (lit::<F>(1.0) / self.hi);
        Self { hi, lo: if self.lo == lit(0.0) { lo } else { lo + correction } }
    }

    #[inline(always)]
    pub fn exp(self) -> Exponential<F> {
        Exponential::of_sum(self.hi, self.lo)
    }
}
