//! What a gather refuses, and the check of its indices.

use stridewise::ErrorKind::{Argument, DType as WrongDType, Device as WrongDevice, Shape};
use stridewise::{DType, Device, Expr, Program, Tensor};

use super::reference::Gather;
use crate::support::{Outcome, assert_refused};

on_every_device!(bad_gathers_write_nothing, bad_programs, the_check_names_the_first_bad_index);

fn bad_gathers_write_nothing(device: &Device) -> Outcome {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(shape, dtype, device);
    let (x, empty) = (zeros(&[3, 4], DType::F32)?, zeros(&[0, 4], DType::F32)?);
    let (indices, mask) = (zeros(&[3, 4], DType::I64)?, zeros(&[3, 4], DType::Bool)?);
    let mut target = Tensor::from_slice(&[7f32; 12], [3, 4], device)?;
    for (is_along, name) in [(false, "take"), (true, "take_along_axis")] {
        for (table, axis, indices, kind, cause) in [
            (Expr::from(&x), 0, Expr::from(&x), WrongDType, "integers, not f32"),
            ((&x).into(), 0, (&mask).into(), WrongDType, "integers, not bool"),
            ((&empty).into(), 0, (&indices).into(), Shape, "axis 0 of shape [0, 4] is empty"),
            ((&x).into(), 2, (&indices).into(), Shape, "no axis 2"),
            ((&x).into(), -3, (&indices).into(), Shape, "no axis -3"),
            ((&x).into(), isize::MIN, (&indices).into(), Shape, "no axis"),
        ] {
            let words = [name, cause];
            assert_refused(
                target.assign(Gather { axis, is_along }.of(table, indices)),
                kind,
                &words,
            );
        }
    }
    assert_refused(x.take(0, 1.0).eval(), WrongDType, &["integers"]);
    assert_refused(zeros(&[], DType::F32)?.take(0, 0).eval(), Shape, &["no axis 0"]);
    for shape in [&[4][..], &[3, 3], &[1, 3, 4]] {
        let result = target.assign(x.take_along_axis(0, zeros(shape, DType::I64)?));
        assert_refused(result, Shape, &[&format!("{shape:?}"), "[3, 4]"]);
    }
    assert_eq!(target.to_vec::<f32>()?, [7.0; 12]);
    Ok(())
}

fn bad_programs(device: &Device) -> Outcome {
    let mut target = Tensor::from_slice(&[7f32; 2], [2], device)?;
    let indices = Tensor::zeros([2], DType::I64, device)?;
    let [x, empty] =
        [Tensor::zeros([3], DType::F32, device)?, Tensor::zeros([0], DType::F32, device)?];
    // The gather is made of the input, the output and the indices.
    type Build = fn([Expr<'static>; 3]) -> Expr<'static>;
    let cases: [(Build, _, _, _); 3] = [
        (|[x, old, _]| x.take(0, old), &x, WrongDType, "integers, not f32"),
        (|[x, _, at]| x.take(1, at), &x, Shape, "no axis 1"),
        (|[x, _, at]| x.take(0, at), &empty, Shape, "is empty"),
    ];
    for (build, table, kind, cause) in cases {
        let program = Program::new(|slots| {
            [build([slots.input(DType::F32), slots.output(DType::F32), slots.input(DType::I64)])]
        });
        let inputs = [table.view(), indices.view()];
        let result = program.and_then(|it| it.run(&inputs, &[], &mut [target.view_mut()]));
        assert_refused(result, kind, &["take", cause]);
    }
    assert_eq!(target.to_vec::<f32>()?, [7.0; 2]);
    Ok(())
}

fn the_check_names_the_first_bad_index(device: &Device) -> Outcome {
    let x = Tensor::zeros([3, 5], DType::F32, device)?;
    let indices = Tensor::from_slice(&[0i64, 3, -1], [3], device)?;
    assert_refused(x.check_indices(0, &indices), Argument, &["index 3 at [1]", "axis 0", "[3, 5]"]);
    x.check_indices(-1, &indices)?;
    assert_refused(x.check_indices(1, &indices - 5), Argument, &["index -6 at [2]"]);

    // First means in row-major order, whatever the order in memory.
    let matrix = Tensor::from_slice(&[0, 1, i64::MIN, 9, 2, 2], [2, 3], device)?;
    let least = format!("index {} at [0, 2]", i64::MIN);
    assert_refused(x.check_indices(0, &matrix), Argument, &[&least]);
    assert_refused(x.check_indices(0, matrix.permute([1, 0])?), Argument, &["index 9 at [0, 1]"]);
    assert_refused(x.check_indices(0, u64::MAX), Argument, &[&format!("index {} at []", u64::MAX)]);
    x.check_indices(0, -3)?;

    x.check_indices(0, indices.slice(0, ..0)?)?;
    assert_refused(x.slice(0, ..0)?.check_indices(0, 0), Argument, &["index 0", "[0, 5]"]);
    assert_refused(x.check_indices(0, &x), WrongDType, &["integers, not f32"]);
    for axis in [2, -3, isize::MIN] {
        assert_refused(x.check_indices(axis, &indices), Shape, &[&format!("no axis {axis}")]);
    }
    Ok(())
}

#[test]
fn indices_must_be_on_the_tables_device() -> Outcome {
    let x = Tensor::zeros([3], DType::F32, &Device::simulator())?;
    let indices = Tensor::zeros([2], DType::I64, &Device::cpu())?;
    assert_refused(x.take(0, &indices).eval(), WrongDevice, &["take", "cpu"]);
    assert_refused(x.check_indices(0, &indices), WrongDevice, &["cpu"]);
    assert_refused(x.cross_entropy(indices.index(0, 0)?, None).eval(), WrongDevice, &["cpu"]);
    Ok(())
}
