//! Each operation's second derivatives against mpmath's, above all near 0, where terms could cancel.

use libm::scalbn;
use stridewise::{DType, Device, Op};

use super::operations::{columns, references};
use super::{FLOATS, assert_near, derivable, gradient, numbers, shaped, twice_derivable};
use crate::operations::value::format;
use crate::support::Outcome;

on_every_device!(sigmoid_and_tanh_bend_near_zero);

fn sigmoid_and_tanh_bend_near_zero(device: &Device) -> Outcome {
    let x = shaped(&[1e-8], &[1], DType::F32, device)?;
    for (value, expected) in [(x.sigmoid(), -1.25e-9), (x.tanh(), -2e-8)] {
        assert_near(&numbers(gradient(gradient(value, &x), &x))?, &[expected], 3e-7, "near 0");
    }
    Ok(())
}

#[test]
fn every_second_derivative_agrees_with_mpmath() -> Outcome {
    let mut faults = Vec::new();
    for (op, dtype) in derivable().flat_map(|op| FLOATS.map(|dtype| (op, dtype))) {
        let (arity, own) = (op.arity(), format(dtype));
        let mut rows = references(include_str!("../../data/second_derivatives.txt"), op);
        rows.retain(|row| row[..arity].iter().all(|&x| own.round(x) == x));
        assert!(!rows.is_empty(), "scripts/second_derivative_references.py lacks {op} in {dtype}");
        let x = columns(op, &rows, dtype)?;
        let ulps = match op {
            _ if dtype.size() == 2 => 1.0,
            Op::Igamma | Op::Igammac => 256.0,
            _ => 32.0,
        };
        for (first, second) in twice_derivable(op).flat_map(|a| (0..arity).map(move |b| (a, b))) {
            // Floors have no slope, but make the expression read every operand.
            let slope = x.iter().fold(gradient(op.apply(&x), &x[first]), |sum, x| sum + x.floor());
            for (row, found) in rows.iter().zip(numbers(gradient(slope, &x[second]))?) {
                let expected = row[arity + first * arity + second];
                let ulp =
                    scalbn(expected.abs(), 1 - own.precision).max(scalbn(1.0, own.min_exponent()));
                let is_right = (found - expected).abs() <= ulps * ulp;
                if !is_right && own.round(expected).is_finite() {
                    let at = &row[..arity];
                    faults.push(format!(
                        "{op} {dtype} by {first}, {second} at {at:?}: {found:?}, not {expected:?}"
                    ));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    Ok(())
}

#[test]
fn a_norm_bends_beside_an_axis() -> Outcome {
    let x = shaped(&[1.0, 1e-6], &[2], DType::F32, &Device::cpu())?;
    let first = shaped(&[1.0, 0.0], &[2], DType::F32, &Device::cpu())?;
    let found = numbers(gradient(gradient(x.norm(0), &x) * &first, &x))?;
    assert_near(&[found[0] * 1e12, found[1] * 1e6], &[1.0, -1.0], 1e-6, "norm");
    Ok(())
}
