//! `asin`, `acos`, `atan` and `atan2`. Each is a multiple of `pi / 4`, plus or minus the arc of a
//! number no greater than 1/2.

use core::f32::consts::{FRAC_PI_2, PI};
use core::hint::select_unpredictable as pick;

use super::constants::ATAN_HALF;
use super::real::{Real, at_least, at_most, flip_sign, inverse, lit, polynomial};
use super::real::{rough_inverse, two_to};
use crate::primitives::{abs, copysign, fma, sqrt};
use crate::special::pair::Pair;

/// `quadrants * pi / 2 + factor * arc`, rounded once. `factor` is a power of two, of either sign.
#[inline(always)]
fn turned<F: Real>(quadrants: F, factor: F, arc: Pair<F>) -> F {
    let leading = factor * arc.hi;
    let high = fma(quadrants, F::HALF_PI[0], leading);
    let lost = fma(quadrants, F::HALF_PI[0], -high) + leading;
    high + fma(factor, arc.lo, fma(quadrants, F::HALF_PI[1], lost))
}

/// Whether `a` is above 1/2, and then `acos(a) / 2`, or else `asin(a)`.
#[inline(always)]
fn small_arcsine<F: Real>(a: F) -> (bool, Pair<F>) {
    let (is_far, rest) = (a > lit(0.5), fma(a, lit(-0.5), lit(0.5)));
    let root = sqrt(rest);
    let root_low = fma(-root, root, rest) * lit(0.5) * rough_inverse(root);
    let (hi, square) = (pick(is_far, root, a), pick(is_far, rest, a * a));
    let lo = fma(hi * square, polynomial(square, F::ASIN), pick(is_far, root_low, lit(0.0)));
    (is_far, Pair { hi, lo })
}

#[inline(always)]
pub fn asin<F: Real>(x: F) -> F {
    let (is_far, arc) = small_arcsine(abs(x));
    let quadrants = lit::<F>(if is_far { 1.0 } else { 0.0 });
    copysign(turned(quadrants, fma(quadrants, lit(-3.0), lit(1.0)), arc), x)
}

#[inline(always)]
pub fn acos<F: Real>(x: F) -> F {
    let (is_far, arc) = small_arcsine(abs(x));
    let factor = flip_sign(lit::<F>(if is_far { 2.0 } else { -1.0 }), x.high_word());
    turned(pick(is_far, fma(factor, lit(-0.5), lit(1.0)), lit(1.0)), factor, arc)
}

/// `atan(small / large)` as 0 or half a quadrant, and the rest.
#[inline(always)]
fn small_arctangent<F: Real>(small: F, large: F) -> (F, Pair<F>) {
    // Turning the point back by `pi / 4` is exact in the numerator.
    let turn = lit::<F>(if small + small > large { 1.0 } else { 0.0 });
    let divisor = Pair::ordered_sum(large, turn * small);
    let t = Pair::exact(fma(-turn, large, small)).over_with(divisor, inverse(divisor.hi));
    let square = t.hi * t.hi;
    let lo = fma(square, fma(t.hi, polynomial(square, F::ATAN), -t.lo), t.lo);
    (turn * lit(0.5), Pair { hi: t.hi, lo })
}

/// The lesser and the greater. A NaN stays among them.
#[inline(always)]
fn sorted<F: Real>(a: F, b: F) -> (F, F) {
    (pick(a > b, b, a), pick(a > b, a, b))
}

#[inline(always)]
pub fn atan<F: Real>(x: F) -> F {
    let (a, one) = (at_most(abs(x), two_to(2 * F::PRECISION)), lit::<F>(1.0));
    let (small, large) = sorted(a, one);
    let (quadrants, arc) = small_arctangent(small, large);
    copysign(turned(pick(a > one, one - quadrants, quadrants), pick(a > one, -one, one), arc), x)
}

#[inline(always)]
pub fn atan2<F: Real>(y: F, x: F) -> F {
    let (one, infinity) = (lit::<F>(1.0), lit::<F>(f32::INFINITY));
    let (small, large) = sorted(abs(y), abs(x));
    // This keeps the sum and the inverse finite, and the quotient's residual normal.
    let lift = F::BIAS - F::BIAS / 3 - 8;
    let scale = two_to::<F>(if large < two_to(F::BIAS / 3) { lift } else { -8 });
    let scale = pick(large == infinity, lit(0.0), scale);
    let (small, large) = (
        pick(small == infinity, one, small * scale),
        pick(large == infinity, one, at_least(large * scale, two_to(8 - F::BIAS))),
    );
    let (quadrants, arc) = small_arctangent(small, large);
    let (is_steep, is_left) = (abs(y) > abs(x), x.high_word() < 0);
    let quadrants = pick(is_steep, one - quadrants, quadrants);
    let quadrants = pick(is_left, lit::<F>(2.0) - quadrants, quadrants);
    copysign(turned(quadrants, pick(is_steep == is_left, one, -one), arc), y)
}

#[inline(always)]
pub fn atan2_half(y: f32, x: f32) -> f32 {
    let (small, large) = sorted(abs(y), abs(x));
    let t = pick(small == large, f32::from(small > 0.0), small / large);
    let angle = t * polynomial(t * t, ATAN_HALF);
    let angle = pick(abs(y) > abs(x), FRAC_PI_2 - angle, angle);
    copysign(pick(x.is_sign_negative(), PI - angle, angle), y)
}
