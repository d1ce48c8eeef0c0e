//! Every operation and cast on every dtype gives the CPU's bits on the other devices.

use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Op, Result, Tensor, eval_all};

use super::inputs::Table;
use super::signature::taken_as;
use super::value::{assert_same, tensor, values};
use crate::support::Outcome;

/// Results share a kernel, because compiling is most of what this test costs on a GPU.
const OUTPUTS: usize = 8;

#[derive(Clone, Copy, Debug)]
enum Step {
    Apply(Op),
    Cast(DType),
}

impl Step {
    fn on(self, columns: &[Tensor]) -> Expr<'_> {
        match self {
            Self::Apply(Op::IsClose) => columns[0].isclose(&columns[1], 1e-3, 1e-8),
            Self::Apply(op) => op.apply(&columns[..op.arity()]),
            Self::Cast(dtype) => columns[0].cast(dtype),
        }
    }
}

fn compare(dtype: DType, table: &Table, device: &Device) -> Result<()> {
    let columns = |device| -> Result<Vec<_>> {
        table.0.iter().map(|column| tensor(column, dtype, device)).collect()
    };
    let cpu = Device::cpu();
    let (ours, theirs) = (columns(&cpu)?, columns(device)?);
    let operations = Op::ALL.iter().filter(|&&op| taken_as(op, dtype) == Some(dtype));
    let casts = DType::ALL.iter().map(|&to| Step::Cast(to));
    let steps = Vec::from_iter(operations.map(|&op| Step::Apply(op)).chain(casts));
    steps.par_chunks(OUTPUTS).try_for_each(|steps| {
        let results =
            eval_all::<OUTPUTS>(std::array::from_fn(|i| steps[i % steps.len()].on(&theirs)))?;
        for (step, result) in steps.iter().zip(results) {
            let describe = |i| format!("{step:?} of {dtype} {:?} on {device}", table.row(i));
            assert_same(&values(&result)?, &values(&step.on(&ours).eval()?)?, describe);
        }
        Ok(())
    })
}

#[test]
fn simulator() -> Outcome {
    let device = Device::simulator();
    Ok(DType::ALL
        .iter()
        .try_for_each(|&dtype| compare(dtype, &Table::new(dtype, 3, 500), &device))?)
}

#[test]
#[ignore = "needs a GPU"]
fn cuda() -> Outcome {
    let device = Device::cuda(0)?;
    Ok(DType::ALL.par_iter().try_for_each(|&dtype| {
        compare(dtype, &Table::new(dtype, 3, 50_000).with_every_half(dtype), &device)
    })?)
}
