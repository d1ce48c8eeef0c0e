//! A row program writes its rows and nothing else, wherever they start and end.

use stridewise::{Axes, DType, Device, Expr, Result, Tensor};

use super::samples::{assert_same_bits, noise};
use crate::support::Outcome;

on_every_device!(short_rows_of_any_length_and_start, long_rows_beside_each_border);

type Formula = for<'a> fn(Expr<'a>) -> Expr<'a>;

const SOFTMAX: Formula = |x| x.softmax(1);

/// Applies `formula` to a matrix that lies `margin` elements from the ends of longer rows: into a new
/// tensor, into another such matrix, and in place.
fn check(
    formula: Formula,
    dtype: DType,
    [rows, len, margin]: [usize; 3],
    device: &Device,
) -> Result<()> {
    let results = |device: &Device| -> Result<_> {
        let padded = |seed| {
            noise([rows, len + 2 * margin], seed, &Device::cpu())?
                .cast(dtype)
                .eval()?
                .to_device(device)
        };
        let (mut source, mut target, inner) = (padded(1)?, padded(2)?, margin..margin + len);
        let x = source.slice(1, inner.clone())?;
        let new = formula((&x).into()).eval()?;
        target.view_mut().slice(1, inner.clone())?.assign(formula((&x).into()))?;
        source.view_mut().slice(1, inner)?.update(formula)?;
        Ok::<[Tensor; 3], _>([new, target, source])
    };
    for (call, (found, expected)) in
        results(device)?.iter().zip(results(&Device::cpu())?).enumerate()
    {
        let what =
            format!("call {call} on {rows} rows of {len} in {dtype}, {margin} from the ends");
        assert_same_bits(found, &expected, &what)?;
    }
    Ok(())
}

fn short_rows_of_any_length_and_start(device: &Device) -> Outcome {
    let formulas: [Formula; 4] = [
        SOFTMAX,
        |x| x.log_softmax(1),
        |x| &x * x.sum(Axes::keep(1)) - x.argmax(Axes::keep(1)).cast(DType::F16),
        |x| x.layer_norm(1, 2, 1, 1e-5),
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for case in 0..if device.is_cuda() { 120 } else { 24 } {
        let len = (32.0 * 2f64.powf(7.0 * rng.f64())) as usize;
        let dtype = [DType::BF16, DType::F16][rng.usize(..2)];
        check(formulas[case % formulas.len()], dtype, [9, len, rng.usize(..4)], device)?;
    }
    Ok(())
}

fn long_rows_beside_each_border(device: &Device) -> Outcome {
    // Two warps, a block that prefetches, and the most that 32 and 64 elements in a thread hold.
    for (case, border) in [2048, 9216, 32_768, 65_536].into_iter().enumerate() {
        for len in [border - 1, border, border + 1, border + 9] {
            if device.is_cuda() || len % 4 == [3, 1][case % 2] {
                check(SOFTMAX, DType::BF16, [3, len, 1], device)?;
            }
        }
    }
    // One has a rare path, and one keeps too much for a single pass.
    let others: [Formula; 2] = [|x| (x * 1e5).sin().softmax(1), |x| x.softmax(1) * x];
    for formula in others {
        check(formula, DType::BF16, [3, 33_001, 2], device)?;
    }
    Ok(check(SOFTMAX, DType::F32, [2, 50_257, 0], device)?)
}
