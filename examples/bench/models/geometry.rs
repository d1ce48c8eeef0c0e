//! Distances, forces, likelihoods and statistics of tables.

use std::f64::consts::TAU;

use stridewise::DType::{F32, F64};
use stridewise::{Axes, Expr};

use super::{Case, forward, named, signed, within};

/// From each row of `a` to each row of `b`.
fn offsets<'a>(a: &Expr<'a>, b: &Expr<'a>) -> Expr<'a> {
    b.unsqueeze(-3) - a.unsqueeze(-2)
}

fn nearest_centre<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![offsets(&x[0], &x[1]).square().sum(-1).argmin(-1)]
}

fn forces<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let offsets = offsets(&x[0], &x[0]);
    let inverse = (offsets.square().sum(Axes::keep(-1)) + 0.01).rsqrt();
    vec![(offsets * (inverse.pow(3) * &x[1])).sum(1)]
}

fn chamfer<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let distances = offsets(&x[0], &x[1]).square().sum(-1);
    vec![distances.min(2).mean(1) + distances.min(1).mean(1)]
}

fn density<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(offsets(&x[0], &x[1]).square().sum(-1) * -0.5).exp().mean(-1)]
}

/// The log-likelihood of each point under a mixture of Gaussians with diagonal covariances.
fn mixture<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let terms = (offsets(&x[0], &x[1]) / &x[2]).square() * -0.5 - x[2].log() - 0.5 * TAU.ln();
    vec![(terms.sum(-1) + x[3].log_softmax(0)).logsumexp(-1)]
}

fn overlaps<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    let (a, b) = (x[0].unsqueeze(1), x[1].unsqueeze(0));
    let ((a_start, a_size), (b_start, b_size)) = (a.split_at(-1, 2), b.split_at(-1, 2));
    let sides = (&a_start + &a_size).minimum(&b_start + &b_size) - a_start.maximum(b_start);
    let shared = sides.relu().prod(-1);
    vec![(&shared / (a_size.prod(-1) + b_size.prod(-1) - &shared)).max(1)]
}

fn cosine<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(&x[0] * &x[1]).sum(-1) / (x[0].norm(-1) * x[1].norm(-1))]
}

fn column_std<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![x[0].std(0)]
}

fn standardise<'a>(x: &[Expr<'a>]) -> Vec<Expr<'a>> {
    vec![(&x[0] - x[0].mean(0)) / x[0].std(0)]
}

pub fn cases() -> Vec<Case> {
    let points = |count, width| signed(&[count, width], F32);
    let (cloud, boxes) = (signed(&[32, 2048, 3], F32), |count| within(&[count, 4], F32, 0.1, 1.0));
    let gaussians =
        [points(65_536, 16), points(64, 16), within(&[64, 16], F32, 1.0, 2.0), signed(&[64], F32)];
    vec![
        forward(named!(nearest_centre), "colours_f32", &[points(1 << 20, 3), points(64, 3)]),
        forward(named!(nearest_centre), "64_f32", &[points(32_768, 64), points(512, 64)]),
        forward(named!(forces), "f32", &[points(8192, 3), within(&[8192, 1], F32, 0.5, 1.5)]),
        forward(named!(chamfer), "f32", &[cloud.clone(), cloud]),
        forward(named!(density), "f32", &[points(16_384, 2), points(10_000, 2)]),
        forward(named!(mixture), "f32", &gaussians),
        forward(named!(overlaps), "f32", &[boxes(120_000), boxes(100)]),
        forward(named!(cosine), "f32", &[points(16_384, 768), points(16_384, 768)])
            .backward(2, &signed(&[16_384], F32)),
        forward(named!(column_std), "f64", &[signed(&[1 << 18, 200], F64)]),
        forward(named!(standardise), "f32", &[points(100_000, 54)]),
    ]
}
