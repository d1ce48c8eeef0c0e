//! `ln |Γ(x)|`.
//!
//! In f64, small arguments move to `2 + t`, with `|t| ≤ 1/2`, by `Γ(x + 1) = x Γ(x)`. The polynomial
//! there and the logarithm of the factors are both pairs, so that their sum keeps its accuracy near
//! the zeros. In f32 a table of short polynomials costs half as much. Large arguments take
//! Stirling's series, and negative ones its reflection.

use core::hint::select_unpredictable as pick;

use super::coefficients::{Coefficients, LGAMMA, LGAMMA_LOW, LGAMMA_PIECES};
use super::pair::Pair;
use crate::math::log_f64;
use crate::math::real::{Real, inverse, lit, polynomial, two_to};
use crate::primitives::{abs, fma, round};

const STIRLING_FROM: f32 = 7.5;
/// Below this no float is near enough to a zero for the reflection formula to cancel much.
const REFLECT_BELOW: f64 = -24.0;

/// Rare are all that is not positive, and arguments too large to invert.
#[inline(always)]
pub fn lgamma_f32(x: f32) -> (f32, bool) {
    /// The place of the last fraction bit that a piece's centre has.
    const SHIFT: i32 = f32::SHIFT - 3;
    let steps_up = pick(x < 0.5, 1.0, 0.0);
    let piece = (x + steps_up).high_word().wrapping_add(1 << (SHIFT - 1)) >> SHIFT;
    let t = x - (x.with_high_word(piece << SHIFT) - steps_up);
    let [value, slope, lows, rest @ ..] = LGAMMA_PIECES.row(piece);
    let [value_low, slope_low] =
        [0xffff_0000 & lows.to_bits(), lows.to_bits() << 16].map(f32::from_bits);
    let high = value + t * slope;
    let low =
        fma(t, slope, value - high) + fma(fma(polynomial(t, &rest), t, slope_low), t, value_low);

    let log = Pair::exact(x).ln();
    let sum = fma(-steps_up, log.hi, high);
    let small = sum + (fma(-steps_up, log.hi, -sum) + high + fma(-steps_up, log.lo, low));
    let is_common = (x > 0.0) & (x < two_to(100));
    (pick(x >= STIRLING_FROM, stirling(x, inverse(x), log), small), !is_common)
}

#[inline(always)]
pub fn lgamma_f64(x: f64) -> (f64, bool) {
    let nearest = round(x);
    let mut factors = Pair::exact(1.0);
    for k in [1.0, 2.0, 3.0, 4.0, 5.0] {
        factors = factors.times(if nearest > k + 1.0 { x - k } else { 1.0 });
    }
    let is_large = x >= STIRLING_FROM.into();
    let moves_up = nearest < 2.0;
    let factors = if moves_up | is_large { Pair::exact(x) } else { factors };
    let factors = if nearest < 1.0 { Pair::product(x, x).plus(Pair::exact(x)) } else { factors };

    let log = factors.ln();
    let small = near_two(x - nearest).plus(if moves_up { log.negated() } else { log });
    let is_common = (x > 0.0) & (x < f64::INFINITY);
    (if is_large { stirling(x, 1.0 / x, log) } else { small.value() }, !is_common)
}

/// An f64 has the bits to spare for what cancels near a zero, so this needs no pairs.
#[inline(never)]
pub fn lgamma_f32_rare(x: f32) -> f32 {
    let x = f64::from(x);
    let t = x - round(x);
    if !(REFLECT_BELOW..0.0).contains(&x) {
        return lgamma_f64_rare(x) as f32;
    }
    // The factors from `t + 1` down to `x`, two at a time.
    let (mut factors, mut lower, end) = (1.0, t, x - 0.5);
    while lower > end {
        factors *= fma(lower, lower, lower);
        lower -= 2.0;
    }
    factors *= if lower + 1.0 > end { x } else { 1.0 };
    fma(polynomial(t, LGAMMA), t, -log_f64(abs(factors))) as f32
}

#[inline(never)]
pub fn lgamma_f64_rare(x: f64) -> f64 {
    let t = x - round(x);
    if x.is_nan() {
        x
    } else if x.is_infinite() || t == 0.0 && x <= 0.0 {
        f64::INFINITY
    } else if !(REFLECT_BELOW..0.0).contains(&x) {
        let of_magnitude = stirling(abs(x), 1.0 / abs(x), Pair::exact(abs(x)).ln());
        // Γ(x) Γ(-x) = -π / (x sin πx).
        let sine = abs(x * t) * polynomial(t * t, f64::SINC);
        if x > 0.0 { of_magnitude } else { -of_magnitude - Pair::exact(sine).ln().value() }
    } else {
        // Of the factors from `x` to `t + 1`, only the last can need more bits than `x`.
        let (mut factors, mut factor) = (Pair::ordered_sum(1.0, t).times(t), x);
        while factor < t {
            factors = factors.times(factor);
            factor += 1.0;
        }
        let factors = if factors.hi < 0.0 { factors.negated() } else { factors };
        near_two(t).plus(factors.ln().negated()).value()
    }
}

/// `ln Γ(2 + t)` for `|t| ≤ 1/2`.
#[inline(always)]
fn near_two(t: f64) -> Pair<f64> {
    let (leading, rest) = LGAMMA.split_at(LGAMMA_LOW.len());
    let mut sum = Pair::product(polynomial(t, rest), t);
    for (&hi, &lo) in leading.iter().zip(LGAMMA_LOW).rev() {
        sum = Pair { hi, lo }.plus_smaller(sum).times(t);
    }
    sum
}

/// `ln Γ(x)` for `x ≥ STIRLING_FROM`, given `1 / x` and `ln x`.
#[inline(always)]
fn stirling<F: Coefficients>(x: F, inverse: F, log: Pair<F>) -> F {
    let series = polynomial(inverse * inverse, F::STIRLING_SERIES);
    let rest = fma(log.hi, lit(-0.5), F::LN_SQRT_TAU[0]);
    let rest = rest + fma(series, inverse, fma(log.lo, lit(-0.5), F::LN_SQRT_TAU[1]));
    fma(x, log.hi - lit(1.0), fma(x, log.lo, rest))
}
