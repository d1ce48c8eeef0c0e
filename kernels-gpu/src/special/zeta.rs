//! The Hurwitz zeta function, `ζ(x, q) = Σ (q + k)⁻ˣ` over `k ≥ 0`.
//!
//! Euler-Maclaurin summation takes `N` terms one by one and, with `w = q + N`, the rest as
//! `w⁻ˣ (w / (x - 1) + 1/2 + Σ cⱼ x (x + 1) ... (x + 2j - 2) / w²ʲ⁻¹)`. Since
//! `Γ(x) ζ(x, q) = ∫ tˣ⁻¹ exp(-qt) / (1 - exp(-t)) dt`, that amounts to approximating
//! `1 / (1 - exp(-t))`, and a relative error that holds for all `t > 0` holds for all `x > 1` and
//! `q > 0`. Fitting the `cⱼ` to minimise it, in place of the Bernoulli numbers, lets a fixed `N` of
//! 2 (`f32`) or 4 (`f64`) serve the whole domain.

use super::coefficients::Coefficients;
use super::pair::Pair;
use crate::math::exp::saturation;
use crate::math::real::{Real, lit, two_to};
use crate::primitives::{floor, fma};

#[inline(always)]
pub fn zeta_f32(x: f32, q: f32) -> (f32, bool) {
    (positive(x, Pair::exact(q), 0), !is_common(x, q))
}

#[inline(always)]
pub fn zeta_f64(x: f64, q: f64) -> (f64, bool) {
    (positive(x, Pair::exact(q), 0), !is_common(x, q))
}

#[inline(never)]
pub fn zeta_f32_rare(x: f32, q: f32) -> f32 {
    rare(x, q)
}

#[inline(never)]
pub fn zeta_f64_rare(x: f64, q: f64) -> f64 {
    rare(x, q)
}

#[inline(always)]
pub(super) fn is_common<F: Coefficients>(x: F, q: F) -> bool {
    (x > lit(1.0)) & (x < lit::<F>(f32::INFINITY)) & (q > lit(0.0)) & (q < lit::<F>(f32::INFINITY))
}

/// `factor ζ(x, q)`, given that `zeta`. It may be a normal number although `zeta` is not.
#[inline(always)]
pub(super) fn zeta_times<F: Coefficients>(x: F, q: F, zeta: F, factor: F) -> (F, bool) {
    let is_rare = (zeta < two_to(1 - F::BIAS)) & is_common(x, q);
    (if zeta == lit(0.0) { zeta } else { zeta * factor }, is_rare)
}

#[inline(never)]
pub(super) fn zeta_times_rare<F: Coefficients>(x: F, q: F, _zeta: F, factor: F) -> F {
    // The factor is about `x`. From this power of two on, no `q` above 1 leaves a product in range.
    let exponent = F::PRECISION + 12;
    positive(x, Pair::exact(q), exponent) * factor * two_to(-exponent)
}

/// `2^exponent ζ(x, q)` for `x > 1` and finite `q > 0`, except `ζ(∞, 1)`.
#[inline(always)]
fn positive<F: Coefficients>(x: F, q: Pair<F>, exponent: i32) -> F {
    let first_log = q.ln().times(-x);
    let first = first_log.exp();
    // Sums are in units of 2^unit, which leaves room for the factor w / (x - 1) of the tail.
    let headroom = F::PRECISION + 4;
    let unit = first.k.wrapping_add(headroom);
    // Not even 1 / (x - 1) makes a term below this count.
    let least_log = first_log.hi - lit(1.5 * headroom as f32);

    let mut sum = Pair::exact(lit(0.0));
    let mut term = first.significand() * two_to(-headroom);
    let mut w = q;
    let mut counts = true;
    let mut k = lit::<F>(0.0);
    repeat(
        F::ZETA_TERMS,
        #[inline(always)]
        || {
            sum = sum.plus_smaller(Pair::exact(term));
            k = k + lit(1.0);
            w = Pair::sum(q.hi, k).nudged(q.lo);
            let term_log = w.ln().times(-x);
            let power = term_log.exp();
            let scaled = power.significand() * two_to(power.k.wrapping_sub(unit));
            counts = term_log.hi > least_log;
            term = if counts { scaled } else { lit(0.0) };
        },
    );

    let integral = w.times(term).over(Pair::ordered_sum(x, lit(-1.0)));
    let corrections = if counts { term * corrections(x, w.hi).0 } else { lit(0.0) };
    let total = sum.plus_smaller(Pair::exact(corrections)).plus(integral).value();

    // The tail can lift a first term from as far below the range as the range is deep.
    let limit = saturation::<F>() * lit(2.0);
    let scaled = scale(total, unit.wrapping_sub(F::ROUNDER.low_word() - exponent));
    let result = if first_log.hi < limit { scaled } else { lit(f32::INFINITY) };
    if first_log.hi > -limit { result } else { lit(0.0) }
}

