//! Seeded random weights of any model's shapes.

use std::sync::Mutex;

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};
use fastrand::Rng;

struct MadeUp(Mutex<Rng>);

pub fn weights(device: &Device) -> VarBuilder<'static> {
    let source = Box::new(MadeUp(Mutex::new(Rng::with_seed(1))));
    VarBuilder::from_backend(source, DType::F32, device.clone())
}

impl SimpleBackend for MadeUp {
    fn get(&self, shape: Shape, _: &str, _: Init, _: DType, device: &Device) -> Result<Tensor> {
        // A matrix then keeps the size of what it multiplies.
        let spread = shape.dims().get(1).map_or(1.0, |&from| (12.0 / from as f32).sqrt());
        let mut rng = self.0.lock().unwrap();
        let values = (0..shape.elem_count()).map(|_| (rng.f32() - 0.5) * spread);
        Tensor::from_iter(values, device)?.reshape(shape)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        unreachable!("{name} is asked for by its shape")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        true
    }
}
