//! Statistics, norms and their gradients on random rows from the whole range of each float type.
//!
//! The reference works in double-double arithmetic on numbers near 1, and keeps their exponent apart.

use fastrand::Rng;
use libm::{ilogb, scalbn};
use rayon::prelude::*;
use stridewise::DType::{self, BF16, F16, F32, F64};
use stridewise::{Axes, Device, Expr, Result, Tensor};

use crate::operations::precise::{of, sqrt};
use crate::operations::value::{Value, format, tensor, values};
use crate::operations::wide::Wide;
use crate::support::Outcome;

on_every_device!(statistics_and_gradients_are_right_over_the_whole_range);

/// The error allowed, in ulps of the terms that make up a result.
const ULPS: f64 = 8.0;

#[derive(Clone, Copy, Debug)]
enum Statistic {
    Mean,
    /// With the correction.
    Var(f64),
    Std(f64),
    Norm,
    /// With epsilon.
    LayerNorm(f64),
    RmsNorm(f64),
}

use Statistic::*;

/// A GPU takes the first few.
const STATISTICS: [Statistic; 14] = [
    Mean,
    Var(0.0),
    Std(1.0),
    LayerNorm(1e-12),
    RmsNorm(1e-6),
    Norm,
    LayerNorm(0.0),
    RmsNorm(0.0),
    Var(1.0),
    Std(0.0),
    LayerNorm(1e-29),
    LayerNorm(1e-60),
    LayerNorm(100.0),
    RmsNorm(1e-60),
];

impl Statistic {
    fn of(self, x: &Tensor) -> Expr<'_> {
        let axes = Axes::keep(1);
        match self {
            Mean => x.mean(axes),
            Var(correction) => x.var_corrected(axes, correction),
            Std(correction) => x.std_corrected(axes, correction),
            Norm => x.norm(axes),
            LayerNorm(epsilon) => x.layer_norm(axes, 1, 0, epsilon),
            RmsNorm(epsilon) => x.rms_norm(axes, 1, epsilon),
        }
    }
}

/// A right result, and the size of the terms that it comes from.
#[derive(Clone, Copy, Debug)]
struct Truth {
    value: f64,
    size: f64,
}

fn truth(value: Wide, size: f64, exponent: i32) -> Truth {
    Truth { value: scalbn(value.0, exponent), size: scalbn(size.abs(), exponent) }
}

/// The `terms`, times two to the `exponent`.
struct Scaled {
    terms: Vec<Wide>,
    exponent: i32,
}

fn mean(terms: impl ExactSizeIterator<Item = Wide>) -> Wide {
    let len = of(terms.len() as f64);
    terms.fold(of(0.0), |sum, term| sum + term) / len
}

impl Scaled {
    fn new(terms: Vec<Wide>, exponent: i32) -> Self {
        let unscaled = Self { terms, exponent };
        let shift = if unscaled.greatest() == 0.0 { 0 } else { ilogb(unscaled.greatest()) };
        let shifted = |x: &Wide| Wide(scalbn(x.0, -shift), scalbn(x.1, -shift));
        Self { terms: unscaled.terms.iter().map(shifted).collect(), exponent: exponent + shift }
    }

    fn of(numbers: &[f64]) -> Self {
        Self::new(numbers.iter().copied().map(of).collect(), 0)
    }

    fn greatest(&self) -> f64 {
        self.terms.iter().fold(0.0, |greatest, x| x.0.abs().max(greatest))
    }

    fn mean_of(&self, function: impl Fn(Wide) -> Wide) -> Wide {
        mean(self.terms.iter().copied().map(function))
    }

    fn centred(&self) -> Self {
        let centre = self.mean_of(|x| x - self.terms[0]);
        Self::new(self.terms.iter().map(|&x| x - self.terms[0] - centre).collect(), self.exponent)
    }
}