/// `x 2^n`, where `n` saturates at twice the normal range.
#[inline(always)]
pub(super) fn scale<F: Real>(x: F, n: i32) -> F {
    let normal = |n: i32| n.max(1 - F::BIAS).min(F::BIAS);
    let last = normal(n);
    x * two_to(normal(n.wrapping_sub(last))) * two_to(last)
}

/// `1/2 + Σ cⱼ x (x + 1) ... (x + 2j - 2) / w²ʲ⁻¹`, by Horner's rule, and its derivative by `x`.
#[inline(always)]
pub(super) fn corrections<F: Coefficients>(x: F, w: F) -> (F, F) {
    let [lower @ .., highest] = F::ZETA_TAIL else { return (lit(0.5), lit(0.0)) };
    let step = lit::<F>(1.0) / w;
    let ratio = x * step;
    let quarter_step_squared = step * step * lit(0.25);
    let mut middle = lit::<F>(2.0 * lower.len() as f32 - 0.5);
    // The slope is by `ratio`.
    let (mut sum, mut slope) = (*highest, lit(0.0));
    for &coefficient in lower.iter().rev() {
        // (x + 2j - 1) (x + 2j) is (x + 2j - 1/2)² - 1/4.
        let factor = fma(middle, step, ratio);
        let product = fma(factor, factor, -quarter_step_squared);
        slope = fma(slope, product, sum * (factor + factor));
        sum = fma(sum, product, coefficient);
        middle = middle - lit(2.0);
    }
    (fma(sum, ratio, lit(0.5)), fma(slope, ratio, sum) * step)
}

/// Runs `body` up to five times. The CPU vectorises only straight code, whereas a loop keeps the
/// GPU's compile time down.
#[inline(always)]
pub(super) fn repeat(times: u8, mut body: impl FnMut()) {
    if cfg!(target_arch = "nvptx64") {
        for _ in 0..times {
            body();
        }
    } else {
        macro_rules! unroll {
            ($($round:literal)*) => { $(if times > $round { body(); })* };
        }
        unroll!(0 1 2 3 4);
    }
}

#[inline(always)]
fn rare<F: Coefficients>(x: F, q: F) -> F {
    let (zero, one) = (lit::<F>(0.0), lit::<F>(1.0));
    if !(x >= one && q <= lit::<F>(f32::INFINITY)) {
        lit(f32::NAN)
    } else if x == one || (q <= zero && q == floor(q)) {
        lit::<F>(f32::INFINITY)
    } else if q > one {
        zero
    } else if q == one {
        one
    } else if q > zero {
        lit::<F>(f32::INFINITY)
    } else if x == floor(x) {
        reflected(x, q)
    } else {
        lit(f32::NAN)
    }
}

/// `ζ(x, q)` for an integer `x` and a negative `q`, in work that does not grow with `|q|`.
///
/// The terms with a positive base are `ζ(x, above)`, and those with a negative one are
/// `(-1)ˣ (ζ(x, below) - ζ(x, 1 - q))`, where `above` and `-below` are the bases next to zero.
#[inline(always)]
fn reflected<F: Coefficients>(x: F, q: F) -> F {
    let (half, one) = (lit::<F>(0.5), lit::<F>(1.0));
    let sign = if floor(x * half) == x * half { one } else { -one };
    let above = Pair::sum(q, -floor(q));
    let below = Pair::sum(floor(q) + one, -q);
    let beyond = Pair::sum(one, -q);
    let cancels = sign < one && above.hi == below.hi;

    let mut sum = lit::<F>(0.0);
    // A loop, so that the code holds one copy of `positive`.
    for part in if cancels { 2 } else { 0 }..3 {
        let (start, weight) = match part {
            0 => (above, one),
            1 => (below, sign),
            _ => (beyond, -sign),
        };
        sum = fma(weight, positive(x, start, 0), sum);
    }
    // Where overflow has left a NaN, the side nearer to the pole wins.
    if sum <= lit::<F>(f32::INFINITY) {
        sum
    } else if sign == one || above.hi < below.hi {
        lit::<F>(f32::INFINITY)
    } else {
        -lit::<F>(f32::INFINITY)
    }
}
