//! The commands as a user runs them, on a small model with made-up weights.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use candle_core::{Device, Tensor};
use clap::Parser;
use serde_json::json;
use tempfile::TempDir;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;

use crate::folder::{CONFIG, Outcome, TOKENIZER, WEIGHTS};
use crate::model::Model;
use crate::sampler::{Sampler, Sampling};
use crate::{Args, device, made_up, run};

const LINE: &str = "abcde\n";
const TRAIN: &str = "train @model @text --batch 2 --length 16 --rate 0.02";

/// Holds the folder `model`, whose tokens are bytes, and the file `text`.
struct Home(TempDir);

impl Home {
    fn new() -> Outcome<Self> {
        let home = TempDir::new()?;
        let folder = home.path().join("model");
        fs::create_dir(&folder)?;
        fs::write(home.path().join("text"), LINE.repeat(20))?;
        let config = json!({
            "model_type": "gpt2", "activation_function": "gelu_new", "vocab_size": 257, "eos_token_id": 256,
            "n_positions": 80, "n_embd": 24, "n_head": 3, "n_layer": 2, "layer_norm_epsilon": 1e-5,
        });
        fs::write(folder.join(CONFIG), config.to_string())?;
        let bytes = BTreeSet::from_iter(ByteLevel::alphabet()).into_iter().zip(0u32..);
        let level = ByteLevel::default().add_prefix_space(false);
        let model =
            json!({ "type": "BPE", "vocab": HashMap::<_, _>::from_iter(bytes), "merges": [] });
        let tokenizer = json!({ "model": model, "pre_tokenizer": level, "decoder": level });
        fs::write(folder.join(TOKENIZER), tokenizer.to_string())?;
        let (_, weights) =
            Model::trainable(serde_json::from_value(config)?, &made_up::weights(&Device::Cpu))?;
        let weights = weights.into_iter().map(|(name, weight)| (name, weight.into_inner()));
        candle_core::safetensors::save(&weights.collect(), folder.join(WEIGHTS))?;
        Ok(Self(home))
    }

    /// A word that starts with `@` is a path here.
    fn gpt(&self, line: &str) -> Outcome<String> {
        let word = |word: &str| {
            word.strip_prefix('@').map_or(word.into(), |name| self.0.path().join(name))
        };
        let mut out = Vec::new();
        run(Args::try_parse_from(["gpt"].into_iter().chain(line.split(' ')).map(word))?, &mut out)?;
        Ok(String::from_utf8(out)?)
    }

    fn saved(&self, folder: &str) -> Outcome<Vec<u8>> {
        Ok(fs::read(self.0.path().join(folder).join(WEIGHTS))?)
    }

    #[track_caller]
    fn assert_refused(&self, line: &str, words: &str) {
        let message = self.gpt(line).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn logits_greedy_text_and_gradients_match_candles() -> Outcome {
    // The text passes a multiple of the cache's step.
    let report = Home::new()?.gpt("compare @model @text --length 36")?;
    assert!(report.contains("greedy text is the same"), "{report}");
    Ok(())
}

#[test]
fn a_seed_repeats_its_text() -> Outcome {
    let home = Home::new()?;
    let text = |seed| {
        home.gpt(&format!("generate @model the --tokens 20 --repetition-penalty 1.3 --seed {seed}"))
    };
    assert!(text(1)?.starts_with("the"));
    assert_eq!(text(1)?, text(1)?);
    assert_ne!(text(1)?, text(2)?);
    Ok(())
}

#[test]
fn training_learns_the_text() -> Outcome {
    let home = Home::new()?;
    home.gpt(&format!("{TRAIN} --out @tuned --steps 60"))?;
    assert_eq!(home.gpt("generate @tuned abc --tokens 8 --temperature 0")?, "abcde\nabcde\n");
    Ok(())
}

#[test]
fn a_resumed_run_has_the_bits_of_an_unbroken_one() -> Outcome {
    let home = Home::new()?;
    home.gpt(&format!("{TRAIN} --out @whole --steps 5"))?;
    home.gpt(&format!("{TRAIN} --out @broken --steps 2"))?;
    let early = home.saved("broken")?;
    home.assert_refused(&format!("{TRAIN} --out @broken"), "add --resume");
    home.assert_refused(&format!("{TRAIN} --out @broken --resume --dropout 0.2"), "dropout: 0.1");
    assert!(home.saved("broken")? == early && early != home.saved("whole")?);

    // The same text, as a Windows editor saves it.
    fs::write(
        home.0.path().join("text"),
        format!("\u{feff}{}", LINE.repeat(20).replace('\n', "\r\n")),
    )?;
    home.gpt(&format!("{TRAIN} --out @broken --steps 5 --resume"))?;
    assert!(home.saved("broken")? == home.saved("whole")?);
    Ok(())
}

#[test]
fn bad_input_is_named() -> Outcome {
    let home = Home::new()?;
    home.assert_refused("generate @nowhere the", CONFIG);
    home.assert_refused(
        "generate @model the --tokens 78",
        "81 tokens, but the model takes 1 to 80",
    );
    home.assert_refused("generate @model the --tokens 9 --top-p 0", "--top-p");
    home.assert_refused("train @model @text --out @new --dropout 1", "below 1");
    home.assert_refused("train @model @text --out @model --resume", "no checkpoint");
    for (text, words) in [(&b"short"[..], "has 5 tokens"), (b"\xff\xfea\0", "UTF-8")] {
        fs::write(home.0.path().join("text"), text)?;
        home.assert_refused("train @model @text --out @new", words);
    }
    assert!(!home.0.path().join("new").exists());
    Ok(())
}

#[test]
fn each_setting_shapes_the_draws() -> Outcome {
    let device = &device::best()?;
    let (weights, prompt) =
        (Tensor::new(&[0.1f32, 0.4, 0.2, 0.3], device)?, Tensor::new(&[1u32], device)?);
    let draws = |settings, count| -> Outcome<Vec<u32>> {
        let (mut sampler, logits) = (Sampler::new(settings, 4, &prompt)?, weights.log()?);
        (0..count).map(|_| Ok(sampler.draw(&logits)?)).collect()
    };
    let all = Sampling { temperature: 1.0, repetition_penalty: 1.0, top_k: 0, top_p: 1.0, seed: 1 };
    for (settings, expected) in [
        (all, [1.0, 4.0, 2.0, 3.0]),
        (Sampling { temperature: 0.5, ..all }, [1.0, 16.0, 4.0, 9.0]),
        (Sampling { top_k: 3, ..all }, [0.0, 4.0, 2.0, 3.0]),
        (Sampling { top_k: 3, top_p: 0.75, ..all }, [0.0, 4.0, 0.0, 3.0]),
    ] {
        let tokens = draws(settings, 600)?;
        for (token, weight) in (0..).zip(expected) {
            let mean = 600.0 * weight / expected.iter().sum::<f64>();
            let count = tokens.iter().filter(|&&drawn| drawn == token).count() as f64;
            assert!(
                (count - mean).abs() <= 3.0 * mean.sqrt(),
                "{count} of {token} for {expected:?}"
            );
        }
    }
    assert_eq!(
        draws(Sampling { temperature: 0.0, repetition_penalty: 9.0, ..all }, 4)?,
        [3, 2, 0, 1]
    );
    Ok(())
}
