//! The Hurwitz zeta function, `ζ(x, q) = Σ (q + k)⁻ˣ` over `k ≥ 0`.
//!
//! Euler-Maclaurin summation takes `N` terms one by one and, with `w = q + N`, the rest as
//! `w⁻ˣ (w / (x - 1) + 1/2 + Σ cⱼ x (x + 1) ... (x + 2j - 2) / w²ʲ⁻¹)`. Since
//! `Γ(x) ζ(x, q) = ∫ tˣ⁻¹ exp(-qt) / (1 - exp(-t)) dt`, that amounts to approximating
//! `1 / (1 - exp(-t))`, and a relative error that holds for all `t > 0` holds for all `x > 1` and
//! `q > 0`. Fitting the `cⱼ` to minimise it, in place of the Bernoulli numbers, lets a fixed `N` of
//! 2 (`f32`) or 4 (`f64`) serve the whole domain.

use super::elementary::{Exponential, log, log_of_normal};
use super::pair::Pair;
use super::real::{Real, lit, scale};
use crate::primitives::{floor, fma};

#[inline(always)]
pub fn zeta_f32(x: f32, q: f32) -> (f32, bool) {
    (positive(x, Pair::exact(q)), !is_common(x, q))
}

#[inline(always)]
pub fn zeta_f64(x: f64, q: f64) -> (f64, bool) {
    (positive(x, Pair::exact(q)), !is_common(x, q))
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
fn is_common<F: Real>(x: F, q: F) -> bool {
    (x > lit(1.0)) & (x < F::INFINITY) & (q > lit(0.0)) & (q < F::INFINITY)
}

/// `ζ(x, q)` for `x > 1` and finite `q > 0`, except `ζ(∞, 1)`.
#[inline(always)]
fn positive<F: Real>(x: F, q: Pair<F>) -> F {
    let first_log = log(q).times(-x);
    let first = Exponential::of(first_log);
    // Sums are in units of 2^unit, which leaves room for the factor w / (x - 1) of the tail.
    let headroom = F::PRECISION + 4.0;
    let unit = first.exponent + lit(headroom);
    // Not even 1 / (x - 1) makes a term below this count.
    let least_log = first_log.hi - lit(1.5 * headroom);

    let in_units = lit::<F>(-headroom).power_of_two();
    let mut sum = Pair::exact(lit(0.0));
    let mut term = fma(in_units, first.fraction, in_units);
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
            let term_log = log_of_normal(w).times(-x);
            let power = Exponential::of(term_log);
            let in_units = (power.exponent - unit).power_of_two();
            counts = term_log.hi > least_log;
            term = if counts { fma(in_units, power.fraction, in_units) } else { lit(0.0) };
        },
    );

    let integral = w.times(term).over(Pair::ordered_sum(x, lit(-1.0)));
    let corrections = if counts { term * corrections(x, w.hi) } else { lit(0.0) };
    let total = sum.plus_smaller(Pair::exact(corrections)).plus(integral).value();

    let limit = lit::<F>(Exponential::<F>::LIMIT);
    let result = if first_log.hi < limit { scale(total, unit) } else { F::INFINITY };
    if first_log.hi > -limit { result } else { lit(0.0) }
}

/// `1/2 + Σ cⱼ x (x + 1) ... (x + 2j - 2) / w²ʲ⁻¹`, by Horner's rule.
#[inline(always)]
fn corrections<F: Real>(x: F, w: F) -> F {
    let [lower @ .., highest] = F::ZETA_TAIL else { return lit(0.5) };
    let step = lit::<F>(1.0) / w;
    let ratio = x * step;
    let quarter_step_squared = step * step * lit(0.25);
    let mut middle = lit::<F>(2.0 * lower.len() as f32 - 0.5);
    let mut sum = *highest;
    for &coefficient in lower.iter().rev() {
        // (x + 2j - 1) (x + 2j) is (x + 2j - 1/2)² - 1/4.
        let factor = fma(middle, step, ratio);
        sum = fma(sum, fma(factor, factor, -quarter_step_squared), coefficient);
        middle = middle - lit(2.0);
    }
    fma(sum, ratio, lit(0.5))
}

/// Runs `body` up to four times. The CPU vectorises only straight code, whereas a loop keeps the
/// GPU's compile time down.
#[inline(always)]
fn repeat(times: u8, mut body: impl FnMut()) {
    if cfg!(target_arch = "nvptx64") {
        for _ in 0..times {
            body();
        }
    } else {
        macro_rules! unroll {
            ($($round:literal)*) => { $(if times > $round { body(); })* };
        }
        unroll!(0 1 2 3);
    }
}

#[inline(always)]
fn rare<F: Real>(x: F, q: F) -> F {
    let (zero, one) = (lit::<F>(0.0), lit::<F>(1.0));
    if !(x >= one && q <= F::INFINITY) {
        F::NAN
    } else if x == one || (q <= zero && q == floor(q)) {
        F::INFINITY
    } else if q > one {
        zero
    } else if q == one {
        one
    } else if q > zero {
        F::INFINITY
    } else if x == floor(x) {
        reflected(x, q)
    } else {
        F::NAN
    }
}

/// `ζ(x, q)` for an integer `x` and a negative `q`, in work that does not grow with `|q|`.
///
/// The terms with a positive base are `ζ(x, above)`, and those with a negative one are
/// `(-1)ˣ (ζ(x, below) - ζ(x, 1 - q))`, where `above` and `-below` are the bases next to zero.
#[inline(always)]
fn reflected<F: Real>(x: F, q: F) -> F {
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
        sum = fma(weight, positive(x, start), sum);
    }
    // Where overflow has left a NaN, the side nearer to the pole wins.
    if sum <= F::INFINITY {
        sum
    } else if sign == one || above.hi < below.hi {
        F::INFINITY
    } else {
        -F::INFINITY
    }
}
