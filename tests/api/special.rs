//! Zeta, the incomplete gamma functions and lgamma. `--nocapture` prints the worst errors.

use std::f64::consts::PI;

use fastrand::Rng;
use stridewise::{DType, Device, Op, Tensor};

use crate::operations::allowance::{Allowance, allowance};
use crate::support::Outcome;

on_every_device!(
    every_special_function_matches_stored_values,
    f32_agrees_with_f64,
    half_types_are_within_one_ulp,
    zeta_steps_by_its_first_term,
    igamma_tails_are_probabilities_that_sum_to_one,
    igammac_of_an_integer_is_a_poisson_sum,
    zeta_edges,
    igamma_edges,
    lgamma_edges,
    known_hard_inputs,
    work_is_bounded,
);

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

#[derive(Clone, Copy)]
struct Format {
    dtype: DType,
    precision: i32,
    max_exponent: i32,
}

const F16: Format = Format { dtype: DType::F16, precision: 11, max_exponent: 15 };
const BF16: Format = Format { dtype: DType::BF16, precision: 8, max_exponent: 127 };
const F32: Format = Format { dtype: DType::F32, precision: 24, max_exponent: 127 };
const F64: Format = Format { dtype: DType::F64, precision: 53, max_exponent: 1023 };

impl Format {
    fn epsilon(self) -> f64 {
        2f64.powi(1 - self.precision)
    }

    fn min_normal(self) -> f64 {
        2f64.powi(1 - self.max_exponent)
    }

    fn min(self) -> f64 {
        self.min_normal() * self.epsilon()
    }

    fn max(self) -> f64 {
        2f64.powi(self.max_exponent) * (2.0 - self.epsilon())
    }

    fn ulp(self, value: f64) -> f64 {
        let binade = f64::from_bits(value.to_bits() & INF.to_bits());
        binade.clamp(self.min_normal(), 2f64.powi(self.max_exponent)) * self.epsilon()
    }

    fn round(self, value: f64) -> f64 {
        let rounded = (value / self.ulp(value)).round_ties_even() * self.ulp(value);
        if rounded.abs() > self.max() { rounded * INF } else { rounded }
    }

    /// The error in ulps, where the exact value is `offset` ulps above `expected`.
    fn ulps(self, actual: f64, expected: f64, offset: f64) -> f64 {
        let is_same = actual == self.round(expected) || (actual.is_nan() && expected.is_nan());
        if is_same && !actual.is_finite() {
            return 0.0;
        }
        ((actual - expected) / self.ulp(expected) - offset).abs()
    }

    /// The relative error, or below the normal range the error relative to its end.
    fn relative(self, actual: f64, expected: f64, offset: f64) -> f64 {
        let scale = self.ulp(expected) / expected.max(self.min_normal());
        self.ulps(actual, expected, offset) * scale
    }

    fn igamma_bound(self) -> f64 {
        if self.dtype == DType::F32 { 1e-5 } else { 1e-12 }
    }

    /// Applies `op` in this format to each row of arguments.
    fn run<const N: usize>(self, op: Op, rows: &[[f64; N]], device: &Device) -> Vec<f64> {
        let table = Tensor::from_slice(rows.as_flattened(), [rows.len(), N], device).unwrap();
        let table = table.cast(self.dtype).eval().unwrap();
        let result = op.apply((0..N).map(|column| table.index(1, column).unwrap())).eval().unwrap();
        assert_eq!(result.dtype(), self.dtype);
        result.cast(DType::F64).eval().unwrap().to_vec().unwrap()
    }

    /// The stored arguments, each with the value and the offset of its result number `which`.
    fn stored<const N: usize>(self, name: &str, which: usize) -> (Vec<[f64; N]>, Vec<[f64; 2]>) {
        let path = format!("tests/data/{name}_{}.txt", self.dtype);
        let text = std::fs::read_to_string(path).unwrap();
        let rows = text.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let row: Vec<f64> = line.split(' ').map(|n| self.round(n.parse().unwrap())).collect();
            (std::array::from_fn(|i| row[i]), [row[N + 2 * which], row[N + 2 * which + 1]])
        });
        rows.unzip()
    }
}

