//! `sinh`, `cosh`, and the inverses of those and of `tanh`. Each carries what its roundings lose.

use core::f32::consts::LN_2;
use core::hint::select_unpredictable as pick;

use super::exp::Exponential;
use super::log::{Normalised, log_extended};
use super::real::{Real, at_most, inverse, lit, two_to};
use crate::primitives::{abs, copysign, fma, sqrt};
use crate::special::pair::Pair;

/// Below this, `x * x` is lost beside 1.
#[inline(always)]
fn tiny<F: Real>() -> F {
    two_to(-F::PRECISION / 2 - 1)
}

/// `(e^a + sign e^-a) / 2` for `a >= 0`. The leading terms of the two are added exactly.
#[inline(always)]
fn mean_of_exponentials<F: Real>(a: F, sign: f32) -> F {
    // This limit overflows, yet keeps a quarter of `2^k` finite.
    let limit = (F::from_i32(F::BIAS) + lit(2.25)) * lit(LN_2);
    let [rise, fall] = Exponential::both_ways(at_most(a, limit));
    let up: F = two_to(rise.k.wrapping_sub(2));
    let down = two_to::<F>((fall.k as i16).max(-64) as i32 - 2) * lit(sign);
    let (base, slope) = (Pair::ordered_sum(up, down), Pair::ordered_sum(up, -down));
    let high = fma(slope.hi, rise.r, base.hi);
    let lost = fma(slope.hi, rise.r, base.hi - high) + fma(slope.lo, rise.r, base.lo);
    (high + fma(up, rise.tail, fma(down, fall.tail, lost))) * lit(2.0)
}

#[inline(always)]
pub fn sinh<F: Real>(x: F) -> F {
    pick(abs(x) < tiny(), x, copysign(mean_of_exponentials(abs(x), -1.0), x))
}

#[inline(always)]
pub fn cosh<F: Real>(x: F) -> F {
    mean_of_exponentials(abs(x), 1.0)
}

/// `ln(a + root)`, given the rounded root of `a^2 ± 1`, what its square falls short by, and their sum.
#[inline(always)]
fn log_with_root<F: Real>(a: F, root: F, shortfall: F, sum: Pair<F>) -> F {
    // From here on the sum is `2a` as far as the logarithm can tell, and the square may overflow.
    let is_large = a > two_to(F::PRECISION / 2 + 1);
    let (high, low) = log_extended(Normalised::normal(pick(is_large, a, sum.hi)));
    // The root's own error is `shortfall / (2 root)`. The addend spares a root of 0 its inverse.
    let twice = root + root;
    let rest = fma(sum.lo, twice, shortfall) * inverse(fma(twice, sum.hi, two_to(-100)));
    let rest = pick(is_large, F::LN_2[0] + F::LN_2[1], rest);
    pick(a < lit(f32::INFINITY), high + (low + rest), a)
}

#[inline(always)]
pub fn asinh<F: Real>(x: F) -> F {
    let square = fma(x, x, lit(1.0));
    let root = sqrt(square);
    let shortfall = fma(-root, root, square) + fma(x, x, lit::<F>(1.0) - square);
    let magnitude = log_with_root(abs(x), root, shortfall, Pair::ordered_sum(root, abs(x)));
    pick(abs(x) < tiny(), x, copysign(magnitude, x))
}

#[inline(always)]
pub fn acosh<F: Real>(x: F) -> F {
    let root = sqrt(fma(x, x, lit(-1.0)));
    let square = x * x;
    let shortfall = fma(-root, root, square - lit(1.0)) + fma(x, x, -square);
    let logarithm = log_with_root(x, root, shortfall, Pair::ordered_sum(x, root));
    pick(x < lit(1.0), lit(f32::NAN), logarithm)
}

/// Half the logarithm of a rough `(1 + a) / (1 - a)`, mended by that quotient's residual.
#[inline(always)]
pub fn atanh<F: Real>(x: F) -> F {
    let (a, one) = (abs(x), lit::<F>(1.0));
    let (above, below) = (Pair::ordered_sum(one, a), Pair::ordered_sum(one, -a));
    let both = inverse(above.hi * below.hi);
    let quotient = above.hi * above.hi * both;
    let residual = fma(-quotient, below.lo, fma(-quotient, below.hi, above.hi) + above.lo);
    let (high, low) = log_extended(Normalised::normal(quotient));
    let inside = (high + fma(residual, below.hi * both, low)) * lit(0.5);
    let outside = lit(if a == one { f32::INFINITY } else { f32::NAN });
    pick(a < tiny(), x, copysign(pick(a < one, inside, outside), x))
}
