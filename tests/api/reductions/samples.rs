//! Tensors to reduce, and a comparison of results. Neither compiles a kernel.

use stridewise::{DType, Device, Fill, Generator, Result, Tensor};

use crate::operations::value::{assert_same, values};

/// Gaussian f32 values.
pub fn noise(shape: impl AsRef<[usize]>, seed: u64, device: &Device) -> Result<Tensor> {
    let fill = Fill::gaussian(0.5, 2.0, Generator::new(seed).next_key());
    Tensor::from_fill(fill, shape, DType::F32, &Device::cpu())?.to_device(device)
}

#[track_caller]
pub fn assert_same_bits(found: &Tensor, expected: &Tensor, what: &str) -> Result<()> {
    assert_eq!((found.dtype(), found.shape()), (expected.dtype(), expected.shape()), "{what}");
    assert_same(&values(found)?, &values(expected)?, |at| format!("element {at} of {what}"));
    Ok(())
}
