//! The steps between the matrix products, with stridewise.

use candle_core::{Result, Tensor};
use stridewise::{DType, Expr, Fill, Generator, INFER};
use stridewise_candle::{fuse, fuse_all, update};

use crate::steps::{Heads, Norm, Steps};

/// Attention reads the cache in multiples of this, so that most tokens find their calls planned.
const CACHE_STEP: usize = 64;

pub struct Fused {
    /// The share of values that dropout makes 0.
    pub dropout: f64,
    pub generator: Generator,
}

impl Fused {
    pub fn without_dropout() -> Self {
        Self { dropout: 0.0, generator: Generator::new(0) }
    }

    /// The mask is never stored: the backward pass draws it again.
    fn dropout<'a>(&mut self, x: Expr<'a>) -> Expr<'a> {
        match x.shape() {
            Ok(shape) if self.dropout > 0.0 => {
                let is_dropped = Fill::bernoulli(self.dropout, self.generator.next_key());
                is_dropped.expr(shape, DType::Bool).select(0, &x * (1.0 - self.dropout).recip())
            }
            _ => x,
        }
    }
}

/// The queries, the keys and the values, each `[texts * heads, tokens, size]`.
fn by_head(x: Expr<'_>, Heads { texts, tokens, count, size }: Heads) -> [Expr<'_>; 3] {
    let turned = x.reshape([texts, tokens, 3, count, size]).permute([2, 0, 3, 1, 4]);
    let all = turned.reshape([3, INFER, tokens, size]);
    [0, 1, 2].map(|part| all.index(0, part))
}

impl Steps for Fused {
    fn embed(
        &mut self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]> {
        fuse_all(
            [words, ids, positions, &norm.weight, &norm.bias],
            |[words, ids, positions, gain, shift]| {
                let x = self.dropout(words.take(0, ids) + positions).flatten(..2);
                [x.clone(), x.layer_norm(-1, gain, shift, norm.epsilon)]
            },
        )
    }

    fn split(&self, x: &Tensor, bias: &Tensor, heads: Heads) -> Result<[Tensor; 3]> {
        fuse_all([x, bias], |[x, bias]| by_head(x + bias, heads))
    }

    fn split_cached(
        &self,
        x: &Tensor,
        bias: &Tensor,
        heads: Heads,
        cache: &Tensor,
        start: usize,
    ) -> Result<[Tensor; 3]> {
        let halves = |start, len| -> Result<_> {
            Ok([cache.get(0)?.narrow(1, start, len)?, cache.get(1)?.narrow(1, start, len)?])
        };
        let [keys, values] = halves(start, heads.tokens)?;
        let queries = keys.zeros_like()?;
        update([&queries, &keys, &values], [x, bias], |_, [x, bias]| by_head(x + bias, heads))?;
        let len = (start + heads.tokens).next_multiple_of(CACHE_STEP).min(cache.dim(2)?);
        let [keys, values] = halves(0, len)?;
        Ok([queries, keys, values])
    }

    fn attention(&mut self, scores: &Tensor, scale: f64, start: usize) -> Result<Tensor> {
        let (_, queries, keys) = scores.dims3()?;
        fuse([scores], |[scores]| {
            let numbers = |shape| Fill::range(0, 1).expr(shape, DType::I32);
            let is_seen = numbers([1, keys]).less_equal(numbers([queries, 1]) + start);
            self.dropout(is_seen.select(scores * scale, f32::NEG_INFINITY).softmax(-1))
        })
    }

    fn merge(&self, x: &Tensor, Heads { texts, tokens, count, size }: Heads) -> Result<Tensor> {
        fuse([x], |[x]| {
            x.reshape([texts, count, tokens, size]).transpose(1, 2).reshape([INFER, count * size])
        })
    }

    fn residual_norm(
        &mut self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]> {
        fuse_all([x, bias, skip, &norm.weight, &norm.bias], |[x, bias, skip, gain, shift]| {
            let x = skip + self.dropout(x + bias);
            [x.clone(), x.layer_norm(-1, gain, shift, norm.epsilon)]
        })
    }

    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        fuse([x, bias], |[x, bias]| (x + bias).gelu_tanh())
    }

    fn loss(&self, logits: &Tensor, labels: &Tensor) -> Result<Tensor> {
        fuse([logits, labels], |[logits, labels]| {
            logits.cross_entropy(labels.flatten(..), None).mean(..)
        })
    }
}
