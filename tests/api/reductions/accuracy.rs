//! Every reduction in every dtype, against the reference. `--nocapture` shows the worst errors.

use fastrand::Rng;
use libm::{ilogb, scalbn};
use rayon::prelude::*;
use stridewise::{DType, Device, Result};

use super::reference::{Row, Truth, result_dtype, working_dtype};
use super::shapes::Problem;
use super::table::Reduction;
use crate::operations::inputs::random;
use crate::operations::precise::of;
use crate::operations::value::{Value, format, range, tensor, values};
use crate::support::Outcome;

on_every_device!(every_reduction_is_within_its_bound);

/// A GPU takes the first, and the simulator all but the last, where softmax changes its formula.
const PROBLEMS: [(&[usize], &[usize]); 10] = [
    (&[5, 300], &[1]),
    (&[], &[]),
    (&[3], &[]),
    (&[4, 1], &[1]),
    (&[1, 5, 1], &[0, 1]),
    (&[60, 2], &[1]),
    (&[7, 40], &[0]),
    (&[6, 3, 11], &[0, 2]),
    (&[1001, 2], &[0]),
    (&[33_000], &[0]),
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Data {
    /// Nothing cancels in a sum, so errors in ulps mean something.
    Positive,
    Mixed,
    /// Far from 0 for their spread: floats near 1, and integers near an end of their range.
    Clustered,
}

impl Data {
    fn draw(self, rng: &mut Rng, dtype: DType, len: usize) -> Value {
        match (self, dtype.is_float()) {
            (Self::Positive, true) => Value::Float(8.0 * rng.f64()),
            (Self::Mixed, true) => Value::Float((rng.f64() - 0.5) * f64::from(1 << rng.u8(..7))),
            (Self::Clustered, true) => Value::Float(1.0 + (rng.f64() - 0.5) / (len as f64).sqrt()),
            (Self::Positive, false) => Value::Int(rng.i128(0..4)),
            (Self::Mixed, false) => random(rng, dtype),
            (Self::Clustered, false) => Value::Int(range(dtype).1 - 2 * rng.i128(0..3)),
        }
        .cast(dtype)
    }
}

/// The error in ulps, and as a share of what is allowed. `working` is the dtype before rounding.
fn error(found: Value, truth: &Truth, dtype: DType, working: DType) -> [f64; 2] {
    let all_or_nothing = |right: Value| [if found == right { 0.0 } else { f64::INFINITY }; 2];
    match *truth {
        Truth::Exact(value) => all_or_nothing(value),
        Truth::Near(value, bound) => {
            let (own, nearest) = (format(dtype), format(dtype).round(value.0));
            if !(nearest.is_finite() && found.float().is_finite()) {
                return all_or_nothing(Value::Float(nearest));
            }
            let exponent = ilogb(value.0).saturating_sub(own.precision - 1);
            let ulp = scalbn(1.0, exponent.max(own.min_exponent()));
            let last_rounding = if dtype == working { 0.0 } else { ulp / 2.0 };
            let underflow = scalbn(1.0, format(working).min_exponent());
            let error = (of(found.float()) - value).0.abs();
            [error / ulp, error / (bound + last_rounding + underflow)]
        }
    }
}

fn check(dtype: DType, reductions: &[Reduction], problems: usize, device: &Device) -> Result<()> {
    let (rng, mut worst) = (&mut Rng::with_seed(0), vec![[0f64; 2]; reductions.len()]);
    for &(shape, axes) in &PROBLEMS[..problems] {
        let problem = Problem { shape: shape.into(), axes: axes.into() };
        let places = problem.rows();
        for data in [Data::Positive, Data::Mixed, Data::Clustered] {
            let elements =
                Vec::from_iter((0..problem.len()).map(|_| data.draw(rng, dtype, places[0].len())));
            let row =
                |row: &Vec<usize>| Row::new(row.iter().map(|&at| elements[at]).collect(), dtype);
            let (rows, x) =
                (Vec::from_iter(places.iter().map(row)), tensor(&elements, dtype, device)?);
            for (&reduction, [worst_ulps, worst_share]) in reductions.iter().zip(&mut worst) {
                // Other products of floats leave the range on the way.
                if reduction == Reduction::Prod && dtype.is_float() && data != Data::Clustered {
                    continue;
                }
                let what = format!("{reduction:?} of {data:?} {dtype} {problem:?}");
                let result = reduction.of(x.reshape(shape)?, axes).eval()?;
                let kept =
                    (0..shape.len()).filter(|axis| reduction.keeps_shape() || !axes.contains(axis));
                assert!(kept.map(|axis| &shape[axis]).eq(result.shape()), "{what}: {result:?}");
                assert_eq!(result.dtype(), result_dtype(reduction, dtype), "{what}");
                let found = values(&result)?;
                for (number, (row, places)) in rows.iter().zip(&places).enumerate() {
                    for (truth, &place) in row.truths(reduction).iter().zip(places) {
                        let found = found[if reduction.keeps_shape() { place } else { number }];
                        let [ulps, share] =
                            error(found, truth, result.dtype(), working_dtype(dtype));
                        assert!(
                            share <= 1.0,
                            "{what}, row {number}: {found:?} is {ulps} ulp off, {share} bounds"
                        );
                        *worst_share = worst_share.max(share);
                        if data == Data::Positive || reduction == Reduction::Prod {
                            *worst_ulps = worst_ulps.max(ulps);
                        }
                    }
                }
            }
        }
    }
    for (reduction, [ulps, share]) in reductions.iter().zip(worst).filter(|_| dtype.is_float()) {
        println!("{reduction:?} {dtype}: {ulps:.2} ulp, {share:.2} of the bound");
    }
    Ok(())
}

fn every_reduction_is_within_its_bound(device: &Device) -> Outcome {
    // A GPU compiles a kernel for each pair, so each dtype takes another fifth of the reductions.
    let (problems, stride) = match device.is_cuda() {
        true => (1, 5),
        false => (PROBLEMS.len() - usize::from(*device != Device::cpu()), 1),
    };
    Ok(DType::ARITHMETIC.par_iter().enumerate().try_for_each(|(place, &dtype)| {
        let reductions = Reduction::ALL.iter().copied().skip(place % stride).step_by(stride);
        check(dtype, &Vec::from_iter(reductions), problems, device)
    })?)
}
