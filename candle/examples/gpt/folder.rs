//! Reads a model's folder, and a text file.

use std::fs;
use std::path::{Path, PathBuf};

use candle_core::{DType, Device};
use candle_nn::VarBuilder;
use tokenizers::Tokenizer;

use crate::model::Config;

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub const CONFIG: &str = "config.json";
pub const TOKENIZER: &str = "tokenizer.json";
pub const WEIGHTS: &str = "model.safetensors";
/// Some published models have this before each weight's name, and others do not.
pub const PREFIX: &str = "transformer";

pub struct Folder {
    path: PathBuf,
    pub config: Config,
    pub tokenizer: Tokenizer,
}

/// Names `path` in any error.
pub fn at<T>(path: &Path, work: impl FnOnce(&Path) -> Outcome<T>) -> Outcome<T> {
    Ok(work(path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// UTF-8, without what Windows editors add.
fn read_text(path: &Path) -> Outcome<String> {
    Ok(fs::read_to_string(path)?.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

impl Folder {
    pub fn open(path: &Path) -> Outcome<Self> {
        let config = at(&path.join(CONFIG), |path| Ok(serde_json::from_str(&read_text(path)?)?))?;
        let mut tokenizer: Tokenizer = at(&path.join(TOKENIZER), |path| read_text(path)?.parse())?;
        tokenizer.with_padding(None).with_truncation(None)?;
        Ok(Self { path: path.to_owned(), config, tokenizer })
    }

    /// Lends the tensors of the weights' file, whose bytes are freed afterwards.
    pub fn with_weights<T>(
        &self,
        device: &Device,
        work: impl FnOnce(&VarBuilder<'_>) -> Outcome<T>,
    ) -> Outcome<T> {
        at(&self.path.join(WEIGHTS), |path| {
            let all = VarBuilder::from_buffered_safetensors(fs::read(path)?, DType::F32, device)?;
            work(&if all.contains_tensor("wte.weight") { all } else { all.pp(PREFIX) })
        })
    }

    pub fn tokens(&self, text: &str) -> Outcome<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false)?.get_ids().to_vec())
    }

    /// The tokens of a text file, which must have more than `least`.
    pub fn tokens_of_file(&self, path: &Path, least: usize) -> Outcome<Vec<u32>> {
        at(path, |path| match self.tokens(&read_text(path)?)? {
            tokens if tokens.len() > least => Ok(tokens),
            tokens => Err(format!("the text has {} tokens, but needs over {least}", tokens.len()))?,
        })
    }

    /// `what` says how the user asked for `tokens`.
    pub fn check_length(&self, tokens: usize, what: &str) -> Outcome {
        let limit = self.config.n_positions;
        if !(1..=limit).contains(&tokens) {
            Err(format!("{what} is {tokens} tokens, but the model takes 1 to {limit}"))?;
        }
        Ok(())
    }
}
