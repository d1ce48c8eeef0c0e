//! The regularised incomplete gamma functions `P(a, x)` and `Q(a, x) = 1 - P(a, x)`.
//!
//! A method gives one of the two, and the other follows by subtraction where that loses little.
//! With `D = xᵃ e⁻ˣ / Γ(1 + a)`:
//!
//! | Region | Method |
//! |---|---|
//! | `a ≥ 12`, `x` from `0.30 a` to `2.36 a` | Temme's uniform expansion |
//! | `x ≥ a` and `x ≥ 1.25` | Legendre's continued fraction for `Q / D` |
//! | `Q` for `a < 1` and `x < 1.25` | the alternating series, with its leading 1 cancelled |
//! | elsewhere | the power series for `P / D` |

use core::f32::consts::FRAC_1_SQRT_2;

use super::coefficients::Coefficients;
use super::pair::Pair;
use crate::math::exp::{negligible, saturation};
use crate::math::real::{at_least, at_most, lit, polynomial, two_to};
use crate::primitives::{abs, fma, sqrt};

/// From here on, Stirling's and Temme's expansions reach full precision.
pub(super) const LARGE_A: f32 = 12.0;
/// Below this the continued fraction is slow; above it the alternating series cancels.
pub(super) const SMALL_X: f32 = 1.25;
/// Ends every loop whatever its input. Convergence always comes first.
pub(super) const MAX_TERMS: f32 = 100.0;

#[inline(always)]
pub fn igamma_f32(a: f32, x: f32) -> f32 {
    incomplete_gamma(a, x, Tail::Lower)
}

#[inline(always)]
pub fn igamma_f64(a: f64, x: f64) -> f64 {
    incomplete_gamma(a, x, Tail::Lower)
}

#[inline(always)]
pub fn igammac_f32(a: f32, x: f32) -> f32 {
    incomplete_gamma(a, x, Tail::Upper)
}

#[inline(always)]
pub fn igammac_f64(a: f64, x: f64) -> f64 {
    incomplete_gamma(a, x, Tail::Upper)
}

#[derive(Clone, Copy, PartialEq)]
enum Tail {
    Lower,
    Upper,
}

#[inline(always)]
fn incomplete_gamma<F: Coefficients>(a: F, x: F, wanted: Tail) -> F {
    let zero = lit::<F>(0.0);
    let side = if x < a { Tail::Lower } else { Tail::Upper };
    let (tail, value) = if !(a > zero && is_smooth(a, x)) {
        (side, step(a, x))
    } else if wanted == Tail::Upper && a < lit(1.0) && x < lit(SMALL_X) {
        (Tail::Upper, upper_near_zero(a, x))
    } else {
        let tail = if x < lit(SMALL_X) { Tail::Lower } else { side };
        (tail, at_most(tail_value(a, x, tail), lit(1.0)))
    };
    if tail == wanted { value } else { lit::<F>(1.0) - value }
}

/// Whether the arguments are ones that [`prefactor`] takes.
#[inline(always)]
pub(super) fn is_smooth<F: Coefficients>(a: F, x: F) -> bool {
    // Past this, the whole transition from 0 to 1 lies between neighbouring floats.
    let huge = two_to::<F>(120);
    a >= lit(0.0) && x > lit(0.0) && a < huge && x < huge + huge
}

/// The smaller tail where an argument is zero, huge or out of the domain.
#[inline(always)]
fn step<F: Coefficients>(a: F, x: F) -> F {
    let zero = lit::<F>(0.0);
    if a >= zero && x >= zero && a != x {
        zero
    } else if a > zero && a == x && a < lit(f32::INFINITY) {
        lit(0.5)
    } else {
        lit(f32::NAN)
    }
}

#[inline(always)]
fn tail_value<F: Coefficients>(a: F, x: F, tail: Tail) -> F {
    let (exponent, factor) = prefactor(a, x);
    if exponent.hi < -saturation::<F>() {
        return lit(0.0);
    }
    let ratio = if is_near_peak(a, exponent) {
        uniform_expansion(a, -exponent.value(), factor, tail)
    } else if tail == Tail::Lower {
        factor * power_series(a, x)
    } else {
        factor * continued_fraction(a, x) * a
    };
    let power = exponent.exp();
    power.scale(power.significand() * ratio)
}

