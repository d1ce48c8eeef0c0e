//! GPT-2's weights and its matrix products.

use candle_core::{DType, Result, Tensor, Var, bail};
use candle_nn::VarBuilder;
use serde::Deserialize;

use crate::steps::{Heads, Norm, Steps};

#[derive(Clone, Copy, Deserialize)]
pub struct Config {
    pub vocab_size: usize,
    pub n_positions: usize,
    pub n_embd: usize,
    pub n_head: usize,
    pub n_layer: usize,
    pub layer_norm_epsilon: f64,
    pub eos_token_id: u32,
    #[serde(rename = "activation_function")]
    pub _activation: Activation,
    #[serde(rename = "model_type")]
    pub _family: Family,
}

/// A model with any other is refused as its configuration is read.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    GeluNew,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Gpt2,
}

struct Dense {
    weight: Tensor,
    bias: Tensor,
}

struct Layer {
    /// The queries, the keys and the values, side by side.
    projection: Dense,
    merge: Dense,
    inner_norm: Norm,
    widen: Dense,
    narrow: Dense,
    /// The next layer's first norm, or the model's last. It fuses with this layer's last sum.
    next_norm: Norm,
}

pub struct Model {
    pub config: Config,
    words: Tensor,
    positions: Tensor,
    first_norm: Norm,
    layers: Vec<Layer>,
}

/// The keys and values of one text so far.
pub struct Cache {
    /// Each is `[2, heads, positions, size of a head]`.
    layers: Vec<Tensor>,
    len: usize,
}

/// Gives the weight with a name and a shape.
type Source<'a> = &'a mut dyn FnMut(&str, &[usize]) -> Result<Tensor>;

impl Dense {
    fn new(get: Source<'_>, name: &str, shape: [usize; 2]) -> Result<Self> {
        let weight = get(&format!("{name}.weight"), &shape)?;
        Ok(Self { weight, bias: get(&format!("{name}.bias"), &shape[1..])? })
    }
}

impl Config {
    fn norm(&self, get: Source<'_>, name: &str) -> Result<Norm> {
        let mut get = |part| get(&format!("{name}.{part}"), &[self.n_embd]);
        Ok(Norm { weight: get("weight")?, bias: get("bias")?, epsilon: self.layer_norm_epsilon })
    }

    fn norm_before(&self, get: Source<'_>, layer: usize) -> Result<Norm> {
        self.norm(
            get,
            &if layer < self.n_layer { format!("h.{layer}.ln_1") } else { "ln_f".into() },
        )
    }

    fn layer(&self, get: Source<'_>, number: usize) -> Result<Layer> {
        let (width, name) = (self.n_embd, |part| format!("h.{number}.{part}"));
        Ok(Layer {
            projection: Dense::new(get, &name("attn.c_attn"), [width, 3 * width])?,
            merge: Dense::new(get, &name("attn.c_proj"), [width, width])?,
            inner_norm: self.norm(get, &name("ln_2"))?,
            widen: Dense::new(get, &name("mlp.c_fc"), [width, 4 * width])?,
            narrow: Dense::new(get, &name("mlp.c_proj"), [4 * width, width])?,
            next_norm: self.norm_before(get, number + 1)?,
        })
    }
}

impl Model {
    pub fn new(config: Config, weights: &VarBuilder<'_>) -> Result<Self> {
        Self::from_source(config, &mut |name, shape| weights.get(shape, name))
    }

    /// A model whose weights are variables, and those with their names.
    pub fn trainable(
        config: Config,
        weights: &VarBuilder<'_>,
    ) -> Result<(Self, Vec<(String, Var)>)> {
        let mut variables = Vec::new();
        let model = Self::from_source(config, &mut |name, shape| {
            let variable = Var::from_tensor(&weights.get(shape, name)?)?;
            variables.push((name.to_owned(), variable.clone()));
            Ok(variable.into_inner())
        })?;
        Ok((model, variables))
    }

    fn from_source(config: Config, get: Source<'_>) -> Result<Self> {
        let Config { n_embd, n_head, .. } = config;
        if n_embd.checked_rem(n_head) != Some(0) {
            bail!("a width of {n_embd} does not split into {n_head} heads");
        }
        Ok(Self {
            config,
            words: get("wte.weight", &[config.vocab_size, n_embd])?,
            positions: get("wpe.weight", &[config.n_positions, n_embd])?,
            first_norm: config.norm_before(get, 0)?,
            layers: (0..config.n_layer)
                .map(|number| config.layer(get, number))
                .collect::<Result<_>>()?,
        })
    }

    pub fn new_cache(&self) -> Result<Cache> {
        let Config { n_embd, n_head, n_positions, .. } = self.config;
        let shape = (2, n_head, n_positions, n_embd / n_head);
        let layers =
            self.layers.iter().map(|_| Tensor::zeros(shape, DType::F32, self.words.device()));
        Ok(Cache { layers: layers.collect::<Result<_>>()?, len: 0 })
    }

    /// A row of logits for each of `ids`, which are `[texts, tokens]`.
    pub fn logits(&self, steps: &mut impl Steps, ids: &Tensor) -> Result<Tensor> {
        self.states(steps, ids, None)?.matmul(&self.words.t()?)
    }

    /// Adds `ids`, which are `[1, tokens]`, to the text in `cache`. Gives the logits of the token after it.
    pub fn next_logits(
        &self,
        steps: &mut impl Steps,
        ids: &Tensor,
        cache: &mut Cache,
    ) -> Result<Tensor> {
        let (states, tokens) = (self.states(steps, ids, Some(cache))?, ids.dim(1)?);
        cache.len += tokens;
        states.narrow(0, tokens - 1, 1)?.matmul(&self.words.t()?)?.squeeze(0)
    }

    fn states(
        &self,
        steps: &mut impl Steps,
        ids: &Tensor,
        cache: Option<&Cache>,
    ) -> Result<Tensor> {
        let ((texts, tokens), count) = (ids.dims2()?, self.config.n_head);
        let heads = Heads { texts, tokens, count, size: self.config.n_embd / count };
        let start = cache.map_or(0, |cache| cache.len);
        let positions = self.positions.narrow(0, start, tokens)?;
        let [mut x, mut normed] = steps.embed(&self.words, ids, &positions, &self.first_norm)?;
        for (number, layer) in self.layers.iter().enumerate() {
            let Layer { projection, merge, inner_norm, widen, narrow, next_norm } = layer;
            let (projected, bias) = (normed.matmul(&projection.weight)?, &projection.bias);
            let [queries, keys, values] = match cache {
                Some(cache) => {
                    steps.split_cached(&projected, bias, heads, &cache.layers[number], start)?
                }
                None => steps.split(&projected, bias, heads)?,
            };
            let scale = (heads.size as f64).sqrt().recip();
            let mixed =
                steps.attention(&queries.matmul(&keys.t()?)?, scale, start)?.matmul(&values)?;
            // One token's heads already lie side by side.
            let mixed = if tokens == 1 {
                mixed.reshape((texts, ()))?
            } else {
                steps.merge(&mixed, heads)?
            };
            [x, normed] =
                steps.residual_norm(&mixed.matmul(&merge.weight)?, &merge.bias, &x, inner_norm)?;
            let wide = steps.bias_gelu(&normed.matmul(&widen.weight)?, &widen.bias)?;
            [x, normed] =
                steps.residual_norm(&wide.matmul(&narrow.weight)?, &narrow.bias, &x, next_norm)?;
        }
        Ok(normed)
    }
}
