//! Times the `gpt` example beside the same model in candle's own operations, with candle's `AdamW` and its
//! sampler. The weights are random. It uses the first GPU under the `cuda` feature.

#[path = "common/device.rs"]
mod device;
#[path = "gpt/fused.rs"]
mod fused;
#[path = "common/made_up.rs"]
mod made_up;
#[path = "gpt/model.rs"]
mod model;
#[path = "gpt/optimiser.rs"]
mod optimiser;
#[path = "gpt/plain.rs"]
mod plain;
#[path = "gpt/sampler.rs"]
mod sampler;
#[path = "gpt/steps.rs"]
mod steps;

use std::time::Instant;

use candle_core::{Device, Result, Tensor};
use candle_nn::Optimizer;
use candle_transformers::generation::{self, LogitsProcessor};
use candle_transformers::utils::apply_repeat_penalty;
use stridewise::Generator;

use crate::fused::Fused;
use crate::model::{Activation, Config, Family, Model};
use crate::optimiser::AdamW;
use crate::plain::Plain;
use crate::sampler::{Sampler, Sampling};
use crate::steps::Steps;

const DISTILGPT2: Config = Config {
    vocab_size: 50_257,
    n_positions: 1024,
    n_embd: 768,
    n_head: 12,
    n_layer: 6,
    layer_norm_epsilon: 1e-5,
    eos_token_id: 50_256,
    _activation: Activation::GeluNew,
    _family: Family::Gpt2,
};
const RATE: f64 = 1e-4;
const PROMPT: usize = 16;
const NEW_TOKENS: usize = 200;

/// Prints the median of five runs of each, after one that compiles its kernels. A run must end by waiting,
/// and has `count` of what is timed.
fn row(name: &str, count: usize, runs: [&mut dyn FnMut() -> Result<()>; 2]) -> Result<()> {
    let [ours, theirs] = runs.map(|run| -> Result<f64> {
        let timed = |_| Ok(Instant::now()).and_then(|start| run().map(|()| start.elapsed()));
        let mut times = (0..6).map(timed).collect::<Result<Vec<_>>>()?.split_off(1);
        times.sort();
        Ok(times[2].as_secs_f64() * 1e3 / count as f64)
    });
    let (ours, theirs) = (ours?, theirs?);
    println!("| {name} | {ours:.2} | {theirs:.2} | {:.2} |", theirs / ours);
    Ok(())
}

fn random_ids(count: usize) -> Vec<u32> {
    let mut rng = fastrand::Rng::with_seed(2);
    (0..count).map(|_| rng.u32(..DISTILGPT2.eos_token_id)).collect()
}

fn loss(model: &Model, steps: &mut impl Steps, ids: &Tensor) -> Result<Tensor> {
    model.logits(steps, ids).and_then(|logits| steps.loss(&logits, ids))
}

/// Only our step clips its gradients, for which candle has no call.
fn train(batches: &[(usize, usize)], device: &Device) -> Result<()> {
    let (model, weights) = Model::trainable(DISTILGPT2, &made_up::weights(device))?;
    let mut theirs =
        candle_nn::AdamW::new_lr(weights.iter().map(|named| named.1.clone()).collect(), RATE)?;
    let mut ours = AdamW::new(weights)?;
    let (fused, plain) =
        (&mut Fused { dropout: 0.1, generator: Generator::new(1) }, &mut Plain::new(0.1));
    batches.iter().try_for_each(|&(texts, tokens)| {
        let ids = Tensor::from_vec(random_ids(texts * tokens), (texts, tokens), device)?;
        let mut our_step = || {
            ours.step(&loss(&model, fused, &ids)?.backward()?, RATE, 0.01, 1.0)?;
            device.synchronize()
        };
        let mut their_step = || {
            theirs.backward_step(&loss(&model, plain, &ids)?)?;
            device.synchronize()
        };
        row(
            &format!("Training step, {texts} x {tokens} tokens"),
            1,
            [&mut our_step, &mut their_step],
        )
    })
}

fn generate(device: &Device) -> Result<()> {
    let model = Model::new(DISTILGPT2, &made_up::weights(device))?;
    let prompt = Tensor::from_vec(random_ids(PROMPT), (1, PROMPT), device)?;
    for repetition_penalty in [1.0, 1.2] {
        let (temperature, top_k, top_p, seed) = (0.8, 50, 0.95, 1);
        let mut ours = || {
            let settings = Sampling { temperature, repetition_penalty, top_k, top_p, seed };
            let mut sampler = Sampler::new(settings, DISTILGPT2.vocab_size, &prompt)?;
            let (mut cache, mut steps, mut ids) =
                (model.new_cache()?, Fused::without_dropout(), prompt.clone());
            for _ in 0..NEW_TOKENS {
                sampler.draw(&model.next_logits(&mut steps, &ids, &mut cache)?)?;
                ids = sampler.token.clone();
            }
            Ok(())
        };
        let mut theirs = || {
            let settings = generation::Sampling::TopKThenTopP { k: top_k, p: top_p, temperature };
            let (mut sampler, mut text) =
                (LogitsProcessor::from_sampling(seed, settings), random_ids(PROMPT));
            let (mut cache, mut steps, mut ids) =
                (model.new_cache()?, Plain::new(0.0), prompt.clone());
            for _ in 0..NEW_TOKENS {
                let mut logits = model.next_logits(&mut steps, &ids, &mut cache)?;
                if repetition_penalty != 1.0 {
                    logits = apply_repeat_penalty(&logits, repetition_penalty as f32, &text)?;
                }
                let token = sampler.sample(&logits)?;
                text.push(token);
                ids = Tensor::new(&[[token]], device)?;
            }
            Ok(())
        };
        row(
            &format!("Token, repetition penalty {repetition_penalty}"),
            NEW_TOKENS,
            [&mut ours, &mut theirs],
        )?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let device = &device::best()?;
    println!("| distilgpt2 | stridewise, ms | candle, ms | Lead |\n|---|--:|--:|--:|");
    generate(device)?;
    train(&[(4, 64), (8, 256), (8, 1024)][..if device.is_cuda() { 3 } else { 1 }], device)
}
