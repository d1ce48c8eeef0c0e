//! Every operation on every dtype, against its reference. `--nocapture` shows the worst errors.

use libm::scalbn;
use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Op, Result, Tensor};

use super::allowance::{Allowance, absolute_unit, allowance, ulps};
use super::inputs::{FIXED_EXPONENTS, Table};
use super::signature::{gives_bool, taken_as};
use super::value::{Value, assert_same, format, tensor, values};
use super::{float_reference, integer_reference};
use crate::support::Outcome;

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];
const TOLERANCES: [[f64; 2]; 4] = [[0.0, 0.0], [1e-5, 1e-8], [0.5, 0.0], [0.0, 1.0]];

/// The number of random rows, which `STRIDEWISE_SAMPLES` raises for a longer search.
fn samples() -> usize {
    std::env::var("STRIDEWISE_SAMPLES").map_or(10_000, |count| count.parse().expect("a count"))
}

/// Checks `op` on operands of `dtype`, with `scalars` after them. Returns the worst error in ulps.
fn check(op: Op, dtype: DType, scalars: &[f64]) -> Result<f64> {
    let Some(taken) = taken_as(op, dtype) else { return Ok(0.0) };
    // An integer that is taken as f32 adds only a cast to what the f32 run shows.
    let table =
        Table::new(dtype, op.arity() - scalars.len(), if taken == dtype { samples() } else { 0 });
    let table = if table.0.len() == 1 { table.with_every_narrow_float(dtype) } else { table };
    let columns = table.0.iter().map(|column| tensor(column, dtype, &Device::cpu()));
    let columns = columns.collect::<Result<Vec<Tensor>>>()?;
    let operands = columns.iter().map(Expr::from).chain(scalars.iter().map(|&x| x.into()));
    let result = op.apply(operands).eval()?;
    let result_dtype = if gives_bool(op) { DType::Bool } else { taken };
    assert_eq!(result.dtype(), result_dtype, "{op} of {dtype}");

    let actual = values(&result)?;
    let args = |i| -> Vec<_> {
        let operands = table.row(i).into_iter().map(|x| x.cast(taken));
        operands.chain(scalars.iter().map(|&x| Value::Float(x))).collect()
    };
    let floats = |i| Vec::from_iter(args(i).into_iter().map(Value::float));
    let describe = |i| format!("{op} of {dtype} {:?}", args(i));
    let Some(bound) = ulps(op, taken) else {
        let expected = (0..table.rows()).map(|i| match taken.is_float() {
            true => Value::Float(float_reference::exact(op, &floats(i), format(taken))),
            false => Value::Int(integer_reference::exact(op, &args(i), taken)),
        });
        assert_same(&actual, &Vec::from_iter(expected.map(|x| x.cast(result_dtype))), describe);
        return Ok(0.0);
    };
    let errors = (0..table.rows()).map(|i| (error(op, &floats(i), actual[i].float(), taken), i));
    let (worst, i) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are rows");
    assert!(worst < bound, "{} is {:?}, which is {worst:.3} ulp off", describe(i), actual[i]);
    Ok(worst)
}

fn error(op: Op, args: &[f64], actual: f64, dtype: DType) -> f64 {
    let truth = float_reference::inexact(op, args, format(dtype));
    let distance = (actual - scalbn(truth.0.0, truth.1) - scalbn(truth.0.1, truth.1)).abs();
    let units = absolute_unit(op, args).map_or(f64::INFINITY, |unit| distance / unit);
    format(dtype).ulps(actual, truth).min(units)
}

fn check_all(op: Op, dtype: DType) -> Result<f64> {
    match op {
        Op::IsClose => {
            TOLERANCES.iter().try_fold(0.0, |_, tolerances| check(op, dtype, tolerances))
        }
        _ => check(op, dtype, &[]),
    }
}

/// A new operation is among these, and so fails until it has a reference.
fn operations() -> impl ParallelIterator<Item = Op> {
    Op::ALL.par_iter().copied().filter(|&op| allowance(op) != Allowance::Special)
}

#[test]
fn integers_and_bools_match_their_references() -> Outcome {
    let mut dtypes = DType::ARITHMETIC.iter().filter(|dtype| !dtype.is_float());
    Ok(dtypes
        .try_for_each(|&dtype| operations().try_for_each(|op| check_all(op, dtype).map(drop)))?)
}

