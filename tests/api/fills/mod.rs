//! Fills and the generator.

mod caffe2;
mod distributions;
mod invariance;
mod mapping;
mod patterns;
mod refusals;

use stridewise::{DType, Device, Fill, Generator, Key, Tensor, bf16, f16};

use crate::support::Outcome;

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

fn key(seed: u64) -> Key {
    Generator::new(seed).next_key()
}

/// A fill's values in row-major order, as f64.
fn values(fill: Fill, shape: &[usize], dtype: DType, device: &Device) -> Outcome<Vec<f64>> {
    let tensor = Tensor::from_fill(fill, shape, dtype, device)?;
    assert_eq!((tensor.shape(), tensor.dtype()), (shape, dtype));
    Ok(tensor.to_device(&Device::cpu())?.cast(DType::F64).eval()?.to_vec()?)
}

/// The elements' bits in row-major order. Signed integers are extended to 64 bits.
fn bits(view: stridewise::View<'_>) -> Outcome<Vec<u64>> {
    let host = view.to_device(&Device::cpu())?;
    Ok(match host.dtype() {
        DType::F16 => host.to_vec()?.into_iter().map(|x: f16| x.to_bits().into()).collect(),
        DType::BF16 => host.to_vec()?.into_iter().map(|x: bf16| x.to_bits().into()).collect(),
        DType::F32 => host.to_vec()?.into_iter().map(|x: f32| x.to_bits().into()).collect(),
        DType::F64 => host.to_vec()?.into_iter().map(f64::to_bits).collect(),
        _ => host.cast(DType::U64).eval()?.to_vec()?,
    })
}
