//! A small model with made-up weights.

use std::sync::Mutex;

use candle_core::{DType, Device, Result, Shape, Tensor};
use candle_nn::var_builder::SimpleBackend;
use candle_nn::{Init, VarBuilder};
use fastrand::Rng;

use crate::model::{Activation, Config, Family, Model};
use crate::steps::{Fused, Plain};

struct MadeUp(Mutex<Rng>);

impl SimpleBackend for MadeUp {
    fn get(&self, shape: Shape, _: &str, _: Init, _: DType, device: &Device) -> Result<Tensor> {
        let mut rng = self.0.lock().unwrap();
        Tensor::from_iter((0..shape.elem_count()).map(|_| rng.f32() - 0.5), device)?.reshape(shape)
    }

    fn get_unchecked(&self, name: &str, _: DType, _: &Device) -> Result<Tensor> {
        unreachable!("{name} is asked for by its shape")
    }

    fn contains_tensor(&self, _: &str) -> bool {
        true
    }
}

fn model() -> Result<Model> {
    let config = Config {
        vocab_size: 20,
        type_vocab_size: 2,
        max_position_embeddings: 6,
        hidden_size: 12,
        intermediate_size: 20,
        num_attention_heads: 3,
        num_hidden_layers: 2,
        layer_norm_eps: 1e-12,
        _activation: Activation::Gelu,
        _family: Family::Bert,
    };
    let weights = Box::new(MadeUp(Mutex::new(Rng::with_seed(1))));
    Model::new(config, &VarBuilder::from_backend(weights, DType::F32, Device::Cpu))
}

fn distance(a: Tensor, b: Tensor) -> Result<f32> {
    (a - b)?.sqr()?.sum_all()?.sqrt()?.to_scalar()
}

#[test]
fn embeddings_match_candles_and_ignore_padding() -> Result<()> {
    let ids = Tensor::new(&[[1u32, 7, 19, 4, 2], [1, 5, 2, 0, 0]], &Device::Cpu)?;
    let (model, mask) = (model()?, ids.ne(0u32)?.to_dtype(DType::U32)?);
    let ours = model.embed(&Fused, &ids, &mask)?;
    assert!(distance(ours.clone(), model.embed(&Plain, &ids, &mask)?)? < 1e-5);
    assert!(distance(ours.get(0)?, ours.get(1)?)? > 1e-3);

    let short = ids.narrow(0, 1, 1)?.narrow(1, 0, 3)?;
    let alone = model.embed(&Fused, &short, &short.ones_like()?)?;
    assert!(distance(alone.get(0)?, ours.get(1)?)? < 1e-5);
    Ok(())
}

#[test]
fn a_sentence_that_is_too_long_is_refused() -> Result<()> {
    let ids = Tensor::ones((1, 7), DType::U32, &Device::Cpu)?;
    let error = model()?.embed(&Fused, &ids, &ids).unwrap_err().to_string();
    assert!(error.contains("7 tokens") && error.contains("at most 6"), "{error}");
    Ok(())
}