#[test]
fn floats_match_their_references() -> Outcome {
    let measure = |op| {
        let worst = FLOATS.iter().map(|&dtype| Ok(format!(" {:.2} |", check_all(op, dtype)?)));
        Ok((op, worst.collect::<Result<String>>()?))
    };
    for (op, worst) in operations().map(measure).collect::<Result<Vec<_>>>()? {
        if allowance(op) != Allowance::Exact {
            println!("| `{op}` |{worst}");
        }
    }
    Ok(())
}

#[test]
fn pow_by_a_fixed_exponent_keeps_its_bound_and_special_cases() -> Outcome {
    let cases = FLOATS.map(|dtype| FIXED_EXPONENTS.map(|exponent| (dtype, exponent)));
    let check_case = |&(dtype, exponent): &_| check(Op::Pow, dtype, &[exponent]).map(drop);
    Ok(cases.as_flattened().par_iter().try_for_each(check_case)?)
}

#[test]
fn squares_and_cubes_of_integers_wrap() -> Outcome {
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer()) {
        let bases = &Table::new(dtype, 1, 100).0[0];
        for exponent in [2, 3] {
            let found = tensor(bases, dtype, &Device::cpu())?.pow(exponent).eval()?;
            let power = |x: &Value| Value::Int(x.int().wrapping_pow(exponent)).cast(dtype);
            let expected = Vec::from_iter(bases.iter().map(power));
            assert_same(&values(&found)?, &expected, |i| format!("{dtype} {:?}", bases[i]));
        }
    }
    Ok(())
}

/// These go through an inverse in f32, which is hardest pressed beside the largest multiples.
#[test]
fn narrow_integers_divide_exactly_by_every_divisor() -> Outcome {
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer() && dtype.size() <= 2) {
        let count = 1i128 << (8 * dtype.size());
        let least = if dtype.is_signed() { -count / 2 } else { 0 };
        let beside = |y: i128| {
            let multiples =
                [least, y, least + count - 1].map(|x| x - x.checked_rem(y).unwrap_or(0));
            multiples.into_iter().flat_map(|x| x - 1..=x + 1).map(move |x| [x, y])
        };
        let pairs = (least..least + count).flat_map(beside);
        let pairs = Vec::from_iter(pairs.map(|pair| pair.map(|x| Value::Int(x).cast(dtype))));
        let column = |at: usize| {
            tensor(&Vec::from_iter(pairs.iter().map(|pair| pair[at])), dtype, &Device::cpu())
        };
        let (x, y) = (column(0)?, column(1)?);
        for op in [Op::FloorDivide, Op::Remainder, Op::Fmod] {
            let exact = |pair: &[_; 2]| Value::Int(integer_reference::exact(op, pair, dtype));
            let expected = Vec::from_iter(pairs.iter().map(|pair| exact(pair).cast(dtype)));
            let describe = |i| format!("{op} of {dtype} {:?}", pairs[i]);
            assert_same(&values(&op.apply([&x, &y]).eval()?)?, &expected, describe);
        }
    }
    Ok(())
}

#[test]
fn digamma_keeps_its_relative_bound_beside_the_positive_root() -> Outcome {
    // From mpmath, since the series in `precise` cancels too much here.
    let cases = [
        (DType::F32, 1.4616320133209229, -1.2739158105197846e-07),
        (DType::F32, 1.4616321325302124, -1.203605254910667e-08),
        (DType::F32, 1.461632251739502, 1.0331946336967871e-07),
        (DType::F64, 1.461632144968362, -3.072790566546293e-16),
        (DType::F64, 1.4616321449683622, -9.241265521729427e-17),
        (DType::F64, 1.4616321449683625, 1.2245374622004068e-16),
    ];
    for (dtype, x, truth) in cases {
        let result = Expr::from(x).cast(dtype).digamma().eval_on(&Device::cpu())?;
        let error = format(dtype).ulps(values(&result)?[0].float(), f64::into(truth));
        assert!(Some(error) < ulps(Op::Digamma, dtype), "{dtype} {x} is {error} ulp off");
    }
    Ok(())
}

#[test]
fn arguments_that_once_passed_the_bound_stay_within_it() -> Outcome {
    let cases = [
        (Op::Logaddexp, DType::F64, [-9.5, -2.7778162538323994e-5]),
        (Op::Xlog1py, DType::F32, [-58.56459045410156, -3.116047864182292e-8]),
    ];
    for (op, dtype, args) in cases {
        let result = op.apply(args.map(|x| Expr::from(x).cast(dtype))).eval_on(&Device::cpu())?;
        let error = error(op, &args, values(&result)?[0].float(), dtype);
        assert!(Some(error) < ulps(op, dtype), "{op} of {dtype} {args:?} is {error} ulp off");
    }
    Ok(())
}
