//! The formulas of `layer_norm` and `rms_norm`, without their weight and bias.

use stridewise_kernels::dtype::{DType, is_half};
use stridewise_kernels::exponent::UNIT_SCALE;

use super::Expr;
use super::moments::{LEAST_NORMAL, Squares, has_full_range, two_to};
use super::promotion::working;
use super::request::Rows;
use super::task::Normalisation;
use crate::base::element::Scalar;
use crate::job::reduce::op::{Moments, Rule, Scales};

/// A mean is off by a few ulps. Up to this length, the sum of that many such errors is exact.
const EXACT_RESIDUALS: usize = 1 << 20;
/// A longer row is read from memory again for each round of reductions.
const HELD_ROW: usize = 1 << 15;

impl Normalisation {
    pub fn new(is_centred: bool, epsilon: f64) -> Self {
        Self { is_centred, epsilon: Scalar::new(epsilon) }
    }

    /// Whether epsilon fails to hide the squares of `dtype` that underflow.
    fn is_epsilon_tiny(self, dtype: DType) -> bool {
        has_full_range(dtype) && self.epsilon.to_f64() < two_to([-100, -960], dtype)
    }

    /// How many times the result of [`Rows::gain`] is a factor of `1 / sqrt(variance + epsilon)`.
    /// Beside a tiny epsilon only the root of that is always in range.
    pub fn gain_factors(self, dtype: DType) -> usize {
        1 + usize::from(self.is_epsilon_tiny(dtype))
    }
}

/// The inverse of `sqrt(variance + epsilon)`, for a row that was multiplied by `scale`.
struct Inverse {
    scaled: Expr<'static>,
    scale: Expr<'static>,
    /// Whether that root is 0 at this scale, so that all deviations are. The inverse is then 1.
    is_flat: Expr<'static>,
}

