//! Joins, padding and rolls, against `ndarray` and formulas for each index.

use ndarray::{ArrayD, Axis};
use stridewise::ErrorKind::{Argument, Limit, Shape};
use stridewise::ndarray::to_array;
use stridewise::{DType, Device, ErrorKind, Expr, Tensor, View, concat, stack};

use crate::support::{Outcome, assert_refused};
use crate::tensors::counting;
use crate::views::counting_array;

on_every_device!(
    views_and_expressions_are_joined_on_every_axis,
    many_short_rows_are_joined,
    many_short_rows_of_any_width_are_joined,
    parts_promote,
    borders_follow_their_rule,
    rolls_wrap_any_shift,
    floats_keep_their_bits,
);

fn views_and_expressions_are_joined_on_every_axis(device: &Device) -> Outcome {
    let (x, array) = (counting(&[3, 37], device)?, counting_array(&[3, 37]));
    let tripled = &array * 3;
    for axis in 0..2 {
        let parts = [x.slice(axis, 1..)?.into(), x.slice(axis, ..0)?.into(), &x * 3];
        let expected = [array.slice_axis(Axis(axis), (1..).into()), tripled.view()];
        let joined = concat(axis, parts).eval()?;
        assert!(joined.is_row_major() && joined.device() == device);
        assert_eq!(to_array::<i32>(&joined)?, ndarray::concatenate(Axis(axis), &expected).unwrap());
    }
    for axis in 0..=2 {
        let expected = ndarray::stack(Axis(axis), &[array.view(), tripled.view()]).unwrap();
        assert_eq!(to_array::<i32>(&stack(axis, [(&x).into(), &x * 3]).eval()?)?, expected);
    }
    let transposed = concat(1, x.transpose(0, 1)?.chunks(1, 2)?).eval()?;
    assert_eq!(to_array::<i32>(&transposed)?, array.t());
    Ok(())
}

/// Large enough for a GPU to peel the ends off their rows.
fn many_short_rows_are_joined(device: &Device) -> Outcome {
    let cases = [(&[3, 1][..], 1 << 20), (&[70, 1, 33, 2], 1 << 20), (&[2101, 2107], 9 << 20)];
    for (widths, len) in cases {
        let rows = len / widths.iter().sum::<usize>() + 1;
        // Each part starts at another alignment.
        let all = counting(&[rows * widths.iter().sum::<usize>()], device)?;
        let array = counting_array(all.shape());
        let (mut start, mut parts, mut expected) = (0, Vec::new(), Vec::new());
        for &width in widths {
            let range = start..start + rows * width;
            start = range.end;
            parts.push(all.slice(0, range.clone())?.reshape([rows, width])?);
            let part = array.slice_axis(Axis(0), range.into());
            expected.push(part.into_shape_with_order((rows, width)).unwrap().into_dyn());
        }
        let joined = to_array::<i32>(&concat(1, parts).eval()?)?;
        assert!(joined == ndarray::concatenate(Axis(1), &expected).unwrap(), "{widths:?}");
    }
    let (planes, array) = (counting(&[3, 700, 500], device)?, counting_array(&[3, 700, 500]));
    let pixels =
        stack(2, [planes.index(0, 0)?, planes.index(0, 1)?, planes.index(0, 2)?]).eval()?;
    assert!(to_array::<i32>(&pixels)? == array.permuted_axes(vec![1, 2, 0]));
    Ok(())
}

fn many_short_rows_of_any_width_are_joined(device: &Device) -> Outcome {
    for dtype in [DType::Bool, DType::F8E4M3, DType::BF16, DType::F64] {
        let rows = (4 << 20) / 100 / dtype.size() + 1;
        let whole = (&counting(&[rows, 100], &Device::cpu())? % 13).cast(dtype).eval()?;
        let part = |columns| whole.slice(1, columns)?.to_row_major()?.to_device(device);
        let joined = concat(1, &[part(0..61)?, part(61..64)?, part(64..100)?]).eval()?;
        let differs = joined
            .to_device(&Device::cpu())?
            .cast(DType::F32)
            .not_equal(whole.cast(DType::F32))
            .any(..)
            .eval()?;
        assert!(!differs.item::<bool>()?, "{dtype}");
    }
    Ok(())
}

