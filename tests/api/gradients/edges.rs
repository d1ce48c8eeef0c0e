//! The conventions at kinks and edges, and the faults that other libraries have there.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use stridewise::{DType, Device, Expr, Op, Tensor};

use super::{FLOATS, assert_near, derivable, gradient, numbers, shaped, vector};
use crate::operations::inputs::FIXED_EXPONENTS;
use crate::operations::inputs::Table;
use crate::operations::value::{format, tensor};
use crate::support::Outcome;

const INF: f64 = f64::INFINITY;

#[test]
fn kinks_and_limits() -> Outcome {
    use Op::*;
    let cases: &[(Op, &[f64], &[f64])] = &[
        (Abs, &[0.0], &[0.0]),
        (Relu, &[0.0], &[0.0]),
        (Sign, &[0.0], &[0.0]),
        (Floor, &[2.0], &[0.0]),
        (Copysign, &[0.0, -1.0], &[0.0, 0.0]),
        (Maximum, &[2.0, 2.0], &[0.5, 0.5]),
        (Minimum, &[0.0, -0.0], &[0.5, 0.5]),
        (Clip, &[1.0, 1.0, 2.0], &[1.0, 0.0, 0.0]),
        (Clip, &[2.0, 1.0, 2.0], &[1.0, 0.0, 0.0]),
        (Clip, &[0.0, 2.0, 1.0], &[0.0, 0.0, 1.0]),
        (Sqrt, &[-0.0], &[INF]),
        (Rsqrt, &[0.0], &[-INF]),
        (Log, &[-0.0], &[INF]),
        (Log2, &[-0.0], &[INF]),
        (Log1p, &[-1.0], &[INF]),
        (Asin, &[1.0], &[INF]),
        (Acos, &[-1.0], &[-INF]),
        (Acosh, &[1.0], &[INF]),
        (Atanh, &[-1.0], &[INF]),
        (Erfinv, &[1.0], &[INF]),
        (Pow, &[0.0, 0.0], &[0.0, 0.0]),
        (Pow, &[0.0, 0.5], &[INF, 0.0]),
        (Pow, &[0.0, 1.0], &[1.0, 0.0]),
        (Pow, &[0.0, 2.0], &[0.0, 0.0]),
        (Pow, &[INF, -1.0], &[0.0, 0.0]),
        (Xlogy, &[0.0, 0.0], &[-INF, 0.0]),
        (Xlog1py, &[0.0, -1.0], &[-INF, 0.0]),
        (Hypot, &[0.0, 0.0], &[0.0, 0.0]),
        (Hypot, &[-INF, 3.0], &[-1.0, 0.0]),
        (Atan2, &[0.0, 0.0], &[0.0, 0.0]),
        (Atan2, &[INF, 1.0], &[0.0, 0.0]),
        (Logaddexp, &[-INF, -INF], &[0.5, 0.5]),
        (Logaddexp, &[-INF, 1.0], &[0.0, 1.0]),
        (Igamma, &[1.0, 0.0], &[0.0, 1.0]),
        (Zeta, &[2.0, INF], &[0.0, 0.0]),
    ];
    let mut cases = cases.to_vec();
    for op in [Tanh, Sigmoid, Erf, Erfc, Atan, Asinh] {
        cases.extend([(op, &[INF][..], &[0.0][..]), (op, &[-INF], &[0.0])]);
    }
    for op in [Relu, Silu, Softplus, Gelu, GeluTanh] {
        cases.extend([(op, &[INF][..], &[1.0][..]), (op, &[-INF], &[0.0])]);
    }
    let mut faults = Vec::new();
    for (dtype, (op, args, expected)) in
        FLOATS.iter().flat_map(|&d| cases.iter().map(move |c| (d, c)))
    {
        let operands = args.iter().map(|&x| shaped(&[x], &[], dtype, &Device::cpu()));
        let operands = operands.collect::<Result<Vec<_>, _>>()?;
        let found = operands.iter().map(|by| numbers(gradient(op.apply(&operands), by)));
        let found = found.collect::<Result<Vec<_>, _>>()?.concat();
        faults.extend((found != *expected).then(|| format!("{op} {dtype} {args:?}: {found:?}")));
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

#[test]
fn a_zero_incoming_gradient_gives_zero_whatever_the_slope() -> Outcome {
    for (op, dtype) in derivable().flat_map(|op| FLOATS.map(|dtype| (op, dtype))) {
        let table = Table::new(dtype, op.arity(), 0);
        let columns = table.0.iter().map(|column| tensor(column, dtype, &Device::cpu()));
        let columns = columns.collect::<Result<Vec<_>, _>>()?;
        for by in &columns {
            let [found] = op.apply(&columns).gradients_from(0, [by]);
            assert!(numbers(found)?.iter().all(|&x| x == 0.0), "{op} {dtype}");
        }
    }
    Ok(())
}

#[test]
fn an_infinite_gradient_does_not_reach_what_was_not_chosen() -> Outcome {
    let (x, zeros) = (vector(&[-1.0, -2.0]), vector(&[0.0, 0.0]));
    for zero in [x.maximum(0), -x.minimum(-5) - 5, x.clip(0, 1), x.relu()] {
        assert_eq!(numbers(gradient(zero.sqrt(), &x))?, [0.0; 2]);
    }
    for zero in [zeros.abs(), zeros.norm(0), zeros.std(0), zeros.hypot(0)] {
        assert_eq!(numbers(gradient(zero.sqrt(), &zeros))?, [0.0; 2]);
    }
    Ok(())
}

#[test]
fn the_branch_not_taken_spoils_neither_derivative() -> Outcome {
    let x = Tensor::from_vec(vec![100f32, -1.0], [2])?;
    let found = gradient(x.less_equal(0).select(x.exp(), 1 + &x), &x);
    assert_eq!(found.eval()?.to_vec::<f32>()?, [1.0, 0.36787945]);

    let x = vector(&[-1.0, 0.0, 4.0]);
    let first = gradient(x.greater(0).select(x.sqrt().exp() + x.log(), 0), &x);
    let expected = [0.0, 0.0, 2f64.exp() / 32.0 - 1.0 / 16.0];
    assert_near(&numbers(gradient(first, &x))?, &expected, 1e-15, "second");
    Ok(())
}

/// At a minimum the gradient that reaches the inner steps is zero, but its derivative is not.
#[test]
fn second_derivatives_hold_where_the_first_is_zero() -> Outcome {
    let x = vector(&[0.0]);
    let inner = [x.sin(), x.tanh(), &x / (&x + 1), x.log1p(), x.xlogy(&x + 1f64.exp())];
    for inner in inner {
        let second = gradient(gradient(inner.square(), &x), &x);
        assert_near(&numbers(second)?, &[2.0], 1e-15, "a square");
    }
    let third = (0..3).fold(x.tanh(), |value, _| gradient(value, &x));
    assert_near(&numbers(third)?, &[-2.0], 1e-15, "tanh");
    Ok(())
}

#[test]
fn gelu_has_a_second_derivative_in_the_half_types() -> Outcome {
    for dtype in [DType::F16, DType::BF16] {
        let x = shaped(&[-2.0, 0.0, 0.5, INF], &[4], dtype, &Device::cpu())?;
        let second = gradient(gradient(x.gelu(), &x), &x);
        assert_near(&numbers(second)?, &[-0.107_982, 0.797_885, 0.616_114, 0.0], 0.004, dtype);
    }
    Ok(())
}

#[test]
fn ties_in_a_row_share_evenly() -> Outcome {
    let x = vector(&[3.0, -1.0, 3.0, -1.0, 3.0, 3.0]);
    assert_eq!(numbers(gradient(x.max(0), &x))?, [0.25, 0.0, 0.25, 0.0, 0.25, 0.25]);
    assert_eq!(numbers(gradient(x.min(0), &x))?, [0.0, 0.5, 0.0, 0.5, 0.0, 0.0]);
    Ok(())
}

#[test]
fn a_product_may_have_zeros() -> Outcome {
    let x = shaped(&[2.0, 0.0, 3.0, 0.0, 0.0, 5.0], &[2, 3], DType::F64, &Device::cpu())?;
    let first = gradient(x.prod(1), &x);
    assert_eq!(numbers(first.clone())?, [0.0, 6.0, 0.0, 0.0, 0.0, 0.0]);
    assert_eq!(numbers(gradient(first, &x))?, [3.0, 5.0, 2.0, 5.0, 5.0, 0.0]);
    Ok(())
}

#[test]
fn lengths_neither_overflow_nor_underflow() -> Outcome {
    for power in [70, -100] {
        let sides = [3.0, 4.0].map(|side| side * 2f64.powi(power));
        let x = shaped(&sides, &[2], DType::F32, &Device::cpu())?;
        assert_eq!(gradient(x.norm(0), &x).eval()?.to_vec::<f32>()?, [0.6, 0.8]);
    }
    for side in [f64::MAX, 5e-324] {
        let x = vector(&[side]);
        assert_near(&numbers(gradient(x.hypot(side), &x))?, &[FRAC_1_SQRT_2], 4e-16, side);
    }
    let zeros = vector(&[0.0, 0.0]);
    assert_eq!(numbers(gradient(zeros.norm(0).square(), &zeros))?, [0.0; 2]);
    Ok(())
}

#[test]
fn an_ignored_row_has_no_gradient() -> Outcome {
    let logits = shaped(&[0.0, 0.0, -INF, -INF], &[2, 2], DType::F64, &Device::cpu())?;
    let labels = Tensor::from_vec(vec![0, -100], [2])?;
    let losses = logits.cross_entropy(&labels, Some(-100));
    assert_eq!(numbers(losses.clone())?, [LN_2, 0.0]);
    assert_eq!(numbers(gradient(losses, &logits))?, [-0.5, 0.5, 0.0, 0.0]);
    Ok(())
}

#[test]
fn a_confident_row_keeps_its_tiny_gradient() -> Outcome {
    let (logits, first) = (vector(&[60.0, 0.0, -INF]), vector(&[1.0, 0.0, 0.0]));
    let [of_logarithm] = logits.log_softmax(0).gradients_from(-&first, [&logits]);
    for found in [gradient(logits.cross_entropy(0, None), &logits), of_logarithm] {
        assert_near(&numbers(found)?, &[-(-60f64).exp(), (-60f64).exp(), 0.0], 1e-15, "tiny");
    }
    Ok(())
}

#[test]
fn pow_by_its_exponent_is_zero_at_base_zero() -> Outcome {
    let [base, exponent] = [[0f32, 2.0], [1.0, 1.0]].map(|x| Tensor::from_vec(x.into(), [2]));
    let (base, exponent) = (base?, exponent?);
    let expected = [0.0, format(DType::F32).round(2.0 * LN_2)];
    assert_eq!(numbers(gradient(base.pow(&exponent), &exponent))?, expected);
    Ok(())
}

#[test]
fn special_functions_have_derivatives_by_their_first_argument() -> Outcome {
    let check = |found: Expr<'_>, expected: f64, tolerance: f64| {
        numbers(found).map(|found| assert_near(&found, &[expected], tolerance, "special"))
    };
    for (a, x, expected) in [
        (2.0, 3.0, -0.19742541957920248),
        (100.0, 120.0, -0.006213185929140656),
        (10_000.0, 10_000.0, -0.003989456049453668),
    ] {
        let a = vector(&[a]);
        check(gradient(a.igamma(x), &a), expected, 1e-12)?;
    }
    let (x, q) = (vector(&[2.0]), vector(&[1.5]));
    let [by_x, by_q] = x.zeta(&q).gradients([&x, &q]);
    check(by_x, -1.0245078426159016, 1e-15)?;
    Ok(check(by_q, -0.82879664423432, 1e-15)?)
}

#[test]
fn a_fixed_exponent_has_the_slope_of_a_tensor_of_it() -> Outcome {
    let bases = [0.0, -0.0, 0.3, -0.3, 1.0, -7.0, 1e30, f64::INFINITY, -f64::INFINITY, f64::NAN];
    let x = Tensor::from_vec(bases.to_vec(), [bases.len()])?;
    for exponent in FIXED_EXPONENTS {
        let y = Tensor::from_vec(vec![exponent], [])?;
        let slopes = [x.pow(exponent), x.pow(&y)].map(|power| power.gradients_from(1, [&x]));
        let [[fixed], [general]] = slopes;
        let is_close = fixed.isclose(&general, 1e-15, 0) | fixed.isnan() & general.isnan();
        assert_eq!(is_close.eval()?.to_vec::<bool>()?, bases.map(|_| true), "{exponent}");
    }
    Ok(())
}
