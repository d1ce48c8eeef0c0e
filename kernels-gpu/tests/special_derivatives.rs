//! The derivatives of zeta and igamma. Run with `--nocapture` to see the worst errors.

use std::f64::consts::TAU;

use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::ForFloats;
use stridewise_kernels::special::derivatives::{GAMMA_DENSITY, IGAMMA_BY_A, ZETA_BY_X};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;
const ZETA_ULPS: f64 = 8.0;

struct Format {
    name: &'static str,
    dtype: DType,
    epsilon: f64,
    min_normal: f64,
    max: f64,
    /// The relative error allowed to both of igamma's derivatives.
    igamma_bound: f64,
}

const F32: Format = Format {
    name: "f32",
    dtype: DType::F32,
    epsilon: f32::EPSILON as f64,
    min_normal: f32::MIN_POSITIVE as f64,
    max: f32::MAX as f64,
    igamma_bound: 1e-5,
};

const F64: Format = Format {
    name: "f64",
    dtype: DType::F64,
    epsilon: f64::EPSILON,
    min_normal: f64::MIN_POSITIVE,
    max: f64::MAX,
    igamma_bound: 1e-12,
};

impl Format {
    fn min(&self) -> f64 {
        self.min_normal * self.epsilon
    }

    fn round(&self, value: f64) -> f64 {
        if self.dtype == DType::F32 { f64::from(value as f32) } else { value }
    }

    fn ulp(&self, value: f64) -> f64 {
        let binade = f64::from_bits(value.abs().min(self.max).to_bits() & INF.to_bits());
        binade.max(self.min_normal) * self.epsilon
    }

    fn call(&self, function: &'static ForFloats, arguments: [f64; 2]) -> f64 {
        let function = function.function(self.dtype);
        if self.dtype == DType::F32 {
            let words = arguments.map(|value| u64::from((value as f32).to_bits()));
            f32::from_bits(function.call(&words) as u32).into()
        } else {
            f64::from_bits(function.call(&arguments.map(f64::to_bits)))
        }
    }

    /// The error as a multiple of `unit`, where the exact value is `offset` ulps above `expected`.
    fn error(&self, actual: f64, [expected, offset]: [f64; 2], unit: f64) -> f64 {
        if actual.is_infinite() && actual == self.round(expected) {
            return 0.0;
        }
        ((actual - expected) / unit - offset * (self.ulp(expected) / unit)).abs()
    }

    /// The relative error, or below the normal range the error relative to its end.
    fn relative(&self, actual: f64, exact: [f64; 2]) -> f64 {
        self.error(actual, exact, exact[0].abs().max(self.min_normal))
    }

    /// Each row's arguments, then the value and the offset of each of its two results.
    fn stored(&self, name: &str) -> Vec<[[f64; 2]; 3]> {
        let path = format!("tests/data/{name}_derivatives_{}.txt", self.name);
        let text = std::fs::read_to_string(path).unwrap();
        let rows = text.lines().filter(|line| !line.starts_with('#')).map(|line| {
            let row: Vec<f64> = line.split(' ').map(|n| self.round(n.parse().unwrap())).collect();
            [0, 2, 4].map(|i| [row[i], row[i + 1]])
        });
        rows.collect()
    }

    /// Checks rows of arguments and a result. Zeros, infinities and NaN must be exact.
    fn assert_cases(&self, function: &'static ForFloats, cases: &[([f64; 2], f64)]) {
        for &(arguments, expected) in cases {
            let actual = self.call(function, arguments);
            let is_right = actual == expected
                || (actual.is_nan() && expected.is_nan())
                || (actual / expected - 1.0).abs() <= 8.0 * self.epsilon;
            let name = function.function(self.dtype).name;
            assert!(is_right, "{name}{arguments:?} is {actual:e}, not {expected:e}");
        }
    }
}

/// Prints the worst of `errors`, and fails if it is NaN or over `bound`.
fn assert_within(label: &str, bound: f64, errors: impl Iterator<Item = (f64, [f64; 2])>) {
    let (worst, arguments) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("no cases");
    println!("{label}: {worst:.2e} at {arguments:?}");
    assert!(worst <= bound, "{label}: {worst:e} at {arguments:?} is over {bound:e}");
}

