//! Every rule gives the CPU's bits on the other devices.

use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Fill, Generator, Result, Tensor, eval_all};

use super::derivable;
use crate::operations::inputs::Table;
use crate::operations::value::{Value, assert_same, tensor, values};
use crate::reductions::table::Reduction;
use crate::support::Outcome;

/// Results share a kernel, because compiling is most of what this test costs on a GPU.
const OUTPUTS: usize = 8;

type Named = Vec<(String, Vec<Value>)>;

fn evaluate<const N: usize>(exprs: &[(String, Expr<'_>)]) -> Result<Named> {
    let run = |chunk: &[(String, Expr<'_>)]| {
        let results = eval_all(Vec::from_iter(chunk.iter().map(|case| case.1.clone())))?;
        chunk.iter().zip(results).map(|((name, _), x)| Ok((name.clone(), values(&x)?))).collect()
    };
    Ok(exprs.par_chunks(N).map(run).collect::<Result<Vec<Named>>>()?.concat())
}

fn of_operations(dtype: DType, device: &Device) -> Result<Named> {
    let table = Table::new(dtype, 3, 500);
    let x = table.0.iter().map(|column| tensor(column, dtype, device));
    let x = x.collect::<Result<Vec<_>>>()?;
    let places = derivable().flat_map(|op| (0..op.arity()).map(move |place| (op, place)));
    evaluate::<OUTPUTS>(&Vec::from_iter(places.map(|(op, place)| {
        let [gradient] = op.apply(&x[..op.arity()]).gradients_from(&x[2], [&x[place]]);
        (format!("{op} of {dtype} by {place}"), gradient)
    })))
}

fn of_reductions(device: &Device) -> Result<Named> {
    let mut keys = Generator::new(1);
    let mut draw = |shape: &[usize]| {
        Tensor::from_fill(Fill::gaussian(1.0, 0.5, keys.next_key()), shape, DType::F32, device)
    };
    let (x, weight) = (draw(&[5, 70])?, draw(&[70])?);
    let results = Reduction::ALL.iter().map(|which| (format!("{which:?}"), which.of(&x, 1)));
    let results = results.filter(|(_, value)| value.dtype().is_ok_and(DType::is_float));
    let results = results.chain([("cross_entropy".into(), x.cross_entropy(3, None))]);
    let mut exprs =
        Vec::from_iter(results.map(|(name, value)| (name, super::gradient(value.square(), &x))));
    exprs.push(("a weight".into(), super::gradient(x.rms_norm(1, &weight, 1e-5), &weight)));
    evaluate::<1>(&exprs)
}

fn assert_same_as_cpu(device: &Device) -> Outcome {
    let all = |device: &Device| -> Result<Named> {
        // The rules of f16 are those of bf16.
        let operations = [DType::BF16, DType::F32, DType::F64].map(|to| of_operations(to, device));
        let parts = operations.into_iter().chain([of_reductions(device)]);
        Ok(parts.collect::<Result<Vec<_>>>()?.concat())
    };
    for ((name, found), (_, expected)) in all(device)?.iter().zip(all(&Device::cpu())?) {
        assert_same(found, &expected, |i| format!("{name}, element {i},"));
    }
    Ok(())
}

#[test]
fn simulator() -> Outcome {
    assert_same_as_cpu(&Device::simulator())
}

#[test]
#[ignore = "needs a GPU"]
fn cuda() -> Outcome {
    assert_same_as_cpu(&Device::cuda(0)?)
}
