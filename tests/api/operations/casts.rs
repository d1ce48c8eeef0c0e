//! Casts between every pair of dtypes, against integer arithmetic.

use stridewise::{DType, Device, ErrorKind, Expr, Tensor};

use super::inputs::Table;
use super::value::{Value, assert_same, tensor, values};
use crate::support::{Outcome, assert_refused};

#[test]
fn every_cast_rounds_once_and_saturates_or_wraps() -> Outcome {
    for &from in DType::ALL {
        let column =
            &Table::new(from, 1, 30_000).with_every_narrow_float(from).with_fp8_ties(from).0[0];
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

/// A row-major CPU tensor's memory.
fn bytes(tensor: &Tensor) -> &[u8] {
    let start = std::ptr::with_exposed_provenance(tensor.address() as usize);
    // SAFETY: the tensor owns this many initialised bytes, and stays borrowed.
    unsafe { std::slice::from_raw_parts(start, tensor.len() * tensor.dtype().size()) }
}

#[test]
fn a_bitcast_keeps_every_bit_or_is_refused() -> Outcome {
    for &from in DType::ALL {
        let source = tensor(&Table::new(from, 1, 5000).0[0], from, &Device::cpu())?;
        for &to in DType::ALL {
            let result = source.bitcast(to).eval();
            if from.size() != to.size() {
                assert_refused(result, ErrorKind::DType, &["bitcast", from.name(), to.name()]);
            } else if to == DType::Bool {
                assert_refused(result, ErrorKind::DType, &["bitcast", "bool"]);
            } else {
                let result = result?;
                assert_eq!(result.dtype(), to);
                assert!(bytes(&result) == bytes(&source), "{from} as {to}");
            }
        }
    }
    Ok(())
}

#[test]
fn a_bitcast_takes_a_scalar_in_the_dtype_that_it_evaluates_to() -> Outcome {
    let bits = Expr::from(0.1).bitcast(DType::U32).eval_on(&Device::cpu())?;
    assert_eq!(bits.to_vec::<u32>()?, [0.1f32.to_bits()]);
    Ok(())
}