impl Rows<'_> {
    pub(super) fn normalised(&self, how: Normalisation) -> Expr<'static> {
        if how.is_centred {
            let (deviations, inverse) = self.centred(how);
            return deviations * inverse.scaled;
        }
        let Inverse { scaled, scale, .. } = self.inverse_rms(how);
        if how.is_epsilon_tiny(self.dtype) {
            self.as_float() * scale.maximum(1) * (scaled * scale.minimum(1))
        } else {
            self.as_float() * (scaled * scale)
        }
    }

    /// What a row's gradient is multiplied by, [once or twice](Normalisation::gain_factors). It is 0
    /// where both the variance and epsilon are.
    pub(super) fn gain(&self, how: Normalisation) -> Expr<'static> {
        let inverse = if how.is_centred { self.centred(how).1 } else { self.inverse_rms(how) };
        let (Inverse { scaled, scale, is_flat }, epsilon) = (inverse, how.epsilon.to_f64());
        let when_flat = if epsilon == 0.0 { 0.0 } else { epsilon.sqrt().recip() };
        if how.is_epsilon_tiny(self.dtype) {
            is_flat.select(when_flat.sqrt(), scaled.sqrt() * scale.sqrt())
        } else {
            is_flat.select(when_flat, scaled * scale)
        }
    }

    fn inverse(&self, variance: Expr<'static>, scale: Expr<'static>, epsilon: f64) -> Inverse {
        // Epsilon's root is in range where neither epsilon nor the scale's square need be.
        let root = &scale * epsilon.abs().sqrt();
        let total = root.fma(if epsilon < 0.0 { -&root } else { root.clone() }, variance);
        let is_flat = total.abs().less(two_to(LEAST_NORMAL, self.dtype));
        Inverse { scaled: is_flat.select(1, total).rsqrt(), scale, is_flat }
    }

    fn inverse_rms(&self, how: Normalisation) -> Inverse {
        let squares = self.squares(how.is_epsilon_tiny(self.dtype));
        self.inverse(self.over_len(squares.sum, 1.0), squares.scale, how.epsilon.to_f64())
    }

    /// The deviations from the mean, at the inverse's scale. Two rounds of reductions find them: the first
    /// gives the scale, and the second the variance and all digits of the mean.
    fn centred(&self, how: Normalisation) -> (Expr<'static>, Inverse) {
        let (x, epsilon) = (self.as_float(), how.epsilon.to_f64());
        if is_half(self.dtype) && self.len > HELD_ROW && !how.is_epsilon_tiny(self.dtype) {
            return self.centred_in_one_round(epsilon);
        }
        let is_usual = self.len <= EXACT_RESIDUALS && !how.is_epsilon_tiny(self.dtype);
        let is_narrow = is_usual && is_half(self.dtype) && self.has_spare_digits();
        let scale = has_full_range(self.dtype).then(|| {
            let size = match is_usual && !is_narrow {
                true => self.rough_norm(),
                false => self.reduced_by(Rule::Maximum, x.abs()),
            };
            // Where epsilon outweighs the row, it must stay in range instead.
            let size = size.maximum(epsilon.abs().sqrt() * 2f64.powi(-50));
            Expr::function(UNIT_SCALE.function(working(self.dtype)), [size])
        });
        if is_narrow {
            return self.centred_by_sum(scale, epsilon);
        }
        let scaled = |x: Expr<'static>| scale.iter().fold(x, |x, scale| x * scale);
        let (deviations, squares) = if is_usual {
            self.without_mean(scaled(x) - scaled(self.mean()))
        } else {
            let (x, moments) = (scaled(x), Moments { scales: Scales::One, is_compensated: true });
            let (mean, low, sums) = self.moments(moments, x.clone());
            (low.into_iter().fold(x - mean, |rest, low| rest - low), sums[0].clone())
        };
        let (variance, scale) =
            (self.over_len(squares, 1.0), scale.unwrap_or_else(|| self.number(1.0)));
        (deviations, self.inverse(variance, scale, epsilon))
    }

    /// Sums the squared deviations at two scales at once, which takes more arithmetic but one round.
    /// Only a half type leaves the mean of a subnormal row enough digits without a scale.
    fn centred_in_one_round(&self, epsilon: f64) -> (Expr<'static>, Inverse) {
        let is_wide = has_full_range(self.dtype);
        // No two halves differ by more than the type can hold.
        let (x, scales) = if is_wide {
            (self.as_float() * 0.5, Scales::Huge)
        } else {
            (self.as_float(), Scales::One)
        };
        let (mean, low, sums) = self.moments(Moments { scales, is_compensated: true }, x.clone());
        let deviations = low.into_iter().fold(x - mean, |rest, low| rest - low);
        if !is_wide {
            let variance = self.over_len(sums[0].clone(), 1.0);
            return (deviations, self.inverse(variance, self.number(1.0), epsilon));
        }
        let Squares { sum, scale } = self.in_range(&sums[0], &sums[1], None);
        (deviations * &scale, self.inverse(self.over_len(sum, 1.0), scale * 0.5, epsilon))
    }

    /// Takes the deviations as `len * x - sum`, which rounds no mean. In a half type both terms are
    /// exact wherever they nearly cancel.
    fn centred_by_sum(
        &self,
        scale: Option<Expr<'static>>,
        epsilon: f64,
    ) -> (Expr<'static>, Inverse) {
        let (x, len, bound) =
            (self.as_float(), self.len as f64, self.len.next_power_of_two() as f64);
        let (sum, scale) = match scale {
            Some(scale) => (self.sum_of(&x * bound.recip()) * &scale, scale * (len / bound)),
            None => (self.sum_of(x.clone()) * bound.recip(), self.number(len / bound)),
        };
        let deviations = x * &scale - sum;
        let variance = self.sum_of(deviations.square()) * len.recip();
        (deviations, self.inverse(variance, scale, epsilon))
    }

    /// The norm by a plain sum, which is quicker on the CPU than a maximum. Where that overflows, this
    /// is a number over which the squares of any row have a sum in range.
    fn rough_norm(&self) -> Expr<'static> {
        let limit = two_to([67, 515], self.dtype) * (self.len as f64).sqrt();
        self.sum_of(self.as_float().square()).sqrt().minimum(limit)
    }

    /// Takes their own mean off the `residuals` that a rounded mean left. Gives the sum of the
    /// results' squares too, from the same round of reductions.
    fn without_mean(&self, residuals: Expr<'static>) -> (Expr<'static>, Expr<'static>) {
        let (sum, squares) = (self.sum_of(residuals.clone()), self.sum_of(residuals.square()));
        let mean = self.over_len(sum.clone(), 1.0);
        // In a row that is nearly constant both sums are exact, and `sum * mean` cancels the squares.
        let (negated, len) = (-&mean, self.len as f64);
        let squares = negated.fma(negated.fma(len, &sum), negated.fma(&sum, squares));
        (residuals - mean, squares.maximum(0))
    }
}