fn parts_promote(device: &Device) -> Outcome {
    let unsigned = Tensor::from_slice(&[200u8], [1], device)?;
    let signed = Tensor::from_slice(&[-100i8], [1], device)?;
    assert_eq!(concat(0, [&unsigned, &signed]).eval()?.to_vec::<i16>()?, [200, -100]);
    let beside = |scalar: Expr<'static>| stack(0, [scalar, unsigned.max(..)]).eval();
    assert_eq!(beside(7.into())?.to_vec::<u8>()?, [7, 200]);
    assert_eq!(beside(0.5.into())?.to_vec::<f32>()?, [0.5, 200.0]);
    assert_refused(beside(256.into()), Argument, &["stack", "256", "u8"]);

    // An 8-bit float would saturate or round what it is joined with.
    for narrow in [DType::F8E4M3, DType::F8E5M2] {
        for &other in DType::ALL.iter().filter(|&&other| other != narrow) {
            for parts in [[narrow, other], [other, narrow]] {
                let parts = parts.map(|dtype| signed.cast(dtype));
                assert_refused(
                    concat(0, parts.clone()).eval(),
                    ErrorKind::DType,
                    &["concat", "storage"],
                );
                assert_refused(stack(0, parts).eval(), ErrorKind::DType, &["stack", "storage"]);
            }
        }
    }
    Ok(())
}

fn borders_follow_their_rule(device: &Device) -> Outcome {
    let (x, array) = (counting(&[2, 3], device)?, counting_array(&[2, 3]));
    // The last is wider than several periods.
    for widths in [[(0, 0), (0, 0)], [(1, 0), (2, 1)], [(0, 5), (14, 7)]] {
        let expected = |source: fn(isize, isize) -> isize| {
            let shape = [0, 1].map(|axis| widths[axis].0 + x.shape()[axis] + widths[axis].1);
            ArrayD::from_shape_fn(&shape[..], |at| {
                let inner = |axis: usize| at[axis] as isize - widths[axis].0 as isize;
                let from =
                    [0, 1].map(|axis| source(inner(axis), x.shape()[axis] as isize) as usize);
                array.get(from).copied().unwrap_or(-7)
            })
        };
        assert_eq!(to_array::<i32>(&x.pad(widths, -7).eval()?)?, expected(|at, _| at));
        let edge = x.view().pad_edge(widths).eval()?;
        assert_eq!(to_array::<i32>(&edge)?, expected(|at, size| at.clamp(0, size - 1)));
        assert_eq!(to_array::<i32>(&(-&x).pad_wrap(widths).eval()?)?, -expected(isize::rem_euclid));
    }
    let empty = x.slice(0, ..0)?;
    assert_eq!(empty.pad([(1, 0), (0, 1)], 5).eval()?.to_vec::<i32>()?, [5; 4]);
    assert_eq!(empty.pad_wrap([(0, 0), (4, 1)]).eval()?.shape(), [0, 8]);
    assert_eq!(counting(&[], device)?.pad_edge([]).eval()?.item::<i32>()?, 0);
    Ok(())
}

fn rolls_wrap_any_shift(device: &Device) -> Outcome {
    let (x, array) = (counting(&[3, 5], device)?, counting_array(&[3, 5]));
    for (axis, size) in [(0, 3), (1, 5)] {
        for shift in [0, 1, -2, 5, 16, isize::MIN, isize::MAX] {
            let sources = (0..size).map(|at| (at - shift as i128).rem_euclid(size) as usize);
            let expected = array.select(Axis(axis), &Vec::from_iter(sources));
            assert_eq!(to_array::<i32>(&x.roll(axis, shift).eval()?)?, expected);
        }
    }
    assert_eq!(x.slice(0, ..0)?.roll(0, 2).eval()?.shape(), [0, 5]);
    Ok(())
}

