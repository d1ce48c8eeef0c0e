//! Each operation's rule against mpmath's difference quotients, and each cast's.

use libm::{ilogb, scalbn};
use stridewise::{DType, Device, Op, Result, Tensor};

use super::{FLOATS, derivable, differences, gradient, numbers, shaped, twice_derivable, vector};
use crate::operations::inputs::Table;
use crate::operations::value::{Value, format};
use crate::support::Outcome;

/// The operation's rows in a file of references: its operands, and then derivatives, which are NaN
/// where there is none.
pub fn references(file: &str, op: Op) -> Vec<Vec<f64>> {
    let rows = file.lines().skip_while(|&line| line != op.name()).skip(1);
    let parse = |row: &str| row.split_whitespace().map(|word| word.parse().unwrap()).collect();
    rows.take_while(|row| row.starts_with(' ')).map(parse).collect()
}

pub fn columns(op: Op, rows: &[Vec<f64>], dtype: DType) -> Result<Vec<Tensor>> {
    let column = |place| Vec::from_iter(rows.iter().map(|row: &Vec<f64>| row[place]));
    (0..op.arity()).map(|i| shaped(&column(i), &[rows.len()], dtype, &Device::cpu())).collect()
}

/// In ulps of the derivative, or of its [`terms`].
fn allowance(op: Op, place: usize, dtype: DType, x: f64) -> f64 {
    match (op, place, dtype) {
        (_, _, DType::F16 | DType::BF16) => 1.0,
        (Op::Igamma | Op::Igammac, _, DType::F32) => 1e-5 / f64::from(f32::EPSILON),
        (Op::Igamma | Op::Igammac, ..) => 1e-12 / f64::EPSILON,
        // The result's square is about `-ln(1 - |x|)`, and the slope is its exponential.
        (Op::Erfinv, ..) => 8.0 - 4.0 * (-x.abs()).ln_1p(),
        _ => 8.0,
    }
}

/// The size of the terms, where they cancel.
fn terms(op: Op, place: usize, args: &[f64]) -> f64 {
    match (op, place) {
        (Op::Silu | Op::Gelu | Op::GeluTanh, _) if (-2.0..0.0).contains(&args[0]) => 0.25,
        (Op::Zeta, 0) if args[1] < 1.0 => -args[1].ln() * args[1].powf(-args[0]),
        (Op::Zeta, 1) if args[1] < 0.0 => {
            args[0] * (args[1] - args[1].round()).abs().powf(-args[0] - 1.0)
        }
        (Op::Lgamma, _) if args[0] < 0.0 => 1.0 + (1.0 - args[0]).ln(),
        _ => 0.0,
    }
}

/// Describes the worst of the `rows`, if it is past its allowance.
fn worst(op: Op, dtype: DType, rows: &[Vec<f64>]) -> Result<Vec<String>> {
    let (columns, own) = (columns(op, rows, dtype)?, format(dtype));
    let least = if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    let mut faults = Vec::new();
    for place in 0..op.arity() {
        let found = numbers(gradient(op.apply(&columns), &columns[place]))?;
        let excess = |i: usize| {
            let (args, expected) = (&rows[i][..op.arity()], rows[i][op.arity() + place]);
            if expected.is_nan() || found[i] == own.round(expected) {
                return 0.0;
            }
            let size = expected.abs().max(terms(op, place, args)).max(least);
            let ulp = (ilogb(size.min(f64::MAX)) + 1 - own.precision).max(own.min_exponent());
            let ulps = scalbn((found[i] - expected).abs(), -ulp);
            if ulps.is_nan() { f64::INFINITY } else { ulps / allowance(op, place, dtype, args[0]) }
        };
        let i = (0..rows.len()).max_by(|&a, &b| excess(a).total_cmp(&excess(b))).unwrap();
        faults.extend((excess(i) > 1.0).then(|| {
            let (row, found, excess) = (&rows[i], found[i], excess(i));
            format!("{op} {dtype} by {place}: {found:?} for {row:?}, {excess:.1} times the bound")
        }));
    }
    Ok(faults)
}

#[test]
fn every_rule_agrees_with_mpmath() -> Outcome {
    let mut faults = Vec::new();
    for (op, dtype) in derivable().flat_map(|op| FLOATS.map(|dtype| (op, dtype))) {
        let mut rows = references(include_str!("../../data/gradients.txt"), op);
        rows.retain(|row| row[..op.arity()].iter().all(|&x| format(dtype).round(x) == x));
        assert!(rows.len() >= 3, "scripts/gradient_references.py lacks {op} in {dtype}");
        faults.extend(worst(op, dtype, &rows)?);
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

/// The stored rows are few, and the narrow types have functions of their own.
#[test]
fn narrow_types_agree_with_f64_on_edge_and_random_values() -> Outcome {
    let mut faults = Vec::new();
    for (op, dtype) in derivable().flat_map(|op| FLOATS[..3].iter().map(move |&to| (op, to))) {
        let table = Table::new(dtype, op.arity(), 3_000);
        let table = if op.arity() == 1 { table.with_every_narrow_float(dtype) } else { table };
        let row = |i| Vec::from_iter(table.row(i).into_iter().map(Value::float));
        let mut rows = Vec::from_iter((0..table.rows()).map(row));
        let wide = columns(op, &rows, DType::F64)?;
        let results = numbers(op.apply(&wide))?;
        for column in &wide {
            let slopes = numbers(gradient(op.apply(&wide), column))?;
            for ((row, slope), result) in rows.iter_mut().zip(slopes).zip(&results) {
                row.push(if result.is_nan() { f64::NAN } else { slope });
            }
        }
        faults.extend(worst(op, dtype, &rows)?);
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

#[test]
fn second_derivatives_agree_with_differences_of_the_first() -> Outcome {
    for op in derivable() {
        let at = match op {
            Op::Zeta | Op::Acosh => [2.3, 1.7, 0.0],
            _ => [0.7, 1.9, 2.6],
        };
        let at = &at[..op.arity()];
        let tensors = |at: &[f64]| Vec::from_iter(at.iter().map(|&x| vector(&[x])));
        for first in twice_derivable(op) {
            let slope = |at: &[f64]| {
                let x = tensors(at);
                Ok(numbers(gradient(op.apply(&x), &x[first]))?[0])
            };
            let x = tensors(at);
            // The sum makes the expression read every operand.
            let read = x.iter().fold(gradient(op.apply(&x), &x[first]), |sum, x| sum + x);
            for (second, expected) in differences(slope, at)?.into_iter().enumerate() {
                let found = numbers(gradient(read.clone(), &x[second]))?[0] - 1.0;
                assert!((found - expected).abs() < 1e-9, "{op} by {first}, {second}: {found}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_cast_passes_the_gradient_on_only_between_floats() -> Outcome {
    for (from, &to) in
        FLOATS.iter().flat_map(|&from| DType::ARITHMETIC.iter().map(move |to| (from, to)))
    {
        let x = shaped(&[0.3, -7.0], &[2], from, &Device::cpu())?;
        let found = gradient(x.cast(to).cast(DType::F64) * 0.1, &x);
        // A gradient travels in f32 through every type but f64.
        let carried = if to == DType::F64 { 0.1 } else { f64::from(0.1f32) };
        let expected = if to.is_float() { format(from).round(carried) } else { 0.0 };
        assert_eq!((found.dtype()?, numbers(found)?), (from, vec![expected; 2]), "{from} to {to}");
    }
    Ok(())
}