/// The results of a row, and its gradient.
fn truths(statistic: Statistic, row: &[f64], incoming: &[f64]) -> [Vec<Truth>; 2] {
    let is_centred = matches!(statistic, Var(_) | Std(_) | LayerNorm(_));
    let (x, flow) = (
        if is_centred { Scaled::of(row).centred() } else { Scaled::of(row) },
        Scaled::of(incoming),
    );
    let (len, square, greatest) = (of(row.len() as f64), x.mean_of(|x| x * x), x.greatest());
    let along_row = |factor: Wide, exponent: i32| {
        let (factor, exponent) = (factor * flow.terms[0], exponent + flow.exponent);
        x.terms.iter().map(|&x| truth(x * factor, greatest * factor.0, exponent)).collect()
    };
    let root = |share: Wide| {
        let root = sqrt(square * share);
        let factor = if root.0 == 0.0 { of(0.0) } else { share / (root * len) };
        [vec![truth(root, root.0, x.exponent)], along_row(factor, 0)]
    };
    match statistic {
        Mean => {
            let (size, slope) = (x.mean_of(|x| of(x.0.abs())).0, flow.terms[0] / len);
            let gradient = vec![truth(slope, slope.0, flow.exponent); row.len()];
            [vec![truth(x.mean_of(|x| x), size, x.exponent)], gradient]
        }
        Var(correction) => {
            let divisor = len - of(correction);
            let variance = square * len / divisor;
            [
                vec![truth(variance, variance.0, 2 * x.exponent)],
                along_row(of(2.0) / divisor, x.exponent),
            ]
        }
        Std(correction) => root(len / (len - of(correction))),
        Norm => root(len),
        LayerNorm(epsilon) | RmsNorm(epsilon) => {
            // The exponent of the root that divides, and the deviations' exponent beside that.
            let of_epsilon = (epsilon > 0.0).then(|| ilogb(epsilon) / 2);
            let exponent = of_epsilon.max((greatest > 0.0).then_some(x.exponent)).unwrap_or(0);
            let lag = (x.exponent - exponent).min(0);
            let lagging = |x: Wide| Wide(scalbn(x.0, 2 * lag), scalbn(x.1, 2 * lag));
            let total = lagging(square) + of(scalbn(epsilon, -2 * exponent));
            let gain = if total.0 == 0.0 { total } else { of(1.0) / sqrt(total) };
            let size = |x: Wide| if is_centred { greatest } else { x.0 };
            let results = x.terms.iter().map(|&x| truth(x * gain, size(x) * gain.0, lag));

            let products = || x.terms.iter().zip(&flow.terms).map(|(&x, &flow)| x * flow);
            let along = lagging(mean(products()) * gain * gain);
            let size = flow.greatest() * (1.0 + greatest * lagging(sqrt(square) * gain * gain).0);
            let centre = if is_centred { flow.mean_of(|flow| flow) } else { of(0.0) };
            let gradient = x.terms.iter().zip(&flow.terms).map(|(&x, &own)| {
                truth((own - centre - x * along) * gain, size * gain.0, flow.exponent - exponent)
            });
            [results.collect(), gradient.collect()]
        }
    }
}

/// A row of one of several kinds, whose greatest element is near `2^exponent`.
fn draw(rng: &mut Rng, dtype: DType, len: usize, exponent: i32) -> Vec<f64> {
    let own = format(dtype);
    let sign = |rng: &mut Rng| if rng.bool() { 1.0 } else { -1.0 };
    let centre = sign(rng) * scalbn(1.0 + rng.f64(), exponent);
    let ulp = scalbn(1.0, (exponent + 1 - own.precision).max(own.min_exponent()));
    let (kind, odd_one) = (rng.u8(..6), rng.usize(..len));
    let (ulps, binades) = (scalbn(1.0, rng.i32(0..own.precision)), rng.i32(1..own.max_exponent));
    let element = |place| match kind {
        0 => centre * (2.0 * rng.f64() - 1.0),
        1 => sign(rng) * scalbn(centre, -rng.i32(0..binades)),
        2 => centre + ulps * ulp * (rng.f64() - 0.5),
        3 => centre + if place == odd_one { ulp } else { 0.0 },
        4 if place == odd_one => centre,
        4 => scalbn(centre * rng.f64(), -rng.i32(8..12)),
        _ => centre * if place == odd_one { -1.0 } else { 1.0 },
    };
    (0..len).map(element).map(|x| own.round(x.clamp(-own.largest(), own.largest()))).collect()
}