/// Prints the worst of `errors`, and fails if it is NaN or over `bound`.
fn assert_within<const N: usize>(
    label: &str,
    bound: f64,
    errors: impl IntoIterator<Item = (f64, [f64; N])>,
) {
    let errors = errors.into_iter().map(|(error, arguments)| (error.abs(), arguments));
    let (worst, arguments) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("no cases");
    println!("{label}: {worst:.2e} at {arguments:?}");
    assert!(worst <= bound, "{label}: {worst:e} at {arguments:?} is over {bound:e}");
}

/// Uniform in the logarithm.
fn spread(rng: &mut Rng, low: f64, high: f64) -> f64 {
    (low.ln() + rng.f64() * (high.ln() - low.ln())).exp()
}

fn zeta_arguments(format: Format, count: usize) -> Vec<[f64; 2]> {
    let rng = &mut Rng::with_seed(1);
    let draw = |i| {
        let x = 1.0 + spread(rng, format.epsilon(), [3.0, 300.0, format.max()][i % 3]);
        let q = match i % 4 {
            0 => spread(rng, format.min(), format.max()),
            1 => spread(rng, format.min(), format.max()).powf(1.0 / x),
            2 => spread(rng, 1e-3, 1e4),
            _ => spread(rng, 0.5, 5.0),
        };
        [x, q].map(|value| format.round(value))
    };
    (0..count).map(draw).collect()
}

fn igamma_arguments(format: Format, count: usize) -> Vec<[f64; 2]> {
    let rng = &mut Rng::with_seed(2);
    let (min, max) = (format.min(), format.max());
    let draw = |i| {
        let (low, high) = [(min, max), (1e-4, 2.0), (0.5, 300.0), (10.0, max.min(1e16))][i % 4];
        let a = spread(rng, low, high);
        let x = match i % 5 {
            0 => spread(rng, min, max),
            1 => spread(rng, 1e-3, 1e3),
            2 => spread(rng, 1.0, 1.5),
            3 => a * spread(rng, 0.2, 3.0),
            _ => a * spread(rng, 1e-7, 1e7).powf((a + 1.0).powf(-0.5)),
        };
        [a, x.clamp(min, max)].map(|value| format.round(value))
    };
    (0..count).map(draw).collect()
}

/// [`Format::ulps`] or [`Format::relative`].
type Measure = fn(Format, f64, f64, f64) -> f64;

/// Compares a narrow format with f64, which the stored values vouch for.
fn assert_near_f64<const N: usize>(
    op: Op,
    format: Format,
    rows: &[[f64; N]],
    (measure, bound): (Measure, f64),
    device: &Device,
) {
    let (actual, expected) = (format.run(op, rows, device), F64.run(op, rows, device));
    let errors = (0..rows.len()).map(|i| (measure(format, actual[i], expected[i], 0.0), rows[i]));
    assert_within(&format!("{op} {} against f64", format.dtype), bound, errors);
}

/// Checks rows of arguments and a result. Zeros, ones, infinities and NaN must be exact.
fn assert_cases<const N: usize>(
    op: Op,
    format: Format,
    cases: &[([f64; N], f64)],
    device: &Device,
) {
    let rows: Vec<_> = cases.iter().map(|case| case.0).collect();
    for (&(arguments, expected), actual) in cases.iter().zip(format.run(op, &rows, device)) {
        let is_right = if expected == 0.0 || expected == 1.0 {
            actual.to_bits() == expected.to_bits()
        } else {
            format.ulps(actual, expected, 0.0) <= 4.0
        };
        assert!(is_right, "{op}{arguments:?} in {} is {actual:e}, not {expected:e}", format.dtype);
    }
}

fn every_special_function_matches_stored_values(device: &Device) -> Outcome {
    let mut special = Op::ALL.iter().filter(|&&op| allowance(op) == Allowance::Special);
    special.try_for_each(|&op| match op {
        Op::Zeta => zeta_matches_stored_values(device),
        Op::Igamma => igamma_matches_stored_values(op, 0, device),
        Op::Igammac => igamma_matches_stored_values(op, 1, device),
        Op::Lgamma => lgamma_matches_stored_values(device),
        _ => Err(format!("{op} has no stored values").into()),
    })
}

