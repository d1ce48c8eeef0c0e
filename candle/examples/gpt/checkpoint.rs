//! A checkpoint is a model's folder, whose weights' file also has all that training needs to go on.
//! That one file is replaced whole, so a run that is cut off leaves the last checkpoint intact.

use std::collections::HashMap;
use std::fs::{self, File};
use std::iter;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use serde::{Deserialize, Serialize};
use stridewise::Generator;

use crate::folder::{CONFIG, Outcome, PREFIX, TOKENIZER, WEIGHTS, at};
use crate::optimiser::AdamW;

/// The name of the tensor that holds a [`State`], as JSON.
const STATE: &str = "training";
const MOMENTS: [&str; 2] = ["mean", "square"];

#[derive(Deserialize, Serialize)]
struct State {
    steps: u32,
    generator: Vec<u8>,
    /// Describes all else that the bits depend on.
    recipe: String,
}

/// Readies `out` for checkpoints of the model in `source`. It overwrites nothing.
pub fn prepare(source: &Path, out: &Path) -> Outcome {
    at(out, |out| {
        if out.join(WEIGHTS).exists() {
            Err(
                "it holds a model already; add --resume to go on from it, or choose another --out",
            )?;
        }
        fs::create_dir_all(out)?;
        for name in [CONFIG, TOKENIZER] {
            let bytes = fs::read(source.join(name))?;
            if fs::read(out.join(name)).is_ok_and(|own| own != bytes) {
                Err(format!("it holds another {name}; choose another --out"))?;
            }
            fs::write(out.join(name), bytes)?;
        }
        Ok(())
    })
}

pub fn save(out: &Path, optimiser: &AdamW, generator: &Generator, recipe: &str) -> Outcome {
    let state =
        State { steps: optimiser.steps, generator: generator.to_bytes(), recipe: recipe.into() };
    let mut tensors =
        HashMap::from([(STATE.into(), Tensor::new(serde_json::to_vec(&state)?, &Device::Cpu)?)]);
    for ((name, weight), moments) in iter::zip(&optimiser.weights, &optimiser.moments) {
        tensors.insert(format!("{PREFIX}.{name}"), weight.as_tensor().clone());
        tensors.extend(iter::zip(MOMENTS.map(|kind| format!("{kind}.{name}")), moments.clone()));
    }
    at(&out.join(WEIGHTS), |path| {
        let partial = path.with_extension("partial");
        candle_core::safetensors::save(&tensors, &partial)?;
        File::options().write(true).open(&partial)?.sync_all()?;
        Ok(fs::rename(partial, path)?)
    })
}

/// Gives `optimiser` its saved moments and count of steps, and returns the saved generator.
pub fn restore(saved: &VarBuilder<'_>, optimiser: &mut AdamW, recipe: &str) -> Outcome<Generator> {
    if !saved.contains_tensor(STATE) {
        Err("it is no checkpoint, so there is nothing to resume")?;
    }
    let state: State =
        serde_json::from_slice(&saved.get_unchecked_dtype(STATE, DType::U8)?.to_vec1()?)?;
    if state.recipe != recipe {
        Err(format!(
            "it was trained with\n  {}\nand cannot be resumed with\n  {recipe}",
            state.recipe
        ))?;
    }
    optimiser.steps = state.steps;
    for ((name, weight), moments) in iter::zip(&optimiser.weights, &mut optimiser.moments) {
        let [mean, square] = MOMENTS.map(|kind| saved.pp(kind).get(weight.shape(), name));
        *moments = [mean?, square?];
    }
    Ok(Generator::from_bytes(&state.generator)?)
}
