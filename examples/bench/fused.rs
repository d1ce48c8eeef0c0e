//! Fused chains as people write them in models, optimisers, image pipelines and simulations.
//! `benches/gpu/fused.py` has the same formulas under the same names.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use serde_json::Value;
use stridewise::DType::{self, BF16, Bool, F16, F32, F64, I8, U8};
use stridewise::{Device, Expr, Result, Tensor, eval_all};

use crate::measure::{Bench, Draw};

type Formula = fn(&[Tensor]) -> Result<Vec<Tensor>>;
type Range = (f64, f64);
type Chain = (&'static str, Vec<Draw>, Formula);

const SIGNED: Range = (-4.0, 4.0);
const UNIT: Range = (0.0, 1.0);
const BYTE: Range = (0.0, 256.0);
const WIDTH: usize = 4096;

fn all<const N: usize>(exprs: [Expr<'_>; N]) -> Result<Vec<Tensor>> {
    eval_all(exprs).map(Vec::from)
}

fn draws(operands: &[(&[usize], DType, Range)]) -> Vec<Draw> {
    let draw =
        |&(shape, dtype, range): &(&[usize], _, _)| Draw { shape: shape.into(), dtype, range };
    operands.iter().map(draw).collect()
}

fn models(len: usize) -> [Chain; 8] {
    let rows: &[usize] = &[len / WIDTH, WIDTH];
    let [activations, features] = [rows, &[WIDTH]].map(|shape| (shape, BF16, SIGNED));
    let half_heads: &[usize] = &[len / (2048 * 128), 2048, 64];
    let angles = (&half_heads[1..], BF16, (-1.0, 1.0));
    let [packed, scales]: [&[usize]; 2] = [&[len / 128, 128], &[len / 128, 1]];
    [
        ("gelu_written_out", draws(&[activations]), |x| {
            let inner = (2.0 / PI).sqrt() * (&x[0] + 0.044715 * x[0].pow(3.0));
            all([0.5 * &x[0] * (1.0 + inner.tanh())])
        }),
        ("mish", draws(&[(rows, F16, SIGNED)]), |x| all([&x[0] * x[0].exp().log1p().tanh()])),
        ("swiglu", draws(&[activations; 2]), |x| all([x[0].silu() * &x[1]])),
        ("soft_cap", draws(&[(rows, BF16, (-80.0, 80.0))]), |x| {
            all([30.0 * (&x[0] / 30.0).tanh()])
        }),
        (
            "bias_dropout_residual",
            draws(&[activations, features, (rows, Bool, (0.0, 10.0)), activations]),
            |x| all([x[2].select((&x[0] + &x[1]) / 0.9, 0.0) + &x[3]]),
        ),
        (
            "rotary",
            draws(&[(half_heads, BF16, SIGNED), (half_heads, BF16, SIGNED), angles, angles]),
            |x| all([&x[0] * &x[2] - &x[1] * &x[3], &x[0] * &x[3] + &x[1] * &x[2]]),
        ),
        (
            "dequantise",
            draws(&[(packed, I8, (-127.0, 127.0)), (scales, F16, UNIT), (scales, F16, SIGNED)]),
            |x| all([(x[0].cast(F16) - &x[2]) * &x[1]]),
        ),
        ("focal_loss", draws(&[(rows, F32, SIGNED), (rows, F32, UNIT)]), |x| {
            let (p, target) = (x[0].sigmoid(), &x[1]);
            let entropy = x[0].relu() - &x[0] * target + (-x[0].abs()).exp().log1p();
            let hit = &p * target + (1.0 - &p) * (1.0 - target);
            all([entropy * (1.0 - hit).pow(2)])
        }),
    ]
}

fn optimisers(len: usize) -> [Chain; 3] {
    let weights = (&[len][..], F32, SIGNED);
    [
        ("adamw", draws(&[weights, weights, weights, (&[len], F32, UNIT)]), |x| {
            let (mean, square) = (0.9 * &x[2] + 0.1 * &x[1], 0.999 * &x[3] + 0.001 * x[1].square());
            let step = (&mean / 0.6) / ((&square / 0.1).sqrt() + 1e-8);
            all([&x[0] * 0.99 - 0.1 * step, mean, square])
        }),
        ("lion", draws(&[(&[len][..], BF16, SIGNED); 3]), |x| {
            let direction = (0.9 * &x[2] + 0.1 * &x[1]).sign();
            all([&x[0] - 0.1 * (direction + 0.1 * &x[0]), 0.99 * &x[2] + 0.01 * &x[1]])
        }),
        ("master_weights", draws(&[weights, (&[len], BF16, SIGNED), weights]), |x| {
            let velocity = 0.9 * &x[2] + (x[1].cast(F32) / 2.0).clip(-1.0, 1.0);
            let weights = &x[0] - 0.1 * &velocity;
            all([weights.cast(BF16), weights, velocity])
        }),
    ]
}

fn images(len: usize) -> [Chain; 5] {
    let pixels: &[usize] = &[len / (4 * 512 * 512), 512, 512, 3];
    let (image, colour) = ((pixels, U8, BYTE), (&[3][..], F32, (0.445, 0.455)));
    [
        ("to_bytes", draws(&[(&[len], F16, (0.0, 1.1))]), |x| {
            all([(&x[0] / 0.004).round().clip(0, 255).cast(U8)])
        }),
        ("srgb_to_linear", draws(&[image]), |x| {
            let level = x[0].cast(F32) / 255.0;
            let curve = ((&level + 0.055) / 1.055).pow(2.4);
            all([level.less_equal(0.04045).select(&level / 12.92, curve)])
        }),
        ("standardise", draws(&[image, colour, colour]), |x| {
            all([((x[0].cast(F32) / 255.0 - &x[1]) / &x[2]).cast(F16)])
        }),
        ("grey", draws(&[image]), |x| {
            let [red, green, blue] = [0, 1, 2].map(|colour| x[0].index(3, colour));
            all([(0.299 * red? + 0.587 * green? + 0.114 * blue?).round().cast(U8)])
        }),
        ("blend", draws(&[image, image, (&[pixels[0], 512, 512, 1], U8, BYTE)]), |x| {
            let alpha = x[2].cast(F32) / 255.0;
            all([(&x[0] * &alpha + &x[1] * (1.0 - &alpha)).round().cast(U8)])
        }),
    ]
}

fn simulations(len: usize) -> [Chain; 4] {
    let (price, years) = ((&[len][..], F32, (50.0, 150.0)), (&[len][..], F32, (0.25, 2.0)));
    let angle = (&[len / 2][..], F64, (-1.5, 1.5));
    [
        ("heat", draws(&[(&[len / WIDTH, WIDTH], F32, UNIT)]), |x| {
            let rows = x[0].shape()[0];
            let at = |down, right| {
                x[0].slice(0, down..down + rows - 2)?.slice(1, right..right + WIDTH - 2)
            };
            let around = at(0, 1)? + at(2, 1)? + at(1, 0)? + at(1, 2)?;
            all([at(1, 1)? + 0.2 * (around - 4.0 * at(1, 1)?)])
        }),
        ("black_scholes", draws(&[price, price, years]), |x| {
            let spread = 0.3 * x[2].sqrt();
            let high = ((&x[0] / &x[1]).log() + 0.095 * &x[2]) / &spread;
            let [above, below] =
                [high.clone(), high - spread].map(|d| 0.5 * (1.0 + (d * FRAC_1_SQRT_2).erf()));
            all([&x[0] * above - &x[1] * (-0.05 * &x[2]).exp() * below])
        }),
        ("haversine", draws(&[angle, angle, angle, angle]), |x| {
            let [north, east] = [0, 1].map(|way| ((&x[way + 2] - &x[way]) / 2.0).sin().pow(2));
            all([12_742.0 * (north + x[0].cos() * x[2].cos() * east).sqrt().asin()])
        }),
        ("lennard_jones", draws(&[(&[len][..], F32, (0.5, 2.0)); 3]), |x| {
            let squared = x[0].pow(2) + x[1].pow(2) + x[2].pow(2);
            let sixth = squared.pow(-3);
            all([squared.less(6.25).select(4.0 * (sixth.pow(2) - sixth), 0.0)])
        }),
    ]
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let (mut bench, mut results) = (Bench::new(filters, device)?, Vec::new());
    let len = bench.len;
    let chains = models(len).into_iter().chain(optimisers(len)).chain(images(len));
    for (name, draws, formula) in chains.chain(simulations(len)) {
        if bench.wants(name) {
            let operands = draws.iter().map(|draw| bench.draw(draw)).collect::<Result<Vec<_>>>()?;
            results.push(bench.time(name, &draws, || formula(&operands))?);
        }
    }
    Ok(results)
}
