//! More references for f64 in double-double arithmetic, on top of those in `wide`.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2};

use libm::{frexp, ilogb, scalbn};

use super::wide::{self, LN_2, Scaled, Wide};

const ONE: Wide = Wide(1.0, 0.0);
const HALF_PI: Wide = Wide(FRAC_PI_2, 6.123233995736766e-17);
const TWO_OVER_ROOT_PI: Wide = Wide(FRAC_2_SQRT_PI, 1.533545961316588e-17);
/// mpmath's `floor(2 / pi * 2**1216)`, from its top word down.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9836e4e441529,
    0xfc2757d1f534ddc0,
    0xdb6295993c439041,
    0xfe5163abdebbc561,
    0xb7246e3a424dd2e0,
    0x06492eea09d1921c,
    0xfe1deb1cb129a73e,
    0xe88235f52ebb4484,
    0xe99c7026b45f7e41,
    0x3991d639835339f4,
    0x9c845f8bbdf9283b,
    0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f,
    0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d,
    0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea,
    0x6bfb5fb11f8d5d08,
    0x56033046fc7b6bab,
];

pub fn of(x: f64) -> Wide {
    Wide(x, 0.0)
}

pub fn unscaled(Scaled(Wide(high, low), exponent): Scaled) -> Wide {
    Wide(scalbn(high, exponent), scalbn(low, exponent))
}

pub fn sqrt(x: Wide) -> Wide {
    let root = of(x.0.sqrt());
    if x.0 == 0.0 { x } else { root + (x - root * root) / (root + root) }
}

pub fn exp(x: Wide) -> Scaled {
    let Scaled(power, exponent) = wide::exp(x.0);
    Scaled(power * Wide(1.0, x.1), exponent)
}

fn log(x: Wide) -> Wide {
    wide::log(x.0).0 + of(x.1) / x
}

pub fn times(x: f64, Scaled(factor, scale): Scaled) -> Scaled {
    let (significand, exponent) = frexp(x);
    Scaled(of(significand) * factor, scale + exponent)
}

/// Extends a function of positive numbers that is odd, and has slope 1 at zero.
pub fn odd(x: f64, function: impl Fn(f64) -> Wide) -> Scaled {
    if x.abs() < 1e-10 { x.into() } else { Scaled(of(x.signum()) * function(x.abs()), 0) }
}

pub fn rsqrt(x: f64) -> Scaled {
    let half = ilogb(x) / 2;
    Scaled(ONE / sqrt(of(scalbn(x, -2 * half))), -half)
}

/// Both numbers over a power of two that brings the larger near 1, and its exponent.
fn normalised(x: f64, y: f64) -> (Wide, Wide, i32) {
    let exponent = ilogb(x).max(ilogb(y));
    (of(scalbn(x, -exponent)), of(scalbn(y, -exponent)), exponent)
}

pub fn hypot(x: f64, y: f64) -> Scaled {
    let (x, y, exponent) = normalised(x, y);
    Scaled(sqrt(x * x + y * y), exponent)
}

pub fn logaddexp(x: f64, y: f64) -> Scaled {
    let (large, small) = (x.max(y), x.min(y));
    if small - large < -900.0 {
        return (large + 0.0).into();
    }
    let ratio = exp(of(small) - of(large));
    if ratio.1 < -900 && large.abs() < 1e-200 {
        return Scaled(of(scalbn(large, 400)) + unscaled(Scaled(ratio.0, ratio.1 + 400)), -400);
    }
    let ratio = unscaled(ratio);
    Scaled(of(large) + unscaled(wide::log1p(ratio.0)) + of(ratio.1) / (ONE + ratio), 0)
}

/// For `x >= 0`.
pub fn sin_cos(x: f64) -> (Wide, Wide) {
    let (quadrant, r) = if x < 0.5 { (0, of(x)) } else { reduce(x) };
    let (mut sin, mut cos, mut term) = (of(0.0), of(0.0), ONE);
    for n in (0..30).step_by(2).map(f64::from) {
        cos = cos + term;
        term = term * r / of(n + 1.0);
        sin = sin + term;
        term = -term * r / of(n + 2.0);
    }
    [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][quadrant]
}

/// The nearest quadrant and the angle from it, in fixed point that wraps at a whole turn.
fn reduce(x: f64) -> (usize, Wide) {
    let (significand, exponent) = frexp(x);
    let mut turns = 0u128;
    for (digit, place) in TWO_OVER_PI.into_iter().zip(1..) {
        let product = scalbn(significand, 53) as u128 * u128::from(digit);
        turns = turns.wrapping_add(match exponent - 53 - 64 * place + 126 {
            shift @ 0.. => product.unbounded_shl(shift as u32),
            shift => product.unbounded_shr(-shift as u32),
        });
    }
    let fraction = (turns << 2) as i128;
    let (high, low) = (fraction as f64, (fraction - fraction as f64 as i128) as f64);
    let quadrant = turns.wrapping_add(1 << 125) >> 126;
    (quadrant as usize, unscaled(Scaled(Wide(high, low), -128)) * HALF_PI)
}

/// One Newton step from `std`'s answer, for `y >= 0`.
fn angle(y: Wide, x: Wide) -> Wide {
    let guess = y.0.atan2(x.0);
    let (sin, cos) = sin_cos(guess);
    of(guess) + (y * cos - x * sin) / (x * cos + y * sin)
}

