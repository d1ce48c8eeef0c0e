//! What the test programs share.

use std::sync::LazyLock;

use candle_core::{DType, Device, Result, Shape, Tensor, Var};
use fastrand::Rng;

/// A test that reads nothing back must wait for it, or its thread can hang at exit with a copy queued.
pub static DEVICE: LazyLock<Device> = LazyLock::new(|| Device::cuda_if_available(0).unwrap());

pub fn random(rng: &mut Rng, shape: impl Into<Shape>) -> Result<Tensor> {
    let shape = shape.into();
    Tensor::from_iter((0..shape.elem_count()).map(|_| rng.f64() + 0.5), &DEVICE)?.reshape(shape)
}

pub fn variable(rng: &mut Rng, shape: impl Into<Shape>) -> Result<Var> {
    Var::from_tensor(&random(rng, shape)?)
}

pub fn values(tensor: &Tensor) -> Result<Vec<f64>> {
    // candle's own cast from fp8 to f64 overflows the stack.
    let between = if tensor.dtype() == DType::F8E4M3 { DType::F32 } else { DType::F64 };
    tensor
        .to_device(&Device::Cpu)?
        .to_dtype(between)?
        .to_dtype(DType::F64)?
        .flatten_all()?
        .to_vec1()
}

#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64) -> Result<()> {
    assert_eq!((found.dims(), found.dtype()), (expected.dims(), expected.dtype()));
    for (found, expected) in values(found)?.into_iter().zip(values(expected)?) {
        assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
    }
    Ok(())
}

#[track_caller]
pub fn assert_refused<T>(result: Result<T>, words: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
