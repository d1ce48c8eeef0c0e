//! Transformers: BERT, GPT-2, Llama and ViT.

use std::slice;

use stridewise::DType::{BF16, Bool, F8E4M3, F16, F32, I8, I64, U8};
use stridewise::{Axes, Expr, INFER, concat, stack};

use super::{Case, forward, named, signed, within};

fn layer_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].layer_norm(-1, &x[1], &x[2], 1e-5)]
}

fn rms_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].rms_norm(-1, &x[1], 1e-6)]
}

fn add_layer_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let stream = &x[0] + &x[1];
    vec![stream.layer_norm(-1, &x[2], &x[3], 1e-5), stream]
}

fn attention_softmax<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(&x[0] * 0.125).softmax(-1)]
}

fn masked_softmax<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[1].select(&x[0] * 0.125, f64::NEG_INFINITY).softmax(-1)]
}

fn bias_gelu<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(&x[0] + &x[1]).gelu_tanh()]
}

fn swiglu<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let (gate, up) = x[0].split_at(-1, 11_008);
    vec![gate.silu() * up]
}

fn rotary<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let (a, b) = x[0].split_at(-1, 64);
    vec![&x[0] * &x[1] + concat(-1, [-b, a]) * &x[2]]
}

fn cross_entropy<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].cross_entropy(&x[1], None).mean(..)]
}

fn distil<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let [student, teacher] = [0, 1].map(|at| (x[at].cast(F32) * 0.5).log_softmax(-1));
    vec![(teacher.exp() * (teacher - student)).sum(-1)]
}

fn log_probabilities<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].cast(F32).log_softmax(-1).take_along_axis(-1, &x[1])]
}

fn embed<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].take(0, &x[1]) + &x[2]]
}

fn mean_pool<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let means = (&x[0] * &x[1]).sum(1) / x[1].sum(1);
    vec![&means / means.norm(Axes::keep(1))]
}

fn quantise_blocks_fp8<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let blocks = x[0].cast(F32).reshape([INFER, 128]);
    let scale = blocks.abs().max(Axes::keep(1)) / 448;
    vec![(blocks / &scale).cast(F8E4M3), scale]
}

fn quantise_tiles_fp8<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let tiles = x[0].cast(F32).reshape([INFER, 128, 56, 128]);
    let scale = tiles.abs().max(Axes::keep([1, 3])) / 448;
    vec![(tiles / &scale).cast(F8E4M3), scale]
}

fn quantise_whole_fp8<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(x[0].cast(F32) * &x[1]).cast(F8E4M3), x[0].abs().max(..)]
}

fn quantise_rows_i8<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let scale = x[0].abs().max(Axes::keep(1)).cast(F32) / 127;
    vec![(&x[0] / &scale).round().cast(I8), scale]
}

/// Two 4-bit codes in a byte, a table of their 16 values, and a scale for each 64.
fn dequantise_codes<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let codes = stack(-1, [&x[0] >> 4, &x[0] & 15]).reshape([INFER, 64]);
    vec![x[1].take(0, codes) * &x[2]]
}

fn look_up<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].take(0, &x[1])]
}

