//! The conventions of Caffe2's fillers.

use stridewise::compat::caffe2::{
    constant_fill, diagonal_fill, input_as_shape, shape_of_input, uniform_fill, uniform_int_fill,
};
use stridewise::{DType, Device, Element, ErrorKind, Fill, Tensor};

use super::{bits, key, values};
use crate::support::{Outcome, assert_refused};

on_every_device!(shapes_come_from_inputs, values_and_bounds_come_from_inputs, tall_diagonals_wrap);

fn vector<T: Element>(values: &[T], device: &Device) -> Outcome<Tensor> {
    Ok(Tensor::from_slice(values, [values.len()], device)?)
}

fn shapes_come_from_inputs(device: &Device) -> Outcome {
    let input = vector(&[0, (1i64 << 31) + 1], device)?;
    assert_eq!(shape_of_input(input.view(), &[4, 5])?, [2, 4, 5]);
    assert_eq!(input_as_shape(input.view(), &[4])?, [0, (1 << 31) + 1, 4]);
    assert_refused(shape_of_input(input.view(), &[usize::MAX]), ErrorKind::Limit, &["too large"]);
    for (bad, kind, words) in [
        (vector(&[2i64, -3], device)?.view(), ErrorKind::Shape, "-3"),
        (vector(&[2i32], device)?.view(), ErrorKind::DType, "i64"),
        (input.slice(0, ..0)?, ErrorKind::Shape, "[0]"),
        (input.reshape([1, 2])?, ErrorKind::Shape, "1-D"),
    ] {
        assert_refused(input_as_shape(bad, &[]), kind, &[words]);
    }
    Ok(())
}

fn values_and_bounds_come_from_inputs(device: &Device) -> Outcome {
    let (floats, integers) = (vector(&[1.0f32, 2.0], device)?, vector(&[-1, 1], device)?);
    let [one, two] = [floats.index(0, 0)?, floats.slice(0, 1..)?];
    let [low, high] = [integers.index(0, 0)?, integers.index(0, 1)?];
    let key = key(1);

    assert_eq!(constant_fill([2, 2], integers.view())?.to_vec::<i32>()?, [-1; 4]);
    assert_refused(constant_fill([2], floats.slice(0, ..0)?), ErrorKind::Shape, &["empty"]);

    let same = |got: Tensor, fill| -> Outcome {
        let expected = Tensor::from_fill(fill, [50], got.dtype(), device)?;
        assert_eq!((got.device(), bits(got.view())?), (device, bits(expected.view())?));
        Ok(())
    };
    same(uniform_fill([50], one.view(), two.view(), key)?, Fill::uniform(1.0, 2.0, key))?;
    same(uniform_fill([50], two.view(), two.view(), key)?, Fill::constant(2))?;
    same(uniform_int_fill([50], low.view(), high.view(), key)?, Fill::uniform_int(-1..=1, key))?;

    assert_eq!(uniform_fill([4, 3], two.view(), one.view(), key)?.shape(), [0, 3]);
    assert_eq!(uniform_int_fill([4], high.view(), low.view(), key)?.shape(), [0]);
    for (result, kind, words) in [
        (uniform_fill([], two.view(), one.view(), key), ErrorKind::Argument, "above"),
        (uniform_fill([4], floats.view(), two.view(), key), ErrorKind::Shape, "one element"),
        (uniform_fill([4], one.view(), high.view(), key), ErrorKind::DType, "one dtype"),
        (uniform_fill([4], low, high, key), ErrorKind::DType, "floats"),
        (uniform_int_fill([4], one, two, key), ErrorKind::DType, "integers"),
    ] {
        assert_refused(result, kind, &[words]);
    }
    Ok(())
}

fn tall_diagonals_wrap(device: &Device) -> Outcome {
    for (shape, step) in [(&[5, 2][..], 3), (&[2, 5], 6), (&[40, 3], 4), (&[3, 3, 3], 13)] {
        let got = values(diagonal_fill(1), shape, DType::F32, device)?;
        assert!(got.iter().enumerate().all(|(at, &x)| x == f64::from(at % step == 0)), "{shape:?}");
    }
    let end = diagonal_fill(1).shard([33_554_438, 1], [33_554_434, 0]);
    assert_eq!(values(end, &[4, 1], DType::F32, device)?, [1.0, 0.0, 1.0, 0.0]);
    Ok(())
}
