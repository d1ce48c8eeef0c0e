//! The gradients of gathers, scatters and puts, against central differences.

use fastrand::Rng;
use stridewise::DType::{F32, F64};
use stridewise::{Device, Expr, Program, Result, Tensor};

use super::{assert_near, differences, gradient, numbers, read, shaped, vector};
use crate::support::Outcome;

on_every_device!(first_and_second_derivatives_match_differences);

/// Of an `x` of shape `[4, 3]`.
type Formula = for<'a> fn(Expr<'a>, &dyn Fn(&[i64], &[usize]) -> Expr<'a>) -> Expr<'a>;

const GRID: [i64; 12] = [0, 1, -1, 0, 2, 2, 1, 1, 2, 0, -3, 2];

const FORMULAS: &[Formula] = &[
    |x, at| x.take(0, at(&[1, -1, 1, 3, 1, 0], &[2, 3])),
    |x, at| x.exp().take(-1, at(&[2, 0, 2, 2], &[2, 2])),
    |x, _| x.take(1, 2),
    |x, at| x.take_or(0, at(&[1, 9, -5, 1, 0], &[5]), x.sum(..)),
    |x, at| x.take_or(1, at(&[7], &[1]), 2.0) + x,
    |x, at| x.take_along_axis(1, at(&GRID[..8], &[4, 2])),
    |x, at| x.take_along_axis(1, at(&GRID[..4], &[4, 1])),
    |x, at| x.take_along_axis(0, at(&GRID[..5], &[5, 1])),
    |x, at| x.reshape([1, 12]).take_along_axis(1, at(&GRID, &[3, 4])),
    |x, at| x.scatter_sum(0, at(&[1, 4, 1, -4], &[4]), 5),
    |x, at| x.scatter_sum(-1, at(&GRID, &[4, 3]), 3),
    |x, at| x.scatter_sum_along_axis(0, at(&GRID, &[4, 3]), 4),
    |x, at| x.scatter_mean(0, at(&[1, 0, 1, 1], &[4]), 3).slice(0, ..2),
    |x, at| x.scatter_mean(1, at(&[1, 0, 1], &[3]), 2),
    |x, at| x.scatter_mean_along_axis(1, at(&[0, 1, 1, 1, 0, 0, 0, 0, 1, 1, 0, 1], &[4, 3]), 2),
    |x, at| x.scatter_max(0, at(&[1, 0, 1, 1], &[4]), 2),
    |x, at| x.scatter_min_along_axis(0, at(&GRID, &[4, 3]), 3).minimum(9),
    |x, at| x.put(0, at(&[2, 0, 2], &[3]), x.slice(0, 1..).sin()),
    |x, at| x.put(1, at(&[2, 0, 2, -1], &[2, 2]), x.reshape([4, 3, 1]).slice(1, 1..)),
    |x, at| x.put_along_axis(1, at(&GRID[..8], &[4, 2]), x.slice(1, 1..).square()),
    |x, at| x.put_along_axis(0, at(&GRID[..3], &[3, 1]), x.sum(..)),
];

fn first_and_second_derivatives_match_differences(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    let point = Vec::from_iter((0..12).map(|_| rng.f64() * 2.0 - 1.0));
    for (number, formula) in FORMULAS.iter().enumerate() {
        // Of order 0, the loss. Each higher order derives a function of the one before.
        let derived = |point: &[f64], order: usize, device: &Device| -> Result<Vec<f64>> {
            let at = |indices: &[i64], shape: &[usize]| {
                Tensor::from_slice(indices, shape, device).unwrap().into()
            };
            let x = Expr::from(shaped(point, &[4, 3], F64, device)?);
            let loss = |value: Expr<'static>| (value + 0.5).sin().sum(..);
            let mut value = formula(x.clone(), &at);
            for _ in 0..order / 2 {
                value = gradient(loss(value), &x);
            }
            numbers(if order % 2 == 1 { gradient(loss(value), &x) } else { loss(value) })
        };
        for order in [0, 2] {
            let expected =
                differences(|point| Ok(derived(point, order, &Device::cpu())?[0]), &point)?;
            assert_near(&derived(&point, order + 1, device)?, &expected, 1e-8, (number, order));
        }
    }
    Ok(())
}

#[test]
fn ties_share_and_a_nan_takes_all() -> Outcome {
    let x = vector(&[2.0, 1.0, 2.0, f64::NAN, 5.0]);
    let indices = Tensor::from_vec(vec![0, 0, 0, 2, 2], [5])?;
    assert_eq!(numbers(gradient(x.scatter_max(0, &indices, 3), &x))?, [0.5, 0.0, 0.5, 1.0, 0.0]);
    Ok(())
}

#[test]
fn a_program_derives_a_put_and_a_mean() -> Outcome {
    let program = Program::new(|slots| {
        let (x, indices) = (slots.input(F32), slots.input(stridewise::DType::I32));
        let result = x.scatter_mean(0, &indices, 2).take(0, &indices).put(0, &indices, &x * 10);
        [gradient(result, &x)]
    })?;
    let (x, indices) =
        (Tensor::zeros([3], F32, &Device::cpu())?, Tensor::from_vec(vec![0, 1, 0], [3])?);
    let mut by_x = Tensor::zeros_like(&x)?;
    program.run(&[x.view(), indices.view()], &[], &mut [by_x.view_mut()])?;
    assert_eq!(read(&by_x)?, [0.5, 10.0, 10.5]);
    Ok(())
}
