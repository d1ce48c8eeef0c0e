//! The derivative of the Hurwitz zeta function by `x`, `-Σ ln(q + k) (q + k)⁻ˣ` over `k ≥ 0`.
//!
//! It is the derivative of zeta's own formula, with one more term taken singly. That formula's
//! error is relative to the first term that it covers, and here the very first can vanish.

use core::f32::consts::LN_2;

use super::coefficients::Coefficients;
use super::pair::Pair;
use super::zeta::{corrections, is_common, repeat, scale};
use crate::math::exp::saturation;
use crate::math::real::{lit, two_to};
use crate::primitives::fma;

/// The derivative, and whether it is void because the arguments are at an edge.
#[inline(always)]
pub fn zeta_by_x<F: Coefficients>(x: F, q: F) -> (F, bool) {
    // At q = 1 the first term is zero, and so cannot set the scale of the others.
    let start = if q == lit(1.0) { lit(2.0) } else { q };
    (-log_weighted_sum(x, start), !is_common(x, q))
}

#[inline(always)]
pub fn zeta_by_x_edge<F: Coefficients>(x: F, q: F) -> F {
    let one = lit::<F>(1.0);
    if !(x >= one && q >= lit(0.0)) {
        lit(f32::NAN)
    } else if x == one {
        lit(f32::NEG_INFINITY)
    } else if q < one {
        lit(f32::INFINITY)
    } else {
        lit(-0.0)
    }
}

/// `Σ ln(q + k) (q + k)⁻ˣ` for finite `x > 1` and finite `q > 0`, except `q = 1`.
#[inline(always)]
fn log_weighted_sum<F: Coefficients>(x: F, q: F) -> F {
    let one = lit::<F>(1.0);
    let mut log = Pair::exact(q).ln();
    let first_log = log.times(-x);
    let first = first_log.exp();
    // Sums are in units of 2^unit, which leaves room for the factor w / (x - 1)² of the tail.
    let headroom = 2 * F::PRECISION;
    let unit = first.k.wrapping_add(headroom);
    // Not even 1 / (x - 1)² makes a power below this count.
    let least_log = first_log.hi - lit(LN_2 * (headroom + F::PRECISION + 3) as f32);

    let mut sum = Pair::exact(lit(0.0));
    let mut power = first.significand() * two_to(-headroom);
    let mut w = Pair::exact(q);
    let mut counts = true;
    let mut k = lit::<F>(0.0);
    repeat(
        F::ZETA_TERMS + 1,
        #[inline(always)]
        || {
            sum = sum.plus(log.times(power));
            k = k + one;
            w = Pair::sum(q, k);
            log = w.ln();
            let power_log = log.times(-x);
            let next = power_log.exp();
            let scaled = next.significand() * two_to(next.k.wrapping_sub(unit));
            counts = power_log.hi > least_log;
            power = if counts { scaled } else { lit(0.0) };
        },
    );

    // The rest is w⁻ˣ (w (ln w + 1 / (x - 1)) / (x - 1) + C ln w - C'), for the corrections C.
    let inverse = Pair::exact(one).over(Pair::ordered_sum(x, -one));
    let integral = w.times(power).times_pair(inverse).times_pair(log.plus(inverse));
    let (value, slope) = corrections(x, w.hi);
    let corrections = if counts { power * fma(value, log.hi, -slope) } else { lit(0.0) };
    let total = sum.plus(Pair::exact(corrections)).plus(integral).value();

    // The tail can lift a first term from as far below the range as the range is deep.
    let limit = saturation::<F>() * lit(2.0);
    let scaled = scale(total, unit.wrapping_sub(F::ROUNDER.low_word()));
    let result = if first_log.hi < limit { scaled } else { lit(f32::NEG_INFINITY) };
    if first_log.hi > -limit { result } else { lit(0.0) }
}
