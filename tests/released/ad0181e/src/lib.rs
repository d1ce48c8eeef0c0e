//! Between them, these programs use every public item of commit ad0181e. They hold results, dtypes
//! and kinds of error, but not the wording of an error, nor an inexact function's last bits.

#![cfg(test)]

mod caffe2;
#[cfg(feature = "cuda")]
mod cuda;
mod devices;
mod dtypes;
mod examples;
mod expressions;
mod files;
mod fills;
mod libnd4j;
mod operations;
mod operators;
mod tensors;
mod traits;

use stridewise::{DType, Device, Element, ErrorKind, Expr, Result, Tensor};

/// On a GPU if there is one.
fn tensor<T: Element>(values: &[T], shape: impl AsRef<[usize]>) -> Tensor {
    Tensor::from_slice(values, shape, &Device::best()).unwrap()
}

fn ones(dtype: DType) -> Tensor {
    Tensor::full([2], true, dtype, &Device::best()).unwrap()
}

/// The elements in row-major order, whatever their dtype.
fn values<'a>(expr: impl Into<Expr<'a>>) -> Vec<f64> {
    expr.into().cast(DType::F64).eval().unwrap().to_vec().unwrap()
}

#[track_caller]
fn assert_near(found: f64, expected: f64, what: &str) {
    assert!((found - expected).abs() <= 1e-11 * expected.abs(), "{what}: {found}, not {expected}");
}

fn refusal<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}
