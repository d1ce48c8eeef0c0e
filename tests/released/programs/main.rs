//! Between them, these programs use every public item of commit 6777dac. They hold results, dtypes
//! and kinds of error, but not the wording of an error, nor an inexact function's last bits.
//!
//! Edit a program only as an upgrade step in CHANGELOG.md says. If one fails otherwise, change the
//! library. The files that releases saved, in the folders named after them, never change.

mod caffe2;
#[cfg(feature = "cuda")]
mod cuda;
mod devices;
mod dtypes;
mod examples;
mod expressions;
mod files;
mod fills;
mod fp8;
mod gathers;
mod gradients;
mod joins;
mod libnd4j;
mod operations;
mod operators;
mod reductions;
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

#[track_caller]
fn assert_all_near(expr: Expr<'_>, expected: &[f64]) {
    let found = values(expr);
    assert_eq!(found.len(), expected.len());
    found
        .into_iter()
        .zip(expected)
        .for_each(|(found, &expected)| assert_near(found, expected, "a value"));
}

fn refusal<T>(result: Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}