fn zeta_matches_stored_values(device: &Device) -> Outcome {
    for (name, format) in ["zeta", "zeta_negative"].into_iter().flat_map(|n| [(n, F32), (n, F64)]) {
        let (rows, exact) = format.stored::<2>(name, 0);
        let actual = format.run(Op::Zeta, &rows, device);
        let error = |i: usize| (format.ulps(actual[i], exact[i][0], exact[i][1]), rows[i]);
        assert_within(&format!("{name} {}", format.dtype), 4.0, (0..rows.len()).map(error));
    }
    Ok(())
}

fn igamma_matches_stored_values(op: Op, which: usize, device: &Device) -> Outcome {
    for format in [F32, F64] {
        let (rows, exact) = format.stored::<2>("igamma", which);
        let actual = format.run(op, &rows, device);
        let error = |i: usize| (format.relative(actual[i], exact[i][0], exact[i][1]), rows[i]);
        let errors = (0..rows.len()).map(error);
        assert_within(&format!("{op} {}", format.dtype), format.igamma_bound(), errors);
    }
    Ok(())
}

fn lgamma_matches_stored_values(device: &Device) -> Outcome {
    for (format, positive_bound, negative_bound) in [(F32, 1.0, 1.0), (F64, 1.0, 3.0)] {
        let (rows, exact) = format.stored::<1>("lgamma", 0);
        let actual = format.run(Op::Lgamma, &rows, device);
        let (mut positive, mut negative, mut near_zero) = (vec![], vec![], vec![]);
        for (([x], [expected, offset]), actual) in rows.into_iter().zip(exact).zip(actual) {
            let ulps = format.ulps(actual, expected, offset);
            if x > 0.0 {
                positive.push((ulps, [x]));
            } else if format.dtype == DType::F64 && expected.abs() < 1e-3 {
                near_zero.push((ulps * format.ulp(expected), [x]));
            } else {
                negative.push((ulps, [x]));
            }
        }
        assert_within(&format!("lgamma {}, x > 0", format.dtype), positive_bound, positive);
        assert_within(&format!("lgamma {}, x < 0", format.dtype), negative_bound, negative);
        if format.dtype == DType::F64 {
            assert_within("lgamma f64, absolute near negative zeros", 1e-18, near_zero);
        }
    }
    Ok(())
}

fn f32_agrees_with_f64(device: &Device) -> Outcome {
    let count = 200_000;
    assert_near_f64(Op::Zeta, F32, &zeta_arguments(F32, count), (Format::ulps, 4.0), device);
    for op in [Op::Igamma, Op::Igammac] {
        let limit = (Format::relative as Measure, F32.igamma_bound());
        assert_near_f64(op, F32, &igamma_arguments(F32, count), limit, device);
    }
    let patterns = (0..=u32::MAX).step_by(20_011).map(f32::from_bits);
    let near_a_zero = (-2000..2000).map(|i| -2.747_682_6 + i as f32 * f32::EPSILON * 2.0);
    let rows: Vec<_> = patterns.chain(near_a_zero).map(|x| [x.into()]).collect();
    assert_near_f64(Op::Lgamma, F32, &rows, (Format::ulps, 1.0), device);
    Ok(())
}

fn half_types_are_within_one_ulp(device: &Device) -> Outcome {
    let limit = (Format::ulps as Measure, 1.0);
    for format in [F16, BF16] {
        assert_near_f64(Op::Zeta, format, &zeta_arguments(format, 50_000), limit, device);
        for op in [Op::Igamma, Op::Igammac] {
            assert_near_f64(op, format, &igamma_arguments(format, 50_000), limit, device);
        }
        let next = |&x: &f64| (x < format.max()).then(|| x + format.ulp(x));
        let every = std::iter::successors(Some(0.0), next).flat_map(|x| [[x], [-x]]);
        assert_near_f64(Op::Lgamma, format, &every.collect::<Vec<_>>(), limit, device);
    }
    Ok(())
}

