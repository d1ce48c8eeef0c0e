//! A gradient by a tensor or a view takes in every other view that shares elements with it.

use fastrand::Rng;
use stridewise::ErrorKind::Argument;
use stridewise::{DType, Device, Fill, Program, Result, Tensor, View, concat};

use super::{gradient, numbers, shaped, vector};
use crate::support::{Outcome, assert_refused};

on_every_device!(a_row_and_a_column_overlap);

fn a_row_and_a_column_overlap(device: &Device) -> Outcome {
    let x = shaped(&Vec::from_iter((1..10).map(f64::from)), &[3, 3], DType::F32, device)?;
    let (row, column) = (x.index(0, 1)?, x.index(1, 1)?);
    assert_eq!(numbers(gradient(&row * &column, &row))?, [2.0, 10.0, 8.0]);
    let [by_row, by_column] = (&row * &column).sum(..).gradients([&row, &column]);
    assert_eq!([numbers(by_row)?, numbers(by_column)?], [[2.0, 5.0, 8.0], [4.0, 5.0, 6.0]]);
    Ok(())
}

#[test]
fn views_count_for_their_tensor_unless_they_are_asked_for() -> Outcome {
    let x = shaped(&[1.0, 2.0, 3.0, 4.0], &[2, 2], DType::F64, &Device::cpu())?;
    let (transposed, left, right) = (x.transpose(0, 1)?, x.index(1, 0)?, x.index(1, 1)?);
    assert_eq!(numbers(gradient(&x * &transposed, &x))?, [2.0, 6.0, 4.0, 8.0]);
    assert_eq!(numbers(gradient(&x * left.clone().along(2, [0])?, &left))?, [4.0, 10.0]);
    assert_eq!(numbers(gradient(&left * &right, &left))?, [2.0, 4.0]);
    let [by_x, by_transposed] = (&x * &transposed).sum(..).gradients([x.view(), transposed.view()]);
    assert_eq!(
        [numbers(by_x)?, numbers(by_transposed)?],
        [[1.0, 3.0, 2.0, 4.0], [1.0, 2.0, 3.0, 4.0]]
    );
    let [ambiguous, _] = left.sum(..).gradients([x.view(), transposed.view()]);
    assert_refused(ambiguous.eval(), Argument, &["operands 0 and 1", "overlap"]);
    Ok(())
}

#[test]
fn gradients_pass_joins_and_stop_at_detach() -> Outcome {
    let x = vector(&[1.0, 2.0]);
    assert_eq!(numbers(gradient(concat(0, [&x * 2, &x * 3, (&x).into()]), &x))?, [6.0, 6.0]);
    assert_eq!(numbers(gradient(&x * x.detach(), &x))?, [1.0, 2.0]);
    assert_eq!(numbers(gradient(x.detach(), &x))?, [0.0, 0.0]);
    assert_eq!(numbers(gradient(x.square().take(0, 1), &x))?, [0.0, 4.0]);

    let program = Program::new(|slots| {
        let x = slots.input(DType::F64);
        let first = gradient(x.pad_edge([(2, 0)]).windows(0, 2, 1).pow(3), &x);
        [gradient(first, &x)]
    })?;
    let mut second = Tensor::zeros_like(&x)?;
    program.run(&[x.view()], &[], &mut [second.view_mut()])?;
    assert_eq!(second.to_vec::<f64>()?, [30.0, 12.0]);
    Ok(())
}

/// A random view of a vector of 720 elements.
fn draw<'a>(rng: &mut Rng, all: &'a Tensor) -> Result<View<'a>> {
    let shapes: [&[usize]; 6] =
        [&[720], &[24, 30], &[45, 16], &[8, 9, 10], &[5, 12, 12], &[3, 4, 6, 10]];
    let mut view = all.reshape(rng.choice(shapes).unwrap())?;
    for axis in 0..view.rank() {
        let len = view.shape()[axis];
        let (start, step) = (rng.usize(..len / 2 + 1), rng.isize(1..8) * [1, -1][rng.usize(..2)]);
        view = view.slice_step(axis, start..rng.usize(start + 1..=len), step)?;
    }
    let last = view.rank() - 1;
    let view = view.transpose(0, rng.usize(..=last))?;
    let repeated = [&[2], view.shape()].concat();
    if rng.u8(..4) == 0 { view.broadcast_to(repeated) } else { Ok(view) }
}

#[test]
fn each_element_gets_the_sum_over_the_views_that_read_it() -> Outcome {
    let (rng, mut shared) = (&mut Rng::with_seed(0), 0);
    let all = Tensor::from_vec(Vec::from_iter((0..720).map(f64::from)), [720])?;
    for _ in 0..3_000 {
        let (a, mut b) = (draw(rng, &all)?, draw(rng, &all)?);
        if a.strides()[0] == 0 {
            continue;
        }
        if rng.bool() {
            let size = rng.usize(1..=b.shape()[0]);
            b = b.windows(0, size, rng.usize(1..3))?;
        }
        let (of_a, of_b) = (a.to_vec::<f64>()?, b.to_vec::<f64>()?);
        let weights = Fill::range(1, 1).expr(b.shape(), DType::F64);
        let share = |x: &f64| {
            of_b.iter().zip(1..).filter(|one| one.0 == x).map(|one| f64::from(one.1)).sum::<f64>()
        };
        let expected = Vec::from_iter(of_a.iter().map(|x| 1.0 + share(x)));
        let found = gradient(a.sum(..) + (&b * weights).sum(..), &a).eval_on(all.device())?;
        assert_eq!(found.to_vec::<f64>()?, expected, "{of_a:?} and {of_b:?}");
        shared += usize::from(of_a.iter().any(|x| of_b.contains(x)));
    }
    assert!(shared > 300, "{shared}");
    Ok(())
}

#[test]
fn large_interleaved_views_are_told_apart() -> Outcome {
    let all = Tensor::zeros([256, 256, 510], DType::F16, &Device::cpu())?;
    let a = all.slice_step(0, .., 2)?.slice_step(2, .., 6)?;
    for (start, shares) in [(1, false), (3, true)] {
        let b = all.slice_step(1, .., 5)?.slice_step(2, start.., 9)?;
        assert_eq!(gradient(b.sum(..), &a).shape().is_ok(), shares);
    }
    Ok(())
}