pub fn atan2(y: f64, x: f64) -> Scaled {
    if x > 0.0 && (y / x).abs() < 1e-20 {
        let (significand, exponent) = frexp(x);
        return times(y, Scaled(ONE / of(significand), -exponent));
    }
    let (height, x, _) = normalised(y.abs(), x);
    Scaled(of(y.signum()) * angle(height, x), 0)
}

pub fn asin(x: f64) -> Wide {
    angle(of(x), sqrt(ONE - of(x) * of(x)))
}

pub fn acos(x: f64) -> Wide {
    angle(sqrt(ONE - of(x) * of(x)), of(x))
}

pub fn cosh(x: f64) -> Scaled {
    let Scaled(power, exponent) = wide::exp(x.abs());
    Scaled(power * (ONE + unscaled(wide::exp(-2.0 * x.abs()))), exponent - 1)
}

pub fn sinh(x: f64) -> Scaled {
    let (Scaled(tanh, small), Scaled(cosh, large)) = (wide::tanh(x), cosh(x));
    Scaled(tanh * cosh, small + large)
}

/// `ln(x + sqrt(x^2 + offset))`, which is asinh or acosh.
pub fn log_with_root(x: f64, offset: f64) -> Wide {
    if x > 1e20 { log(of(x)) + LN_2 } else { log(of(x) + sqrt(of(x) * of(x) + of(offset))) }
}

pub fn atanh(x: f64) -> Wide {
    of(0.5) * log((ONE + of(x)) / (ONE - of(x)))
}

pub fn erfc(x: f64) -> Scaled {
    if x < 3.0 {
        return Scaled(ONE - unscaled(wide::erf(x)), 0);
    }
    // Laplace's continued fraction.
    let x = of(x.min(30.0));
    let fraction = (1..100).rev().fold(x, |rest, n| x + of(f64::from(n) / 2.0) / rest);
    exp(-x * x).over((fraction + fraction) / TWO_OVER_ROOT_PI)
}

pub fn gelu(x: f64) -> Scaled {
    // Below this, the result is far under the least f64.
    let x = x.max(-41.0);
    let Wide(z, z_low) = of(-x.min(41.0)) / sqrt(of(2.0));
    let (Scaled(tail, scale), Scaled(density, density_scale)) = (erfc(z), wide::exp(-z * z));
    let slope = unscaled(Scaled(density * TWO_OVER_ROOT_PI, density_scale - scale));
    times(x, Scaled(tail - slope * of(z_low), scale - 1))
}

pub fn gelu_tanh(x: f64) -> Scaled {
    let x = x.max(-25.0);
    let a = of(x.abs().min(25.0));
    let e = exp(of(-2.0) * (a + a * a * a * of(44_715.0) / of(1e6)) / sqrt(HALF_PI));
    times(x, if x < 0.0 { e } else { 1.0.into() }.over(ONE + unscaled(e)))
}

/// Bisection in f64, and then one Newton step.
pub fn erfinv(x: f64) -> Scaled {
    let a = x.abs();
    if a < 1e-12 {
        return times(x, Scaled(ONE / TWO_OVER_ROOT_PI, 0));
    }
    let is_below = |y| if a < 0.5 { libm::erf(y) < a } else { libm::erfc(y) > 1.0 - a };
    let steps = (0..55).map(|bit| scalbn(4.0, -bit));
    let y = steps.fold(0.0, |y, step| if is_below(y + step) { y + step } else { y });
    let excess =
        if a < 0.5 { unscaled(wide::erf(y)) - of(a) } else { of(1.0 - a) - unscaled(erfc(y)) };
    Scaled(of(x.signum()) * (of(y) - excess * of((y * y).exp()) / TWO_OVER_ROOT_PI), 0)
}

pub fn digamma(x: f64) -> Scaled {
    if x.abs() < 1e-100 {
        let (significand, exponent) = frexp(x);
        return Scaled(-ONE / of(significand), -exponent);
    } else if x > 0.0 {
        return Scaled(positive_digamma(of(x)), 0);
    }
    // The difference between digamma at `x` and at `1 - x` has period 1.
    let fraction = of(x) - of(x.floor());
    let difference = positive_digamma(fraction) - positive_digamma(ONE - fraction);
    Scaled(positive_digamma(ONE - of(x)) + difference, 0)
}

/// The recurrence up to 50, and then the asymptotic series.
fn positive_digamma(mut x: Wide) -> Wide {
    /// `B(2 n) / (2 n)` as fractions, where `B` are the Bernoulli numbers.
    const SERIES: [(i32, i32); 10] = [
        (1, 12),
        (-1, 120),
        (1, 252),
        (-1, 240),
        (1, 132),
        (-691, 32_760),
        (1, 12),
        (-3617, 8160),
        (43_867, 14_364),
        (-174_611, 6600),
    ];
    let mut sum = of(0.0);
    while x.0 < 50.0 {
        (sum, x) = (sum - ONE / x, x + ONE);
    }
    let inverse = if x.0 > 1e100 { of(0.0) } else { ONE / x };
    let terms = SERIES.iter().rev().map(|&(top, bottom)| of(top.into()) / of(bottom.into()));
    let series = terms.fold(of(0.0), |rest, term| (rest + term) * inverse * inverse);
    sum + log(x) - of(0.5) * inverse - series
}