fn zeta_steps_by_its_first_term(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    // On this grid, q + 1 is exact.
    let mut on_grid = |high| (spread(rng, 0.01, high) * 1024.0).round() / 1024.0;
    let mut rows: Vec<_> = (0..20_000).map(|_| [1.0 + on_grid(9.0), on_grid(1e3)]).collect();
    rows.extend((0..2000).map(|i| [f64::from(2 + i % 5 * 2), -on_grid(1e3)]));
    rows.retain(|[_, q]| q.fract() != 0.0);
    let next_rows: Vec<_> = rows.iter().map(|&[x, q]| [x, q + 1.0]).collect();
    for format in [F32, F64] {
        let here = format.run(Op::Zeta, &rows, device);
        let next = format.run(Op::Zeta, &next_rows, device);
        let errors = rows
            .iter()
            .enumerate()
            .map(|(i, &[x, q])| ((here[i] - next[i] - q.powf(-x)) / format.ulp(here[i]), [x, q]));
        assert_within(&format!("zeta {} recurrence", format.dtype), 8.0, errors);
    }
    Ok(())
}

fn igamma_tails_are_probabilities_that_sum_to_one(device: &Device) -> Outcome {
    for format in [F32, F64] {
        let rows = igamma_arguments(format, 50_000);
        let lower = format.run(Op::Igamma, &rows, device);
        let upper = format.run(Op::Igammac, &rows, device);
        assert!(lower.iter().chain(&upper).all(|&p| p.is_sign_positive() && p <= 1.0));
        let errors = (0..rows.len()).map(|i| (lower[i] + upper[i] - 1.0, rows[i]));
        assert_within(&format!("P + Q - 1 in {}", format.dtype), 8.0 * format.epsilon(), errors);
    }
    Ok(())
}

/// `Q(n, x)` is the chance of fewer than `n` Poisson events, a sum that crosses every border.
fn igammac_of_an_integer_is_a_poisson_sum(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    let draw = |_| [rng.u8(1..60).into(), spread(rng, 0.1, 500.0)];
    let rows: Vec<[f64; 2]> = (0..20_000).map(draw).collect();
    let errors = rows.iter().zip(F64.run(Op::Igammac, &rows, device)).map(|(&[n, x], actual)| {
        let sum = (1..n as u8).rev().fold(1.0, |sum, k| 1.0 + sum * x / f64::from(k));
        (actual / (sum * (-x).exp()) - 1.0, [n, x])
    });
    assert_within("igammac f64 against Poisson sums", 1e-12, errors);
    Ok(())
}

fn zeta_edges(device: &Device) -> Outcome {
    for format in [F16, BF16, F32, F64] {
        let (min, max) = (format.min(), format.max());
        let cases = [
            ([2.0, 1.0], PI * PI / 6.0),
            ([0.5, 1.0], NAN),
            ([-INF, 1.0], NAN),
            ([0.5, -2.0], NAN),
            ([NAN, 1.0], NAN),
            ([NAN, 0.0], NAN),
            ([2.0, NAN], NAN),
            ([1.0, NAN], NAN),
            ([1.0, 2.0], INF),
            ([1.0, -0.5], INF),
            ([1.0, INF], INF),
            ([2.0, 0.0], INF),
            ([3.0, -0.0], INF),
            ([2.5, -3.0], INF),
            ([3.0, -max], INF),
            ([2.0, -INF], INF),
            ([2.5, -0.5], NAN),
            ([2.0, -0.5], 8.934802200544679),
            ([3.0, -0.5], 0.41439832211716),
            ([2.0, INF], 0.0),
            ([INF, INF], 0.0),
            ([INF, 2.0], 0.0),
            ([INF, 1.0], 1.0),
            ([INF, 0.5], INF),
            ([INF, -0.5], INF),
            ([max, 1.0], 1.0),
            ([max, 1.0 + format.epsilon()], 0.0),
            ([max, 1.0 - format.epsilon()], INF),
            ([max, max], 0.0),
            ([max, min], INF),
            ([2.0, min], INF),
            ([2.0, max], 1.0 / max),
            ([max, -min], INF),
            ([max, -format.epsilon() / 8.0], INF),
            ([3.0, -min], -INF),
        ];
        assert_cases(Op::Zeta, format, &cases, device);
    }
    // Both sides of the pole overflow.
    let cases = [([2001.0, -2.25], -INF), ([2001.0, -2.75], INF), ([2001.0, -2.5], 0.0)];
    for format in [F32, F64] {
        assert_cases(Op::Zeta, format, &cases, device);
    }
    Ok(())
}

