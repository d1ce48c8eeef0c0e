//! Convolutional networks and image pipelines: ResNet-50, ConvNeXt, Swin, U-Nets and their loaders.

use std::slice;

use stridewise::DType::{BF16, F16, F32, I64, U8};
use stridewise::{Axes, Expr, Fill, INFER, concat, stack};

use super::{Case, Operand, forward, named, signed, within};

fn shape_of(image: &Expr<'_>) -> [usize; 4] {
    image.shape().ok().and_then(|shape| shape.try_into().ok()).unwrap_or_default()
}

fn per_channel<'a>(values: &Expr<'a>) -> Expr<'a> {
    values.reshape([INFER, 1, 1])
}

fn batch_norm_relu<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let dtype = x[0].dtype().unwrap_or(F32);
    let normalised = x[0].layer_norm([0, 2, 3], per_channel(&x[1]), per_channel(&x[2]), 1e-5);
    vec![normalised.cast(dtype).relu()]
}

fn batch_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].layer_norm([0, 2, 3], per_channel(&x[1]), per_channel(&x[2]), 1e-5)]
}

fn instance_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].layer_norm([2, 3], per_channel(&x[1]), per_channel(&x[2]), 1e-5)]
}

fn group_norm_silu<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let [images, channels, height, width] = shape_of(&x[0]);
    let [weight, bias] = [1, 2].map(|at| x[at].reshape([32, INFER, 1, 1]));
    let groups = x[0].reshape([images, 32, INFER, height, width]);
    let normalised = groups.layer_norm([2, 3, 4], weight, bias, 1e-5);
    vec![normalised.reshape([images, channels, height, width]).silu()]
}

fn channel_norm<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].layer_norm(1, per_channel(&x[1]), per_channel(&x[2]), 1e-6)]
}

fn max_pool<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].windows(2, 2, 2).windows(3, 2, 2).max([4, 5])]
}

fn padded_max_pool<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let padded = x[0].pad([(0, 0), (0, 0), (1, 1), (1, 1)], f64::NEG_INFINITY);
    vec![padded.windows(2, 3, 2).windows(3, 3, 2).max([4, 5])]
}

fn average_pool<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].windows(2, 2, 2).windows(3, 2, 2).mean([4, 5])]
}

fn global_pool<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].mean([2, 3])]
}

fn excite<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![&x[0] * x[1].sigmoid()]
}

fn channel_std<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].std([0, 2, 3])]
}

/// Where each of `size` pixels has its centre among `from` pixels.
fn centres<'a>(from: usize, size: usize) -> Expr<'a> {
    (Fill::range(0, 1).expr([size], F32) + 0.5) * (from as f64 / size as f64)
}

fn resize_nearest<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let along = |image: Expr<'a>, axis: usize| {
        let from = shape_of(&image)[axis];
        image.take(axis, centres(from, 2 * from).cast(I64))
    };
    vec![along(along(x[0].clone(), 2), 3)]
}

fn resize_bilinear<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let along = |image: Expr<'a>, axis: usize| {
        let from = shape_of(&image)[axis];
        let place = (centres(from, 224) - 0.5).maximum(0);
        let (before, share) = (place.cast(I64), &place - place.floor());
        let share = if axis == 2 { share.unsqueeze(1) } else { share };
        let after = (&before + 1).minimum(from - 1);
        image.take(axis, before) * (1.0 - &share) + image.take(axis, after) * share
    };
    vec![along(along(x[0].clone(), 3), 2)]
}

fn collate<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![stack(0, x.iter().cloned())]
}

fn join_channels<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![concat(1, x.iter().cloned())]
}

fn pad_zeros<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].pad([(0, 0), (0, 0), (1, 1), (1, 1)], 0)]
}

fn pad_edge<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].pad_edge([(0, 0), (0, 0), (3, 3), (3, 3)])]
}

fn shift_windows<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].roll(1, -3).roll(2, -3)]
}

fn pixel_shuffle<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let [images, _, height, width] = shape_of(&x[0]);
    let blocks = x[0].reshape([images, INFER, 2, 2, height, width]).permute([0, 1, 4, 2, 5, 3]);
    vec![blocks.reshape([images, INFER, 2 * height, 2 * width])]
}

