//! A small model with made-up weights.

use candle_core::{DType, Device, Result, Tensor};

use crate::made_up;
use crate::model::{Activation, Config, Family, Model};
use crate::steps::{Fused, Plain};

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
    Model::new(config, &made_up::weights(&Device::Cpu))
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
