//! The gamma density `xᵃ⁻¹ e⁻ˣ / Γ(a)`, which is `D a / x` for the prefactor `D` of `igamma`.

use super::coefficients::Coefficients;
use super::igamma::{LARGE_A, is_smooth, prefactor, within_reach};
use super::pair::Pair;
use crate::math::exp::saturation;
use crate::math::real::lit;
use crate::primitives::sqrt;

#[inline(always)]
pub fn gamma_density<F: Coefficients>(a: F, x: F) -> F {
    let (zero, one) = (lit::<F>(0.0), lit::<F>(1.0));
    if a > zero && is_smooth(a, x) {
        smooth(a, x)
    } else if x == zero && a > zero && a <= one {
        if a == one { one } else { lit(f32::INFINITY) }
    } else {
        spike(a, x, one)
    }
}

/// The density times `sign` where `igamma` is a step, and NaN where `igamma` is.
#[inline(always)]
pub fn spike<F: Coefficients>(a: F, x: F, sign: F) -> F {
    let zero = lit::<F>(0.0);
    if a >= zero && x >= zero && a != x {
        sign * zero
    } else if a > zero && a == x && a < lit(f32::INFINITY) {
        sign * F::STIRLING_FACTOR[0] / sqrt(a)
    } else {
        lit(f32::NAN)
    }
}

#[inline(always)]
fn smooth<F: Coefficients>(a: F, x: F) -> F {
    let x = if a >= lit(LARGE_A) { within_reach(a, x) } else { x };
    let (exponent, factor) = prefactor(a, x);
    // a / x joins the exponent, since it can overflow, and D underflow, where the density does not.
    let exponent = exponent.plus(Pair::exact(a).ln().plus(Pair::exact(x).ln().negated()));
    let power = exponent.exp();
    if exponent.hi > -saturation::<F>() {
        power.scale(power.significand() * factor)
    } else {
        lit(0.0)
    }
}
