//! Draws each next token on the device.

use candle_core::{Result, Tensor, bail};
use clap::Args;
use stridewise::{DType, Expr, Fill, Generator, Key};
use stridewise_candle::{fuse, synchronize, update};

#[derive(Args, Clone, Copy)]
pub struct Sampling {
    /// Divides the logits. 0 always takes the likeliest token
    #[arg(long, default_value_t = 0.8)]
    pub temperature: f64,
    /// Divides the logit of a token that the text already has, or multiplies a negative one
    #[arg(long, default_value_t = 1.0)]
    pub repetition_penalty: f64,
    /// Draw from this many of the likeliest tokens. 0 means all
    #[arg(long, default_value_t = 50)]
    pub top_k: usize,
    /// Of those, keep the fewest whose probabilities add up to this
    #[arg(long, default_value_t = 0.95)]
    pub top_p: f64,
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

pub struct Sampler {
    settings: Sampling,
    generator: Generator,
    /// Whether the text has each token of the vocabulary.
    is_seen: Tensor,
    /// The last draw, as `[1, 1]` ids for the model.
    pub token: Tensor,
}

impl Sampling {
    fn draw<'a>(&self, logits: Expr<'a>, is_seen: &Expr<'a>, key: Key) -> Expr<'a> {
        let penalty = self.repetition_penalty;
        let penalised = logits.less(0).select(&logits * penalty, &logits / penalty);
        let [best, tokens] = is_seen.select(penalised, logits).top_k(0, self.top_k);
        let best = best / self.temperature;
        let mass_before = best.softmax(0).cumsum(0).pad([(1, 0)], 0).slice(0, ..self.top_k);
        let nucleus = mass_before.less(self.top_p).select(best, f32::NEG_INFINITY);
        tokens.take(0, nucleus.categorical(0, key))
    }
}

impl Sampler {
    pub fn new(mut settings: Sampling, vocabulary: usize, prompt: &Tensor) -> Result<Self> {
        let Sampling { temperature, repetition_penalty, top_k, top_p, seed } = settings;
        if !(0.0..1e30).contains(&temperature) {
            bail!("--temperature must be a finite number from 0 up, not {temperature}");
        } else if !(1e-30..1e30).contains(&repetition_penalty) {
            bail!("--repetition-penalty must be a finite number above 0, not {repetition_penalty}");
        } else if !(1e-30..=1.0).contains(&top_p) {
            bail!("--top-p must be above 0 and at most 1, not {top_p}");
        }
        if temperature < 1e-30 {
            (settings.temperature, settings.top_k) = (1.0, 1);
        } else if !(1..vocabulary).contains(&top_k) {
            settings.top_k = vocabulary;
        }
        let is_seen = fuse([prompt], |[prompt]| prompt.bincount(vocabulary).greater(0))?;
        let token = Tensor::zeros((1, 1), candle_core::DType::U32, prompt.device())?;
        Ok(Self { settings, generator: Generator::new(seed), is_seen, token })
    }

    /// Draws the next token, and reads back nothing else.
    pub fn draw(&mut self, logits: &Tensor) -> Result<u32> {
        let (key, vocabulary) = (self.generator.next_key(), logits.dims1()?);
        update([&self.token, &self.is_seen], [logits], |[_, is_seen], [logits]| {
            let token = self.settings.draw(logits, &is_seen, key);
            let is_drawn = Fill::range(0, 1).expr([vocabulary], DType::I64).equal(&token);
            [token.cast(DType::U32), is_drawn.select(1, is_seen)]
        })?;
        // Logits with a NaN are an error, which a GPU reports here.
        synchronize(logits.device())?;
        self.token.reshape(())?.to_scalar()
    }
}
