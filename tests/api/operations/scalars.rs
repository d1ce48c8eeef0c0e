//! Where Rust scalars and mixed dtypes could lose their values on the way into an operation.

use stridewise::ops::select;
use stridewise::{DType, Device, ErrorKind, Expr, Op, Program, Tensor, bf16, f16};

use super::inputs::Table;
use super::value::{Value, assert_same, tensor, values};
use crate::support::{Outcome, assert_refused};

on_every_device!(
    selected_floats_keep_their_precision,
    selected_integers_must_fit_the_target,
    a_scalar_is_rounded_to_the_half_that_it_is_compared_with,
    bounds_may_be_wider_than_the_dtype,
    u64_and_signed_integers_compare_exactly,
    an_integer_tensor_is_not_rounded_to_a_half,
);

fn masks(device: &Device) -> stridewise::Result<[Tensor; 2]> {
    let mask = |values: [bool; 3]| Tensor::from_slice(&values, [3], device);
    Ok([mask([true, false, false])?, mask([true, true, false])?])
}

fn selected_floats_keep_their_precision(device: &Device) -> Outcome {
    let ([first, two], ones) = (masks(device)?, Tensor::full([3], 1, DType::F64, device)?);
    let beside_f64 = |expr: Expr<'_>| (&ones * expr).eval()?.to_vec::<f64>();
    let chosen = select(&first, 0.1, 0.2);
    assert_eq!(beside_f64(chosen.clone())?, [0.1, 0.2, 0.2]);
    assert_eq!(beside_f64(select(&first, 1e300, select(&two, 1e-50, 3)))?, [1e300, 1e-50, 3.0]);
    assert_eq!(
        beside_f64(&chosen * 3 + select(&two, 0.7, 0))?,
        [0.1 * 3.0 + 0.7, 0.2 * 3.0 + 0.7, 0.2 * 3.0]
    );
    assert_eq!(beside_f64(select(&first, 1, 2) / 3)?, [1.0 / 3.0, 2.0 / 3.0, 2.0 / 3.0]);
    assert_eq!(chosen.cast(DType::F64).eval()?.to_vec::<f64>()?, [0.1, 0.2, 0.2]);
    assert_eq!(select(&first, 1e-50, 0).greater(0).eval()?.to_vec::<bool>()?, [true, false, false]);

    assert_eq!(chosen.eval()?.to_vec::<f32>()?, [0.1, 0.2, 0.2]);
    assert_eq!((ones.cast(DType::F16) * &chosen).dtype()?, DType::F32);
    assert_eq!(beside_f64(&chosen * ones.cast(DType::F32))?[0], f64::from(0.1f32));

    let mut out = Tensor::zeros([3], DType::F64, device)?;
    Program::new(|slots| [select(slots.input(DType::Bool), slots.scalar(), 0.2)])?.run(
        &[first.view()],
        &[0.1],
        &mut [out.view_mut()],
    )?;
    assert_eq!(out.to_vec::<f64>()?, [0.1, 0.2, 0.2]);
    Ok(())
}

fn selected_integers_must_fit_the_target(device: &Device) -> Outcome {
    let ([first, two], mut out) = (masks(device)?, Tensor::full([3], 7, DType::I8, device)?);
    for misfit in [
        select(&first, 300, 0),
        select(&first, 0, 100) * 3,
        select(&first, -1, select(&two, 0, 300)),
    ] {
        assert_refused(out.assign(misfit), ErrorKind::Argument, &["300", "i8"]);
    }
    assert_eq!(out.to_vec::<i8>()?, [7; 3]);
    out.assign(select(&first, -128, select(&two, 0, 127)))?;
    assert_eq!(out.to_vec::<i8>()?, [-128, 0, 127]);
    out.assign(select(&first, 300, 0).cast(DType::I8))?;
    assert_eq!(out.to_vec::<i8>()?, [44, 0, 0]);
    Ok(())
}

fn a_scalar_is_rounded_to_the_half_that_it_is_compared_with(device: &Device) -> Outcome {
    for dtype in [DType::F16, DType::BF16] {
        let x = Tensor::full([1], 0.1, dtype, device)?;
        let clipped = (&x * 0).clip(0.1, 1);
        for holds in
            [x.equal(0.1), x.less_equal(0.1), x.isclose(0.1, 0, 0), clipped.greater_equal(0.1)]
        {
            assert_eq!(holds.eval()?.to_vec::<bool>()?, [true], "{dtype}");
        }
        assert_eq!((x.less(0.1) | x.greater(0.1)).eval()?.to_vec::<bool>()?, [false], "{dtype}");
    }
    Ok(())
}

fn bounds_may_be_wider_than_the_dtype(device: &Device) -> Outcome {
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer()) {
        let column = &Table::new(dtype, 1, 0).0[0];
        let x = tensor(column, dtype, device)?;
        for same in [x.clip(i64::MIN, u64::MAX), x.maximum(i64::MIN).minimum(u64::MAX)] {
            assert_same(&values(&same.eval()?)?, column, |i| format!("{dtype} {i}"));
        }
    }
    let x = Tensor::from_slice(&[-128i8, 5, 127], [3], device)?;
    assert_eq!(x.clip(-1000, 1000).eval()?.to_vec::<i8>()?, [-128, 5, 127]);
    assert_refused(x.clip(1000, 2000).eval(), ErrorKind::Argument, &["clip", "1000"]);
    Ok(())
}

fn u64_and_signed_integers_compare_exactly(device: &Device) -> Outcome {
    let unsigned = &Table::new(DType::U64, 1, 0).0[0];
    let y = tensor(unsigned, DType::U64, device)?;
    for dtype in [DType::I8, DType::I64] {
        let signed = &Table::new(dtype, 1, 0).0[0];
        let x = tensor(signed, dtype, device)?;
        for (op, mirror, holds) in [
            (Op::Equal, Op::Equal, i128::eq as fn(&_, &_) -> _),
            (Op::Less, Op::Greater, i128::lt),
            (Op::GreaterEqual, Op::LessEqual, i128::ge),
        ] {
            let pairs = signed.iter().flat_map(|x| unsigned.iter().map(|y| (x.int(), y.int())));
            let expected = Vec::from_iter(pairs.map(|(x, y)| Value::from(holds(&x, &y))));
            let (x, y) = (x.along(2, [0])?, y.view());
            for found in [op.apply([&x, &y]), mirror.apply([&y, &x])] {
                assert_same(&values(&found.eval()?)?, &expected, |i| format!("{op} {dtype} {i}"));
            }
        }
    }
    Ok(())
}

fn an_integer_tensor_is_not_rounded_to_a_half(device: &Device) -> Outcome {
    let x = Tensor::full([1], 60_000, DType::F16, device)?;
    let y = Tensor::from_slice(&[70_000i64], [1], device)?;
    assert_eq!((&x / &y).eval()?.to_vec::<f16>()?, [f16::from_f64(6.0 / 7.0)]);
    let (x, y) = (Tensor::full([1], 256, DType::BF16, device)?, &y * 0 + 257);
    assert_eq!((y - &x).eval()?.to_vec::<bf16>()?, [bf16::ONE]);
    Ok(())
}
