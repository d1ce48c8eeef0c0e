//! Dimensions, inverse forms, ranges of sub-tensors and full shapes, against index arithmetic.

use fastrand::Rng;
use stridewise::compat::libnd4j::{BroadcastOp, Form};
use stridewise::{DType, Device, ErrorKind, Result, Tensor};

use super::unravel;
use crate::support::{Outcome, assert_refused};

on_every_device!(random_dimensions_and_ranges, full_shapes, misfits_are_refused_and_write_nothing);

fn counting(shape: &[usize], step: i32, device: &Device) -> Result<Tensor> {
    let values: Vec<_> =
        (0..shape.iter().product()).map(|place: usize| place as i32 * step).collect();
    Tensor::from_slice(&values, shape, device)
}

fn random_dimensions_and_ranges(device: &Device) -> Outcome {
    let (mut rng, subtract) = (Rng::with_seed(3), "Subtract".parse::<BroadcastOp>()?);
    for _ in 0..if device.is_cuda() { 12 } else { 600 } {
        let shape: Vec<_> = (0..rng.usize(..6)).map(|_| rng.usize(..30).div_ceil(8)).collect();
        let (mut dimensions, others): (Vec<_>, Vec<_>) =
            (0..shape.len()).partition(|_| rng.u8(..3) == 0);
        rng.shuffle(&mut dimensions);
        let sizes: Vec<_> = dimensions.iter().map(|&axis| shape[axis]).collect();
        let count = others.iter().map(|&axis| shape[axis]).product();
        let (is_inverse, is_in_place) = (rng.bool(), rng.bool());
        let mut form =
            if is_inverse { Form::inverse(&dimensions) } else { Form::along(&dimensions) };
        let mut range = 0..count;
        if rng.u8(..4) != 0 {
            let [a, b] = [(); 2].map(|()| rng.usize(..=count));
            range = a.min(b)..a.max(b);
            form = form.sub_tensors(range.clone());
        }

        let row = [1, sizes.iter().product()];
        let small = counting(if rng.bool() { &sizes } else { &row }, 10_000, device)?;
        let (large, mut z) = (counting(&shape, 3, device)?, counting(&shape, 3, device)?);
        match (is_in_place, is_inverse) {
            (true, _) => subtract.apply_in_place(&mut z, &small, &form)?,
            (false, true) => subtract.apply(&small, &large, &mut z, &form)?,
            (false, false) => subtract.apply(&large, &small, &mut z, &form)?,
        }

        for (place, actual) in z.to_vec::<i32>()?.into_iter().enumerate() {
            let index = unravel(place, &shape);
            let flat = |axes: &[usize]| axes.iter().fold(0, |flat, &a| flat * shape[a] + index[a]);
            let (large, small) = (3 * place as i32, 10_000 * flat(&dimensions) as i32);
            let result = if is_inverse { small - large } else { large - small };
            let expected = if range.contains(&flat(&others)) { result } else { large };
            assert_eq!(actual, expected, "{index:?} of {shape:?} in {form:?}");
        }
    }
    Ok(())
}

fn full_shapes(device: &Device) -> Outcome {
    let subtract: BroadcastOp = "Subtract".parse()?;
    for (x, y, z) in [
        (&[2, 1, 3][..], &[4, 3][..], &[2, 4, 3][..]),
        (&[1, 1], &[1, 3], &[1, 3]),
        (&[0, 4], &[1, 4], &[0, 4]),
        (&[1, 0, 1], &[1, 0, 2], &[1, 0, 2]),
        (&[1, 0, 3], &[3], &[1, 0, 3]),
    ] {
        let mut result = counting(z, 1, device)?;
        let operands = (counting(x, 100, device)?, counting(y, 1, device)?);
        subtract.apply(&operands.0, &operands.1, &mut result, &Form::full_shape())?;
        for (place, actual) in result.to_vec::<i32>()?.into_iter().enumerate() {
            let index = unravel(place, z);
            let flat = |shape: &[usize]| {
                let axes = shape.iter().zip(&index[z.len() - shape.len()..]);
                axes.fold(0, |flat, (size, entry)| flat * size + entry % size) as i32
            };
            assert_eq!(actual, 100 * flat(x) - flat(y));
        }
    }
    let mut z = counting(&[2, 2], 10, device)?;
    subtract.apply_in_place(&mut z, &counting(&[2], 1, device)?, &Form::full_shape())?;
    assert_eq!(z.to_vec::<i32>()?, [0, 9, 20, 29]);
    Ok(())
}

