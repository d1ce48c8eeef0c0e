//! `silu`, `softplus` and the two forms of `gelu`.
//!
//! Each fades like an exponential for negative `x`. There the power of two is applied last, so that
//! a subnormal result is rounded only once.

use core::hint::select_unpredictable;

use super::constants::{GELU_HALF, HAZARD_HALF, SOFTPLUS_HALF};
use super::exp::{Exponential, exp2_root_half, saturation};
use super::real::{Constants, Real, at_least, at_most, inverse, lit, polynomial};
use super::sigmoid::{decay_half, over_one_plus, sigmoid_half};
use crate::primitives::{abs, fma};
use crate::special::pair::Pair;

/// `x` if it is not negative, and else -0, to which adding anything changes nothing.
#[inline(always)]
fn positive_part<F: Real>(x: F) -> F {
    if x < lit(0.0) { lit(-0.0) } else { x }
}

/// `x sigmoid(z)`, for a `z` with the sign of `x`. `power` is `e^-|z|`, and `a` is `|x|` with the
/// limit that was put on it to make `z`.
#[inline(always)]
fn gated<F: Real>(x: F, a: F, power: Exponential<F>) -> F {
    let (significand, is_negative) = (power.significand(), x < lit(0.0));
    // With `if`, LLVM joins the two choices into a branch.
    let numerator = select_unpredictable(is_negative, significand, lit(1.0));
    let gate = over_one_plus(numerator, power.scale(significand));
    select_unpredictable(is_negative, power.scale(-a * gate), x * gate)
}

#[inline(always)]
pub fn silu<F: Real>(x: F) -> F {
    // The factor `x`, which is under `e^7` here, delays the underflow.
    let a = at_most(abs(x), saturation::<F>() + lit(7.0));
    gated(x, a, Exponential::of(-a))
}

#[inline(always)]
pub fn silu_half(x: f32) -> f32 {
    at_least(x, -100.0) * sigmoid_half(x)
}

#[inline(always)]
pub fn softplus<F: Real>(x: F) -> F {
    let power = Exponential::of(-at_most(abs(x), saturation()));
    positive_part(x) + log1p_of_fraction(power.scale(power.significand()))
}

/// `ln(1 + e)` for `e` from 0 to 1.
#[inline(always)]
pub fn log1p_of_fraction<F: Real>(e: F) -> F {
    fma(e * polynomial(e, F::SOFTPLUS), e, e)
}

#[inline(always)]
pub fn softplus_half(x: f32) -> f32 {
    let e = decay_half(x);
    fma(e, polynomial(e, SOFTPLUS_HALF), positive_part(x))
}

/// `gelu(x) = max(x, 0) + gelu(-|x|)`, in which little cancels.
#[inline(always)]
pub fn gelu<F: Real>(x: F) -> F {
    let a = at_most(abs(x), F::GELU_END);
    let divisor = Pair::sum(a, lit(2.0));
    let s = Pair::exact(a).over_with(divisor, inverse(divisor.hi));
    let correction = s.times(polynomial(s.hi - lit(0.5) + s.lo, F::GELU));
    let power = Pair::product(a, a * lit(-0.5)).plus(correction).exp();
    let significand = power.significand();
    positive_part(x) - power.scale(fma(s.hi, significand, s.lo * significand))
}

/// `|x|`, limited, and the root of the normal distribution's tail beyond it.
#[inline(always)]
fn normal_tail_half(x: f32) -> (f32, f32) {
    let a = at_most(abs(x), 14.0);
    (a, exp2_root_half(polynomial(a, GELU_HALF), 1.0))
}

#[inline(always)]
pub fn gelu_half(x: f32) -> f32 {
    let (a, root) = normal_tail_half(x);
    fma(-a * root, root, positive_part(x))
}

/// Beside `gelu_half` in one kernel it costs little, since they share the tail.
#[inline(always)]
pub fn gelu_slope_half(x: f32) -> f32 {
    let (a, root) = normal_tail_half(x);
    let at_negative = fma(-a, polynomial(a, HAZARD_HALF), 1.0) * root * root;
    select_unpredictable(x > 0.0, 1.0 - at_negative, at_negative)
}

/// `(1 + tanh(u)) / 2` is `sigmoid(2 u)`, which does not cancel.
#[inline(always)]
pub fn gelu_tanh<F: Real>(x: F) -> F {
    let a = at_most(abs(x), F::GELU_TANH_END);
    gated(x, a, gelu_tanh_decay(a))
}

/// `e^(-2 u)`. Its argument is a pair, since the exponential magnifies its error.
#[inline(always)]
fn gelu_tanh_decay<F: Real>(a: F) -> Exponential<F> {
    let cubic = Pair::product(a, a).times_pair(Pair::of(F::GELU_TANH_CUBIC));
    cubic.plus(Pair::of(F::GELU_TANH_LINEAR)).times(-a).exp()
}

/// Passes on a `slope` of `gelu_tanh` that was made from its value, unless that value may be subnormal.
#[inline(always)]
pub fn gelu_tanh_slope<F: Real>(x: F, slope: F) -> (F, bool) {
    (slope, abs(x + F::GELU_TANH_END) < lit(1.0))
}

#[inline(never)]
pub fn gelu_tanh_slope_rare<F: Real>(x: F, _slope: F) -> F {
    let power = gelu_tanh_decay(-x);
    let inner_slope = fma(x * x * lit(3.0), F::GELU_TANH_CUBIC[0], F::GELU_TANH_LINEAR[0]);
    power.scale(power.significand() * fma(x, inner_slope, lit(1.0)))
}

#[inline(always)]
pub fn gelu_tanh_half(x: f32) -> f32 {
    let x = at_least(x, -f32::GELU_TANH_END);
    x * sigmoid_half(x * fma(x * x, f32::GELU_TANH_CUBIC[0], f32::GELU_TANH_LINEAR[0]))
}
