//! The one table of allowed errors.

use stridewise::{DType, Op};

#[derive(Clone, Copy, PartialEq)]
pub enum Allowance {
    /// The true result, rounded once.
    Exact,
    /// Under 1 ulp in f16 and bf16, and under these in f32 and f64.
    Ulps(f64, f64),
    /// `special.rs` holds the references and the bounds.
    Special,
}

pub fn allowance(op: Op) -> Allowance {
    use Op::*;
    match op {
        Pow | Exp | Exp2 | Expm1 | Log | Log1p | Log2 | Log10 | Rsqrt | Sin | Cos | Tan | Asin
        | Acos | Atan | Atan2 | Sinh | Cosh | Tanh | Asinh | Acosh | Atanh | Sigmoid => {
            Allowance::Ulps(1.0, 1.0)
        }
        Erf => Allowance::Ulps(1.0, 2.0),
        Hypot | Logaddexp | Xlogy | Xlog1py | Erfc => Allowance::Ulps(2.0, 2.0),
        Silu | Softplus | Gelu | GeluTanh | Erfinv | Digamma => Allowance::Ulps(4.0, 4.0),
        Zeta | Igamma | Igammac | Lgamma => Allowance::Special,
        _ => Allowance::Exact,
    }
}

/// The bound in ulps, if the result in `dtype` is not exact.
pub fn ulps(op: Op, dtype: DType) -> Option<f64> {
    match (allowance(op), dtype) {
        (Allowance::Ulps(..), DType::F16 | DType::BF16) => Some(1.0),
        (Allowance::Ulps(single, _), DType::F32) => Some(single),
        (Allowance::Ulps(_, double), DType::F64) => Some(double),
        _ => None,
    }
}

/// An error that counts as no more than one ulp, however small the result.
pub fn absolute_unit(op: Op, args: &[f64]) -> Option<f64> {
    // Below zero, digamma is the difference of a cotangent and a term no greater than this.
    if op == Op::Digamma && args[0] < 0.0 {
        let term = (3.0 - args[0]).ln();
        return Some(term.next_up() - term);
    }
    // logaddexp adds a positive term to its greater operand, in f64, so a negative one can cancel.
    let greater = args.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    (op == Op::Logaddexp && (-1.0..0.0).contains(&greater)).then(|| greater - greater.next_down())
}
