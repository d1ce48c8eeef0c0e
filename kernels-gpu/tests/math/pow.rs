use stridewise_kernels::math::*;

use crate::measure::{BF16, F16, F32, F64, Format, Random};
use crate::whole;
use crate::wide::{self, Scaled};

const FORMATS: [Format; 4] = [F16, BF16, F32, F64];

/// The format of the arguments: a half's may be scalars, which are held in f32.
fn arguments_of(format: Format) -> Format {
    if format.precision == 53 { F64 } else { F32 }
}

fn pow(format: Format, x: f64, y: f64) -> f64 {
    match format.precision {
        53 => whole!(pow_f64, pow_f64_rare, x, y)(x, y),
        24 => whole!(pow_f32, pow_f32_rare, x, y)(x as f32, y as f32).into(),
        _ => whole!(pow_half, pow_half_rare, x, y)(x as f32, y as f32).into(),
    }
}

fn truth(format: Format, x: f64, y: f64) -> Scaled {
    let rough = x.powf(y);
    if format.precision < 53 || !x.is_finite() || !y.is_finite() || !rough.is_finite() {
        return rough.into();
    }
    if x == 0.0 || rough == 0.0 {
        return rough.into();
    }
    let Scaled(magnitude, scale) = wide::pow(x.abs(), y);
    Scaled(if rough < 0.0 { -magnitude } else { magnitude }, scale)
}

fn check(format: Format, pairs: impl Iterator<Item = (f64, f64)>) {
    let source = arguments_of(format);
    let pairs = pairs.map(|(x, y)| (source.round(x), source.round(y)));
    format.check("pow", 1.0, pairs.map(|(x, y)| ((x, y), pow(format, x, y), truth(format, x, y))));
}

/// Large exponents magnify the logarithm's error, so results are spread over the whole range.
fn check_random(format: Format, rounds: usize) {
    let mut random = Random(2);
    let source = arguments_of(format);
    let (least, greatest) = (f64::from(format.min_exponent()), f64::from(format.max_exponent));
    let pairs = (0..rounds * 20).map(|i| {
        let x = source.round(match i % 4 {
            0 => random.magnitude(source.min_exponent(), source.max_exponent),
            1 => 1.0 + random.sign() * random.magnitude(-source.precision, -2),
            2 => random.between(0.95, 1.05),
            _ => random.magnitude(-1, 0),
        });
        let log2_result = match i % 5 {
            0 => random.between(greatest - 3.0, greatest + 2.0),
            1 => random.between(least - 2.0, least + f64::from(format.precision) + 3.0),
            2 => random.sign() * random.magnitude(-format.precision, 2),
            _ => random.between(least, greatest),
        };
        let y = log2_result / x.log2();
        if i % 7 == 0 { (-x, y.round()) } else { (x, y) }
    });
    check(format, pairs);
}

#[test]
fn random_powers_are_under_one_ulp() {
    for format in FORMATS {
        check_random(format, if format.precision == 53 { 10_000 } else { 50_000 });
    }
}

#[test]
#[ignore = "takes about a minute"]
fn many_random_powers_are_under_one_ulp() {
    for format in FORMATS {
        check_random(format, if format.precision == 53 { 500_000 } else { 3_000_000 });
    }
}

#[test]
fn every_pair_of_edge_values_follows_c() {
    for format in FORMATS {
        let source = arguments_of(format);
        let two_to = |exponent| libm::scalbn(1.0, exponent);
        let all_even = two_to(source.precision);
        let mut edges = vec![0.0, 0.5, 1.0, 1.5, 2.0, 3.0, f64::INFINITY, f64::NAN];
        edges.extend([127.0, 128.0, 149.0, 150.0, 1023.0, 1024.0, 1074.0, 1075.0]);
        edges.extend([all_even / 2.0 - 0.5, all_even / 2.0 + 1.0, all_even - 1.0, all_even + 2.0]);
        edges.extend([1.0 - 1.0 / all_even, 1.0 + 2.0 / all_even, source.largest()]);
        edges.extend([source.min_exponent(), 1 - source.max_exponent].map(two_to));
        edges.push(two_to(source.max_exponent + 1 - source.precision));
        let edges: Vec<f64> = edges.iter().flat_map(|&x| [x, -x]).collect();
        check(format, edges.iter().flat_map(|&x| edges.iter().map(move |&y| (x, y))));
    }
}

#[test]
fn exact_powers_are_exact() {
    for format in FORMATS {
        for (base, n) in (1..200u128).flat_map(|base| (1..34).map(move |n| (base, n))) {
            let Some(power) = base.checked_pow(n).filter(|p| p >> format.precision == 0) else {
                continue;
            };
            let (base, n, power) = (base as f64, n as i32, power as f64);
            // The second shift takes the result as far into the subnormals as it stays exact.
            for shift in [0, format.min_exponent() / n] {
                let (x, expected) = (libm::scalbn(base, shift), libm::scalbn(power, shift * n));
                assert_eq!(format.round(pow(format, x, n.into())), expected, "{x:e}^{n}");
            }
            if n.count_ones() == 1 {
                assert_eq!(format.round(pow(format, power, 1.0 / f64::from(n))), base);
            }
        }
    }
}

#[test]
fn zero_and_negative_bases_are_not_rare() {
    for (x, y) in [(0.0, 1.7), (-0.0, 1.7), (0.0, -2.0), (-1.5, 2.0), (-1.5, 3.0), (-1.5, -1.0)] {
        assert!(!pow_half(x, y).1 && !pow_f32(x, y).1 && !pow_f64(x.into(), y.into()).1);
    }
}
