//! Means, variances and Euclidean norms that are right wherever the result is in range.
//!
//! Each sums its terms at several scales in one pass, and then takes a sum that has neither
//! overflowed nor underflowed, as Blue (1978) does for the norm. The scales are powers of two, so they
//! cost no digit.

use stridewise_kernels::dtype::DType::{self, BF16, F32, F64};
use stridewise_kernels::dtype::{facts, is_half};
use stridewise_kernels::reduce::{HUGE_SCALE, RAISE, TINY_SCALE};

use super::Expr;
use super::promotion::working;
use super::request::Rows;
use super::statistics::spoilt_by_infinity;
use crate::base::element::Scalar;
use crate::job::reduce::op::{Moments, Rule, Scales, State};

/// The exponent of the least normal number, in f32 and f64.
pub(super) const LEAST_NORMAL: [i32; 2] = [-126, -1022];

/// The scale whose square `2^RAISE` undoes. A mean beside a variance shares its products with it.
const LOWERED: f64 = 1.0 / (1u64 << (RAISE / 2)) as f64;

/// Whether sums and squares of `dtype` can leave the range of the type that it works in.
pub(super) fn has_full_range(dtype: DType) -> bool {
    matches!(dtype, BF16 | F32 | F64)
}

/// The first for a dtype that works in f32, and else the second, as a power of two.
pub(super) fn two_to(exponents: [i32; 2], dtype: DType) -> f64 {
    2f64.powi(exponents[usize::from(working(dtype) == F64)])
}

/// A sum of squares of numbers that were first multiplied by `scale`.
pub(super) struct Squares {
    pub sum: Expr<'static>,
    pub scale: Expr<'static>,
}

impl Rows<'_> {
    /// `value` in the working type.
    pub(super) fn number(&self, value: f64) -> Expr<'static> {
        Expr::constant(Scalar::new(value).cast(working(self.dtype)))
    }

    /// `sum / (len * scale)`, for a power of two `scale`.
    pub(super) fn over_len(&self, sum: Expr<'static>, scale: f64) -> Expr<'static> {
        let divisor = self.len as f64 * scale;
        // The product is quicker, and for a power of two no different.
        if self.len.is_power_of_two() { sum * divisor.recip() } else { sum / divisor }
    }

    /// Whether the working type holds an element times the row's length, or over the next power of two,
    /// exactly.
    pub(super) fn has_spare_digits(&self) -> bool {
        self.len <= 1 << (facts(working(self.dtype)).precision - facts(self.dtype).precision)
    }

    pub(super) fn mean(&self) -> Expr<'static> {
        let (x, bound) = (self.as_float(), self.len.next_power_of_two() as f64);
        let plain = || self.over_len(self.sum_of(x.clone()), 1.0);
        if !has_full_range(self.dtype) {
            return plain();
        }
        // A sum at a scale of at most `1 / bound` cannot overflow.
        let at = |scale: f64| self.over_len(self.sum_of(&x * scale), scale);
        if self.has_spare_digits() {
            return at(bound.recip());
        }
        let plain = plain();
        plain.isfinite().select(&plain, at(LOWERED.min(bound.recip())))
    }

    /// A row's mean, the part of it that rounding left out, and its sums of squared deviations.
    pub(super) fn moments(
        &self,
        moments: Moments,
        x: Expr<'static>,
    ) -> (Expr<'static>, Option<Expr<'static>>, State<Expr<'static>>) {
        let state = self.state(Rule::Moments(moments), x, None);
        let (mean, _, sums, low) = moments.split(&state);
        // An infinite element spoils the mean, but not always the squares.
        let sums = sums.iter().map(|sum| spoilt_by_infinity(sum.clone(), mean));
        (mean.clone(), low.cloned(), sums.collect())
    }

    /// The sums of squared deviations of `x`, which is the operand times some scale.
    fn deviations(&self, scales: Scales, x: Expr<'static>) -> State<Expr<'static>> {
        // In f32, the means of a half type have digits enough.
        self.moments(Moments { scales, is_compensated: !is_half(self.dtype) }, x).2
    }

    fn degrees_of_freedom(&self) -> f64 {
        (self.len as f64 - self.request.correction.to_f64()).max(0.0)
    }

    pub(super) fn variance(&self) -> Expr<'static> {
        let (x, divisor) = (self.as_float(), self.degrees_of_freedom());
        if !has_full_range(self.dtype) {
            return &self.deviations(Scales::One, x)[0] / divisor;
        }
        // What underflows in this product is too small to add to any variance.
        let sums = self.deviations(Scales::Raised, x * LOWERED);
        let (lowered, plain) = (&sums[0], &sums[1]);
        let is_huge = plain.isinf();
        is_huge.select(lowered, plain) / divisor * is_huge.select(2f64.powi(RAISE), 1)
    }

    pub(super) fn standard_deviation(&self) -> Expr<'static> {
        if !has_full_range(self.dtype) {
            return self.variance().sqrt();
        }
        // No two halves differ by more than the type can hold.
        let sums = self.deviations(Scales::HugeAndTiny, self.as_float() * 0.5);
        let Squares { sum, scale } = self.in_range(&sums[0], &sums[1], Some(&sums[2]));
        (sum / self.degrees_of_freedom()).sqrt() * (2 / scale)
    }

    /// The sum of the elements' squares. Without `may_be_tiny`, what underflows is lost.
    pub(super) fn squares(&self, may_be_tiny: bool) -> Squares {
        let x = self.as_float();
        let plain = self.sum_of(x.square());
        if !has_full_range(self.dtype) {
            return Squares { sum: plain, scale: self.number(1.0) };
        }
        let at = |scale| self.sum_of((&x * two_to(scale, self.dtype)).square());
        self.in_range(&plain, &at(HUGE_SCALE), may_be_tiny.then(|| at(TINY_SCALE)).as_ref())
    }

    /// Of one sum of squares at each scale, one that is far enough inside the range to be divided.
    pub(super) fn in_range(
        &self,
        plain: &Expr<'static>,
        huge: &Expr<'static>,
        tiny: Option<&Expr<'static>>,
    ) -> Squares {
        const LEAST: [i32; 2] = [-90, -560];
        const GREATEST: [i32; 2] = [100, 900];
        let instead = |usual: Squares, holds: Expr<'static>, sum, scale| Squares {
            sum: holds.select(sum, usual.sum),
            scale: holds.select(self.number(two_to(scale, self.dtype)), usual.scale),
        };
        let mut squares = Squares { sum: plain.clone(), scale: self.number(1.0) };
        if let Some(tiny) = tiny {
            squares = instead(squares, plain.less(two_to(LEAST, self.dtype)), tiny, TINY_SCALE);
        }
        instead(squares, plain.greater(two_to(GREATEST, self.dtype)), huge, HUGE_SCALE)
    }

    pub(super) fn norm(&self) -> Expr<'static> {
        let Squares { sum, scale } = self.squares(true);
        sum.sqrt() / scale
    }

    /// Each row over its norm, and 0 for a row of zeros.
    pub(super) fn direction(&self) -> Expr<'static> {
        let Squares { sum, scale } = self.squares(true);
        // A scale below 1 comes last, so that small elements do not underflow on the way.
        self.as_float() * scale.maximum(1) / sum.select(sum.sqrt(), 1) * scale.minimum(1)
    }
}
