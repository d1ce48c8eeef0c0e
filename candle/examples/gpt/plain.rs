//! The same steps in candle's own operations, to compare with. They use its fused kernels wherever no
//! gradient is needed, since those have none.

use candle_core::{D, Result, Tensor};
use candle_nn::{loss, ops};

use crate::steps::{Heads, Norm, Steps};

pub struct Plain {
    dropout: f32,
    /// The last causal mask, with the position of its first query. All layers use the same.
    mask: Option<(usize, Tensor)>,
}

impl Plain {
    pub fn new(dropout: f32) -> Self {
        Self { dropout, mask: None }
    }

    fn dropout(&self, x: Tensor) -> Result<Tensor> {
        if self.dropout > 0.0 { ops::dropout(&x, self.dropout) } else { Ok(x) }
    }

    fn masked(&mut self, scores: Tensor, start: usize) -> Result<Tensor> {
        let (_, queries, keys) = scores.dims3()?;
        if queries == 1 {
            return Ok(scores);
        }
        let mask = match self.mask.take() {
            Some((own, mask)) if own == start && mask.dims() == [queries, keys] => mask,
            _ => {
                let is_seen = |at: usize| at % keys <= at / keys + start;
                let offsets =
                    (0..queries * keys).map(|at| if is_seen(at) { 0.0 } else { f32::NEG_INFINITY });
                Tensor::from_iter(offsets, scores.device())?
                    .to_dtype(scores.dtype())?
                    .reshape((queries, keys))?
            }
        };
        scores.broadcast_add(&self.mask.insert((start, mask)).1)
    }
}

fn with_norm(x: Tensor, norm: &Norm) -> Result<[Tensor; 2]> {
    let layer_norm = if x.track_op() { ops::layer_norm_slow } else { ops::layer_norm };
    let normed = layer_norm(&x, &norm.weight, &norm.bias, norm.epsilon as f32)?;
    Ok([x, normed])
}

impl Steps for Plain {
    fn embed(
        &mut self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]> {
        let (texts, tokens) = ids.dims2()?;
        let rows = words.index_select(&ids.flatten_all()?, 0)?.reshape((texts, tokens, ()))?;
        with_norm(self.dropout(rows.broadcast_add(positions)?.flatten_to(1)?)?, norm)
    }

    fn split(
        &self,
        x: &Tensor,
        bias: &Tensor,
        Heads { texts, tokens, count, size }: Heads,
    ) -> Result<[Tensor; 3]> {
        let all = x.broadcast_add(bias)?.reshape((texts, tokens, 3 * count, size))?;
        let part =
            |nth| all.narrow(2, nth * count, count)?.transpose(1, 2)?.reshape(((), tokens, size));
        Ok([part(0)?, part(1)?, part(2)?])
    }

    fn split_cached(
        &self,
        x: &Tensor,
        bias: &Tensor,
        heads: Heads,
        cache: &Tensor,
        start: usize,
    ) -> Result<[Tensor; 3]> {
        let [queries, keys, values] = self.split(x, bias, heads)?;
        let append = |half, new| {
            let half = cache.get(half)?;
            half.slice_set(new, 1, start)?;
            half.narrow(1, 0, start + heads.tokens)
        };
        Ok([queries, append(0, &keys)?, append(1, &values)?])
    }

    fn attention(&mut self, scores: &Tensor, scale: f64, start: usize) -> Result<Tensor> {
        let x = self.masked((scores * scale)?, start)?;
        self.dropout(if x.track_op() {
            ops::softmax(&x, D::Minus1)?
        } else {
            ops::softmax_last_dim(&x)?
        })
    }

    fn merge(&self, x: &Tensor, Heads { texts, tokens, count, size }: Heads) -> Result<Tensor> {
        x.reshape((texts, count, tokens, size))?.transpose(1, 2)?.reshape(((), count * size))
    }

    fn residual_norm(
        &mut self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]> {
        with_norm((skip + self.dropout(x.broadcast_add(bias)?)?)?, norm)
    }

    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        x.broadcast_add(bias)?.gelu()
    }

    fn loss(&self, logits: &Tensor, labels: &Tensor) -> Result<Tensor> {
        loss::cross_entropy(logits, &labels.flatten_all()?)
    }
}
