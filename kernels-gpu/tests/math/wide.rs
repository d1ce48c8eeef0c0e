//! References for f64: plain series in double-double arithmetic, good to about 90 bits.

use std::ops::{Add, Div, Mul, Neg, Sub};

/// An unevaluated sum.
#[derive(Clone, Copy)]
pub struct Wide(pub f64, pub f64);

/// A value times a power of two, so that it keeps its precision beyond f64's normal range.
#[derive(Clone, Copy)]
pub struct Scaled(pub Wide, pub i32);

const ONE: Wide = Wide(1.0, 0.0);
pub const LN_2: Wide = Wide(std::f64::consts::LN_2, 2.3190468138462996e-17);
pub const LN_10: Wide = Wide(std::f64::consts::LN_10, -2.1707562233822494e-16);
const TWO_OVER_ROOT_PI: Wide = Wide(std::f64::consts::FRAC_2_SQRT_PI, 1.533545961316588e-17);

fn wide(x: f64) -> Wide {
    Wide(x, 0.0)
}

fn exact_sum(a: f64, b: f64) -> Wide {
    let sum = a + b;
    let b_share = sum - a;
    Wide(sum, (a - (sum - b_share)) + (b - b_share))
}

impl Add for Wide {
    type Output = Wide;
    fn add(self, other: Wide) -> Wide {
        let Wide(high, low) = exact_sum(self.0, other.0);
        exact_sum(high, low + (self.1 + other.1))
    }
}

impl Neg for Wide {
    type Output = Wide;
    fn neg(self) -> Wide {
        Wide(-self.0, -self.1)
    }
}

impl Sub for Wide {
    type Output = Wide;
    fn sub(self, other: Wide) -> Wide {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Wide;
    fn mul(self, other: Wide) -> Wide {
        let high = self.0 * other.0;
        exact_sum(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl Div for Wide {
    type Output = Wide;
    fn div(self, other: Wide) -> Wide {
        let first = self.0 / other.0;
        exact_sum(first, (self - other * wide(first)).0 / other.0)
    }
}

impl From<f64> for Scaled {
    fn from(x: f64) -> Scaled {
        Scaled(wide(x), 0)
    }
}

impl Scaled {
    fn unscaled(self) -> Wide {
        Wide(libm::scalbn(self.0.0, self.1), libm::scalbn(self.0.1, self.1))
    }

    pub fn over(self, divisor: Wide) -> Scaled {
        Scaled(self.0 / divisor, self.1)
    }
}

/// The sum of `first` and the terms that `next(term, n)` makes from it, for `n` from 1.
fn series(first: Wide, next: impl Fn(Wide, f64) -> Wide) -> Wide {
    let (mut sum, mut term, mut n) = (first, first, 0.0);
    while term.0.abs() > sum.0.abs() * 1e-28 {
        n += 1.0;
        term = next(term, n);
        sum = sum + term;
    }
    sum
}

fn exp_wide(x: Wide) -> Scaled {
    if x.0.abs() > 2000.0 {
        return x.0.exp().into();
    }
    let k = (x.0 / LN_2.0).round();
    let r = x - LN_2 * wide(k);
    Scaled(series(ONE, |term, n| term * r / wide(n)), k as i32)
}

/// `ln((1 + s) / (1 - s))`.
fn log_of_ratio(s: Wide) -> Wide {
    series(s + s, |term, n| term * s * s * wide(2.0 * n - 1.0) / wide(2.0 * n + 1.0))
}

fn log_wide(x: Wide) -> Wide {
    let k = x.0.log2().round();
    let m = Scaled(x, -k as i32).unscaled();
    LN_2 * wide(k) + log_of_ratio((m - ONE) / (m + ONE))
}

/// Evaluates a function that is nearly linear at zero, without underflow inside it.
fn linear_at_zero(x: f64, function: impl Fn(f64) -> Scaled) -> Scaled {
    if x.abs() < 1e-200 { Scaled(function(libm::scalbn(x, 400)).0, -400) } else { function(x) }
}

pub fn exp(x: f64) -> Scaled {
    exp_wide(wide(x))
}

pub fn expm1(x: f64) -> Scaled {
    linear_at_zero(x, |x| match x {
        -0.5..0.5 => Scaled(series(wide(x), |term, n| term * wide(x) / wide(n + 1.0)), 0),
        100.0.. => exp(x),
        _ => Scaled(exp(x).unscaled() - ONE, 0),
    })
}

pub fn log(x: f64) -> Scaled {
    Scaled(log_wide(wide(x)), 0)
}

pub fn log1p(x: f64) -> Scaled {
    linear_at_zero(x, |x| match x {
        -0.25..0.25 => Scaled(log_of_ratio(wide(x) / exact_sum(2.0, x)), 0),
        _ => Scaled(log_wide(exact_sum(1.0, x)), 0),
    })
}

/// For a positive `x`.
pub fn pow(x: f64, y: f64) -> Scaled {
    exp_wide(log_wide(wide(x)) * wide(y))
}

pub fn sigmoid(x: f64) -> Scaled {
    let e = exp(-x.abs());
    if x < 0.0 { e } else { 1.0.into() }.over(ONE + e.unscaled())
}

pub fn tanh(x: f64) -> Scaled {
    linear_at_zero(x, |x| {
        let e = expm1(2.0 * x.clamp(-40.0, 40.0)).unscaled();
        Scaled(e / (e + wide(2.0)), 0)
    })
}

pub fn erf(x: f64) -> Scaled {
    linear_at_zero(x, |x| {
        let x = wide(x.clamp(-7.0, 7.0));
        let sum = series(x, |term, n| term * x * x / wide(n + 0.5));
        Scaled(sum * exp_wide(-x * x).unscaled() * TWO_OVER_ROOT_PI, 0)
    })
}
