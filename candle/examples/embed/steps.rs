//! The steps between the matrix products, written once with stridewise and once with candle alone.

use candle_core::{DType, Result, Tensor};
use candle_nn::ops::{layer_norm, softmax_last_dim};
use stridewise::Axes;
use stridewise_candle::fuse;

pub struct Norm {
    pub weight: Tensor,
    pub bias: Tensor,
    pub epsilon: f64,
}

/// Each result is contiguous.
pub trait Steps {
    fn embeddings(
        &self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        segment: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor>;
    fn add_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor>;
    fn masked_softmax(&self, scores: &Tensor, scale: f64, mask: &Tensor) -> Result<Tensor>;
    fn contiguous(&self, x: &Tensor) -> Result<Tensor>;
    fn residual_norm(
        &self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor>;
    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor>;
    /// The direction of the mean over the tokens.
    fn pool(&self, x: &Tensor, mask: &Tensor) -> Result<Tensor>;
}

pub struct Fused;

impl Steps for Fused {
    fn embeddings(
        &self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        segment: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor> {
        let epsilon = norm.epsilon;
        fuse(
            [words, ids, positions, segment, &norm.weight, &norm.bias],
            move |[words, ids, positions, segment, weight, bias]| {
                (words.take(0, ids) + segment + positions).layer_norm(-1, weight, bias, epsilon)
            },
        )
    }

    fn add_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        fuse([x, bias], |[x, bias]| x + bias)
    }

    fn masked_softmax(&self, scores: &Tensor, scale: f64, mask: &Tensor) -> Result<Tensor> {
        fuse([scores, mask], move |[scores, mask]| {
            mask.select(scores * scale, f32::NEG_INFINITY).softmax(-1)
        })
    }

    fn contiguous(&self, x: &Tensor) -> Result<Tensor> {
        fuse([x], |[x]| x)
    }

    fn residual_norm(
        &self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor> {
        let epsilon = norm.epsilon;
        fuse([x, bias, skip, &norm.weight, &norm.bias], move |[x, bias, skip, gain, shift]| {
            (x + bias + skip).layer_norm(-1, gain, shift, epsilon)
        })
    }

    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        fuse([x, bias], |[x, bias]| (x + bias).gelu())
    }

    fn pool(&self, x: &Tensor, mask: &Tensor) -> Result<Tensor> {
        fuse([x, mask], |[x, mask]| {
            let sum = mask.select(x, 0).sum(1);
            &sum / sum.norm(Axes::keep(-1))
        })
    }
}

/// With candle's own fused kernels, where it has them.
pub struct Plain;

impl Norm {
    fn of(&self, x: &Tensor) -> Result<Tensor> {
        layer_norm(x, &self.weight, &self.bias, self.epsilon as f32)
    }
}

impl Steps for Plain {
    fn embeddings(
        &self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        segment: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor> {
        let (sentences, tokens) = ids.dims2()?;
        let rows = words.index_select(&ids.flatten_all()?, 0)?.reshape((sentences, tokens, ()))?;
        norm.of(&rows.broadcast_add(segment)?.broadcast_add(positions)?)
    }

    fn add_bias(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        x.broadcast_add(bias)
    }

    fn masked_softmax(&self, scores: &Tensor, scale: f64, mask: &Tensor) -> Result<Tensor> {
        softmax_last_dim(&(scores * scale)?.broadcast_add(&mask.to_dtype(DType::F32)?.log()?)?)
    }

    fn contiguous(&self, x: &Tensor) -> Result<Tensor> {
        x.contiguous()
    }

    fn residual_norm(
        &self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<Tensor> {
        norm.of(&(x.broadcast_add(bias)? + skip)?)
    }

    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor> {
        x.broadcast_add(bias)?.gelu_erf()
    }

    fn pool(&self, x: &Tensor, mask: &Tensor) -> Result<Tensor> {
        let sum = x.broadcast_mul(&mask.to_dtype(DType::F32)?)?.sum(1)?;
        sum.broadcast_div(&sum.sqr()?.sum_keepdim(1)?.sqrt()?)
    }
}
