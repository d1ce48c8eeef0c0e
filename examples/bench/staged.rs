//! Generated broadcast expressions, each fused and with its small operand evaluated first.

use serde_json::{Value, json};
use stridewise::DType::{BF16, F32, F64};
use stridewise::{Device, Op, Tensor};

use crate::Outcome;
use crate::timing::{Data, USUAL, per_call_us};

/// How many times as long as its stages a fused expression may take.
const LIMIT: f64 = 1.5;

pub fn run(device: &Device) -> Outcome<Vec<Value>> {
    use Op::*;
    let (mut rng, mut data, mut cases) =
        (fastrand::Rng::with_seed(0), Data::new(device), Vec::new());
    let (mut worst, most_batches) = (0f64, if device.is_cuda() { 7 } else { 3 });
    for _ in 0..120 {
        let dtype = rng.choice([F32, F32, BF16, F64]).unwrap();
        let shape = [1 << rng.u8(..most_batches), 12, 512, 64];
        let mut small = || shape.map(|size| if rng.u8(..3) == 0 { size } else { 1 });
        let shapes = [shape, small(), small()];
        let [x, a, b] = shapes.map(|shape| data.uniform(&shape, dtype, USUAL));
        let (x, a, b, mut out) = (x?, a?, b?, Tensor::zeros(shape, dtype, device)?);
        let choices = [
            Negative, Square, Reciprocal, Sqrt, Exp, Cos, Tanh, Sigmoid, Erf, Log1p, Lgamma,
            Digamma,
        ];
        let ops = Vec::from_iter((0..rng.usize(1..4)).map(|_| rng.choice(choices).unwrap()));
        let factor = ops.iter().fold(&a * &b, |value, op| op.apply([value]));
        let mut least = |is_staged: bool| {
            let mut run = || {
                if is_staged { out.assign(&x * factor.eval()?) } else { out.assign(&x * &factor) }
            };
            (0..3).try_fold(f64::INFINITY, |least, _| {
                per_call_us(device, 8, &mut run).map(|us| us.min(least))
            })
        };
        let (name, fused, staged) =
            (format!("{dtype} {shapes:?} {ops:?}"), least(false)?, least(true)?);
        if fused > staged * 1.2 {
            println!("{name}: {fused:.0} us fused, {staged:.0} in stages");
        }
        worst = worst.max(fused / staged);
        cases.push(json!({ "name": name, "fused_us": fused, "staged_us": staged }));
    }
    println!("at worst, fusing takes {worst:.2} times as long");
    if worst < LIMIT { Ok(cases) } else { Err(format!("the limit is {LIMIT}").into()) }
}