/// Whether `found` is the right result, rounded, but for the error that is allowed.
fn is_right(found: f64, Truth { value, size }: Truth, dtype: DType) -> bool {
    let own = format(dtype);
    let (epsilon, least) = (scalbn(1.0, 1 - own.precision), scalbn(1.0, own.min_exponent()));
    // The half types are allowed little more than their last rounding.
    let (ulps, subnormal_ulps) = if dtype.size() == 2 { (0.55, 0.55) } else { (ULPS, 3.0) };
    let allowed = ulps * epsilon * size.max(value.abs()) + subnormal_ulps * least;
    let may_overflow = value.abs() + allowed > own.largest();
    (found - value).abs() <= allowed
        || may_overflow
            && (found.is_infinite() || value.is_infinite())
            && (found * value > 0.0 || allowed >= value.abs())
}

fn check(
    dtype: DType,
    [rows, len]: [usize; 2],
    statistics: &[Statistic],
    device: &Device,
) -> Result<Vec<String>> {
    let (rng, own) = (&mut Rng::with_seed(len as u64), format(dtype));
    let (least, greatest) = (own.min_exponent(), own.max_exponent);
    let exponents = Vec::from_iter((0..rows).map(|row| match row % 4 {
        // Each end of the range, where squares reach an end, and anywhere.
        0 => [least + rng.i32(0..own.precision), greatest - rng.i32(0..3)][row / 4 % 2],
        1 => [least / 2 + 12, greatest / 2][row / 4 % 2] + rng.i32(-8..8),
        _ => rng.i32(least..=greatest),
    }));
    let x =
        Vec::from_iter(exponents.iter().flat_map(|&at| draw(rng, dtype, len, at.min(greatest))));
    let matrix = |numbers: &[f64]| {
        let all = tensor(
            &Vec::from_iter(numbers.iter().copied().map(Value::Float)),
            dtype,
            &Device::cpu(),
        )?;
        all.reshape([rows, numbers.len() / rows])?.to_device(device)
    };
    let (operand, mut faults) = (matrix(&x)?, Vec::new());
    for &statistic in statistics {
        // The gradient of a norm is in range where the incoming one is near the row's size.
        let width = if matches!(statistic, LayerNorm(_) | RmsNorm(_)) { len } else { 1 };
        let incoming = Vec::from_iter((0..rows * width).map(|at| {
            let exponent = if width > 1 { exponents[at / width] * 3 / 4 } else { 0 };
            own.round(scalbn(2.0 * rng.f64() - 1.0, exponent))
        }));
        let value = statistic.of(&operand);
        let [gradient] = value.gradients_from(matrix(&incoming)?, [&operand]);
        let found = [values(&value.eval()?)?, values(&gradient.eval()?)?];
        for (row, (x, incoming)) in x.chunks(len).zip(incoming.chunks(width)).enumerate() {
            let pairs = found.iter().zip(truths(statistic, x, incoming)).zip(["value", "gradient"]);
            for ((found, truths), what) in pairs {
                let mut pairs = found[row * truths.len()..].iter().zip(&truths);
                let wrong = pairs.find(|&(found, &truth)| !is_right(found.float(), truth, dtype));
                faults.extend(wrong.map(|(found, truth)| {
                    let start = &x[..len.min(3)];
                    format!("{what} of {statistic:?} of {len} {dtype} from {start:?}: {found:?}, not {truth:?}")
                }));
            }
        }
    }
    Ok(faults)
}

fn statistics_and_gradients_are_right_over_the_whole_range(device: &Device) -> Outcome {
    let (shapes, statistics): (&[[usize; 2]], _) = match device {
        _ if device.is_cuda() => (&[[64, 100]], &STATISTICS[..5]),
        _ if *device != Device::cpu() => (&[[32, 3], [16, 100]], &STATISTICS[..8]),
        _ => (
            &[[800, 2], [800, 3], [400, 7], [200, 100], [64, 768], [8, 5001], [2, 70_001]],
            &STATISTICS[..],
        ),
    };
    let cases = [F16, BF16, F32, F64].map(|dtype| shapes.iter().map(move |&shape| (dtype, shape)));
    let cases = Vec::from_iter(cases.into_iter().flatten());
    let faults = cases.par_iter().map(|&(dtype, shape)| check(dtype, shape, statistics, device));
    let faults = faults.collect::<Result<Vec<_>>>()?.concat();
    assert!(
        faults.is_empty(),
        "{} faults: {:#?}",
        faults.len(),
        Vec::from_iter(faults.iter().step_by(faults.len().div_ceil(40)))
    );
    Ok(())
}
