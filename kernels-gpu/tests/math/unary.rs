use std::f64::consts::{FRAC_PI_2, LN_2};

use stridewise_kernels::math::*;

use crate::measure::{BF16, F16, F32, F64, Format, Random};
use crate::whole;
use crate::wide::{self, Scaled};

struct Function {
    name: &'static str,
    half: fn(f32) -> f32,
    single: fn(f32) -> f32,
    double: fn(f64) -> f64,
    /// Good to about an ulp of f64, and right on special values.
    reference: fn(f64) -> f64,
    /// For f64, where `reference` is too coarse to measure with.
    precise: Option<fn(f64) -> Scaled>,
}

macro_rules! function {
    ($name:literal, $half:expr, $single:expr, $double:expr, $reference:expr, $precise:expr) => {
        Function {
            name: $name,
            half: $half,
            single: $single,
            double: $double,
            reference: $reference,
            precise: $precise,
        }
    };
}

#[rustfmt::skip]
const FUNCTIONS: [Function; 11] = [
    function!("exp", exp_half, exp_f32, exp_f64, f64::exp, Some(wide::exp)),
    function!("expm1", expm1_half, expm1_f32, expm1_f64, f64::exp_m1, Some(wide::expm1)),
    function!("log", log_half, log_f32, log_f64, f64::ln, Some(wide::log)),
    function!("log1p", log1p_half, log1p_f32, log1p_f64, f64::ln_1p, Some(wide::log1p)),
    function!("log2", log2_half, log2_f32, log2_f64, f64::log2,
        Some(|x| wide::log(x).over(wide::LN_2))),
    function!("log10", log10_half, log10_f32, log10_f64, f64::log10,
        Some(|x| wide::log(x).over(wide::LN_10))),
    function!("tanh", tanh_half, tanh_f32, tanh_f64, f64::tanh, Some(wide::tanh)),
    function!("sigmoid", sigmoid_half, sigmoid_f32, sigmoid_f64, |x| 1.0 / (1.0 + (-x).exp()),
        Some(wide::sigmoid)),
    function!("erf", erf_half, erf_f32, erf_f64, libm::erf, Some(wide::erf)),
    function!("sin", whole!(sin_half, sin_half_rare, x), whole!(sin_f32, sin_f32_rare, x),
        whole!(sin_f64, sin_f64_rare, x), f64::sin, None),
    function!("cos", whole!(cos_half, cos_half_rare, x), whole!(cos_f32, cos_f32_rare, x),
        whole!(cos_f64, cos_f64_rare, x), f64::cos, None),
];

impl Function {
    fn check_narrow(&self, format: Format, arguments: impl Iterator<Item = f32>) {
        let function = if format.precision < 24 { self.half } else { self.single };
        let case = |x: f32| (x, function(x).into(), (self.reference)(x.into()).into());
        format.check(self.name, 1.0, arguments.map(case));
    }
}

fn hard_arguments(format: Format, rounds: usize) -> Vec<f64> {
    let (least, greatest) = (format.min_exponent(), format.max_exponent);
    let mut arguments = vec![0.0, 1.0, format.largest(), f64::INFINITY, f64::NAN];
    arguments.extend((least..=greatest).map(|exponent| libm::scalbn(1.0, exponent)));
    let mut random = Random(1);
    for _ in 0..rounds {
        let near_one = 1.0 + random.sign() * random.magnitude(-format.precision, -2);
        arguments.extend([
            random.magnitude(least, greatest),
            random.magnitude(-format.precision - 4, format.precision + 4),
            random.magnitude(-3, 2),
            random.between(0.0, f64::from(2 - least) * LN_2),
            near_one,
            // Where exp overflows and underflows, and where its reduction changes step.
            near_one * f64::from(greatest + 1) * LN_2,
            near_one * f64::from(1 - least) * LN_2,
            near_one * random.between(1.0, 12.0).round() * LN_2 / 4.0,
            // Where reducing an angle cancels most.
            random.magnitude(0, format.precision).round() * FRAC_PI_2,
        ]);
    }
    arguments.into_iter().map(|x| format.round(x)).flat_map(|x| [x, -x]).collect()
}

#[test]
fn every_half_value_is_within_one_ulp() {
    for (format, numbers) in [(F16, 2 * 0x7c01), (BF16, 2 * 0x7f81)] {
        let values: Vec<f32> = format.every_value().map(|x| x as f32).collect();
        assert_eq!(values.len(), numbers + 1);
        for function in FUNCTIONS {
            function.check_narrow(format, values.iter().copied());
        }
    }
}

#[test]
fn f32_is_within_one_ulp() {
    let arguments = hard_arguments(F32, 20_000);
    for function in FUNCTIONS {
        function.check_narrow(F32, arguments.iter().map(|&x| x as f32));
    }
}

#[test]
fn f64_is_within_two_ulps() {
    let arguments = hard_arguments(F64, 3_000);
    for Function { name, double, reference, precise, .. } in FUNCTIONS {
        let truth = |x: f64| match precise {
            Some(precise) if x != 0.0 && x.is_finite() && reference(x).is_finite() => precise(x),
            _ => reference(x).into(),
        };
        // A reference in f64 may itself be an ulp off, so only its neighbours are allowed.
        let bound = if precise.is_some() { 2.0 } else { 1.0f64.next_up() };
        F64.check(name, bound, arguments.iter().map(|&x| (x, double(x), truth(x))));
    }
}

#[test]
fn the_f64_nearest_to_a_quadrant_keeps_its_precision() {
    let x = libm::scalbn(6_381_956_970_095_103.0, 797);
    assert_eq!(cos_f64_rare(x), -4.687_165_924_254_628e-19);
}

#[test]
fn whole_logarithms_are_exact() {
    for n in -1074..=1023 {
        assert_eq!(log2_f64(libm::scalbn(1.0, n)), f64::from(n));
    }
    for n in -149..=127 {
        assert_eq!(log2_f32(libm::scalbnf(1.0, n)), n as f32);
        assert_eq!(log2_half(libm::scalbnf(1.0, n)), n as f32);
    }
    for n in 0..=22 {
        assert_eq!(log10_f64(10u128.pow(n) as f64), f64::from(n));
        assert_eq!(log10_f32(10u128.pow(n) as f32), n as f32);
    }
}

#[test]
fn bounded_functions_reach_their_limits_and_never_pass_them() {
    let bounded = ["tanh", "sigmoid", "erf", "sin", "cos"];
    for format in [F16, BF16, F32, F64] {
        let arguments = hard_arguments(format, 3_000);
        for function in FUNCTIONS.iter().filter(|function| bounded.contains(&function.name)) {
            for &x in arguments.iter().filter(|x| x.is_finite()) {
                let got = format.round(match format.precision {
                    53 => (function.double)(x),
                    24 => (function.single)(x as f32).into(),
                    _ => (function.half)(x as f32).into(),
                });
                let is_saturated = x > 40.0 && !["sin", "cos"].contains(&function.name);
                let is_right = if is_saturated { got == 1.0 } else { got.abs() <= 1.0 };
                assert!(is_right, "{} {} of {x:e} is {got}", function.name, format.name);
            }
        }
    }
}