fn dice_loss<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let shares = x[0].softmax(1);
    vec![1.0 - 2.0 * (&shares * &x[1]).sum([2, 3]) / (shares + &x[1]).sum([2, 3])]
}

fn quantise_u8<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let (low, high) = (x[0].min(Axes::keep([2, 3])), x[0].max(Axes::keep([2, 3])));
    let scale = (high - &low) / 255.0;
    vec![((&x[0] - &low) / &scale).round().cast(U8), scale, low]
}

fn norms() -> Vec<Case> {
    let with_weights = |x: &Operand| {
        let weight = signed(&x.shape[1..2], x.dtype);
        [x.clone(), weight.clone(), weight]
    };
    let last = |x: &Operand| Operand { is_channels_last: true, ..x.clone() };
    let both =
        |formula, variant, x: &Operand| forward(formula, variant, &with_weights(x)).backward(3, x);
    let (early, late) = (signed(&[64, 256, 56, 56], BF16), signed(&[32, 1024, 14, 14], F32));
    let (latent, styled) = (signed(&[8, 320, 64, 64], F16), signed(&[4, 128, 128, 128], F32));
    let stage = signed(&[32, 192, 28, 28], F32);
    vec![
        forward(named!(batch_norm_relu), "56_bf16", &with_weights(&early)),
        forward(named!(batch_norm_relu), "14_last_f32", &with_weights(&last(&late))),
        both(named!(batch_norm), "56_bf16", &early),
        both(named!(batch_norm), "56_last_bf16", &last(&early)),
        both(named!(batch_norm), "14_f32", &late),
        both(named!(batch_norm), "14_last_f32", &last(&late)),
        forward(named!(group_norm_silu), "f16", &with_weights(&latent)),
        forward(named!(group_norm_silu), "last_f16", &with_weights(&last(&latent))),
        both(named!(group_norm_silu), "f16", &latent),
        forward(named!(instance_norm), "f32", &with_weights(&styled)),
        forward(named!(instance_norm), "last_f32", &with_weights(&last(&styled))),
        both(named!(instance_norm), "f32", &styled),
        forward(named!(channel_norm), "f32", &with_weights(&stage)),
        forward(named!(channel_std), "f32", &[signed(&[64, 64, 112, 112], F32)]),
    ]
}

pub fn cases() -> Vec<Case> {
    let (stem, maps) = (signed(&[32, 64, 112, 112], F32), signed(&[64, 240, 28, 28], BF16));
    let (features, masks) = (signed(&[16, 64, 128, 128], F16), [8, 21, 256, 256]);
    let mut cases = norms();
    cases.extend([
        forward(named!(max_pool), "f32", slice::from_ref(&stem))
            .backward(1, &signed(&[32, 64, 56, 56], F32)),
        forward(named!(padded_max_pool), "f32", slice::from_ref(&stem)),
        forward(named!(average_pool), "bf16", slice::from_ref(&maps)),
        forward(named!(global_pool), "bf16", &[signed(&[256, 2048, 7, 7], BF16)]),
        forward(named!(excite), "bf16", &[maps.clone(), signed(&[64, 240, 1, 1], BF16)])
            .backward(2, &maps),
        forward(named!(resize_nearest), "f16", &[signed(&[8, 640, 32, 32], F16)]),
        forward(named!(resize_bilinear), "f32", &[within(&[32, 3, 375, 500], F32, 0.0, 1.0)]),
        forward(named!(collate), "32_f32", &vec![signed(&[3, 224, 224], F32); 32]),
        forward(named!(join_channels), "dense_bf16", &vec![signed(&[64, 32, 28, 28], BF16); 12]),
        forward(named!(join_channels), "skip_f16", &[features.clone(), features.clone()]),
        forward(named!(pad_zeros), "f16", &[features]),
        forward(named!(pad_edge), "f32", &[signed(&[16, 3, 256, 256], F32)]),
        forward(named!(shift_windows), "bf16", &[signed(&[32, 56, 56, 96], BF16)]),
        forward(named!(pixel_shuffle), "f16", &[signed(&[8, 256, 96, 96], F16)]),
        forward(named!(dice_loss), "f32", &[signed(&masks, F32), within(&masks, F32, 0.0, 1.0)]),
        forward(named!(quantise_u8), "f32", &[stem]),
    ]);
    cases
}
