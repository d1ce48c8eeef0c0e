//! `sinh`, `cosh` and their inverses. Each carries what its roundings lose, to stay within 2 ulp.

use core::f32::consts::LN_2;

use super::exp::{Exponential, saturation};
use super::log::{Normalised, log_extended};
use super::real::{Real, at_most, lit, two_to};
use crate::primitives::{abs, copysign, fma, sqrt};

/// Below this, `x * x` is lost beside 1.
#[inline(always)]
fn tiny<F: Real>() -> F {
    two_to(-F::PRECISION / 2 - 1)
}

#[inline(always)]
pub fn sinh<F: Real>(x: F) -> F {
    // sinh|x| = (m + w) / 2, where m = e^|x| - 1 and w = m / (m + 1). A quarter of m stays finite.
    let (quarter, one) = (lit::<F>(0.25), lit::<F>(1.0));
    let limit = (F::from_i32(F::BIAS) + lit(2.25)) * lit(LN_2);
    let (high, low) = Exponential::of(at_most(abs(x), limit)).minus_one(-2);
    let m = high + low;
    let m_low = high - m + low;
    let w = m / (m + quarter);
    let residual = fma(-w, m, fma(-quarter, w, m)) + m_low * (one - w);
    let half = m + fma(quarter, w, fma(residual, one - w, m_low));
    if abs(x) < tiny() { x } else { copysign(half + half, x) }
}

#[inline(always)]
pub fn cosh<F: Real>(x: F) -> F {
    let power = Exponential::of(at_most(abs(x), saturation()));
    let half = power.scale(power.significand() * lit(0.5));
    half + lit::<F>(0.25) / half
}

/// `ln(a + sqrt(a^2 ± 1))` for `a >= 0`, given the rounded root and what its square falls short by.
#[inline(always)]
fn log_with_root<F: Real>(a: F, root: F, shortfall: F) -> F {
    let root_low = if root > lit(0.0) { shortfall / (root + root) } else { root };
    let sum = a + root;
    let lost = if a > root { root - (sum - a) } else { a - (sum - root) };
    // From here on the sum is `2a` as far as the logarithm can tell, and the square may overflow.
    let is_large = a > two_to(F::PRECISION / 2 - 1);
    let (high, low) = log_extended(Normalised::new(if is_large { a } else { sum }));
    let rest = if is_large { F::LN_2[0] + F::LN_2[1] } else { (lost + root_low) / sum };
    if a < lit(f32::INFINITY) { high + (low + rest) } else { a }
}

#[inline(always)]
pub fn asinh<F: Real>(x: F) -> F {
    let square = fma(x, x, lit(1.0));
    let root = sqrt(square);
    let shortfall = fma(-root, root, square) + fma(x, x, lit::<F>(1.0) - square);
    if abs(x) < tiny() { x } else { copysign(log_with_root(abs(x), root, shortfall), x) }
}

#[inline(always)]
pub fn acosh<F: Real>(x: F) -> F {
    let root = sqrt(fma(x, x, lit(-1.0)));
    let square = x * x;
    let shortfall = fma(-root, root, square - lit(1.0)) + fma(x, x, -square);
    if x < lit(1.0) { lit(f32::NAN) } else { log_with_root(x, root, shortfall) }
}
