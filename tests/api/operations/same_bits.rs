//! Every operation and cast on every dtype gives the CPU's bits on the other devices.

use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Op, Result, Tensor, eval_all};

use super::inputs::{FIXED_EXPONENTS, Table};
use super::signature::taken_as;
use super::value::{assert_same, tensor, values};
use crate::support::Outcome;

/// Results share a kernel, because compiling is most of what this test costs on a GPU.
const OUTPUTS: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply(Op),
    Power(f64),
    Cast(DType),
    Bitcast(DType),
}

impl Step {
    fn on(self, columns: &[Tensor]) -> Expr<'_> {
        match self {
            Self::Apply(Op::IsClose) => columns[0].isclose(&columns[1], 1e-3, 1e-8),
            Self::Apply(op) => op.apply(&columns[..op.arity()]),
            Self::Power(exponent) => columns[0].pow(exponent),
            Self::Cast(dtype) => columns[0].cast(dtype),
            Self::Bitcast(dtype) => columns[0].bitcast(dtype),
        }
    }
}

/// The first difference in each step. A panic on one of rayon's threads would lose its message.
fn differences(dtype: DType, table: &Table, device: &Device) -> Result<Vec<String>> {
    let columns = |device| -> Result<Vec<_>> {
        table.0.iter().map(|column| tensor(column, dtype, device)).collect()
    };
    let cpu = Device::cpu();
    let (ours, theirs) = (columns(&cpu)?, columns(device)?);
    let operations = Op::ALL.iter().filter(|&&op| taken_as(op, dtype) == Some(dtype));
    let casts = DType::ALL.iter().map(|&to| Step::Cast(to));
    // Between integers, a bitcast is a cast.
    let bitcasts = DType::ALL.iter().filter(|to| to.size() == dtype.size() && **to != DType::Bool);
    let bitcasts = bitcasts.filter(|to| to.is_float() != dtype.is_float());
    let casts = casts.chain(bitcasts.map(|&to| Step::Bitcast(to)));
    let powers = FIXED_EXPONENTS.map(Step::Power).into_iter();
    let powers = powers.filter(|_| taken_as(Op::Sqrt, dtype) == Some(dtype));
    let steps = Vec::from_iter(operations.map(|&op| Step::Apply(op)).chain(powers).chain(casts));
    let compare = |steps: &[Step]| {
        let results = eval_all(Vec::from_iter(steps.iter().map(|step| step.on(&theirs))))?;
        let mut differences = Vec::new();
        for (step, result) in steps.iter().zip(results) {
            let (found, wanted) = (values(&result)?, values(&step.on(&ours).eval()?)?);
            assert_eq!(found.len(), wanted.len());
            differences.extend((0..found.len()).find(|&i| found[i] != wanted[i]).map(|i| {
                format!(
                    "{step:?} of {dtype} {:?} is {:?}, not {:?}",
                    table.row(i),
                    found[i],
                    wanted[i]
                )
            }));
        }
        Ok(differences)
    };
    Ok(steps.par_chunks(OUTPUTS).map(compare).collect::<Result<Vec<_>>>()?.concat())
}

fn assert_same_as_cpu(device: &Device, table: fn(DType) -> Table) -> Outcome {
    let by_dtype = DType::ALL.par_iter().map(|&dtype| differences(dtype, &table(dtype), device));
    let differences = by_dtype.collect::<Result<Vec<_>>>()?.concat();
    assert!(differences.is_empty(), "{differences:#?}");
    Ok(())
}

#[test]
fn simulator() -> Outcome {
    assert_same_as_cpu(&Device::simulator(), |dtype| Table::new(dtype, 3, 500))
}

/// The CPU's loop for AVX-512 takes only long runs without a rare argument. The simulator never does.
#[test]
fn long_runs_of_powers() -> Outcome {
    for dtype in [DType::F32, DType::F64] {
        let Table(columns) = Table::new(dtype, 2, 20_000);
        let [x, y] = [0, 1].map(|at| tensor(&columns[at], dtype, &Device::cpu()));
        let (x, y) = (x?, y?);
        let is_common = x.pow(&y).abs().log().abs().less(80) & x.abs().less(1e30);
        let [x, y] = eval_all([is_common.select(&x, 0), is_common.select(&y, 3)])?;
        let simulator = Device::simulator();
        let expected = values(&x.to_device(&simulator)?.pow(y.to_device(&simulator)?).eval()?)?;
        assert_same(&values(&x.pow(&y).eval()?)?, &expected, |i| format!("{dtype} at {i}"));
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda() -> Outcome {
    assert_same_as_cpu(&Device::cuda(0)?, |dtype| {
        Table::new(dtype, 3, 50_000).with_every_narrow_float(dtype).with_fp8_ties(dtype)
    })
}
