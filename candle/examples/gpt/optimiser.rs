//! AdamW with gradient clipping, over all weights at once and in place.

use std::iter;

use candle_core::backprop::GradStore;
use candle_core::{Context, Result, Tensor, Var};
use stridewise_candle::{fuse_all, reduce_each, update_each};

const BETAS: [f64; 2] = [0.9, 0.999];
const EPSILON: f64 = 1e-8;

pub struct AdamW {
    pub weights: Vec<(String, Var)>,
    /// The running means of each weight's gradient and of its square.
    pub moments: Vec<[Tensor; 2]>,
    pub steps: u32,
}

impl AdamW {
    pub fn new(weights: Vec<(String, Var)>) -> Result<Self> {
        let zeros =
            weights.iter().map(|(_, weight)| Ok([weight.zeros_like()?, weight.zeros_like()?]));
        Ok(Self { moments: zeros.collect::<Result<_>>()?, weights, steps: 0 })
    }

    /// Gives the norm of all gradients, which it cuts down to `clip`. Only matrices decay. It does not wait.
    pub fn step(
        &mut self,
        gradients: &GradStore,
        rate: f64,
        decay: f64,
        clip: f64,
    ) -> Result<Tensor> {
        let gradients = self.weights.iter().map(|(_, weight)| {
            gradients.get(weight).map(Tensor::detach).context("a weight has no gradient")
        });
        let gradients = gradients.collect::<Result<Vec<_>>>()?;
        let norms = reduce_each(gradients.iter().map(|g| [g]), |[g]| g.norm(..))?;
        let [norm, scale] = fuse_all([&norms], |[norms]| {
            let norm = norms.norm(..);
            [norm.clone(), (clip / norm).minimum(1)]
        })?;

        self.steps += 1;
        let [first, second] = BETAS.map(|beta| 1.0 - beta.powf(self.steps.into()));
        let groups = iter::zip(&self.weights, &self.moments).zip(&gradients);
        let groups = groups.map(|(((_, w), [m, v]), g)| ([w.as_tensor(), m, v], [g, &scale]));
        update_each(groups, |[weight, mean, square], [gradient, scale]| {
            let gradient = gradient * scale;
            let mean = mean * BETAS[0] + &gradient * (1.0 - BETAS[0]);
            let square = square * BETAS[1] + gradient.square() * (1.0 - BETAS[1]);
            let change = &mean * (rate / first) / (square.sqrt() / second.sqrt() + EPSILON);
            let is_matrix = weight.shape().is_ok_and(|shape| shape.len() > 1);
            [weight * if is_matrix { 1.0 - rate * decay } else { 1.0 } - change, mean, square]
        })?;
        Ok(norm)
    }
}
