//! The steps between the matrix products. `fused.rs` has them with stridewise, and `plain.rs` without.

use candle_core::{Result, Tensor};

pub struct Norm {
    pub weight: Tensor,
    pub bias: Tensor,
    pub epsilon: f64,
}

#[derive(Clone, Copy)]
pub struct Heads {
    pub texts: usize,
    pub tokens: usize,
    pub count: usize,
    pub size: usize,
}

/// A tensor has a row for each token of each text, or in attention a matrix for each head of each text.
pub trait Steps {
    /// The embeddings after dropout, and the same after the norm.
    fn embed(
        &mut self,
        words: &Tensor,
        ids: &Tensor,
        positions: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]>;
    /// The queries, keys and values.
    fn split(&self, x: &Tensor, bias: &Tensor, heads: Heads) -> Result<[Tensor; 3]>;
    /// Writes the keys and values to `cache` from `start` on, and gives those of the whole text.
    fn split_cached(
        &self,
        x: &Tensor,
        bias: &Tensor,
        heads: Heads,
        cache: &Tensor,
        start: usize,
    ) -> Result<[Tensor; 3]>;
    /// A causal softmax with dropout. The first query is at position `start`.
    fn attention(&mut self, scores: &Tensor, scale: f64, start: usize) -> Result<Tensor>;
    fn merge(&self, x: &Tensor, heads: Heads) -> Result<Tensor>;
    /// `skip + dropout(x + bias)`, and the same after the norm.
    fn residual_norm(
        &mut self,
        x: &Tensor,
        bias: &Tensor,
        skip: &Tensor,
        norm: &Norm,
    ) -> Result<[Tensor; 2]>;
    fn bias_gelu(&self, x: &Tensor, bias: &Tensor) -> Result<Tensor>;
    /// The mean cross-entropy.
    fn loss(&self, logits: &Tensor, labels: &Tensor) -> Result<Tensor>;
}
