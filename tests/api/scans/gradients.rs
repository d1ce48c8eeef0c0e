//! The gradients of scans, against differences and against those of the reductions.

use stridewise::DType::{BF16, F32, F64};
use stridewise::{Device, Expr, Program, Result, Tensor, stack};

use super::{read, vector};
use crate::gradients::{assert_near, differences, gradient};
use crate::reductions::samples::{assert_same_bits, noise};
use crate::reductions::table::Reduction;
use crate::support::Outcome;

on_every_device!(gradients_have_the_cpus_bits, cumprod_has_a_gradient_at_zeros_and_at_any_range);

const INF: f64 = f64::INFINITY;

/// The weighted sum of `value`, and then `order` times that of the gradient by `x`.
fn derived<'a>(value: Expr<'a>, x: &'a Tensor, order: usize) -> Result<Expr<'a>> {
    let weights = |seed| noise(x.shape(), seed as u64, x.device());
    (1..=order).try_fold(value * weights(0)?, |value, seed| Ok(gradient(value, x) * weights(seed)?))
}

#[test]
fn three_orders_match_central_differences() -> Outcome {
    let plain = [0.7, -1.2, 1.5, 0.3, 1.9, -0.4, -1.6, 0.9, 2.2, 1.1];
    let with_zeros = [0.7, 0.0, 1.5, -0.3, 0.0, 0.0, -1.6, 0.9, 2.2, 1.1];
    for reduction in Reduction::RUNNING {
        let cases = [(plain, 0), (plain, 1), (with_zeros, 1)];
        for (at, axis) in cases.into_iter().take(if reduction == Reduction::Prod { 3 } else { 2 }) {
            for order in 0..3 {
                let function = |at: &[f64]| {
                    let x = Tensor::from_vec(at.to_vec(), [2, 5])?;
                    derived(reduction.running(&x, axis).sin(), &x, order)?.sum(..).eval()?.item()
                };
                let x = Tensor::from_vec(at.to_vec(), [2, 5])?;
                let found =
                    read(gradient(derived(reduction.running(&x, axis).sin(), &x, order)?, &x))?;
                assert_near(&found, &differences(function, &at)?, 1e-7, (reduction, axis, order));
            }
        }
    }
    Ok(())
}

/// So ties, infinities and NaN follow the conventions of the reductions.
#[test]
fn a_gradient_is_the_sum_of_those_of_the_reductions() -> Outcome {
    let rows = [
        [1.0, 1.0, 0.0, 2.0, 2.0, 1.0],
        [0.0, -0.0, 3.0, 0.0, -1.0, -1.0],
        [-INF, -INF, 1.0, INF, 2.0, INF],
        [2.0, INF, 0.0, 3.0, 1.0, 1.0],
        [1.0, 2.0, f64::NAN, 5.0, f64::NAN, 0.5],
        [1e30, 1e30, -1e30, 1e30, 3e30, 3e30],
        [0.0, -30.0, -700.0, 800.0, 1.0, 799.0],
    ];
    let flows = [[1.0, 2.0, 3.0, 0.5, 4.0, 1.5], [1.0, 2.0, 0.0, 0.0, 0.0, 0.0]];
    for (reduction, row) in
        Reduction::RUNNING.into_iter().flat_map(|reduction| rows.map(|row| (reduction, row)))
    {
        for flow in flows {
            let (x, flow) = (vector(&row, &Device::cpu())?, vector(&flow, &Device::cpu())?);
            let x = Expr::from(&x);
            let parts = stack(0, (1..=6).map(|len| reduction.of(x.slice(0, ..len), 0)));
            let [[found], [expected]] =
                [reduction.running(&x, 0), parts].map(|y| y.gradients_from(&flow, [&x]));
            let (found, expected) = (read::<f64>(found)?, read::<f64>(expected)?);
            let is_near = |(a, b): (&f64, &f64)| {
                a == b || (a - b).abs() <= 1e-14 * b.abs().min(f64::MAX) || a.is_nan() && b.is_nan()
            };
            assert!(
                found.iter().zip(&expected).all(is_near),
                "{reduction:?} of {row:?}: {found:?} is not {expected:?}"
            );
        }
    }
    Ok(())
}

fn cumprod_has_a_gradient_at_zeros_and_at_any_range(device: &Device) -> Outcome {
    let x = vector(&[3.0f32, 0.0, 5.0, 2.0], device)?;
    assert_eq!(read::<f32>(gradient(x.cumprod(0), &x))?, [1.0, 48.0, 0.0, 0.0]);

    // The factors before an element underflow, and those after it overflow.
    let (small, large) = (2f32.powi(-100), 2f32.powi(100));
    let x = vector(&[small, small, small, 3.0, large, large, large, 5.0], device)?;
    let last = x.cumprod(0).index(0, 7);
    let first = gradient(last, &x);
    let (up, down) = (15.0 * large, 15.0 * small);
    assert_eq!(read::<f32>(first.clone())?, [up, up, up, 5.0, down, down, down, 3.0]);
    let second = read::<f32>(gradient(first.index(0, 0), &x))?;
    assert_eq!(
        second,
        [0.0, f32::INFINITY, f32::INFINITY, 5.0 * large, 15.0, 15.0, 15.0, 3.0 * large]
    );
    Ok(())
}

/// Such rows are cut into chunks, whose totals take the longest merge of any reducer.
#[test]
fn cumprod_has_a_gradient_along_long_rows() -> Outcome {
    for [rows, len] in [[61, 624], [2, 7786], [3, 50_001], [1, 300_000]] {
        for axis in 0..2 {
            let shape = if axis == 0 { [len, rows] } else { [rows, len] };
            let ones = Tensor::from_vec(vec![1f32; rows * len], shape)?;
            let found = read::<f32>(gradient(ones.cumprod(axis), &ones))?;
            let place = |at: usize| if axis == 0 { at / rows } else { at % len };
            let mut pairs = found.into_iter().enumerate();
            assert!(pairs.all(|(at, x)| x == (len - place(at)) as f32), "{shape:?} along {axis}");
        }
    }
    Ok(())
}

fn gradients_have_the_cpus_bits(device: &Device) -> Outcome {
    for reduction in Reduction::RUNNING {
        for (shape, axis, dtype) in [([3, 70], 1, F32), ([40, 6], 0, BF16), ([1, 4500], 1, F64)] {
            let x = (noise(shape, 6, &Device::cpu())? * 0.05 + 1).cast(dtype).eval()?;
            let expected = gradient(reduction.running(&x, axis).square(), &x).eval()?;
            let program = Program::new(|slots| {
                let x = slots.output(dtype);
                [gradient(reduction.running(&x, axis).square(), &x)]
            })?;
            let mut found = x.to_device(device)?;
            program.run(&[], &[], &mut [found.view_mut()])?;
            assert_same_bits(&found, &expected, &format!("{reduction:?} of {dtype}"))?;
        }
    }
    Ok(())
}
