//! The command `train`.

use std::io::Write;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Instant;

use candle_core::{Device, Result, Tensor};
use clap::Args;
use stridewise::{DType, Fill, Generator, Key};
use stridewise_candle::{fuse_all, synchronize};

use crate::checkpoint;
use crate::folder::{Folder, Outcome};
use crate::fused::Fused;
use crate::model::Model;
use crate::optimiser::AdamW;
use crate::steps::Steps;

#[derive(Args)]
pub struct Train {
    /// Holds config.json, tokenizer.json and model.safetensors
    folder: PathBuf,
    /// A UTF-8 text file
    text: PathBuf,
    /// The folder for the checkpoint, which `generate` can read too
    #[arg(long)]
    out: PathBuf,
    /// Go on from the checkpoint in --out. The text and the settings must be the same
    #[arg(long)]
    resume: bool,
    /// Stop after this step, counted from the start of the first run
    #[arg(long, default_value = "200")]
    steps: NonZeroU32,
    /// Save at each multiple of this many steps, and after the last
    #[arg(long, default_value = "100")]
    save_every: NonZeroU32,
    #[command(flatten, next_help_heading = "Settings")]
    settings: Settings,
}

#[derive(Args, Clone, Copy, Debug)]
struct Settings {
    /// How many passages a step takes from random places in the text
    #[arg(long, default_value = "4")]
    batch: NonZeroUsize,
    /// The tokens in a passage
    #[arg(long, default_value_t = 64)]
    length: usize,
    /// The learning rate
    #[arg(long, default_value_t = 1e-4, value_parser = fraction)]
    rate: f64,
    /// The weight decay of matrices
    #[arg(long, default_value_t = 0.01, value_parser = fraction)]
    decay: f64,
    #[arg(long, default_value_t = 0.1, value_parser = fraction)]
    dropout: f64,
    /// The greatest norm of all gradients together
    #[arg(long, default_value_t = 1.0, value_parser = positive)]
    clip: f64,
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

fn fraction(text: &str) -> Outcome<f64> {
    Ok(Some(text.parse()?)
        .filter(|x| (0.0..1.0).contains(x))
        .ok_or("it must be from 0 to below 1")?)
}

fn positive(text: &str) -> Outcome<f64> {
    Ok(Some(text.parse()?).filter(|&x| x > 0.0).ok_or("it must be above 0")?)
}

/// The ids of some passages, and the token after each id.
fn passages(text: &Tensor, count: usize, length: usize, key: Key) -> Result<[Tensor; 2]> {
    let starts = Fill::uniform_int(0..text.dims1()? - length, key);
    fuse_all([text], |[text]| {
        let rows = text.windows(0, length + 1, 1).take(0, starts.expr([count], DType::I64));
        [rows.slice(1, ..length), rows.slice(1, 1..)]
    })
}

/// FNV-1a, over whole tokens.
fn checksum(tokens: &[u32]) -> u64 {
    let add = |sum: u64, &token| (sum ^ u64::from(token)).wrapping_mul(0x100_0000_01b3);
    tokens.iter().fold(0xcbf2_9ce4_8422_2325, add)
}

impl Train {
    pub fn run(self, device: &Device, out: &mut impl Write) -> Outcome {
        let Settings { batch, length, rate, decay, dropout, clip, seed } = self.settings;
        let folder = Folder::open(if self.resume { &self.out } else { &self.folder })?;
        folder.check_length(length, "--length")?;
        let tokens = folder.tokens_of_file(&self.text, length)?;
        let recipe = format!("{:?} on the text {:016x}", self.settings, checksum(&tokens));
        let mut steps = Fused { dropout, generator: Generator::new(seed) };
        let (model, mut optimiser) = folder.with_weights(device, |saved| {
            let (model, weights) = Model::trainable(folder.config, saved)?;
            let mut optimiser = AdamW::new(weights)?;
            if self.resume {
                steps.generator = checkpoint::restore(&saved.root(), &mut optimiser, &recipe)?;
            }
            Ok((model, optimiser))
        })?;
        if !self.resume {
            checkpoint::prepare(&self.folder, &self.out)?;
        }

        let (last, done) = (self.steps.get(), optimiser.steps);
        writeln!(out, "{} tokens, {done} of {last} steps done", tokens.len())?;
        let text = Tensor::new(tokens, device)?;
        for step in done + 1..=last {
            let start = Instant::now();
            let [ids, labels] = passages(&text, batch.get(), length, steps.generator.next_key())?;
            let logits = model.logits(&mut steps, &ids)?;
            let loss = steps.loss(&logits, &labels)?;
            let norm = optimiser.step(&loss.backward()?, rate, decay, clip)?;
            synchronize(device)?;
            let (loss, norm) = (loss.to_scalar::<f32>()?, norm.to_scalar::<f32>()?);
            let ms = start.elapsed().as_millis();
            writeln!(out, "step {step}/{last}  loss {loss:.4}  gradient norm {norm:.3}  {ms} ms")?;
            if !norm.is_finite() {
                Err(format!(
                    "step {step} has no finite gradient, and was not saved; try a lower --rate"
                ))?;
            }
            if step == last || step % self.save_every == 0 {
                checkpoint::save(&self.out, &optimiser, &steps.generator, &recipe)?;
                writeln!(out, "saved in {}", self.out.display())?;
            }
        }
        Ok(())
    }
}