pub fn cases() -> Vec<Case> {
    let (bert, bert_weight) = (signed(&[4096, 768], F32), signed(&[768], F32));
    let (llama, llama_weight) = (signed(&[16_384, 4096], BF16), signed(&[4096], BF16));
    let (vit, vit_weight) = (signed(&[64, 197, 768], BF16), signed(&[768], BF16));
    let (patches, hidden) = (signed(&[32, 12, 197, 197], BF16), signed(&[4096, 3072], BF16));
    let labels = |shape: &[usize], classes: usize| within(shape, I64, 0.0, classes as f64 - 1.0);
    let loss = |variant, rows, classes, dtype| {
        let operands = [signed(&[rows, classes], dtype), labels(&[rows], classes)];
        forward(named!(cross_entropy), variant, &operands)
            .backward(1, &within(&[], dtype, 1.0, 1.0))
    };
    let (angles, logits) = (signed(&[2048, 1, 128], BF16), signed(&[2048, 32_000], BF16));
    let mask = within(&[8, 1, 1, 1500], Bool, 0.0, 8.0);
    vec![
        forward(named!(layer_norm), "768_f32", &[bert.clone(), bert_weight.clone(), bert_weight])
            .backward(3, &bert),
        forward(
            named!(layer_norm),
            "4096_bf16",
            &[llama.clone(), llama_weight.clone(), llama_weight.clone()],
        )
        .backward(3, &llama),
        forward(
            named!(add_layer_norm),
            "768_bf16",
            &[vit.clone(), vit.clone(), vit_weight.clone(), vit_weight],
        ),
        forward(
            named!(rms_norm),
            "heads_bf16",
            &[signed(&[2048, 32, 128], BF16), signed(&[128], BF16)],
        ),
        forward(
            named!(rms_norm),
            "2048_bf16",
            &[signed(&[2048, 2048], BF16), signed(&[2048], BF16)],
        )
        .backward(2, &signed(&[2048, 2048], BF16)),
        forward(named!(attention_softmax), "197_bf16", slice::from_ref(&patches)),
        forward(named!(attention_softmax), "197_bf16", slice::from_ref(&patches))
            .backward(1, &patches),
        forward(named!(attention_softmax), "77_f16", &[signed(&[8, 8, 4096, 77], F16)]),
        forward(named!(masked_softmax), "1500_f16", &[signed(&[8, 6, 1500, 1500], F16), mask]),
        forward(named!(bias_gelu), "bf16", &[hidden.clone(), signed(&[3072], BF16)])
            .backward(2, &hidden),
        forward(named!(swiglu), "bf16", &[signed(&[4096, 22_016], BF16)])
            .backward(1, &signed(&[4096, 11_008], BF16)),
        forward(
            named!(rotary),
            "bf16",
            &[signed(&[2, 2048, 32, 128], BF16), angles.clone(), angles],
        ),
        loss("50257_bf16", 4096, 50_257, BF16),
        loss("128256_bf16", 2048, 128_256, BF16),
        loss("32000_f32", 2048, 32_000, F32),
        loss("1000_f32", 1024, 1000, F32),
        forward(named!(distil), "bf16", &[logits.clone(), logits.clone()]),
        forward(named!(log_probabilities), "bf16", &[logits, labels(&[2048, 1], 32_000)]),
        forward(
            named!(embed),
            "f32",
            &[signed(&[50_257, 768], F32), labels(&[8, 1024], 50_257), signed(&[1024, 768], F32)],
        ),
        forward(
            named!(mean_pool),
            "f32",
            &[signed(&[128, 128, 384], F32), within(&[128, 128, 1], F32, 0.0, 1.0)],
        ),
        forward(named!(quantise_blocks_fp8), "bf16", &[signed(&[8192, 7168], BF16)]),
        forward(named!(quantise_tiles_fp8), "bf16", &[signed(&[2048, 7168], BF16)]),
        forward(named!(quantise_whole_fp8), "bf16", &[llama, within(&[], F32, 50.0, 50.0)]),
        forward(named!(quantise_rows_i8), "f16", &[signed(&[2048, 4096], F16)]),
        forward(
            named!(dequantise_codes),
            "bf16",
            &[
                within(&[4096, 2048], U8, 0.0, 256.0),
                signed(&[16], BF16),
                signed(&[4096 * 64, 1], BF16),
            ],
        ),
        forward(
            named!(look_up),
            "codebook_f16",
            &[signed(&[256, 8], F16), within(&[4096, 512], U8, 0.0, 256.0)],
        ),
        forward(
            named!(look_up),
            "features_f32",
            &[signed(&[1 << 20, 16], F32), labels(&[16_384, 26], 1 << 20)],
        ),
    ]
}
