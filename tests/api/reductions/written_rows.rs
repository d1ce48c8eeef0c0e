//! A row program writes its rows and nothing else, wherever they start and end.

use stridewise::{Axes, DType, Device, Expr, Result, Tensor};

use super::samples::{assert_same_bits, noise};
use crate::support::Outcome;

on_every_device!(short_rows_of_any_length_and_start, long_rows_beside_each_border);

/// An expression of a matrix, and what it gives for one row in plain f64.
type Formula = (for<'a> fn(Expr<'a>) -> Expr<'a>, fn(&[f64]) -> Vec<f64>);

const SOFTMAX: Formula = (|x| x.softmax(1), softmax);

fn each(row: &[f64], formula: impl Fn(f64) -> f64) -> Vec<f64> {
    row.iter().copied().map(formula).collect()
}

fn mean(row: &[f64]) -> f64 {
    row.iter().sum::<f64>() / row.len() as f64
}

fn softmax(row: &[f64]) -> Vec<f64> {
    let sum: f64 = row.iter().map(|x| x.exp()).sum();
    each(row, |x| x.exp() / sum)
}

fn times_sum_less_argmax(row: &[f64]) -> Vec<f64> {
    let argmax = (0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best });
    let sum: f64 = row.iter().sum();
    each(row, |x| x * sum - argmax as f64)
}

fn layer_norm(row: &[f64]) -> Vec<f64> {
    let centre = mean(row);
    let deviation = (mean(&each(row, |x| (x - centre).powi(2))) + 1e-5).sqrt();
    each(row, |x| 2.0 * (x - centre) / deviation + 1.0)
}

fn rows_of(matrix: &Tensor) -> Result<Vec<Vec<f64>>> {
    let values = matrix.to_device(&Device::cpu())?.cast(DType::F64).eval()?.to_vec::<f64>()?;
    Ok(values.chunks(matrix.shape()[1]).map(<[f64]>::to_vec).collect())
}

/// Applies `formula` to a matrix that lies `margin` elements from the ends of longer rows: into a new
/// tensor, into another such matrix, and in place. Gives the strategies of the first.
fn check(
    (formula, reference): Formula,
    dtype: DType,
    [rows, len, margin]: [usize; 3],
    device: &Device,
) -> Result<Vec<&'static str>> {
    let (cpu, inner) = (Device::cpu(), margin..margin + len);
    let padded = |seed| noise([rows, len + 2 * margin], seed, &cpu)?.cast(dtype).eval();
    let (source, target) = (padded(1)?, padded(2)?);
    let run = |device: &Device| -> Result<_> {
        let (mut source, mut target) = (source.to_device(device)?, target.to_device(device)?);
        let result = formula(source.slice(1, inner.clone())?.into());
        let (strategies, new) = (result.explain()?.strategies(), result.eval()?);
        target.view_mut().slice(1, inner.clone())?.assign(result)?;
        source.view_mut().slice(1, inner.clone())?.update(formula)?;
        Ok((strategies, [new, target, source]))
    };
    let (strategies, results) = run(device)?;
    let what = format!("{rows} rows of {len} in {dtype}, {margin} from the ends");

    // A few roundings to the dtype, of terms that are as large as the row's results.
    let tolerance = if dtype == DType::F32 { 1e-5 } else { 1.0 / 64.0 };
    let [new, assigned, updated] = results.each_ref().map(rows_of);
    let (new, written) = (new?, [(assigned?, rows_of(&target)?), (updated?, rows_of(&source)?)]);
    for (row, x) in rows_of(&source)?.iter().enumerate() {
        let expected = reference(&x[inner.clone()]);
        let typical = mean(&each(&expected, f64::abs));
        let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * (b.abs() + typical);
        assert!(new[row].iter().zip(&expected).all(is_near), "row {row} of {what}");
        for (after, before) in written.iter().map(|(after, before)| (&after[row], &before[row])) {
            assert!(after[inner.clone()].iter().zip(&expected).all(is_near), "row {row} of {what}");
            for outside in [0..margin, inner.end..x.len()] {
                assert_eq!(after[outside.clone()], before[outside], "beside row {row} of {what}");
            }
        }
    }
    if *device != cpu {
        for (found, expected) in results.iter().zip(run(&cpu)?.1) {
            assert_same_bits(found, &expected, &what)?;
        }
    }
    Ok(strategies)
}

/// A GPU takes rows in one kernel, or else in chunks, whose states a second merges for a map.
#[track_caller]
fn assert_strategies(found: &[&str], is_one_kernel: bool, device: &Device) {
    match is_one_kernel {
        _ if *device == Device::cpu() => assert_eq!(found[0], "reduce"),
        true => assert_eq!(found, ["reduce rows"]),
        false => assert_eq!((found[0], found[found.len() - 1]), ("reduce rows", "map")),
    }
}

fn short_rows_of_any_length_and_start(device: &Device) -> Outcome {
    let formulas: [Formula; 4] = [
        SOFTMAX,
        (|x| x.log_softmax(1), |row| each(&softmax(row), f64::ln)),
        (
            |x| &x * x.sum(Axes::keep(1)) - x.argmax(Axes::keep(1)).cast(DType::F16),
            times_sum_less_argmax,
        ),
        (|x| x.layer_norm(1, 2, 1, 1e-5), layer_norm),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for case in 0..if device.is_cuda() { 120 } else { 24 } {
        let len = (32.0 * 2f64.powf(7.0 * rng.f64())) as usize;
        let dtype = [DType::BF16, DType::F16][rng.usize(..2)];
        let found =
            check(formulas[case % formulas.len()], dtype, [9, len, rng.usize(..4)], device)?;
        assert_strategies(&found, true, device);
    }
    Ok(())
}

fn long_rows_beside_each_border(device: &Device) -> Outcome {
    // Two warps, a block that prefetches, and the most that 32 and 64 elements in a thread hold.
    for (case, border) in [2048, 9216, 32_768, 65_536].into_iter().enumerate() {
        for len in [border - 1, border, border + 1, border + 9] {
            if device.is_cuda() || len % 4 == [3, 1][case % 2] {
                let found = check(SOFTMAX, DType::BF16, [3, len, 1], device)?;
                assert_strategies(&found, len <= 65_536, device);
            }
        }
    }
    const HUGE: f64 = 131_072.0;
    let rare_path: Formula =
        (|x| (x * HUGE).sin().softmax(1), |row| softmax(&each(row, |x| (x * HUGE).sin())));
    check(rare_path, DType::BF16, [3, 33_001, 2], device)?;
    let keeps_too_much: Formula =
        (|x| x.softmax(1) * x, |row| softmax(row).iter().zip(row).map(|(p, x)| p * x).collect());
    assert_strategies(&check(keeps_too_much, DType::BF16, [3, 33_001, 2], device)?, false, device);
    assert_strategies(&check(SOFTMAX, DType::F32, [2, 50_257, 0], device)?, true, device);
    Ok(())
}
