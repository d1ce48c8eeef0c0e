//! The command `generate`.

use std::io::Write;
use std::path::PathBuf;

use candle_core::{Device, Tensor};
use clap::Args;

use crate::folder::{Folder, Outcome};
use crate::fused::Fused;
use crate::model::Model;
use crate::sampler::{Sampler, Sampling};

#[derive(Args)]
pub struct Generate {
    /// Holds config.json, tokenizer.json and model.safetensors
    folder: PathBuf,
    prompt: String,
    /// Stop after this many new tokens, if the text has not ended
    #[arg(long, default_value_t = 100)]
    tokens: usize,
    #[command(flatten)]
    sampling: Sampling,
}

impl Generate {
    pub fn run(self, device: &Device, out: &mut impl Write) -> Outcome {
        let folder = Folder::open(&self.folder)?;
        let (config, mut prompt) = (folder.config, folder.tokens(&self.prompt)?);
        if prompt.is_empty() {
            prompt.push(config.eos_token_id);
        }
        folder
            .check_length(prompt.len().saturating_add(self.tokens), "the prompt with --tokens")?;
        let mut ids = Tensor::new(prompt, device)?.unsqueeze(0)?;
        let mut sampler = Sampler::new(self.sampling, config.vocab_size, &ids)?;
        let model = folder.with_weights(device, |weights| Ok(Model::new(config, weights)?))?;
        let (mut cache, mut steps) = (model.new_cache()?, Fused::without_dropout());

        // A token may end within a character, whose text then comes with a later one.
        let mut decoder = folder.tokenizer.decode_stream(false);
        write!(out, "{}", self.prompt)?;
        for _ in 0..self.tokens {
            out.flush()?;
            let token = sampler.draw(&model.next_logits(&mut steps, &ids, &mut cache)?)?;
            if token == config.eos_token_id {
                break;
            }
            write!(out, "{}", decoder.step(token)?.unwrap_or_default())?;
            ids = sampler.token.clone();
        }
        Ok(writeln!(out)?)
    }
}
