//! Indices out of range, shapes and dtypes that do not fit, and the limits on sizes.

use stridewise::DType::{Bool, F8E4M3, F32, I32, I64, U8};
use stridewise::ErrorKind::{Argument, DType, Limit, Shape};
use stridewise::{Device, Expr, Result, Tensor, update_all};

use super::index_dtypes;
use super::reference::{Array, Form, Rule};
use crate::operations::value::{Value, range};
use crate::support::{Outcome, assert_refused};

on_every_device!(a_bad_index_is_named, a_bad_index_writes_nowhere);

/// The error of the call, or of the wait after it. It must come once.
pub(super) fn outcome<T>(device: &Device, call: impl FnOnce() -> Result<T>) -> Result<()> {
    let first = call().and_then(|_| device.synchronize());
    device.synchronize().expect("the error comes once");
    first
}

fn a_bad_index_is_named(device: &Device) -> Outcome {
    // On a GPU, another test's wait would take the error.
    let device = &device.new_stream()?;
    let table = Tensor::zeros([3], F32, device)?;
    for (number, dtype) in index_dtypes().enumerate() {
        let ((least, greatest), len) = (range(dtype), [1, 3, 40][number % 3]);
        let ends = [3, -4, least, greatest, 1 << 32].into_iter();
        for bad in ends.filter(|bad| (least..=greatest).contains(bad) && *bad != 0) {
            let indices =
                Array::drawn(dtype, &[len], |at| Value::Int(if at == len / 2 { bad } else { 2 }));
            let (indices, values) = (indices.on(device)?, Tensor::zeros([len], F32, device)?);
            for indices in [Expr::from(&indices), indices.maximum(&indices)] {
                let along = Form { axis: 0, is_along: true };
                let [by_table] = table.take(0, &indices).gradients_from(1, [&table]);
                for (name, result) in [
                    ("scatter_sum:", values.scatter_sum(0, &indices, 3)),
                    (
                        "scatter_max_along_axis:",
                        Rule::Max.of(along, (&values).into(), indices.clone(), &[3]),
                    ),
                    ("put:", table.put(0, &indices, &values)),
                    ("bincount:", indices.bincount(3)),
                    ("take:", by_table),
                ] {
                    let words = [name, &format!("index {bad} "), "size 3"];
                    assert_refused(outcome(device, || result.eval()), Argument, &words);
                }
            }
        }
    }
    let negative = Tensor::from_slice(&[0, -1], [2], device)?;
    for x in [Expr::from(&negative), &negative * 1] {
        assert_refused(outcome(device, || x.bincount(3).eval()), Argument, &["index -1 "]);
    }
    Ok(())
}

/// The CPU writes nothing at all, and a GPU only at the indices that are in range.
fn a_bad_index_writes_nowhere(device: &Device) -> Outcome {
    let device = &device.new_stream()?;
    for len in [2, 40] {
        let indices = Array::drawn(I32, &[len], |at| Value::Int(if at + 1 == len { 3 } else { 1 }))
            .on(device)?;
        let (mut x, mut y) = (Tensor::zeros([3], I32, device)?, Tensor::zeros([3], I32, device)?);
        let both =
            || update_all((&mut x, &mut y), |(x, y)| (x.put(0, 1, 7), y.put(0, &indices, 7)));
        assert_refused(outcome(device, both), Argument, &["index 3"]);
        let (x, y) = (x.to_vec::<i32>()?, y.to_vec::<i32>()?);
        if *device == Device::cpu() {
            assert_eq!([x, y], [[0; 3]; 2]);
        } else {
            assert_eq!([x[0], x[2], y[0], y[2]], [0; 4]);
        }
    }
    Ok(())
}

#[test]
fn shapes_and_dtypes_that_do_not_fit() -> Outcome {
    let zeros =
        |shape: &[usize], dtype| Tensor::zeros(shape, dtype, &Device::cpu()).map(Expr::from);
    let (x, two, grid) = (zeros(&[2, 3], F32)?, zeros(&[2], I64)?, zeros(&[2, 2], I64)?);
    for (result, kind, words) in [
        (x.scatter_sum(1, &two, 4), Shape, &["scatter_sum", "[2]", "[2, 3]", "axis 1"][..]),
        (x.scatter_sum(2, &two, 4), Shape, &["axis 2"]),
        (two.scatter_sum(0, &grid, 4), Shape, &["[2, 2]"]),
        (x.scatter_min_along_axis(0, &two, 4), Shape, &["scatter_min_along_axis", "[2]"]),
        (x.scatter_min_along_axis(1, &grid, 4), Shape, &["[2, 2]", "[2, 3]"]),
        (x.scatter_mean(0, &two, 0), Shape, &["size is 0"]),
        (x.scatter_sum(0, two.cast(F32), 4), DType, &["indices are integers, not f32"]),
        (x.cast(F8E4M3).scatter_sum(0, &two, 4), DType, &["scatter_sum", "f8e4m3"]),
        (x.put(0, &two, &two), Shape, &["put", "[2]", "[2, 3]"]),
        (x.put(-3, &two, 1), Shape, &["put", "axis -3"]),
        (x.put_along_axis(0, &grid, 1), Shape, &["put_along_axis", "[2, 2]", "[2, 3]"]),
        (x.slice(0, ..0).put(0, &two, 1), Shape, &["is empty"]),
        (x.put(0, two.cast(Bool), 1), DType, &["indices are integers, not bool"]),
        (two.put(0, &two, 1.5), DType, &["put", "needs a cast"]),
        (two.cast(U8).put(0, &two, 256), Argument, &["put", "256", "u8"]),
        (x.bincount(3), DType, &["bincount", "f32"]),
        (two.bincount(0), Shape, &["size is 0"]),
        (x.histogram(&grid), Shape, &["histogram", "[2, 2]"]),
        (x.histogram(two.slice(0, ..1)), Shape, &["two or more edges"]),
    ] {
        assert_refused(result.eval(), kind, words);
    }
    Ok(())
}

#[test]
fn sizes_past_the_limits() -> Outcome {
    let one = Expr::from(Tensor::zeros([1], I32, &Device::cpu())?);
    let (many, two) = (one.broadcast_to([1 << 31]), one.broadcast_to([2]));
    for (result, words) in [
        (many.scatter_sum(0, &many, 2), "2147483648 indices"),
        (one.put(0, &many, 1), "2147483648 indices"),
        (many.bincount(2), "2147483648 elements"),
        (two.scatter_sum(0, &two, 1 << 32), "4294967296 targets"),
        (two.bincount(1 << 32), "4294967296 bins"),
        (one.broadcast_to([2, 1 << 32]).scatter_sum(0, &two, 2), "4294967296 values for one index"),
        (two.scatter_sum(0, &two, usize::MAX), "too large"),
    ] {
        assert_refused(result.eval(), Limit, &[words]);
    }
    Ok(())
}
