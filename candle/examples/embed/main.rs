//! Embeds sentences with sentence-transformers/all-MiniLM-L6-v2, or another BERT with mean pooling.
//! candle does the matrix products, and stridewise every other step.
//! The package's README shows how to run it.

#[cfg(test)]
#[path = "../common/made_up.rs"]
mod made_up;
mod model;
mod steps;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use clap::Parser;
use tokenizers::{Encoding, PaddingParams, Tokenizer};

use crate::model::{Config, Model};
use crate::steps::{Fused, Plain, Steps};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Prints each sentence's embedding on a line. It uses the first GPU under the `cuda` feature.
#[derive(Parser)]
struct Args {
    /// Holds config.json, tokenizer.json and model.safetensors
    folder: PathBuf,
    #[arg(required = true)]
    sentences: Vec<String>,
    /// Print instead how the results and the times compare with those of candle's own operations
    #[arg(long)]
    compare: bool,
}

fn load<T>(folder: &Path, name: &str, parse: impl FnOnce(Vec<u8>) -> Outcome<T>) -> Outcome<T> {
    let path = folder.join(name);
    let parsed = std::fs::read(&path).map_err(Into::into).and_then(parse);
    Ok(parsed.map_err(|error| format!("{}: {error}", path.display()))?)
}

/// The ids, and a mask that is 0 where they only pad.
fn tokenise(
    mut tokenizer: Tokenizer,
    sentences: Vec<String>,
    device: &Device,
) -> Outcome<[Tensor; 2]> {
    tokenizer.with_padding(Some(PaddingParams::default())).with_truncation(None)?;
    let encodings = tokenizer.encode_batch(sentences, true)?;
    let table = |row: fn(&Encoding) -> &[u32]| {
        Tensor::new(Vec::from_iter(encodings.iter().map(|one| row(one).to_vec())), device)
    };
    Ok([table(Encoding::get_ids)?, table(Encoding::get_attention_mask)?])
}

/// The embeddings, and the least of a few times in milliseconds.
fn timed(model: &Model, steps: &impl Steps, [ids, mask]: &[Tensor; 2]) -> Outcome<(Tensor, f64)> {
    let (embeddings, mut least) = (model.embed(steps, ids, mask)?, f64::INFINITY);
    for _ in 0..10 {
        let start = Instant::now();
        model.embed(steps, ids, mask)?.device().synchronize()?;
        least = least.min(start.elapsed().as_secs_f64() * 1e3);
    }
    Ok((embeddings, least))
}

fn run(Args { folder, sentences, compare }: Args) -> Outcome {
    let device = &Device::cuda_if_available(0)?;
    let config: Config = load(&folder, "config.json", |bytes| Ok(serde_json::from_slice(&bytes)?))?;
    let tokens =
        tokenise(load(&folder, "tokenizer.json", Tokenizer::from_bytes)?, sentences, device)?;
    let model = load(&folder, "model.safetensors", |bytes| {
        let weights = VarBuilder::from_buffered_safetensors(bytes, DType::F32, device)?;
        Ok(Model::new(config, &weights)?)
    })?;
    if compare {
        let (ours, our_ms) = timed(&model, &Fused, &tokens)?;
        let (theirs, their_ms) = timed(&model, &Plain, &tokens)?;
        let difference = (ours - theirs)?.abs()?.max_all()?.to_scalar::<f32>()?;
        println!("tokens {:?}, greatest difference {difference:.1e}", tokens[0].dims());
        println!("stridewise {our_ms:.1} ms, candle {their_ms:.1} ms");
        return Ok(());
    }
    for row in model.embed(&Fused, &tokens[0], &tokens[1])?.to_vec2::<f32>()? {
        println!("{}", Vec::from_iter(row.iter().map(f32::to_string)).join(" "));
    }
    Ok(())
}

fn main() -> ExitCode {
    let result = run(Args::parse()).inspect_err(|error| eprintln!("embed: {error}"));
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
