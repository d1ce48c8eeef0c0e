//! A gradient by a view is refused exactly where the expression reads another that overlaps it.

use fastrand::Rng;
use stridewise::ErrorKind::Argument;
use stridewise::{DType, Device, Result, Tensor, View};

use super::{gradient, numbers, shaped};
use crate::support::{Outcome, assert_refused};

on_every_device!(a_row_and_a_column_overlap);

fn a_row_and_a_column_overlap(device: &Device) -> Outcome {
    let x = shaped(&Vec::from_iter((1..10).map(f64::from)), &[3, 3], DType::F32, device)?;
    let (row, column) = (x.index(0, 1)?, x.index(1, 1)?);
    assert_refused(gradient(&row * &column, &row).eval(), Argument, &["another view"]);
    let [by_row, by_column] = (&row * &column).sum(..).gradients([&row, &column]);
    assert_eq!([numbers(by_row)?, numbers(by_column)?], [[2.0, 5.0, 8.0], [4.0, 5.0, 6.0]]);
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
fn random_views_are_refused_just_where_they_share_an_element() -> Outcome {
    let (rng, mut refused) = (&mut Rng::with_seed(0), 0);
    let all = Tensor::from_vec(Vec::from_iter((0..720).map(f64::from)), [720])?;
    for _ in 0..20_000 {
        let (a, b) = (draw(rng, &all)?, draw(rng, &all)?);
        let (of_a, of_b) = (a.to_vec::<f64>()?, b.to_vec::<f64>()?);
        if of_a == of_b {
            continue;
        }
        let is_refused = gradient(a.sum(..) * b.sum(..), &a).shape().is_err();
        assert_eq!(is_refused, of_a.iter().any(|x| of_b.contains(x)), "{of_a:?} and {of_b:?}");
        refused += usize::from(is_refused);
    }
    assert!((2_000..18_000).contains(&refused), "{refused}");
    Ok(())
}

#[test]
fn large_interleaved_views_are_told_apart() -> Outcome {
    let all = Tensor::zeros([256, 256, 510], DType::F16, &Device::cpu())?;
    let a = all.slice_step(0, .., 2)?.slice_step(2, .., 6)?;
    for (start, shares) in [(1, false), (3, true)] {
        let b = all.slice_step(1, .., 5)?.slice_step(2, start.., 9)?;
        assert_eq!(gradient(a.sum(..) * b.sum(..), &a).shape().is_err(), shares);
    }
    Ok(())
}
