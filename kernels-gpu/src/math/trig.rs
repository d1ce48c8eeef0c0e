//! `sin`, `cos` and `tan`. Arguments past 2^18 (2^40 in f64) are rare: their reduction needs a long
//! `pi`.

use core::f32::consts::FRAC_1_PI;
use core::hint::select_unpredictable as pick;

use super::constants::{SIN_HALF, TWO_OVER_PI_DIGITS};
use super::real::{Constants, Real, flip_sign, inverse, lit, polynomial, two_to};
use crate::primitives::{abs, fma};
use crate::special::pair::Pair;

/// The angle `quadrant * pi / 2 + high + low`, with `|high|` at most about `pi / 4`.
struct Angle<F> {
    quadrant: i32,
    high: F,
    low: F,
}

/// Infinities and NaN are rare too.
#[inline(always)]
fn is_rare<F: Real>(x: F) -> bool {
    let is_common = abs(x) < two_to(if F::PRECISION <= 24 { 18 } else { 40 });
    !is_common
}

impl<F: Real> Angle<F> {
    /// Reduces `|x|`, unless it is rare.
    #[inline(always)]
    fn of(x: F) -> Self {
        let rounded = fma(abs(x), F::TWO_OVER_PI, F::ROUNDER);
        let k = rounded - F::ROUNDER;
        let exact = fma(k, -F::HALF_PI[0], abs(x));
        let second = k * F::HALF_PI[1];
        let high = exact - second;
        let low = exact - high - second - fma(k, F::HALF_PI[1], -second);
        Self { quadrant: rounded.low_word(), high, low: fma(k, -F::HALF_PI[2], low) }
    }

    /// Reduces any `|x|` from 1 up, by multiplying it with just the digits of `2 / pi` that matter.
    #[inline(always)]
    fn of_large(x: f64) -> Self {
        let significand = u128::from(x.to_bits() & ((1 << 52) - 1) | 1 << 52);
        // Earlier digits add whole turns. This start leaves two bits of quadrant in the product.
        let start = ((x.to_bits() >> 52 & 0x7ff) as usize).saturating_sub(1075 - 62);
        let (index, shift) = (start / 64, start % 64);
        let digit = |i: usize| TWO_OVER_PI_DIGITS.get(index + i).copied().unwrap_or(0);
        let times =
            |i| significand * u128::from(digit(i) << shift | digit(i + 1) >> 1 >> (63 - shift));
        let turns = (times(0) << 64).wrapping_add(times(1)).wrapping_add(times(2) >> 64);

        // Read as signed, the fraction is measured from the nearest quadrant.
        let fraction = (turns << 2) as i128;
        let quadrant = (turns >> 126) as i32 + i32::from(fraction < 0);
        // Three pieces that convert exactly. No f64 is near enough to a quadrant to need more.
        let piece = |shift: i32| ((fraction >> shift) as i64 & ((1 << 43) - 1)) as f64;
        let top = (fraction >> 86) as i64 as f64 * two_to::<f64>(-42);
        let middle = piece(43) * two_to::<f64>(-85);
        let sum = top + middle;
        let rest = fma(piece(0), two_to(-128), top - sum + middle);

        let [pi_high, pi_low, _] = f64::HALF_PI;
        // NaN for an infinity or a NaN, and otherwise zero.
        let invalid = x * 0.0;
        let high = F::from_f64(fma(sum, pi_high, invalid));
        let low = fma(sum, pi_high, -high.into()) + fma(sum, pi_low, rest * pi_high);
        Self { quadrant, high, low: F::from_f64(low) }
    }

    /// The sine and cosine of `high + low`.
    #[inline(always)]
    fn within_quadrant(&self) -> [Pair<F>; 2] {
        let (&Self { high, low, .. }, one) = (self, lit::<F>(1.0));
        let (square, minus_half) = (high * high, high * lit(-0.5));
        let cos = fma(minus_half, high, one);
        let lost = fma(-high, low, fma(minus_half, high, one - cos));
        [
            Pair { hi: high, lo: fma(high * square, polynomial(square, F::SIN), low * cos) },
            Pair { hi: cos, lo: fma(square * square, polynomial(square, &F::COS[1..]), lost) },
        ]
    }