fn igamma_edges(device: &Device) -> Outcome {
    for format in [F16, BF16, F32, F64] {
        let (min, max) = (format.min(), format.max());
        let lower = [
            ([0.0, 0.0], NAN),
            ([INF, INF], NAN),
            ([-1.0, 1.0], NAN),
            ([1.0, -1.0], NAN),
            ([-INF, 1.0], NAN),
            ([NAN, 0.0], NAN),
            ([NAN, INF], NAN),
            ([0.0, NAN], NAN),
            ([1.0, NAN], NAN),
            ([0.0, min], 1.0),
            ([-0.0, 1.0], 1.0),
            ([0.0, INF], 1.0),
            ([min, 0.0], 0.0),
            ([1.0, -0.0], 0.0),
            ([INF, 0.0], 0.0),
            ([INF, max], 0.0),
            ([max, INF], 1.0),
            ([max, min], 0.0),
            ([20.0, min], 0.0),
            ([min, max], 1.0),
            ([20.0, max], 1.0),
            ([max, max / 2.0], 0.0),
            ([max / 2.0, max], 1.0),
            ([max, max], 0.5),
        ];
        assert_cases(Op::Igamma, format, &lower, device);
        assert_cases(Op::Igammac, format, &lower.map(|(row, p)| (row, 1.0 - p)), device);
    }
    Ok(())
}

fn lgamma_edges(device: &Device) -> Outcome {
    for format in [F16, BF16, F32, F64] {
        let (min, max) = (format.min(), format.max());
        let poles = [0.0, -0.0, -1.0, -30.0, -max, -INF, INF, max].map(|x| ([x], INF));
        assert_cases(Op::Lgamma, format, &poles, device);
        let cases = [
            ([NAN], NAN),
            ([1.0], 0.0),
            ([2.0], 0.0),
            ([0.5], PI.ln() / 2.0),
            ([-0.5], (4.0 * PI).ln() / 2.0),
            ([min], -min.ln()),
            ([-min], -min.ln()),
        ];
        assert_cases(Op::Lgamma, format, &cases, device);
    }
    Ok(())
}

/// Inputs on which other libraries have failed.
fn known_hard_inputs(device: &Device) -> Outcome {
    assert_cases(Op::Zeta, F32, &[([50.0, 10.0], 0.0), ([2.0, 1e25], 1e-25)], device);
    let near_one = 1.0 + 1e-9;
    let cases = [
        ([2.0, 1e200], 1e-200),
        ([2.0, 1e-50], 1e100),
        ([near_one, 1.0], 1.0 / (near_one - 1.0) + 0.577215665),
        ([2.0, 100.0], 0.010050166663333571),
        ([1.5, 0.5], 4.776537947554833),
    ];
    assert_cases(Op::Zeta, F64, &cases, device);
    for format in [F32, F64] {
        let lower = [
            ([2.0, 30.0], 1.0 - 31.0 * (-30f64).exp()),
            ([2.0, 10.0], 1.0 - 11.0 * (-10f64).exp()),
            ([8e5, 8e5], 0.5001486770107119),
        ];
        assert_cases(Op::Igamma, format, &lower, device);
        assert_cases(Op::Igammac, format, &[([8e5, 8e5], 0.4998513229892881)], device);
    }
    Ok(())
}

/// Summing term by term would take hours on any of these.
fn work_is_bounded(device: &Device) -> Outcome {
    let far_out = [([2.0, -1e9 + 0.5], PI * PI - 1e-9), ([2.0, -1e15 + 0.5], PI * PI - 1e-15)];
    assert_cases(Op::Zeta, F64, &far_out.repeat(1000), device);
    assert_cases(Op::Lgamma, F64, &[([-1e15 + 0.5], -3.3538776394910684e16); 1000], device);
    for format in [F32, F64] {
        let beside = 1e30 * (1.0 + 1e-6);
        let cases = [([1e30, 1e30], 0.5), ([1e30, beside], 1.0), ([beside, 1e30], 0.0)];
        assert_cases(Op::Igamma, format, &cases.repeat(1000), device);
    }
    Ok(())
}