/// An exponent and a factor, with `D = factor e^exponent`.
#[inline(always)]
pub(super) fn prefactor<F: Coefficients>(a: F, x: F) -> (Pair<F>, F) {
    if a >= lit(LARGE_A) {
        let inverse = lit::<F>(1.0) / a;
        (log_of_peak_ratio(a, x, inverse), polynomial(inverse, F::STIRLING_FACTOR) * sqrt(inverse))
    } else {
        (Pair::exact(x).ln().times(a).plus(Pair::exact(-x)), reciprocal_factorial(a))
    }
}

/// Whether Temme's expansion applies, given the exponent of [`prefactor`].
#[inline(always)]
pub(super) fn is_near_peak<F: Coefficients>(a: F, exponent: Pair<F>) -> bool {
    a >= lit(LARGE_A) && exponent.hi > a * lit(-0.5)
}

/// For a large `a`, raises `x` to where `D`, and even `D a / x`, still underflows.
#[inline(always)]
pub(super) fn within_reach<F: Coefficients>(a: F, x: F) -> F {
    at_least(x, a * two_to(-100))
}

/// `ln(xᵃ e⁻ˣ / (aᵃ e⁻ᵃ))`, accurate relative to itself even where `x` is next to `a`.
#[inline(always)]
fn log_of_peak_ratio<F: Coefficients>(a: F, x: F, inverse_a: F) -> Pair<F> {
    let x = within_reach(a, x);
    let above_least = (x * inverse_a).high_word() - lit::<F>(FRAC_1_SQRT_2).high_word();
    let doublings = above_least >> F::SHIFT;
    let near = x * two_to(-doublings);
    // For v = 2 (near - a) / (near + a), ln(near / a) is 2 atanh(v/2). Its first term cancels
    // exactly, since a v - (near - a) = -(near - a) v/2.
    let half = lit::<F>(0.5);
    let distance = near - a;
    let v = Pair::exact(distance).over(Pair::sum(near * half, a * half));
    // Thrice the low part, so that the cube below gets its share.
    let v_squared = v.hi * fma(v.lo, lit(3.0), v.hi);
    let excess = a * v.hi * v_squared * polynomial(v_squared, F::ATANH);
    let at_near = v.times(-distance * half).plus_smaller(Pair::exact(excess));
    let doublings = F::from_i32(doublings);
    let log_scale = Pair::ordered_sum(doublings * F::LN_2[0], doublings * F::LN_2[1]);
    log_scale.times(a).plus(Pair::sum(near, -x)).plus(at_near)
}

/// `1 / Γ(1 + a) - 1` for `0 ≤ a ≤ 1`.
#[inline(always)]
fn reciprocal_factorial_minus_one<F: Coefficients>(a: F) -> F {
    fma(-a, a, a) * polynomial(a, F::RECIPROCAL_GAMMA)
}

/// `1 / Γ(1 + a)` for `0 ≤ a < LARGE_A`.
#[inline(always)]
fn reciprocal_factorial<F: Coefficients>(mut a: F) -> F {
    let one = lit::<F>(1.0);
    let mut product = one;
    while a > one {
        product = product * a;
        a = a - one;
    }
    (one + reciprocal_factorial_minus_one(a)) / product
}

/// `P / D = Σ xⁿ / ((a + 1) ... (a + n))`, kept as a fraction over the last term's reciprocal.
#[inline(always)]
fn power_series<F: Coefficients>(a: F, x: F) -> F {
    let one = lit::<F>(1.0);
    // The floor keeps the fraction finite, and does not move a sum that is 1 by then.
    let step = one / at_least(x, two_to(-F::PRECISION - 2));
    let start = a * step;
    let (mut numerator, mut denominator, mut n) = (one, one, one);
    while numerator < two_to(F::PRECISION - 1) && n < lit(MAX_TERMS) {
        let factor = fma(n, step, start);
        numerator = fma(numerator, factor, one);
        denominator = denominator * factor;
        n = n + one;
    }
    numerator / denominator
}

