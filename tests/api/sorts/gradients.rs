//! Gradients against central differences, and where values tie.

use fastrand::Rng;
use stridewise::{Axes, Device, Expr, Tensor, bf16};

use crate::support::Outcome;

on_every_device!(gradients_match_central_differences, ties_follow_the_stable_order);

type Formula = for<'a> fn(Expr<'a>) -> Expr<'a>;

const SHAPE: [usize; 3] = [2, 4, 3];
const FORMULAS: &[Formula] = &[
    |x| x.sort(1) - &x * 2,
    |x| x.sort_descending(0).slice(0, ..1),
    |x| (&x * -3).sort(-1) + &x,
    |x| x.top_k(1, 2)[0].clone(),
    |x| x.transpose(0, 2).bottom_k(0, 1)[0].clone(),
    |x| x.top_k(2, 0)[0].sum(..) + &x,
    |x| x.top_k(1, 3)[0].square().sum(..).gradients([&x])[0].clone(),
    |x| x.median(1),
    |x| x.median(-1),
    |x| x.quantile(Axes::keep([0, 2]), 0.3),
    |x| x.quantile(.., 1.0),
];

fn gradients_match_central_differences(device: &Device) -> Outcome {
    const STEP: f64 = 1.0 / 1024.0;
    let mut data = Vec::from_iter((0..24).map(|value| f64::from(value) / 8.0));
    Rng::with_seed(1).shuffle(&mut data);
    for (number, formula) in FORMULAS.iter().enumerate() {
        // A square has exact central differences, and gives each result a gradient of its own.
        let loss = |x: Expr<'static>| formula(x).square().sum(..);
        let x = Expr::from(Tensor::from_slice(&data, SHAPE, device)?);
        let [found] = loss(x.clone()).gradients([&x]);
        for (at, found) in found.eval()?.to_vec::<f64>()?.into_iter().enumerate() {
            let moved = |step| {
                let mut data = data.clone();
                data[at] += step;
                loss(Tensor::from_vec(data, SHAPE)?.into()).eval()?.item::<f64>()
            };
            let expected = (moved(STEP)? - moved(-STEP)?) / (2.0 * STEP);
            assert!(
                (found - expected).abs() < 1e-9,
                "formula {number} at {at}: {found}, not {expected}"
            );
        }
    }
    Ok(())
}

fn ties_follow_the_stable_order(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[2f32, 1.0, 2.0, 2.0].map(bf16::from_f32), [4], device)?;
    let incoming = Tensor::from_slice(&[5f32, 7.0], [2], device)?;
    let [by_x] = x.top_k(0, 2)[0].gradients_from(&incoming, [&x]);
    assert_eq!(by_x.eval()?.to_vec::<bf16>()?, [5.0, 0.0, 7.0, 0.0].map(bf16::from_f32));
    let [by_x] = x.median(0).gradients([&x]);
    assert_eq!(by_x.eval()?.to_vec::<bf16>()?, [0.5, 0.0, 0.5, 0.0].map(bf16::from_f32));
    Ok(())
}