/// One coordinate of point `index` in a sequence that evenly fills a rectangle, in the logarithm.
fn spread(index: usize, axis: usize, (low, high): (f64, f64)) -> f64 {
    let fraction =
        (index as f64 * [0.754_877_666_246_692_7, 0.569_840_290_998_053_2][axis]).fract();
    (low.ln() + fraction * (high.ln() - low.ln())).exp()
}

const SWEEP: usize = 400_000;

#[test]
fn zeta_by_x_matches_stored_values() {
    for format in [F32, F64] {
        let errors = format.stored("zeta").into_iter().map(|[arguments, exact, [magnitude, _]]| {
            let actual = format.call(&ZETA_BY_X, arguments);
            (format.error(actual, exact, format.ulp(magnitude)), arguments)
        });
        assert_within(&format!("zeta by x, {}", format.name), ZETA_ULPS, errors);
    }
}

#[test]
fn igamma_derivatives_match_stored_values() {
    for format in [F32, F64] {
        let rows = format.stored("igamma");
        for (name, function, column) in [("a", &IGAMMA_BY_A, 1), ("x", &GAMMA_DENSITY, 2)] {
            let error = |row: &[[f64; 2]; 3]| {
                (format.relative(format.call(function, row[0]), row[column]), row[0])
            };
            let label = format!("igamma by {name}, {}", format.name);
            assert_within(&label, format.igamma_bound, rows.iter().map(error));
        }
    }
}

#[test]
fn zeta_by_x_in_f32_agrees_with_f64() {
    let errors = (0..SWEEP).map(|i| {
        let x = 1.0 + spread(i, 0, [(F32.epsilon, 3.0), (0.1, 300.0), (1.0, 1e38)][i % 3]);
        let q = match i % 5 {
            0 => spread(i, 1, (F32.min(), F32.max)),
            1 => spread(i, 1, (F32.min(), F32.max)).powf(1.0 / x),
            2 => spread(i, 1, (1e-3, 1e4)),
            3 => spread(i, 1, (0.3, 5.0)),
            _ => spread(i, 1, (1.0 - 1e-6, 1.0 + 1e-6)),
        };
        let arguments @ [x, q] = [x, q].map(|value| F32.round(value));
        let expected = F64.call(&ZETA_BY_X, arguments);
        // Only the first term can be positive.
        let magnitude = 2.0 * (-q.ln() * q.powf(-x)).max(0.0) - expected;
        let actual = F32.call(&ZETA_BY_X, arguments);
        (F32.error(actual, [expected, 0.0], F32.ulp(magnitude)), arguments)
    });
    assert_within("zeta by x, f32 against f64", ZETA_ULPS, errors);
}

#[test]
fn igamma_derivatives_in_f32_agree_with_f64() {
    let whole_range = (F32.min(), F32.max);
    for (name, function) in [("a", &IGAMMA_BY_A), ("x", &GAMMA_DENSITY)] {
        let errors = (0..SWEEP).map(|i| {
            let a = spread(i, 0, [whole_range, (1e-4, 2.0), (0.5, 300.0), (10.0, 1e16)][i % 4]);
            let x = match i % 5 {
                0 => spread(i, 1, whole_range),
                1 => spread(i, 1, (1e-3, 1e3)),
                2 => spread(i, 1, (1.0, 1.5)),
                3 => a * spread(i, 1, (0.2, 3.0)),
                _ => a * spread(i, 1, (1e-7, 1e7)).powf((a + 1.0).powf(-0.5)),
            };
            let arguments = [a, x].map(|value| F32.round(value));
            let [actual, expected] = [F32, F64].map(|format| format.call(function, arguments));
            (F32.relative(actual, [expected, 0.0]), arguments)
        });
        assert_within(&format!("igamma by {name}, f32 against f64"), F32.igamma_bound, errors);
    }
}

