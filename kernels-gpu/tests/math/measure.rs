//! Errors in ulps, and seeded arguments.

use super::wide::{Scaled, Wide};

#[derive(Clone, Copy)]
pub struct Format {
    pub name: &'static str,
    pub precision: i32,
    /// Of the largest finite value.
    pub max_exponent: i32,
}

pub const F16: Format = Format { name: "f16", precision: 11, max_exponent: 15 };
pub const BF16: Format = Format { name: "bf16", precision: 8, max_exponent: 127 };
pub const F32: Format = Format { name: "f32", precision: 24, max_exponent: 127 };
pub const F64: Format = Format { name: "f64", precision: 53, max_exponent: 1023 };

impl Format {
    /// Of the least subnormal.
    pub fn min_exponent(self) -> i32 {
        2 - self.max_exponent - self.precision
    }

    pub fn largest(self) -> f64 {
        libm::scalbn(2.0 - libm::scalbn(1.0, 1 - self.precision), self.max_exponent)
    }

    /// The exponent of the last place of a value whose own exponent is given.
    fn ulp_exponent(self, exponent: i32) -> i32 {
        exponent.saturating_sub(self.precision - 1).max(self.min_exponent())
    }

    pub fn round(self, x: f64) -> f64 {
        let ulp = self.ulp_exponent(libm::ilogb(x));
        let rounded = libm::scalbn(libm::scalbn(x, -ulp).round_ties_even(), ulp);
        if rounded.abs() > self.largest() { x * f64::INFINITY } else { rounded }
    }

    pub fn every_value(self) -> impl Iterator<Item = f64> {
        let next = move |&x: &f64| {
            x.is_finite()
                .then(|| self.round(x + libm::scalbn(1.0, self.ulp_exponent(libm::ilogb(x)))))
        };
        std::iter::successors(Some(0.0), next).flat_map(|x| [x, -x]).chain([f64::NAN])
    }

    /// Infinite for a wrong sign or a wrong NaN. An infinity counts as the value after the largest.
    pub fn ulps(self, got: f64, Scaled(Wide(high, low), scale): Scaled) -> f64 {
        let exact_or_wrong = |is_right| if is_right { 0.0 } else { f64::INFINITY };
        if got.is_nan() || high.is_nan() {
            return exact_or_wrong(got.is_nan() && high.is_nan());
        }
        if got.is_sign_negative() != high.is_sign_negative() {
            return f64::INFINITY;
        }
        if high == 0.0 {
            return exact_or_wrong(got == 0.0);
        }
        let below = if low * high.signum() < 0.0 { high.abs().next_down() } else { high.abs() };
        let exponent = libm::ilogb(below).saturating_add(scale);
        if exponent > self.max_exponent {
            return exact_or_wrong(got.is_infinite());
        }
        let ulp = self.ulp_exponent(exponent);
        let got = if got.is_infinite() {
            libm::scalbn(got.signum(), self.max_exponent + 1 - ulp)
        } else {
            libm::scalbn(got, -ulp)
        };
        (got - libm::scalbn(high, scale - ulp) - libm::scalbn(low, scale - ulp)).abs()
    }

    /// Asserts that every `(arguments, result, truth)` is under `bound`, and prints the worst.
    pub fn check<A: std::fmt::Debug>(
        self,
        function: &str,
        bound: f64,
        cases: impl Iterator<Item = (A, f64, Scaled)>,
    ) {
        let (error, arguments, got) = cases
            .map(|(arguments, got, truth)| (self.ulps(self.round(got), truth), arguments, got))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are cases");
        let report = format!("{function} {}: {error:.3} ulp at {arguments:?}: {got:?}", self.name);
        assert!(error < bound, "{report}");
        println!("{report}");
    }
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        // One rounding, so that the last bits of the result are random too.
        ((z ^ z >> 31) as f64 / u64::MAX as f64).mul_add(high - low, low)
    }

    pub fn sign(&mut self) -> f64 {
        self.between(-1.0, 1.0).signum()
    }

    /// Positive, and equally likely in each binade from `2^low` up to `2^(high + 1)`.
    pub fn magnitude(&mut self, low: i32, high: i32) -> f64 {
        let exponent = self.between(low.into(), (high + 1).into()).floor();
        libm::scalbn(self.between(1.0, 2.0), exponent as i32)
    }
}
