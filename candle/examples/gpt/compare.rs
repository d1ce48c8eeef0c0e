//! The command `compare`.

use std::io::Write;
use std::iter;
use std::path::PathBuf;

use candle_core::{Context, DType, Device, Result, Tensor};
use candle_nn::VarBuilder;
use clap::Args;
use stridewise_candle::fuse;

use crate::folder::{Folder, Outcome};
use crate::fused::Fused;
use crate::model::{Config, Model};
use crate::plain::Plain;
use crate::sampler::{Sampler, Sampling};
use crate::steps::Steps;

const GREEDY: Sampling =
    Sampling { temperature: 0.0, repetition_penalty: 1.0, top_k: 0, top_p: 1.0, seed: 0 };
/// For our distance from the model in f64.
const TOLERANCE: f64 = 1e-4;

#[derive(Args)]
pub struct Compare {
    /// Holds config.json, tokenizer.json and model.safetensors
    folder: PathBuf,
    /// A UTF-8 text file, of which two passages are used
    text: PathBuf,
    /// The tokens in a passage, and in the greedy text that follows the first
    #[arg(long, default_value_t = 48)]
    length: usize,
}

/// The logits, and then each weight's gradient.
fn results(
    config: Config,
    saved: &VarBuilder<'_>,
    steps: &mut impl Steps,
    [ids, labels]: &[Tensor; 2],
) -> Result<Vec<Tensor>> {
    let (model, weights) = Model::trainable(config, saved)?;
    let logits = model.logits(steps, ids)?;
    let store = steps.loss(&logits, labels)?.backward()?;
    let gradients = weights.iter().map(|(_, weight)| store.get(weight).context("no gradient"));
    iter::once(Ok(&logits)).chain(gradients).map(|tensor| tensor.map(Tensor::detach)).collect()
}

/// The greatest difference in any tensor, as a share of its greatest expected value.
fn distance(found: &[Tensor], expected: &[Tensor]) -> Result<f64> {
    iter::zip(found, expected).try_fold(0.0, |worst: f64, (found, expected)| {
        let share = fuse([found, expected], |[found, expected]| {
            let [found, expected] = [found, expected].map(|x| x.cast(stridewise::DType::F64));
            (found - &expected).abs().max(..) / expected.abs().max(..).maximum(f64::MIN_POSITIVE)
        })?;
        let share = share.to_scalar::<f64>()?;
        Ok(if share.is_nan() { f64::INFINITY } else { worst.max(share) })
    })
}

/// The prompt's next tokens, one at a time through the cache.
fn continued(
    model: &Model,
    steps: &mut impl Steps,
    prompt: &Tensor,
    mut pick: impl FnMut(&Tensor) -> Result<u32>,
) -> Result<Vec<u32>> {
    let (mut cache, mut ids) = (model.new_cache()?, prompt.clone());
    let next = |_| {
        let token = pick(&model.next_logits(steps, &ids, &mut cache)?)?;
        ids = Tensor::new(&[[token]], prompt.device())?;
        Ok(token)
    };
    (0..prompt.dim(1)?).map(next).collect()
}

impl Compare {
    pub fn run(self, device: &Device, out: &mut impl Write) -> Outcome {
        let (folder, both) = (Folder::open(&self.folder)?, self.length.saturating_mul(2));
        folder.check_length(both, "twice --length")?;
        let (tokens, config) = (folder.tokens_of_file(&self.text, both)?, folder.config);
        let [ids, labels] =
            [0, 1].map(|at| Tensor::from_slice(&tokens[at..at + both], (2, self.length), device));
        let batch = [ids?, labels?];
        let (fused, plain) = (&mut Fused::without_dropout(), &mut Plain::new(0.0));
        let (model, ours, theirs, precise) = folder.with_weights(device, |saved| {
            Ok((
                Model::new(config, saved)?,
                results(config, saved, fused, &batch)?,
                results(config, saved, plain, &batch)?,
                results(config, &saved.to_dtype(DType::F64), &mut Plain::new(0.0), &batch)?,
            ))
        })?;

        writeln!(out, "Differences, as a share of a tensor's greatest value:")?;
        let mut report = |name: &str, found: &[Tensor], expected: &[Tensor]| -> Outcome<f64> {
            let logits = distance(&found[..1], &expected[..1])?;
            let gradients = distance(&found[1..], &expected[1..])?;
            writeln!(out, "  {name:31} logits {logits:.1e}, gradients {gradients:.1e}")?;
            Ok(logits.max(gradients))
        };
        report("stridewise from candle", &ours, &theirs)?;
        report("candle from candle in f64", &theirs, &precise)?;
        let error = report("stridewise from candle in f64", &ours, &precise)?;

        let prompt = batch[0].narrow(0, 0, 1)?;
        let mut sampler = Sampler::new(GREEDY, config.vocab_size, &prompt)?;
        let is_same = continued(&model, fused, &prompt, |logits| sampler.draw(logits))?
            == continued(&model, plain, &prompt, |logits| logits.argmax(0)?.to_scalar())?;
        writeln!(out, "The greedy text {}.", if is_same { "is the same" } else { "differs" })?;
        if !is_same || error > TOLERANCE {
            Err("the models do not match")?;
        }
        Ok(())
    }
}
