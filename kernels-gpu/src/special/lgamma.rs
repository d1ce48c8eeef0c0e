//! `ln |Γ(x)|`.
//!
//! Small arguments move to `2 + t`, with `|t| ≤ 1/2`, by `Γ(x + 1) = x Γ(x)`. The polynomial there
//! and the logarithm of the factors are both pairs, so that their sum keeps its accuracy near
//! the zeros. Large arguments take Stirling's series, and negative ones its reflection.

use super::coefficients::Coefficients;
use super::pair::Pair;
use crate::math::real::{lit, polynomial};
use crate::primitives::{abs, fma, round};

const STIRLING_FROM: f32 = 7.5;
/// Below this no float is near enough to a zero for the reflection formula to cancel much.
const REFLECT_BELOW: f64 = -24.0;

#[inline(always)]
pub fn lgamma_f32(x: f32) -> (f32, bool) {
    (positive(x), !is_common(x))
}

#[inline(always)]
pub fn lgamma_f64(x: f64) -> (f64, bool) {
    (positive(x), !is_common(x))
}

#[inline(never)]
pub fn lgamma_f32_rare(x: f32) -> f32 {
    rare(x.into()) as f32
}

#[inline(never)]
pub fn lgamma_f64_rare(x: f64) -> f64 {
    rare(x)
}

#[inline(always)]
fn is_common<F: Coefficients>(x: F) -> bool {
    (x > lit(0.0)) & (x < lit(f32::INFINITY))
}

#[inline(always)]
fn positive<F: Coefficients>(x: F) -> F {
    let one = lit::<F>(1.0);
    let nearest = round(x);
    let mut factors = Pair::exact(one);
    for k in [1.0, 2.0, 3.0, 4.0, 5.0] {
        factors = factors.times(if nearest > lit(k + 1.0) { x - lit(k) } else { one });
    }
    let is_large = x >= lit(STIRLING_FROM);
    let moves_up = nearest < lit(2.0);
    let factors = if moves_up | is_large { Pair::exact(x) } else { factors };
    let factors = if nearest < one { Pair::product(x, x).plus(Pair::exact(x)) } else { factors };

    let log = factors.ln();
    let small = near_two(x - nearest).plus(if moves_up { log.negated() } else { log });
    if is_large { stirling(x, log) } else { small.value() }
}

#[inline(always)]
fn rare(x: f64) -> f64 {
    let t = x - round(x);
    if x.is_nan() {
        x
    } else if x.is_infinite() || t == 0.0 {
        f64::INFINITY
    } else if x < REFLECT_BELOW {
        // Γ(x) Γ(-x) = -π / (x sin πx).
        let sine = abs(x * t) * polynomial(t * t, f64::SINC);
        -stirling(-x, Pair::exact(-x).ln()) - Pair::exact(sine).ln().value()
    } else {
        let mut factors = Pair::exact(x);
        let mut k = 1.0;
        while k < 2.0 - round(x) {
            factors = factors.times_pair(Pair::sum(x, k));
            k += 1.0;
        }
        let factors = if factors.hi < 0.0 { factors.negated() } else { factors };
        near_two(t).plus(factors.ln().negated()).value()
    }
}

/// `ln Γ(2 + t)` for `|t| ≤ 1/2`.
#[inline(always)]
fn near_two<F: Coefficients>(t: F) -> Pair<F> {
    let (leading, rest) = F::LGAMMA.split_at(F::LGAMMA_LOW.len());
    let mut sum = Pair::product(polynomial(t, rest), t);
    for (&hi, &lo) in leading.iter().zip(F::LGAMMA_LOW).rev() {
        sum = Pair { hi, lo }.plus_smaller(sum).times(t);
    }
    sum
}

/// `ln Γ(x)` for `x ≥ STIRLING_FROM`.
#[inline(always)]
fn stirling<F: Coefficients>(x: F, log: Pair<F>) -> F {
    let inverse = lit::<F>(1.0) / x;
    let series = polynomial(inverse * inverse, F::STIRLING_SERIES);
    let rest = fma(log.hi, lit(-0.5), F::LN_SQRT_TAU[0]);
    let rest = rest + fma(series, inverse, fma(log.lo, lit(-0.5), F::LN_SQRT_TAU[1]));
    fma(x, log.hi - lit(1.0), fma(x, log.lo, rest))
}
