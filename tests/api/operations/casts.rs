//! Casts between every pair of dtypes, against integer arithmetic.

use stridewise::{DType, Device, Expr};

use super::inputs::Table;
use super::value::{Value, assert_same, tensor, values};
use crate::support::Outcome;

#[test]
fn every_cast_rounds_once_and_saturates_or_wraps() -> Outcome {
    for &from in DType::ALL {
        let column = &Table::new(from, 1, 30_000).with_every_half(from).0[0];
        let source = tensor(column, from, &Device::cpu())?;
        for &to in DType::ALL {
            let result = source.cast(to).eval()?;
            assert_eq!(result.dtype(), to);
            let expected = Vec::from_iter(column.iter().map(|x| x.cast(to)));
            assert_same(&values(&result)?, &expected, |i| {
                format!("{from} {:?} as {to}", column[i])
            });
        }
    }
    Ok(())
}

#[test]
fn scalars_are_cast_like_tensors() -> Outcome {
    for from in [DType::I64, DType::U64, DType::F64] {
        for &x in &Table::new(from, 1, 200).0[0] {
            let scalar = match x {
                Value::Int(x) => i64::try_from(x).map_or(Expr::from(x as u64), Expr::from),
                Value::Float(x) => Expr::from(x),
            };
            for &to in DType::ALL {
                let result = scalar.cast(to).eval_on(&Device::cpu())?;
                assert_eq!(values(&result)?, [x.cast(to)], "{x:?} as {to}");
            }
        }
    }
    Ok(())
}
