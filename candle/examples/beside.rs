//! Times the adapter beside candle's own kernels, step by step and over a whole model, and checks that
//! they agree. It uses the first GPU under the `cuda` feature.

#[path = "common/device.rs"]
mod device;
#[path = "common/made_up.rs"]
mod made_up;
#[path = "embed/model.rs"]
mod model;
#[path = "embed/steps.rs"]
mod steps;

use std::time::Instant;

use candle_core::{DType, Device, Result, Tensor, bail};
use candle_nn::ops::{layer_norm, rms_norm, softmax_last_dim};
use stridewise_candle::fuse;

use crate::model::{Activation, Config, Family, Model};
use crate::steps::{Fused, Plain};

const MINI_LM: Config = Config {
    vocab_size: 30_522,
    type_vocab_size: 2,
    max_position_embeddings: 512,
    hidden_size: 384,
    intermediate_size: 1536,
    num_attention_heads: 12,
    num_hidden_layers: 6,
    layer_norm_eps: 1e-12,
    _activation: Activation::Gelu,
    _family: Family::Bert,
};

type Run<'a> = &'a dyn Fn() -> Result<Tensor>;

/// The median over some rounds of back-to-back calls, each of which allocates its result.
fn milliseconds(run: Run<'_>) -> Result<f64> {
    const CALLS: u32 = 50;
    let (device, mut times) = (run()?.device().clone(), Vec::new());
    for _ in 0..5 {
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| run().map(drop))?;
        device.synchronize()?;
        times.push(start.elapsed() / CALLS);
    }
    times.sort();
    Ok(times[times.len() / 2].as_secs_f64() * 1e3)
}

/// The results may differ by `tolerance` times the greatest of them.
fn row(name: &str, tolerance: f32, ours: Run<'_>, theirs: Run<'_>) -> Result<()> {
    let [found, expected] = [ours, theirs].map(|run| run()?.to_dtype(DType::F32));
    let (found, expected) = (found?, expected?);
    let greatest = |x: &Tensor| x.abs()?.max(1)?.max_all()?.to_scalar::<f32>();
    let difference = greatest(&(found - &expected)?)? / greatest(&expected)?;
    if difference.is_nan() || difference > tolerance {
        bail!("{name}: the results differ by {difference:.1e} of the greatest");
    }
    let (ours, theirs) = (milliseconds(ours)?, milliseconds(theirs)?);
    println!("| {name} | {ours:.3} | {theirs:.3} | {:.2} | {difference:.0e} |", theirs / ours);
    Ok(())
}

fn steps(shape: (usize, usize), dtype: DType, device: &Device) -> Result<()> {
    let draw = |shape: &[usize]| Tensor::rand(0.5f32, 3.5, shape, device)?.to_dtype(dtype);
    let (x, gain, bias) = (draw(&[shape.0, shape.1])?, draw(&[shape.1])?, draw(&[shape.1])?);
    let (single, tolerance) = ([&x], if dtype == DType::F32 { 1e-5 } else { 0.1 });
    let row = |name: &str, ours: Run<'_>, theirs: Run<'_>| {
        row(&format!("{name}, {}", dtype.as_str()), tolerance, ours, theirs)
    };
    row("broadcast add", &|| fuse([&x, &bias], |[x, bias]| x + bias), &|| x.broadcast_add(&bias))?;
    row("pow", &|| fuse(single, |[x]| x.pow(1.7)), &|| x.powf(1.7))?;
    row("GELU", &|| fuse(single, |[x]| x.gelu()), &|| x.gelu_erf())?;
    row("softmax", &|| fuse(single, |[x]| x.softmax(1)), &|| softmax_last_dim(&x))?;
    row(
        "layer norm",
        &|| fuse([&x, &gain, &bias], |[x, gain, bias]| x.layer_norm(1, gain, bias, 1e-5)),
        &|| layer_norm(&x, &gain, &bias, 1e-5),
    )?;
    row("RMS norm", &|| fuse([&x, &gain], |[x, gain]| x.rms_norm(1, gain, 1e-5)), &|| {
        rms_norm(&x, &gain, 1e-5)
    })?;
    let kept = stridewise::Axes::keep;
    row("sum of rows", &|| fuse(single, move |[x]| x.sum(kept(1))), &|| x.sum_keepdim(1))
}

fn pass(model: &Model, sentences: usize, tokens: usize, device: &Device) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(2);
    let ids = (0..sentences * tokens).map(|_| rng.u32(..MINI_LM.vocab_size as u32));
    let ids = Tensor::from_iter(ids, device)?.reshape((sentences, tokens))?;
    let lens = Vec::from_iter((0..sentences).map(|_| rng.usize(tokens / 2..=tokens)));
    let mask = lens.into_iter().flat_map(|len| (0..tokens).map(move |at| u32::from(at < len)));
    let mask = Tensor::from_iter(mask, device)?.reshape((sentences, tokens))?;
    row(
        &format!("MiniLM, {sentences} x {tokens} tokens"),
        1e-5,
        &|| model.embed(&Fused, &ids, &mask),
        &|| model.embed(&Plain, &ids, &mask),
    )
}

fn main() -> Result<()> {
    let device = &device::best()?;
    let scale = if device.is_cuda() { 64 } else { 1 };
    println!("| Step | stridewise, ms | candle, ms | Lead | Difference |\n|---|--:|--:|--:|--:|");
    for dtype in [DType::F32, DType::BF16] {
        steps((1024 * scale, 1024), dtype, device)?;
    }
    let model = Model::new(MINI_LM, &made_up::weights(device))?;
    [(1, 16), (scale, 128), (scale, 256)]
        .into_iter()
        .try_for_each(|(sentences, tokens)| pass(&model, sentences, tokens, device))
}
