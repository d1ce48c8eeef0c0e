//! `nonzero` and `compress`.

use fastrand::Rng;
use stridewise::DType::{self, Bool, F32, I32};
use stridewise::ErrorKind::{Argument, Device as NoDevice, Limit, Shape};
use stridewise::{Device, Expr, Fill, Program, Tensor};

use super::assert_gives;
use super::reference::Array;
use crate::operations::value::Value;
use crate::support::{Outcome, assert_refused};

on_every_device!(
    masks_around_each_border,
    nonzero_of_every_dtype_and_rank,
    compress_on_every_axis_and_layout,
    the_gradient_goes_to_what_is_kept,
);

pub(super) fn check_positions(device: &Device, mask: &[bool]) -> Outcome {
    let found = Tensor::from_slice(mask, [mask.len()], device)?.nonzero().eval()?;
    let expected = Vec::from_iter((0..mask.len() as i64).filter(|&at| mask[at as usize]));
    assert_eq!(found.shape(), [1, expected.len()]);
    assert!(found.to_vec::<i64>()? == expected, "{} of {}", expected.len(), mask.len());
    Ok(())
}

fn masks_around_each_border(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    // A block of the longest mask takes several tiles.
    let long = if device.is_cuda() { &[1_100_000, 8_400_001][..] } else { &[] };
    for &len in [0, 1, 15, 16, 17, 63, 64, 65, 4095, 4096, 4097, 12_301].iter().chain(long) {
        for share in [0.0, 0.01, 0.5, 1.0].into_iter().skip(2 * usize::from(len > 20_000)) {
            check_positions(device, &Vec::from_iter((0..len).map(|_| rng.f32() < share)))?;
        }
    }
    Ok(())
}

/// Half of the elements are zeros of either sign.
fn sparse(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Array {
    let mut array = Array::wild(rng, dtype, shape);
    for value in &mut array.values {
        *value =
            [*value, *value, Value::Float(0.0), Value::Float(-0.0)][rng.usize(..4)].cast(dtype);
    }
    array
}

fn nonzero_of_every_dtype_and_rank(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    let shapes: [&[usize]; 5] = [&[37], &[5, 7], &[3, 1, 9], &[2, 3, 4, 5], &[3, 0, 2]];
    for (number, &dtype) in DType::ALL.iter().enumerate() {
        let x = sparse(rng, dtype, shapes[number % 5]);
        let mut rows = vec![Vec::new(); x.shape.len()];
        for mut rest in (0..x.values.len()).filter(|&at| x.values[at].float() != 0.0) {
            for (row, size) in rows.iter_mut().zip(&x.shape).rev() {
                row.push((rest % size) as i64);
                rest /= size;
            }
        }
        let found = x.laid_out(device, number)?.view()?.nonzero().eval_row_major()?;
        assert_eq!(found.shape(), [rows.len(), rows[0].len()], "{dtype}");
        assert_eq!(found.to_vec::<i64>()?, rows.concat(), "{dtype}");
    }
    Ok(())
}

fn compress_on_every_axis_and_layout(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    for (case, &dtype) in DType::ALL.iter().cycle().take(45).enumerate() {
        let shape =
            Vec::from_iter((0..rng.usize(1..=4)).map(|_| [0, 1, 2, 3, 4, 4, 9][rng.usize(..7)]));
        let axis = rng.usize(..shape.len());
        let end = rng.usize(axis..shape.len()) + 1;
        let x = Array::wild(rng, dtype, &shape);
        let mask = sparse(rng, [Bool, F32, I32][case % 3], &shape[axis..end]);
        let is_kept = Vec::from_iter(mask.values.iter().map(|own| own.float() != 0.0));
        let (count, inner) =
            (is_kept.iter().filter(|&&own| own).count(), shape[end..].iter().product::<usize>());
        let kept = (0..x.values.len()).filter(|at| is_kept[at / inner % is_kept.len()]);
        let expected = Array {
            dtype,
            shape: [&shape[..axis], &[count], &shape[end..]].concat(),
            values: kept.map(|at| x.values[at]).collect(),
        };
        let (x, mask) = (x.laid_out(device, case)?, mask.laid_out(device, case / 4)?);
        let axis = axis as isize - if rng.bool() { shape.len() as isize } else { 0 };
        let what = format!("case {case}: {shape:?} from {axis} to {end}");
        assert_gives(x.view()?.compress(axis, mask.view()?), &expected, &what)?;
    }
    Ok(())
}

fn the_gradient_goes_to_what_is_kept(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[1f32, -2.0, 3.0, 4.0], [2, 2], device)?;
    let [by_x] = x.compress(0, x.greater(0)).square().sum(0).gradients([&x]);
    assert_eq!(by_x.eval()?.to_vec::<f32>()?, [2.0, 0.0, 6.0, 8.0]);
    let [by_x] = x.compress(1, Fill::range(0, 0).expr([2], I32)).sum(..).gradients([&x]);
    assert_eq!(by_x.eval()?.to_vec::<f32>()?, [0.0; 4]);
    Ok(())
}

#[test]
fn masks_that_cannot_be_used() -> Outcome {
    let mut x = Tensor::zeros([2, 3], F32, &Device::cpu())?;
    let first = Expr::from(x.index(0, 0)?);
    for (result, kind, words) in [
        (x.compress(0, &first), Shape, &["compress", "[3]", "[2, 3]", "axis 0"][..]),
        (x.compress(2, &first), Shape, &["compress", "axis 2"]),
        (x.compress(0, true), Shape, &["compress", "[]"]),
        (x.sum(..).nonzero(), Shape, &["nonzero", "no axis"]),
        (first.broadcast_to([1 << 30, 3]).nonzero(), Limit, &["nonzero", "3221225472 elements"]),
        (Fill::range(0, 1).expr([2], I32).nonzero(), NoDevice, &["nonzero", "no device"]),
    ] {
        assert_refused(result.eval(), kind, words);
    }
    let program = Program::new(|slots| [slots.input(F32).nonzero()]);
    assert_refused(program.map(drop), Argument, &["nonzero", "program"]);
    let update = x.update(|x| &x - x.compress(0, x.less(1)).sum(0));
    assert_refused(update, Argument, &["compress", "update"]);
    Ok(())
}