/// `Q / (a D) = 1 / (b₀ + c₁ / (b₁ + c₂ / ...))`, where `bₙ = x - a + 2n + 1` and `cₙ = n (a - n)`.
///
/// The convergents need no rescaling: `D` has underflowed before they could overflow.
#[inline(always)]
fn continued_fraction<F: Coefficients>(a: F, x: F) -> F {
    let one = lit::<F>(1.0);
    let first = x - a + one;
    let (mut numerator, mut last_numerator) = (one, lit(0.0));
    let (mut denominator, mut last_denominator) = (first, one);
    // Successive convergents differ by c₁ ... cₙ over the product of their denominators.
    let mut gap = two_to::<F>(F::PRECISION - 1);
    let mut n = one;
    while abs(gap) > numerator * last_denominator && n < lit(MAX_TERMS) {
        let (b, c) = (fma(n, lit(2.0), first), n * (a - n));
        (numerator, last_numerator) = (fma(b, numerator, c * last_numerator), numerator);
        (denominator, last_denominator) = (fma(b, denominator, c * last_denominator), denominator);
        gap = gap * c;
        n = n + one;
    }
    numerator / denominator
}

/// The smaller tail over `exp(-z²)`, where `z² = a η²/2` and `|η| ≤ 1`.
///
/// `Q = erfc(η √(a/2)) / 2 + D Σ βₙ ηⁿ`, and integrating by parts shows that
/// `βₙ = fₙ + (n + 2) βₙ₊₂ / a`, where the `fₙ` are `TEMME`. So one table serves every power of `a`.
#[inline(always)]
fn uniform_expansion<F: Coefficients>(a: F, z_squared: F, factor: F, tail: Tail) -> F {
    let (one, four) = (lit::<F>(1.0), lit::<F>(4.0));
    let sign = if tail == Tail::Upper { one } else { -one };
    let inverse = one / a;
    let z = sqrt(z_squared);
    let eta = sign * z * sqrt(inverse + inverse);

    let [lower @ .., second, highest] = F::TEMME else { return lit(f32::NAN) };
    let (mut next, mut after_next) = (*second, *highest);
    let mut sum = fma(after_next, eta, next);
    let mut order = lit::<F>(lower.len() as f32 + 1.0);
    for &coefficient in lower.iter().rev() {
        (next, after_next) = (fma(order * inverse, after_next, coefficient), next);
        sum = fma(sum, eta, next);
        order = order - one;
    }

    let shrink = one / (z + four);
    fma(polynomial((z - four) * shrink, F::SCALED_ERFC), shrink, sign * factor * sum)
}

/// `Q = 1 - (1 + g) (1 + a Σ (-x)ⁿ / (n! (a + n)))` over `n ≥ 1`, where `1 + g = xᵃ / Γ(1 + a)`.
#[inline(always)]
fn upper_near_zero<F: Coefficients>(a: F, x: F) -> F {
    let one = lit::<F>(1.0);
    let log_power = Pair::exact(x).ln().times(a);
    if log_power.hi < -negligible::<F>() {
        return one;
    }
    let (high, low) = log_power.exp().minus_one(0);
    let power = high + low;
    let gamma = reciprocal_factorial_minus_one(a);
    let g = fma(power, gamma, power + gamma);

    let (mut sum, mut n) = (lit::<F>(0.0), one);
    let (mut numerator, mut factorial) = (-x, one);
    while abs(numerator) > factorial * two_to(1 - F::PRECISION) && n < lit(MAX_TERMS) {
        sum = sum + numerator / (factorial * (a + n));
        n = n + one;
        numerator = numerator * -x;
        factorial = factorial * n;
    }
    // Subtracting from zero makes an underflow positive.
    at_most(lit::<F>(0.0) - fma(fma(g, sum, sum), a, g), one)
}
