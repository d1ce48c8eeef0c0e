//! The digamma function.
//!
//! With `d` the distance from the positive root, it is `ln(1 + d / 2) + q d / x`, where `q` is
//! nearly constant. Both terms have the sign of `d`, so nothing cancels, even at the root.

use core::f32::consts::LN_2;

use super::constants::{COTANGENT, DIGAMMA_HALF};
use super::log::{HALF_UNIT, Normalised, log_f64, log1p, log2_scaled_half};
use super::real::{Constants, Real, inverse, lit, polynomial, two_to};
use crate::primitives::{abs, fma, round};
use crate::special::pair::Pair;

/// Past 2 to this power, either way, the first term of an expansion is enough.
const EXTREME: i32 = 60;

/// NaN and all that is not positive are rare too.
#[inline(always)]
fn is_rare<F: Real>(x: F) -> bool {
    let is_common = (x >= two_to(-EXTREME)) & (x <= two_to(EXTREME));
    !is_common
}

/// `1 / x`, and the variable of the polynomial for `q`, from one inverse.
#[inline(always)]
fn inverses<F: Real>(x: F) -> (F, F) {
    let shifted = x + lit(1.5);
    let both = inverse(x * shifted);
    (shifted * both, fma(x, both, F::from_f64(-1.0 / 3.0)))
}

#[inline(always)]
fn positive<F: Real>(x: F) -> Pair<F> {
    let (inverse, t) = inverses(x);
    let d = Pair::sum(x, -F::DIGAMMA_ROOT[0]).nudged(-F::DIGAMMA_ROOT[1]);
    let quotient = d.times(polynomial(t, F::DIGAMMA)).over_with(Pair::exact(x), inverse);
    Pair::sum(quotient.hi, log1p(d.value() * lit(0.5))).nudged(quotient.lo)
}

#[inline(always)]
pub fn digamma<F: Real>(x: F) -> (F, bool) {
    (positive(x).value(), is_rare(x))
}

#[inline(always)]
pub fn digamma_half(x: f32) -> (f32, bool) {
    let (inverse, t) = inverses(x);
    let d = x - f32::DIGAMMA_ROOT[0];
    let logarithm = log2_scaled_half(Normalised::raised(fma(d, 0.5, 1.0)));
    (fma(logarithm, LN_2 * HALF_UNIT, d * inverse * polynomial(t, DIGAMMA_HALF)), is_rare(x))
}

/// An f64 has the bits to spare for what cancels near a root, so this needs no pairs.
#[inline(never)]
pub fn digamma_f32_rare(x: f32) -> f32 {
    let x = f64::from(x);
    let t = x - round(x);
    if is_rare(-x) || t == 0.0 {
        return digamma_f64_rare(x) as f32;
    }
    let (over_mirrored, variable) = inverses(1.0 - x);
    let d = (1.0 - f64::DIGAMMA_ROOT[0]) - x - f64::DIGAMMA_ROOT[1];
    let logarithm = log_f64(fma(d, 0.5, 1.0));
    let mirrored = fma(d * over_mirrored, polynomial(variable, f64::DIGAMMA), logarithm);
    (fma(t, polynomial(t * t, COTANGENT), -inverse(t)) + mirrored) as f32
}

#[inline(never)]
pub fn digamma_f64_rare(x: f64) -> f64 {
    let t = x - round(x);
    if abs(x) < two_to(-EXTREME) {
        -1.0 / x
    } else if x > 0.0 {
        log_f64(x)
    } else if t == 0.0 {
        f64::NAN
    } else {
        // digamma(x) = digamma(1 - x) - pi cot(pi x).
        let pole = Pair::exact(-1.0).over(Pair::exact(t));
        let cotangent = pole.plus(Pair::product(t, polynomial(t * t, COTANGENT)));
        positive(1.0 - x).plus(cotangent).value()
    }
}