fn floats_keep_their_bits(device: &Device) -> Outcome {
    let [nan, zero] = [0xff80_0001, 0x8000_0000];
    let x = Tensor::from_slice(&[nan, zero].map(f32::from_bits), [2], device)?;
    let found = x
        .roll(0, 1)
        .eval()?
        .pad_edge([(0, 1)])
        .eval()?
        .pad_wrap([(1, 0)])
        .eval()?
        .into_vec::<f32>()?;
    assert_eq!(Vec::from_iter(found.into_iter().map(f32::to_bits)), [nan, zero, nan, nan]);
    Ok(())
}

#[test]
fn every_dtype_is_moved() -> Outcome {
    for device in [Device::cpu(), Device::simulator()] {
        for &dtype in DType::ALL {
            let x = Tensor::from_slice(&[1, 0, 0], [3], &device)?.cast(dtype).eval()?;
            let parts =
                [x.roll(0, 1).eval()?, Tensor::zeros_like(&x)?, x.pad([(1, 0)], true).eval()?];
            let joined =
                concat(0, &parts).eval()?.pad_wrap([(1, 2)]).eval()?.pad_edge([(0, 1)]).eval()?;
            assert_eq!(joined.dtype(), dtype);
            let expected = [0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 0, 0, 1, 1];
            assert_eq!(joined.cast(DType::I32).eval()?.to_vec::<i32>()?, expected, "{dtype}");
        }
    }
    Ok(())
}

#[test]
fn parts_and_widths_that_do_not_fit_are_refused() -> Outcome {
    let x = counting(&[2, 3], &Device::cpu())?;
    let (row, none) = (x.slice(0, ..1)?, Vec::<View>::new());
    assert_refused(concat(0, &none).eval(), Argument, &["concat", "at least one"]);
    assert_refused(concat(2, [&x]).eval(), Shape, &["concat", "no axis 2"]);
    assert_refused(
        concat(1, [x.view(), row.view()]).eval(),
        Shape,
        &["part 1", "[1, 3]", "[2, 3]"],
    );
    assert_refused(concat(0, [x.view(), x.index(1, 0)?]).eval(), Shape, &["part 1", "[2]"]);
    assert_refused(concat(0, [&x + 1, &x + x.index(1, 0)?]).eval(), Shape, &["add"]);
    assert_refused(
        concat(0, [&x + 1, x.cast(DType::U64)]).eval(),
        ErrorKind::DType,
        &["i32", "u64"],
    );
    let elsewhere = x.to_device(&Device::simulator())?;
    assert_refused(concat(0, [&x, &elsewhere]).eval(), ErrorKind::Device, &["concat", "to_device"]);
    assert_refused(stack(0, [1, 2]).eval(), ErrorKind::Device, &["no device"]);
    assert_refused(stack(3, [&x]).eval(), Shape, &["stack", "axis 3"]);
    assert_refused(stack(0, [x.view(), row]).eval(), Shape, &["stack", "part 1"]);
    assert_refused(x.roll(2, 1).eval(), Shape, &["roll", "no axis 2"]);
    assert_refused(x.pad([(1, 1)], 0).eval(), Shape, &["pad", "each axis"]);
    assert_refused(x.pad([(1, 1); 2], 0.5).eval(), ErrorKind::DType, &["pad", "cast"]);
    assert_refused(x.pad([(usize::MAX, 1); 2], 0).eval(), Limit, &["too large"]);
    assert_refused(x.slice(1, ..0)?.pad_wrap([(1, 1); 2]).eval(), Shape, &["pad_wrap", "axis 1"]);
    Ok(())
}
