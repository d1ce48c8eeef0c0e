//! The conventions of Caffe2's fillers that [`Fill`] does not have.

use stridewise_kernels::dtype::DType;

use crate::base::element::{Number, Scalar, with_element};
use crate::base::error::{Result, ensure, error};
use crate::base::layout::{MAX_RANK, checked_len};
use crate::expr::Expr;
use crate::expr::node::same_device;
use crate::fill::{Fill, Key};
use crate::tensor::Tensor;
use crate::tensor::view::View;

/// A filler's output shape when it has an input: that input's shape, then `extra_shape`.
pub fn shape_of_input<'a>(input: impl Into<View<'a>>, extra_shape: &[usize]) -> Result<Vec<usize>> {
    let input = input.into();
    extended(input.shape(), extra_shape)
}

/// A filler's output shape under `input_as_shape`: the input's values, then `extra_shape`.
///
/// The input is 1-D, not empty, and i64. Reading it waits for its device.
pub fn input_as_shape<'a>(input: impl Into<View<'a>>, extra_shape: &[usize]) -> Result<Vec<usize>> {
    let input = input.into();
    let (shape, dtype) = (input.shape(), input.dtype());
    ensure!(dtype == DType::I64, DType, "input_as_shape: the input must be i64, not {dtype}");
    ensure!(
        matches!(shape, [1..=MAX_RANK]),
        Shape,
        "input_as_shape: the input must be 1-D with 1 to {MAX_RANK} sizes, not of shape {shape:?}"
    );
    let sizes = input.to_vec::<i64>()?.into_iter().map(|size| {
        usize::try_from(size).map_err(|_| error!(Shape, "input_as_shape: {size} is not a size"))
    });
    extended(&sizes.collect::<Result<Vec<_>>>()?, extra_shape)
}

fn extended(shape: &[usize], extra_shape: &[usize]) -> Result<Vec<usize>> {
    let shape = [shape, extra_shape].concat();
    checked_len(&shape)?;
    Ok(shape)
}

/// `DiagonalFill`: as [`Fill::diagonal`], but a tall matrix wraps, as under NumPy's `wrap=True`.
/// Shape `[5, 2]` gets `value` at (0, 0), (1, 1), (3, 0) and (4, 1).
pub fn diagonal_fill(value: impl Number) -> Fill {
    Fill::wrapping_diagonal(value)
}

/// `ConstantFill` with its value as an input: a tensor of `value`'s dtype and on its device, with
/// its first element everywhere. It does not wait for the device.
pub fn constant_fill<'a>(shape: impl AsRef<[usize]>, value: impl Into<View<'a>>) -> Result<Tensor> {
    let value = value.into();
    ensure!(!value.is_empty(), Shape, "constant_fill: the value's tensor is empty");
    let first = (0..value.rank()).try_fold(value, |view, _| view.index(0, 0))?;
    Expr::from(first.broadcast_to(shape)?).eval_row_major()
}

/// `UniformFill` with its bounds as inputs: floats in `[min, max)`, of the bounds' dtype and on
/// their device.
///
/// Each bound has one element, and reading it waits for the device. If `min` is above `max`, the
/// result's first axis has size 0; a shape without axes is then an error.
pub fn uniform_fill<'a>(
    shape: impl AsRef<[usize]>,
    min: impl Into<View<'a>>,
    max: impl Into<View<'a>>,
    key: Key,
) -> Result<Tensor> {
    let (min, max) = (min.into(), max.into());
    let dtype = min.dtype();
    ensure!(dtype.is_float(), DType, "uniform_fill: the bounds must be floats, not {dtype}");
    let [low, high] = read_bounds("uniform_fill", &min, &max)?.map(Scalar::to_f64);
    if low > high {
        return emptied("uniform_fill", shape.as_ref(), &min);
    }
    Tensor::from_fill(Fill::uniform(low, high, key), shape, dtype, min.device())
}

/// `UniformIntFill` with its bounds as inputs: integers in `min..=max`. In all else it is like
/// [`uniform_fill`].
pub fn uniform_int_fill<'a>(
    shape: impl AsRef<[usize]>,
    min: impl Into<View<'a>>,
    max: impl Into<View<'a>>,
    key: Key,
) -> Result<Tensor> {
    let (min, max) = (min.into(), max.into());
    let dtype = min.dtype();
    let [Some(low), Some(high)] = read_bounds("uniform_int_fill", &min, &max)?.map(Scalar::integer)
    else {
        return Err(error!(DType, "uniform_int_fill: the bounds must be integers, not {dtype}"));
    };
    if low > high {
        return emptied("uniform_int_fill", shape.as_ref(), &min);
    }
    Tensor::from_fill(Fill::uniform_int(low..=high, key), shape, dtype, min.device())
}

fn read_bounds(call: &str, min: &View<'_>, max: &View<'_>) -> Result<[Scalar; 2]> {
    same_device(call, min.device(), max.device())?;
    let (dtype, other) = (min.dtype(), max.dtype());
    ensure!(dtype == other, DType, "{call}: the bounds need one dtype, not {dtype} and {other}");
    let read = |bound: &View<'_>| {
        ensure!(bound.len() == 1, Shape, "{call}: a bound has one element, not {}", bound.len());
        Ok(with_element!(dtype, T => Scalar::new(bound.to_vec::<T>()?[0])))
    };
    Ok([read(min)?, read(max)?])
}

/// What Caffe2 gives for reversed bounds.
fn emptied(call: &str, shape: &[usize], bound: &View<'_>) -> Result<Tensor> {
    let [_, rest @ ..] = shape else {
        return Err(error!(
            Argument,
            "{call}: min is above max, and shape [] has no axis to empty"
        ));
    };
    Tensor::zeros([&[0], rest].concat(), bound.dtype(), bound.device())
}
