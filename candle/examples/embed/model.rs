//! BERT's weights and its matrix products.

use candle_core::{Result, Tensor, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use crate::steps::{Norm, Steps};

#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub type_vocab_size: usize,
    pub max_position_embeddings: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_attention_heads: usize,
    pub num_hidden_layers: usize,
    pub layer_norm_eps: f64,
    #[serde(rename = "hidden_act")]
    pub _activation: Activation,
    #[serde(rename = "model_type")]
    pub _family: Family,
}

/// A model with any other is refused as its configuration is read.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Activation {
    Gelu,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Bert,
}

struct Dense {
    weight: Tensor,
    bias: Tensor,
}

struct Layer {
    /// For the queries, the keys and the values.
    projections: [Dense; 3],
    merge: Dense,
    first_norm: Norm,
    widen: Dense,
    narrow: Dense,
    second_norm: Norm,
}

pub struct Model {
    config: Config,
    words: Tensor,
    positions: Tensor,
    /// The embedding of the first sentence of a pair, which a lone one counts as.
    segment: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Dense {
    fn new(weights: VarBuilder<'_>, from: usize, to: usize) -> Result<Self> {
        Ok(Self { weight: weights.get((to, from), "weight")?, bias: weights.get(to, "bias")? })
    }

    /// Without the bias, which the next step adds.
    fn product(&self, x: &Tensor) -> Result<Tensor> {
        let (sentences, tokens, _) = x.dims3()?;
        x.flatten_to(1)?.matmul(&self.weight.t()?)?.reshape((sentences, tokens, ()))
    }
}

impl Config {
    fn norm(&self, weights: VarBuilder<'_>) -> Result<Norm> {
        let get = |name| weights.pp("LayerNorm").get(self.hidden_size, name);
        Ok(Norm { weight: get("weight")?, bias: get("bias")?, epsilon: self.layer_norm_eps })
    }
}

impl Layer {
    fn new(config: &Config, weights: VarBuilder<'_>) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let square = |name| Dense::new(weights.pp("attention").pp(name), width, width);
        Ok(Self {
            projections: [square("self.query")?, square("self.key")?, square("self.value")?],
            merge: square("output.dense")?,
            first_norm: config.norm(weights.pp("attention.output"))?,
            widen: Dense::new(weights.pp("intermediate.dense"), width, wide)?,
            narrow: Dense::new(weights.pp("output.dense"), wide, width)?,
            second_norm: config.norm(weights.pp("output"))?,
        })
    }

    fn run(&self, steps: &impl Steps, x: &Tensor, mask: &Tensor, heads: usize) -> Result<Tensor> {
        let (sentences, tokens, width) = x.dims3()?;
        let [queries, keys, values] = self.projections.each_ref().map(|dense| {
            let by_head = dense.product(x)?.reshape((sentences, tokens, heads, ()))?;
            steps.add_bias(&by_head.transpose(1, 2)?, &dense.bias.reshape((heads, 1, ()))?)
        });
        let scale = ((width / heads) as f64).sqrt().recip();
        let attention = steps.masked_softmax(&queries?.matmul(&keys?.t()?)?, scale, mask)?;
        let mixed = steps.contiguous(&attention.matmul(&values?)?.transpose(1, 2)?)?;
        let merged = self.merge.product(&mixed.flatten_from(2)?)?;
        let x = steps.residual_norm(&merged, &self.merge.bias, x, &self.first_norm)?;
        let wide = steps.bias_gelu(&self.widen.product(&x)?, &self.widen.bias)?;
        steps.residual_norm(&self.narrow.product(&wide)?, &self.narrow.bias, &x, &self.second_norm)
    }
}

impl Model {
    pub fn new(config: Config, weights: &VarBuilder<'_>) -> Result<Self> {
        let embeddings = weights.pp("embeddings");
        let table = |name, rows| embeddings.pp(name).get((rows, config.hidden_size), "weight");
        let layer = |number| Layer::new(&config, weights.pp("encoder.layer").pp(number));
        Ok(Self {
            config,
            words: table("word_embeddings", config.vocab_size)?,
            positions: table("position_embeddings", config.max_position_embeddings)?,
            segment: table("token_type_embeddings", config.type_vocab_size)?.get(0)?,
            norm: config.norm(embeddings.clone())?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
        })
    }

    /// A vector of length 1 for each row of `ids`, from the tokens where `mask` is not 0.
    pub fn embed(&self, steps: &impl Steps, ids: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let ((sentences, tokens), limit) = (ids.dims2()?, self.config.max_position_embeddings);
        if tokens > limit {
            bail!("a sentence has {tokens} tokens, but the model takes at most {limit}");
        }
        let positions = self.positions.narrow(0, 0, tokens)?;
        let mut x = steps.embeddings(&self.words, ids, &positions, &self.segment, &self.norm)?;
        let of_keys = mask.reshape((sentences, 1, 1, tokens))?;
        for layer in &self.layers {
            x = layer.run(steps, &x, &of_keys, self.config.num_attention_heads)?;
        }
        steps.pool(&x, &mask.unsqueeze(2)?)
    }
}
