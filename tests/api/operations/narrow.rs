//! Long tensors of 8 or 16 bits, whose results may be looked up, against short pieces of them, whose
//! results are computed.

use fastrand::Rng;
use stridewise::{DType, Device, Expr, Op, Result, Tensor, View, concat, eval_all};

use super::value::values;
use crate::support::Outcome;

const PIECE: usize = 8192;

/// Every bit pattern of the dtype several times, in no order.
fn patterns(dtype: DType) -> Result<Tensor> {
    let len = if dtype.size() == 1 { 3 * PIECE } else { 65 * PIECE } - 3;
    let mut words: Vec<_> = (0..=u16::MAX).cycle().take(len).collect();
    Rng::with_seed(1).shuffle(&mut words);
    let words = Tensor::from_vec(words, [len])?;
    match (dtype, dtype.size()) {
        (DType::Bool, _) => (&words & 1).cast(dtype).eval(),
        (_, 1) => words.cast(DType::U8).bitcast(dtype).eval(),
        _ => words.bitcast(dtype).eval(),
    }
}

fn narrow_dtypes() -> impl Iterator<Item = DType> {
    let every = DType::ALL.iter().copied();
    every.filter(|dtype| dtype.size() <= 2)
}

fn assert_as_in_pieces(
    found: &Tensor,
    x: &View<'_>,
    formula: impl for<'a> Fn(Expr<'a>) -> Expr<'a>,
    name: &str,
) -> Outcome {
    let pieces = (0..x.len())
        .step_by(PIECE)
        .map(|start| formula(x.view().slice(0, start..x.len().min(start + PIECE))?.into()).eval());
    let expected = concat(0, pieces.collect::<Result<Vec<_>>>()?).eval()?;
    assert_eq!(found.dtype(), expected.dtype(), "{name}");
    let mut is_same = found.equal(&expected);
    if found.dtype().is_float() {
        let has_sign = found.signbit().equal(expected.signbit());
        is_same = is_same & has_sign | found.isnan() & expected.isnan();
    }
    assert!(is_same.all(..).eval_on(&Device::cpu())?.item::<bool>()?, "{name} of {}", x.dtype());
    Ok(())
}

fn with_scalars<'a>(op: Op, x: Expr<'a>) -> Expr<'a> {
    op.apply([x, 3.into(), 5.into(), 1.into()].into_iter().take(op.arity()))
}

fn wave(x: Expr<'_>, dtype: DType) -> Expr<'_> {
    (x.cast(DType::F32).sin() * 100.0).erfc().exp().tanh().cast(dtype).sqrt().cast(dtype)
}

#[test]
fn every_operation_has_the_bits_of_its_pieces() -> Outcome {
    for dtype in narrow_dtypes() {
        let x = patterns(dtype)?;
        // The 16-bit types share one way of looking up, so they take turns.
        let turns = if dtype.size() == 1 { 1 } else { 4 };
        for &op in Op::ALL.iter().skip(dtype as usize % turns).step_by(turns) {
            if let Ok(found) = with_scalars(op, (&x).into()).eval() {
                assert_as_in_pieces(&found, &x.view(), |x| with_scalars(op, x), op.name())?;
            }
        }
    }
    Ok(())
}

#[test]
fn outputs_of_every_width_come_from_one_reversed_view() -> Outcome {
    let outputs = [DType::I8, DType::BF16, DType::F32, DType::F64];
    for dtype in narrow_dtypes() {
        let x = patterns(dtype)?;
        let x = x.flip(0)?;
        for (found, to) in eval_all(outputs.map(|to| wave((&x).into(), to)))?.iter().zip(outputs) {
            assert_as_in_pieces(found, &x, |x| wave(x, to), to.name())?;
        }
    }
    Ok(())
}

#[test]
fn an_update_looks_up_the_old_values() -> Outcome {
    for dtype in [DType::U8, DType::I16, DType::F16] {
        let x = patterns(dtype)?;
        let mut updated = x.try_clone()?;
        updated.update(|x| x.floor_divide(7))?;
        assert_as_in_pieces(&updated, &x.view(), |x| x.floor_divide(7), "update")?;
    }
    Ok(())
}

/// Each row of the result is the same, and there are enough for the device to make tables.
fn assert_as_on_the_cpu(device: &Device, len: usize, dtypes: &[DType]) -> Outcome {
    let outputs = [DType::I8, DType::BF16, DType::F32, DType::F64];
    for &dtype in dtypes {
        let x = patterns(dtype)?;
        let rows = len.div_ceil(x.len());
        let repeated = x.view().broadcast_to([rows, x.len()])?.to_device(device)?;
        let found = eval_all(outputs.map(|to| wave((&repeated).into(), to)))?;
        for (found, to) in found.iter().zip(outputs) {
            let last = found.slice(0, rows - 1..)?.to_device(&Device::cpu())?;
            let expected = wave((&x).into(), to).eval()?;
            assert!(values(&last)? == values(&expected)?, "{dtype} to {to}");
        }
    }
    Ok(())
}

mod tables {
    use super::*;

    #[test]
    fn simulator() -> Outcome {
        let dtypes = [DType::Bool, DType::I8, DType::F8E4M3, DType::BF16];
        assert_as_on_the_cpu(&Device::simulator(), 1, &dtypes)
    }

    #[test]
    #[ignore = "needs a GPU"]
    fn cuda() -> Outcome {
        assert_as_on_the_cpu(&Device::cuda(0)?, 1 << 23, &Vec::from_iter(narrow_dtypes()))
    }
}
