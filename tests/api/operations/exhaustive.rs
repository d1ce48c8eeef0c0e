//! Every f32 input of every inexact unary operation, against the operation's f64 form, which
//! `accuracy` holds to independent references. `--nocapture` shows the worst errors.

use stridewise::{DType, Device, Expr, Fill, Op, eval_all};

use super::allowance::ulps;
use crate::support::Outcome;

const CHUNK: u32 = 1 << 26;

/// Infinite for a wrong sign or a wrong NaN. An infinity counts as the value after the largest.
fn error<'a>(found: &Expr<'a>, truth: &Expr<'a>) -> Expr<'a> {
    let two_to = |exponent| 2f64.powi(exponent);
    let bounded = |x: &Expr<'a>| x.cast(DType::F64).clip(-two_to(128), two_to(128));
    let binade = (truth.bitcast(DType::U64) & f64::INFINITY.to_bits()).bitcast(DType::F64);
    let ulp = binade.clip(two_to(-126), two_to(127)) * two_to(-23);
    let is_wrong = (found.isnan() ^ truth.isnan()) | (found.signbit() ^ truth.signbit());
    let distance = truth.isnan().select(0, (bounded(found) - bounded(truth)).abs() / ulp);
    is_wrong.select(f64::INFINITY, distance)
}

fn check(device: &Device) -> Outcome {
    for &op in Op::ALL.iter().filter(|op| op.arity() == 1) {
        let Some(bound) = ulps(op, DType::F32).or((op == Op::Lgamma).then_some(1.0)) else {
            continue;
        };
        let mut worst = 0f64;
        for start in (0..=u32::MAX).step_by(CHUNK as usize) {
            let bits = Fill::range(start, 1).expr([CHUNK as usize], DType::U32);
            let x = bits.bitcast(DType::F32).eval_on(device)?;
            let errors = error(&op.apply([&x]), &op.apply([x.cast(DType::F64)]));
            let [greatest, place] = eval_all([errors.max(..), errors.argmax(..)])?;
            let (greatest, place) = (greatest.item::<f64>()?, place.item::<i64>()?);
            let input = f32::from_bits(start + place as u32);
            assert!(greatest < bound, "{op} of {input:e} is {greatest:.3} ulp off");
            worst = worst.max(greatest);
        }
        println!("| `{op}` | {worst:.3} |");
    }
    Ok(())
}

#[test]
#[ignore = "takes half an hour"]
fn cpu() -> Outcome {
    check(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn gpu() -> Outcome {
    check(&Device::cuda(0)?)
}
