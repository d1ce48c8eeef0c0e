//! Times every operation in every dtype that it takes. Each case is written out with its operands,
//! so that `benches/gpu/operations.py` can time PyTorch on the same kind of data.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use serde_json::Value;
use stridewise::{DType, Device, Expr, Op, Result};

use crate::measure::{Bench, Draw};
use crate::timing::USUAL;

type Range = (f64, f64);

const SIGNED: Range = (-4.0, 4.0);
const WHOLE: Range = (1.0, 100.0);
/// NumPy's, for `isclose`.
const TOLERANCES: [f64; 2] = [1e-5, 1e-8];

/// Ordinary data that takes another path than the typical.
const UNUSUAL: [(Op, &str, &[Range]); 3] = [
    (Op::Lgamma, "negative", &[(-20.0, 0.0)]),
    (Op::Digamma, "negative", &[(-20.0, 0.0)]),
    (Op::Remainder, "large-quotient", &[(1e9, 2e9), USUAL]),
];

/// The typical values of the operand at `place`.
fn typical(op: Op, place: usize, dtype: DType) -> Range {
    use Op::*;
    match (op, place) {
        _ if dtype == DType::Bool => (0.0, 2.0),
        (Pow | BitwiseLeftShift | BitwiseRightShift, 1) if dtype.is_integer() => (0.0, 5.0),
        (Asin | Acos | Atanh | Erfinv, _) => (-0.99, 0.99),
        (Acosh, _) | (Zeta, 0) => (1.1, 10.0),
        _ if dtype.is_integer() => WHOLE,
        (Sqrt | Rsqrt | Log | Log1p | Log2 | Log10 | Pow | Lgamma | Digamma, _)
        | (Zeta | Igamma | Igammac, _)
        | (Divide | FloorDivide | Remainder | Fmod | Xlogy | Xlog1py, 1) => USUAL,
        _ => SIGNED,
    }
}

fn tolerances(op: Op) -> &'static [f64] {
    if op == Op::IsClose { &TOLERANCES } else { &[] }
}

fn cases(dtype: DType, len: usize) -> Vec<(String, Op, Vec<Draw>)> {
    let draw = |dtype, range| Draw { shape: vec![len], dtype, range };
    let usual = Op::ALL.iter().map(|&op| {
        let operand = |place| {
            let own = if (op, place) == (Op::Select, 0) { DType::Bool } else { dtype };
            draw(own, typical(op, place, own))
        };
        (op.to_string(), op, (0..op.arity() - tolerances(op).len()).map(operand).collect())
    });
    let is_wide = dtype.is_float() && dtype != DType::F16;
    let unusual = UNUSUAL.into_iter().filter(|_| is_wide).map(|(op, kind, ranges)| {
        (format!("{op}/{kind}"), op, ranges.iter().map(|&range| draw(dtype, range)).collect())
    });
    usual.chain(unusual).collect()
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let (mut bench, mut results) = (Bench::new(filters, device)?, Vec::new());
    for &dtype in DType::ARITHMETIC {
        let mut drawn = HashMap::new();
        for (name, op, draws) in cases(dtype, bench.len) {
            let name = format!("{name}/{dtype}");
            if !bench.wants(&name) {
                continue;
            }
            let key = |(place, draw): (usize, &Draw)| format!("{place} {draw:?}");
            let keys: Vec<_> = draws.iter().enumerate().map(key).collect();
            for (key, draw) in keys.iter().zip(&draws) {
                if let Entry::Vacant(entry) = drawn.entry(key.clone()) {
                    entry.insert(bench.draw(draw)?);
                }
            }
            let tensors = keys.iter().map(|key| Expr::from(&drawn[key]));
            let expr = op.apply(tensors.chain(tolerances(op).iter().map(|&value| value.into())));
            if expr.dtype().is_ok() {
                results.push(bench.time(&name, &draws, || Ok(vec![expr.eval()?]))?);
            }
        }
    }
    Ok(results)
}