/// Other libraries lack the first, and are far off on the others as `a` grows.
#[test]
fn known_values() {
    for format in [F32, F64] {
        format.assert_cases(&ZETA_BY_X, &[([2.0, 1.5], -1.0245078426159016)]);
        let cases = [
            ([2.0, 3.0], -0.19742541957920248),
            ([100.0, 120.0], -0.006213185929140656),
            ([1e4, 1e4], -0.003989456049453668),
        ];
        format.assert_cases(&IGAMMA_BY_A, &cases);
    }
}

#[test]
fn zeta_by_x_edges() {
    for format in [F32, F64] {
        let (min, max, epsilon) = (format.min(), format.max, format.epsilon);
        let cases = [
            ([NAN, 1.0], NAN),
            ([2.0, NAN], NAN),
            ([1.0, NAN], NAN),
            ([0.5, 1.0], NAN),
            ([-INF, 1.0], NAN),
            ([2.0, -0.5], NAN),
            ([2.5, -0.5], NAN),
            ([2.0, -3.0], NAN),
            ([1.0, -0.5], NAN),
            ([2.0, -INF], NAN),
            ([1.0, 2.0], -INF),
            ([1.0, 0.0], -INF),
            ([1.0, INF], -INF),
            ([2.0, 0.0], INF),
            ([2.0, -0.0], INF),
            ([2.0, min], INF),
            ([2.0, INF], 0.0),
            ([INF, 0.5], INF),
            ([INF, 1.0], 0.0),
            ([INF, 2.0], 0.0),
            ([INF, INF], 0.0),
            ([max, min], INF),
            ([max, 1.0 - epsilon], INF),
            ([max, 1.0], 0.0),
            ([max, 1.0 + epsilon], 0.0),
            ([max, max], 0.0),
            ([2.0, max], -(max.ln() + 1.0) / max),
            ([1.0 + epsilon, max], -epsilon.powi(-2)),
            ([120.0, 1.0], -2f64.ln() * 2f64.powi(-120)),
        ];
        format.assert_cases(&ZETA_BY_X, &cases);
    }
}

#[test]
fn igamma_derivative_edges() {
    const EULER: f64 = 0.5772156649015329;
    for format in [F32, F64] {
        let (min, max) = (format.min(), format.max);
        let undefined =
            [[0.0, 0.0], [INF, INF], [-1.0, 1.0], [1.0, -1.0], [-1.0, 0.0], [NAN, 0.0], [0.0, NAN]];
        let flat = [
            [2.0, 0.0],
            [INF, 0.0],
            [INF, max],
            [0.0, INF],
            [max, INF],
            [max, min],
            [12.0, min],
            [min, max],
            [20.0, max],
            [max, max / 2.0],
            [1e30, 1.000001e30],
            [1.000001e30, 1e30],
        ];
        for (function, sign) in [(&IGAMMA_BY_A, -1.0), (&GAMMA_DENSITY, 1.0)] {
            format.assert_cases(function, &undefined.map(|row| (row, NAN)));
            format.assert_cases(function, &flat.map(|row| (row, 0.0)));
            // Summing term by term would never end on these.
            let peaks = [1e20, 1e30, 1e37, max].map(|a| ([a, a], sign / TAU.sqrt() / a.sqrt()));
            format.assert_cases(function, &peaks);
        }
        // At a = 0 the derivative is minus the exponential integral E₁(x).
        let by_a = [
            ([0.5, 0.0], 0.0),
            ([1.0, -0.0], 0.0),
            ([0.0, min], min.ln() + EULER),
            ([0.0, 0.5], -0.5597735947761608),
            ([-0.0, 2.0], -0.04890051070806112),
        ];
        format.assert_cases(&IGAMMA_BY_A, &by_a);
        let by_x = [
            ([0.5, 0.0], INF),
            ([min, -0.0], INF),
            ([1.0, 0.0], 1.0),
            ([1.0, min], 1.0),
            ([min, min], 1.0),
            ([0.001, min], INF),
            ([0.0, min], 0.0),
            ([-0.0, 1.0], 0.0),
        ];
        format.assert_cases(&GAMMA_DENSITY, &by_x);
    }
}
