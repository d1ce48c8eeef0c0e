//! The derivative of the regularised incomplete gamma function `P(a, x)` by `a`.
//!
//! Each method gives `(∂Q/∂a) / D`, which is positive, for the prefactor `D` of `igamma`. So both
//! tails keep their relative accuracy. The regions are those of `P`, and `L = ln x - ψ(1 + a)` is
//! the derivative of `ln D`.

use super::coefficients::Coefficients;
use super::gamma_density::spike;
use super::igamma::{LARGE_A, MAX_TERMS, SMALL_X, is_near_peak, is_smooth, prefactor};
use super::pair::Pair;
use crate::math::exp::saturation;
use crate::math::real::{lit, two_to};
use crate::primitives::{abs, copysign, fma, sqrt};

/// No method gives more than `e` to this power: `|L|` is at most about 745.
const LOG_OF_GREATEST_RATIO: f32 = 7.0;

#[inline(always)]
pub fn igamma_by_a<F: Coefficients>(a: F, x: F) -> F {
    if !is_smooth(a, x) {
        // A step at x = a depends on x - a alone.
        return spike(a, x, lit(-1.0));
    }
    let (exponent, factor) = prefactor(a, x);
    if exponent.hi < -saturation::<F>() - lit(LOG_OF_GREATEST_RATIO) {
        return lit(-0.0);
    }
    // L is ln(base) - shift.
    let inverse = lit::<F>(1.0) / a;
    let (base, shift) = if a >= lit(LARGE_A) {
        (x * inverse, digamma_less_log(inverse))
    } else {
        (x, digamma_of_successor(a))
    };
    let ratio = if is_near_peak(a, exponent) {
        let eta = copysign(sqrt(exponent.value() * lit(-2.0) * inverse), x - a);
        uniform_expansion(inverse, eta, inverse - shift)
    } else {
        let log = Pair::exact(base).ln();
        let log_slope = log.hi - shift + log.lo;
        if x < a || x < lit(SMALL_X) {
            power_series(a, x, log_slope)
        } else {
            let (fraction, slope) = continued_fraction(a, x);
            fma(fma(fraction, log_slope, slope), a, fraction)
        }
    };
    let power = exponent.exp();
    -power.scale(power.significand() * factor * ratio)
}

/// A polynomial and its derivative.
#[inline(always)]
fn polynomial_and_slope<F: Coefficients>(t: F, coefficients: &[F]) -> (F, F) {
    let [rest @ .., second, highest] = coefficients else { return (lit(f32::NAN), lit(f32::NAN)) };
    let (mut value, mut slope) = (fma(*highest, t, *second), *highest);
    for &coefficient in rest.iter().rev() {
        (value, slope) = (fma(value, t, coefficient), fma(slope, t, value));
    }
    (value, slope)
}

/// `ψ(1 + a) - ln a` for `a ≥ LARGE_A`, from the logarithmic derivative of Stirling's factor.
#[inline(always)]
fn digamma_less_log<F: Coefficients>(inverse_a: F) -> F {
    let (value, slope) = polynomial_and_slope(inverse_a, F::STIRLING_FACTOR);
    fma(slope / value, inverse_a, lit(0.5)) * inverse_a
}

/// `ψ(1 + a)` for `0 ≤ a < LARGE_A`, from the logarithmic derivative of `1 / Γ(1 + a)`.
#[inline(always)]
fn digamma_of_successor<F: Coefficients>(mut a: F) -> F {
    let one = lit::<F>(1.0);
    let (mut product, mut product_slope) = (one, lit(0.0));
    while a > one {
        (product, product_slope) = (product * a, fma(product_slope, a, product));
        a = a - one;
    }
    let (value, slope) = polynomial_and_slope(a, F::RECIPROCAL_GAMMA);
    let arch = fma(-a, a, a);
    product_slope / product - fma(arch, slope, (one - a - a) * value) / fma(arch, value, one)
}

/// `Σ (1 / (a + 1) + ... + 1 / (a + n) - L) xⁿ / ((a + 1) ... (a + n))` over `n ≥ 0`.
///
/// Its terms differ in sign only for `a < x < SMALL_X`, where they cancel by under four bits.
#[inline(always)]
fn power_series<F: Coefficients>(a: F, x: F, log_slope: F) -> F {
    let one = lit::<F>(1.0);
    let (mut term, mut weight, mut sum, mut n) = (one, -log_slope, -log_slope, one);
    while term > two_to(-F::PRECISION) && n < lit(MAX_TERMS) {
        let inverse = one / (a + n);
        term = term * (x * inverse);
        weight = weight + inverse;
        sum = fma(term, weight, sum);
        n = n + one;
    }
    sum
}

/// Legendre's fraction for `Q / (a D)` and its derivative by `a`, where `bₙ = x - a + 2n + 1` and
/// `cₙ = n (a - n)`.
///
/// It sums the gaps between convergents, because the derivatives of a convergent's numerator and
/// denominator would cancel.
#[inline(always)]
fn continued_fraction<F: Coefficients>(a: F, x: F) -> (F, F) {
    let one = lit::<F>(1.0);
    let first = x - a + one;
    // The ratio of successive denominators, and the derivative of its logarithm.
    let mut ratio = one / first;
    let mut growth = ratio;
    let (mut gap, mut gap_slope) = (ratio, ratio * ratio);
    let (mut sum, mut slope) = (gap, gap_slope);
    let mut n = one;
    // At an integer `a` the gaps vanish, but their derivatives go on.
    while abs(gap) + abs(gap_slope) > sum * two_to(-F::PRECISION) && n < lit(MAX_TERMS) {
        let c = n * (a - n);
        let (part, part_slope) = (c * ratio, fma(c, growth, n) * ratio);
        ratio = one / (fma(n, lit(2.0), first) + part);
        growth = (one - part_slope) * ratio;
        gap_slope = -ratio * fma(gap_slope, part, gap * fma(part, growth, part_slope));
        gap = -ratio * part * gap;
        (sum, slope) = (sum + gap, slope + gap_slope);
        n = n + one;
    }
    (sum, slope)
}

/// `Σ γₙ ηⁿ`, for Temme's `|η| ≤ 1` and `δ = ln a - ψ(a)`.
///
/// `∂Q/∂a` is the integral of `ln t - ψ(a)` against the density, from `x` on. In Temme's variable
/// that weight is `δ + μ - η²/2`, and integrating by parts gives
/// `γₙ = [n = 0] + δ fₙ - fₙ₋₂ / 2 + (n + 2) γₙ₊₂ / a`, where the `fₙ` are `TEMME` and `f₋₁ = 1`.
/// There is no term in erfc, because the integral over all `t` is zero.
#[inline(always)]
fn uniform_expansion<F: Coefficients>(inverse_a: F, eta: F, delta: F) -> F {
    let (zero, one) = (lit::<F>(0.0), lit::<F>(1.0));
    let (mut next, mut after_next, mut sum) = (zero, zero, zero);
    // fₙ and fₙ₋₁.
    let (mut own, mut below) = (zero, zero);
    let mut order = lit::<F>(F::TEMME.len() as f32 + 3.0);
    let mut descend = |two_below: F| {
        let source = fma(delta, own, two_below * lit(-0.5));
        (next, after_next) = (fma(order * inverse_a, after_next, source), next);
        (own, below) = (below, two_below);
        sum = fma(sum, eta, next);
        order = order - one;
    };
    for &coefficient in F::TEMME.iter().rev() {
        descend(coefficient);
    }
    descend(one);
    descend(zero);
    sum + one
}
