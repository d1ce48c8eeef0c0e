//! How widely a layer's first weights are spread.

use super::target::Target;
use crate::base::error::{Result, ensure};

/// Which fan a Kaiming fill divides by, for weights of shape `[outputs, inputs, kernel...]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Fan {
    /// The product of all sizes but the first. It keeps the variance of the forward pass.
    In,
    /// The product of all sizes but the second. It keeps the variance of the backward pass.
    Out,
}

/// The factor by which weights are widened for the function that follows them, as in PyTorch's
/// `calculate_gain`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Gain {
    /// 1, for a linear layer or a convolution alone.
    Linear,
    /// 1.
    Sigmoid,
    /// 5/3.
    Tanh,
    /// `sqrt(2)`.
    Relu,
    /// `sqrt(2 / (1 + slope^2))`, given the slope below zero.
    LeakyRelu(f64),
    /// 3/4.
    Selu,
    /// This factor, which must be finite and not negative.
    Factor(f64),
}

impl Gain {
    fn factor(self) -> f64 {
        match self {
            Self::Linear | Self::Sigmoid => 1.0,
            Self::Tanh => 5.0 / 3.0,
            Self::Relu => std::f64::consts::SQRT_2,
            Self::LeakyRelu(slope) => (2.0 / (1.0 + slope * slope)).sqrt(),
            Self::Selu => 0.75,
            Self::Factor(factor) => factor,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Scheme {
    Xavier,
    Msra,
    Glorot(Gain),
    Kaiming(Fan, Gain),
}

impl Scheme {
    /// The square root of `multiple` times the variance: 1 gives the standard deviation, and 3 a
    /// uniform fill's bound.
    pub fn spread(self, target: &Target<'_>, multiple: f64) -> Result<f64> {
        target.ensure_rank(if matches!(self, Self::Xavier) { 1 } else { 2 })?;
        // An empty tensor draws nothing, so any fan but 0 serves it.
        let all_but = |skipped: usize| {
            let sizes = target.whole.shape.iter().enumerate().filter(|&(axis, _)| axis != skipped);
            sizes.map(|(_, &size)| size.max(1)).product::<usize>()
        };
        let (gain, numerator, fan) = match self {
            Self::Xavier => (Gain::Linear, 1.0, all_but(0)),
            Self::Msra => (Gain::Linear, 2.0, all_but(1)),
            Self::Glorot(gain) => (gain, 2.0, all_but(0) + all_but(1)),
            Self::Kaiming(Fan::In, gain) => (gain, 1.0, all_but(0)),
            Self::Kaiming(Fan::Out, gain) => (gain, 1.0, all_but(1)),
        };
        ensure!(
            (0.0..f64::INFINITY).contains(&gain.factor()),
            Argument,
            "{}: the gain must be finite and at least 0, not {gain:?}",
            target.name
        );
        Ok(gain.factor() * (multiple * numerator / fan as f64).sqrt())
    }
}
