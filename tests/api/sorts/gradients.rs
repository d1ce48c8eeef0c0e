//! Gradients against central differences, and where values tie.

use fastrand::Rng;
use stridewise::{Axes, Device, Expr, Tensor};

use crate::support::Outcome;

on_every_device!(gradients_match_central_differences);

type Formula = for<'a> fn(Expr<'a>) -> Expr<'a>;

const SHAPE: [usize; 3] = [2, 4, 3];
const FORMULAS: &[Formula] = &[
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