fn misfits_are_refused_and_write_nothing(device: &Device) -> Outcome {
    let (add, x) = ("Add".parse::<BroadcastOp>()?, counting(&[2, 3, 4], 1, device)?);
    let mut z = counting(&[2, 3, 4], -1, device)?;
    let (start, stop) = (2, 1);
    for (y, form, kind, word) in [
        (&[2, 4][..], Form::along([1]), ErrorKind::Shape, "[2, 4]"),
        (&[4, 2], Form::along([0, 2]), ErrorKind::Shape, "[4, 2]"),
        (&[1], Form::along([1]), ErrorKind::Shape, "[1]"),
        (&[4], Form::along::<usize>([]), ErrorKind::Shape, "[4]"),
        (&[4], Form::along([3]), ErrorKind::Shape, "[3]"),
        (&[3, 3], Form::along([1, 1]), ErrorKind::Shape, "[1, 1]"),
        (&[2], Form::along([-4]), ErrorKind::Shape, "[-4]"),
        (&[3, 3], Form::along([1, -2]), ErrorKind::Shape, "[1, -2]"),
        (&[3], Form::along([1]).sub_tensors(1..9), ErrorKind::Shape, "8 sub-tensors"),
        (&[3], Form::along([1]).sub_tensors(start..stop), ErrorKind::Shape, "2..1"),
        (&[3], Form::full_shape(), ErrorKind::Shape, "[3]"),
        (&[2, 1, 1, 1], Form::full_shape(), ErrorKind::Shape, "[2, 2, 3, 4]"),
        (&[4], Form::full_shape().sub_tensors(0..1), ErrorKind::Argument, "full-shape"),
    ] {
        let y = counting(y, 1, device)?;
        assert_refused(add.apply(&x, &y, &mut z, &form), kind, &["Add", word]);
        assert_refused(add.apply_in_place(&mut z, &y, &form), kind, &["Add", word]);
    }
    let row = counting(&[4], 1, device)?;
    assert_refused(add.apply(&row, &row, &mut z, &Form::full_shape()), ErrorKind::Shape, &["Z"]);
    assert_eq!(z.to_vec::<i32>()?, Vec::from_iter((0..24).map(|place| -place)));
    Ok(())
}

#[test]
fn all_three_tensors_may_be_strided() -> Outcome {
    let cpu = Device::cpu();
    let (x, y) = (counting(&[3, 2], 1, &cpu)?, counting(&[6], 100, &cpu)?);
    let mut z = Tensor::zeros([2, 6], DType::F64, &cpu)?;
    "Add".parse::<BroadcastOp>()?.apply(
        x.permute([1, 0])?,
        y.slice_step(0, .., -2)?,
        z.view_mut().slice_step(1, .., 2)?,
        &Form::along([-1]).sub_tensors(1..2),
    )?;
    assert_eq!(z.to_vec::<f64>()?, [[0.0; 6], [501.0, 0.0, 303.0, 0.0, 105.0, 0.0]].concat());
    Ok(())
}

#[test]
fn an_operand_that_is_not_read_is_still_checked() -> Outcome {
    let (cpu, copy) = (Device::cpu(), "CopyPws".parse::<BroadcastOp>()?);
    let (x, y) = (counting(&[2, 1], 1, &cpu)?, counting(&[3], 1, &cpu)?);
    assert_eq!((copy.expr(&x, &y, DType::U8) + 1).eval()?.to_vec::<u8>()?, [1, 2, 3, 1, 2, 3]);
    assert_refused(
        copy.expr(x.reshape([2])?, &y, DType::U8).eval(),
        ErrorKind::Shape,
        &["CopyPws"],
    );
    let mut elsewhere = counting(&[3], 1, &Device::simulator())?;
    assert_refused(copy.expr(&elsewhere, &y, DType::U8).eval(), ErrorKind::Device, &["CopyPws"]);
    let nothing = Form::along([0]).sub_tensors(0..0);
    assert_refused(copy.apply(&y, &y, &mut elsewhere, &nothing), ErrorKind::Device, &["CopyPws"]);
    Ok(())
}
