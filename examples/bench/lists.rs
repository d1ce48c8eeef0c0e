//! An optimiser's two calls over a list of tensors, by the wall clock, so that the host counts too.

use serde_json::{Value, json};
use stridewise::DType::F32;
use stridewise::{Device, Result, Tensor, reduce_each, update_each};

use crate::timing::{Data, USUAL, per_call_us};

const RATE: f64 = 1e-3;
const BETAS: [f64; 2] = [0.9, 0.999];
const DECAY: f64 = 0.01;

/// The 148 parameters of GPT-2.
fn gpt2() -> Vec<Vec<usize>> {
    let norm = [vec![768], vec![768]];
    let linear = |from, to| [vec![from, to], vec![to]];
    let attention = [norm.clone(), linear(768, 2304), linear(768, 768)].concat();
    let block = [attention, [norm.clone(), linear(768, 3072), linear(3072, 768)].concat()].concat();
    let blocks = vec![block; 12].concat();
    [vec![vec![50257, 768], vec![1024, 768]], blocks, norm.into()].concat()
}

fn adamw(states: &mut [[Tensor; 3]], gradients: &[Tensor], step: i32) -> Result<()> {
    let [first, second] = BETAS.map(|beta| 1.0 - beta.powi(step));
    let groups = states.iter_mut().zip(gradients);
    let groups = groups.map(|(state, g)| (state.each_mut().map(Tensor::view_mut), [g.view()]));
    update_each(groups, |[weight, mean, square], [gradient]| {
        let mean = mean * BETAS[0] + &gradient * (1.0 - BETAS[0]);
        let square = square * BETAS[1] + gradient.square() * (1.0 - BETAS[1]);
        let change = &mean * (RATE / first) / (square.sqrt() / second.sqrt() + 1e-8);
        [weight * (1.0 - RATE * DECAY) - change, mean, square]
    })
}

fn global_norm(gradients: &[Tensor]) -> Result<Tensor> {
    reduce_each(gradients.iter().map(|g| [g.view()]), |[g]| g.norm(..))?.norm(..).eval()
}

/// The median of five rounds of back-to-back calls, in milliseconds.
fn median_ms(device: &Device, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
    let calls = if device.is_cuda() { 20 } else { 1 };
    let rounds = (0..5).map(|_| per_call_us(device, calls, &mut run));
    let mut times = rounds.collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[2] / 1e3)
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let (mut data, mut cases) = (Data::new(device), Vec::new());
    let lists = [("gpt2", gpt2()), ("1000_small", vec![vec![4096]; 1000])];
    for (list, shapes) in lists.iter().filter(|(name, _)| crate::is_wanted(filters, name)) {
        let (mut states, mut gradients, mut step) = (Vec::new(), Vec::new(), 0);
        for shape in shapes {
            let zeros = || Tensor::zeros(shape, F32, device);
            states.push([data.uniform(shape, F32, USUAL)?, zeros()?, zeros()?]);
            gradients.push(data.uniform(shape, F32, USUAL)?);
        }
        let bytes = 4 * gradients.iter().map(Tensor::len).sum::<usize>();
        let update_ms = median_ms(device, || {
            step += 1;
            adamw(&mut states, &gradients, step)
        })?;
        let norm_ms = median_ms(device, || global_norm(&gradients).map(drop))?;
        let norm = global_norm(&gradients)?.item::<f32>()?;
        for (call, ms, bytes) in [("adamw", update_ms, 7 * bytes), ("norm", norm_ms, bytes)] {
            let name = format!("{call}_{list}");
            println!("{name:32} {ms:7.3} ms {:5.0} GB/s", bytes as f64 / ms / 1e6);
            cases.push(json!({ "name": name, "shapes": shapes, "ms": ms, "norm": norm }));
        }
    }
    Ok(cases)
}
