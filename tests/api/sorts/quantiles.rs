//! Medians and quantiles.

use fastrand::Rng;
use stridewise::DType::{self, F32, I32};
use stridewise::{Axes, Device, Tensor, explain_all};

use crate::support::Outcome;

on_every_device!(
    any_axes_interpolate_linearly,
    every_dtype_gives_that_of_a_mean,
    extreme_and_empty_rows
);

fn any_axes_interpolate_linearly(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..12 {
        let shape = [(); 3].map(|()| rng.usize(1..7));
        let data = Vec::from_iter((0..shape.iter().product()).map(|_| f64::from(rng.i8(-9..9))));
        let x = Tensor::from_slice(&data, shape, device)?;
        // Sixteenths of small integers are exact, however they are computed.
        let q = f64::from(rng.u8(..=16)) / 16.0;
        let quantile = |row: &mut [f64], q: f64| {
            row.sort_by(f64::total_cmp);
            let index = q * (row.len() - 1) as f64;
            let weights = (0..row.len()).map(|at| (1.0 - (index - at as f64).abs()).max(0.0));
            weights.zip(&*row).map(|(weight, value)| weight * value).sum::<f64>()
        };
        let mut rows = x.transpose(0, 1)?.to_vec::<f64>()?;
        let expected = rows.chunks_mut(shape[0] * shape[2]).map(|row| quantile(row, q));
        let found = x.quantile(Axes::keep([0, -1]), q).eval()?;
        assert_eq!(found.shape(), [1, shape[1], 1]);
        assert_eq!(found.to_vec::<f64>()?, Vec::from_iter(expected), "{shape:?} at {q}");
        assert_eq!(x.median(..).eval()?.item::<f64>()?, quantile(&mut rows, 0.5));
    }
    Ok(())
}

fn every_dtype_gives_that_of_a_mean(device: &Device) -> Outcome {
    let data = Tensor::from_slice(&[127u8, 0, 126, 3], [4], device)?;
    for &dtype in DType::ARITHMETIC {
        let (x, expected) = (data.cast(dtype), if dtype == DType::Bool { 1.0 } else { 64.5 });
        assert_eq!(x.median(0).dtype()?, x.mean(0).dtype()?);
        assert_eq!(x.median(0).cast(F32).eval()?.item::<f32>()?, expected, "{dtype}");
    }
    Ok(())
}

fn extreme_and_empty_rows(device: &Device) -> Outcome {
    const INF: f32 = f32::INFINITY;
    const HUGE: f32 = (1u128 << 127) as f32;
    for (row, q, expected) in [
        (&[1.0, f32::NAN, 2.0][..], 0.0, f32::NAN),
        (&[], 0.5, f32::NAN),
        (&[f32::MAX, f32::MAX], 0.5, f32::MAX),
        (&[-HUGE, HUGE], 0.75, HUGE / 2.0),
        (&[1e-45, 1e-45], 0.5, 1e-45),
        (&[0.1, 0.1], 0.3, 0.1),
        (&[1.0, INF, 2.0], 0.5, 2.0),
        (&[INF, INF], 0.3, INF),
        (&[-INF, 1.0], 0.9, -INF),
    ] {
        let x = Tensor::from_slice(row, [row.len()], device)?;
        let found = x.quantile(0, q).eval()?.item::<f32>()?;
        assert!(found == expected || found.is_nan() && expected.is_nan(), "{row:?} gives {found}");
    }
    let integers = Tensor::from_slice(&[i32::MAX, 4, 1, 3], [4], device)?;
    assert_eq!(integers.median(0).eval()?.item::<f32>()?, 3.5);
    assert_eq!(Tensor::zeros([0, 3], I32, device)?.median(1).eval()?.shape(), [0]);
    Ok(())
}

#[test]
fn several_quantiles_sort_once() -> Outcome {
    let x = Tensor::zeros([8, 100], F32, &Device::cpu())?;
    let explanation = explain_all([x.quantile(1, 0.25), x.median(1), x.quantile(1, 0.75)])?;
    assert_eq!(explanation.strategies(), ["sort", "map"]);
    Ok(())
}
