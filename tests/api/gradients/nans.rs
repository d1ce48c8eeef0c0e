//! The sign of a NaN never reaches a number, in a value or in a derivative. Devices disagree on that sign,
//! and the simulator has the CPU's, so comparing the two would not show it.

use stridewise::{DType, Device, Expr, Op, Result, Tensor, stack};

use super::{FLOATS, gradient, twice_derivable};
use crate::operations::inputs::Table;
use crate::operations::signature::{gives_bool, taken_as};
use crate::operations::value::{Value, tensor, values};
use crate::reductions::table::Reduction;
use crate::support::Outcome;

/// The rows of edge values that have a NaN, in which the NaNs of the column `negative` alone are negative.
fn columns(dtype: DType, arity: usize, negative: Option<usize>) -> Result<Vec<Tensor>> {
    let table = Table::new(dtype, arity, 0);
    let rows = (0..table.rows()).map(|index| table.row(index));
    let rows = Vec::from_iter(rows.filter(|row| row.iter().any(|x| x.float().is_nan())));
    let column = |place: usize| {
        let nan = Value::Float(f64::NAN.copysign(if negative == Some(place) { -1.0 } else { 1.0 }));
        let signed = rows.iter().map(|row| if row[place] == nan { nan } else { row[place] });
        tensor(&Vec::from_iter(signed), dtype, &Device::cpu())
    };
    (0..arity).map(column).collect()
}

/// Where one of the `results` of `arity` columns changes with the sign of a NaN.
fn differences(
    name: &str,
    arity: usize,
    results: impl Fn(&[Tensor]) -> Vec<Expr<'_>>,
) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for dtype in FLOATS {
        let evaluate = |negative| -> Result<Vec<_>> {
            let x = columns(dtype, arity, negative)?;
            results(&x).iter().map(|result| values(&result.eval()?)).collect()
        };
        let expected = evaluate(None)?;
        for place in 0..arity {
            let pairs = evaluate(Some(place))?.into_iter().zip(&expected);
            let changed = pairs.enumerate().filter(|(_, (a, b))| a != *b);
            found.extend(changed.map(|(i, _)| format!("{name} of {dtype}: {i} by {place}")));
        }
    }
    Ok(found)
}

#[test]
fn operations_ignore_the_sign() -> Outcome {
    let mut found = Vec::new();
    for &op in Op::ALL.iter().filter(|&&op| taken_as(op, DType::F64).is_some()) {
        found.extend(differences(&op.to_string(), op.arity(), |x| {
            let mut results = vec![op.apply(x)];
            for (place, by) in x.iter().enumerate().filter(|_| !gives_bool(op)) {
                let first = gradient(op.apply(x), by);
                if twice_derivable(op).contains(&place) {
                    // Floors have no slope, but make the expression read every operand.
                    let slope = x.iter().fold(first.clone(), |sum, x| sum + x.floor());
                    results.extend(x.iter().map(|by| gradient(slope.clone(), by)));
                }
                results.push(first);
            }
            results
        })?);
    }
    assert!(found.is_empty(), "{found:#?}");
    Ok(())
}

#[test]
fn reductions_and_scans_ignore_the_sign() -> Outcome {
    let found = differences("a reduction", 3, |x| {
        let rows = stack(1, x);
        let scans = Reduction::RUNNING.map(|which| which.running(rows.clone(), 1));
        let mut results = Vec::from(scans);
        results.extend(Reduction::ALL.iter().map(|which| which.of(rows.clone(), 1)));
        let floats = results.iter().filter(|value| value.dtype().is_ok_and(DType::is_float));
        let gradients = Vec::from_iter(floats.map(|value| gradient(value.clone(), &x[0])));
        [results, gradients].concat()
    })?;
    assert!(found.is_empty(), "{found:#?}");
    Ok(())
}