    /// The sine, so many quadrants further on.
    #[inline(always)]
    fn sine(self, quadrants: i32) -> F {
        let ([sin, cos], quadrant) =
            (self.within_quadrant(), self.quadrant.wrapping_add(quadrants));
        flip_sign(pick(quadrant & 1 == 0, sin.value(), cos.value()), quadrant << 30)
    }

    #[inline(always)]
    fn tangent(self) -> F {
        let [sin, cos] = self.within_quadrant();
        let (sin, cos, is_even) = (sin.renormalised(), cos.renormalised(), self.quadrant & 1 == 0);
        let (top, bottom) =
            (Pair::pick(is_even, sin, cos.negated()), Pair::pick(is_even, cos, sin));
        top.over_with(bottom, inverse(bottom.hi)).value()
    }
}

/// `sin(x - half_turns * pi)`, negated if the integer that `rounded` ends with is odd.
#[inline(always)]
fn sine_half(x: f32, half_turns: f32, rounded: f32) -> f32 {
    let mut r = x;
    for part in f32::HALF_PI {
        r = fma(half_turns, -2.0 * part, r);
    }
    flip_sign(r * polynomial(r * r, SIN_HALF), rounded.low_word() << 31)
}

#[inline(always)]
pub fn sin_half(x: f32) -> (f32, bool) {
    let rounded = fma(abs(x), FRAC_1_PI, f32::ROUNDER);
    (flip_sign(sine_half(abs(x), rounded - f32::ROUNDER, rounded), x.high_word()), is_rare(x))
}

#[inline(always)]
pub fn sin_half_rare(x: f32) -> f32 {
    sin_f32_rare(x)
}

#[inline(always)]
pub fn sin_f32(x: f32) -> (f32, bool) {
    (flip_sign(Angle::of(x).sine(0), x.high_word()), is_rare(x))
}

#[inline(never)]
pub fn sin_f32_rare(x: f32) -> f32 {
    flip_sign(Angle::of_large(x.into()).sine(0), x.high_word())
}

#[inline(always)]
pub fn sin_f64(x: f64) -> (f64, bool) {
    (flip_sign(Angle::of(x).sine(0), x.high_word()), is_rare(x))
}

#[inline(never)]
pub fn sin_f64_rare(x: f64) -> f64 {
    flip_sign(Angle::of_large(x).sine(0), x.high_word())
}

#[inline(always)]
pub fn cos_half(x: f32) -> (f32, bool) {
    let rounded = fma(abs(x), FRAC_1_PI, 0.5) + f32::ROUNDER;
    (sine_half(abs(x), rounded - f32::ROUNDER - 0.5, rounded), is_rare(x))
}

#[inline(always)]
pub fn cos_half_rare(x: f32) -> f32 {
    cos_f32_rare(x)
}

#[inline(always)]
pub fn cos_f32(x: f32) -> (f32, bool) {
    (Angle::of(x).sine(1), is_rare(x))
}

#[inline(never)]
pub fn cos_f32_rare(x: f32) -> f32 {
    Angle::of_large(x.into()).sine(1)
}

#[inline(always)]
pub fn cos_f64(x: f64) -> (f64, bool) {
    (Angle::of(x).sine(1), is_rare(x))
}

#[inline(never)]
pub fn cos_f64_rare(x: f64) -> f64 {
    Angle::of_large(x).sine(1)
}

#[inline(always)]
pub fn tan<F: Real>(x: F) -> (F, bool) {
    (flip_sign(Angle::of(x).tangent(), x.high_word()), is_rare(x))
}

#[inline(never)]
pub fn tan_rare<F: Real>(x: F) -> F {
    flip_sign(Angle::of_large(x.into()).tangent(), x.high_word())
}
