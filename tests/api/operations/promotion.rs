//! The dtypes of results, Rust scalars, and refusals. None of this depends on the device.

use std::cmp::Ordering::{Equal, Greater, Less};

use stridewise::DType::{self, *};
use stridewise::{Device, ErrorKind, Expr, Op, Tensor, bf16, concat, f16, ops};

use super::inputs::Table;
use super::signature::taken_as;
use super::value::{Value, assert_same, tensor, values};
use crate::support::{Outcome, assert_refused};

/// Rows and columns are in the order of `DType::ARITHMETIC`.
const PROMOTED: &str = "
    bool i8   i16  i32  i64  u8   u16  u32  u64  f16 bf16 f32 f64
    i8   i8   i16  i32  i64  i16  i32  i64  -    f16 bf16 f32 f64
    i16  i16  i16  i32  i64  i16  i32  i64  -    f16 bf16 f32 f64
    i32  i32  i32  i32  i64  i32  i32  i64  -    f16 bf16 f32 f64
    i64  i64  i64  i64  i64  i64  i64  i64  -    f16 bf16 f32 f64
    u8   i16  i16  i32  i64  u8   u16  u32  u64  f16 bf16 f32 f64
    u16  i32  i32  i32  i64  u16  u16  u32  u64  f16 bf16 f32 f64
    u32  i64  i64  i64  i64  u32  u32  u32  u64  f16 bf16 f32 f64
    u64  -    -    -    -    u64  u64  u64  u64  f16 bf16 f32 f64
    f16  f16  f16  f16  f16  f16  f16  f16  f16  f16 f32  f32 f64
    bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 bf16 f32 bf16 f32 f64
    f32  f32  f32  f32  f32  f32  f32  f32  f32  f32 f32  f32 f64
    f64  f64  f64  f64  f64  f64  f64  f64  f64  f64 f64  f64 f64";

fn zeros(dtype: DType) -> Expr<'static> {
    Tensor::zeros([2], dtype, &Device::cpu()).unwrap().into()
}

#[test]
fn tensors_promote_by_range() -> Outcome {
    let mut promoted = PROMOTED.split_whitespace().map(DType::from_name);
    for (&a, &b) in
        DType::ARITHMETIC.iter().flat_map(|a| DType::ARITHMETIC.iter().map(move |b| (a, b)))
    {
        let (left, right) =
            (&Table::new(a, 1, 100).0[0][..100], &Table::new(b, 1, 100).0[0][..100]);
        let (x, y) = (tensor(left, a, &Device::cpu())?, tensor(right, b, &Device::cpu())?);
        let Some(dtype) = promoted.next().unwrap() else {
            assert_refused((&x + &y).eval(), ErrorKind::DType, &["add", a.name(), b.name()]);
            continue;
        };
        let sum = (&x + &y).eval()?;
        assert_eq!(sum.dtype(), dtype, "{a} + {b}");
        let working = if matches!(dtype, F16 | BF16) { F32 } else { dtype };
        let expected = values(&(x.cast(working) + y.cast(working)).cast(dtype).eval()?)?;
        assert_same(&values(&sum)?, &expected, |i| {
            format!("{a} {:?} + {b} {:?}", left[i], right[i])
        });
        assert_eq!((&x + y.index(0, 0)?).dtype()?, dtype, "{a} + {b} of rank 0");
        assert_eq!((&x / &y).dtype()?, if dtype.is_float() { dtype } else { F32 }, "{a} / {b}");
    }
    Ok(())
}

#[test]
fn a_float_settles_what_two_integers_cannot() -> Outcome {
    assert_eq!(zeros(U64).clip(zeros(I8), zeros(F16)).dtype()?, F16);
    Ok(())
}

#[test]
fn a_condition_takes_no_part_in_promotion() -> Outcome {
    assert_eq!(zeros(F64).select(zeros(U8), 1).dtype()?, U8);
    assert_eq!(zeros(F64).select(1.0, 0).dtype()?, F32);
    assert_eq!(zeros(Bool).select(1, 0).dtype()?, I64);
    assert_eq!(zeros(U64).logical_and(zeros(I8)).dtype()?, Bool);
    Ok(())
}

#[test]
fn a_scalar_widens_only_to_a_higher_kind() -> Outcome {
    for &dtype in DType::ARITHMETIC {
        let x = zeros(dtype);
        assert_eq!((&x + true).dtype()?, dtype);
        assert_eq!((&x + 1u64).dtype()?, if dtype == Bool { I64 } else { dtype });
        assert_eq!((&x + 1f64).dtype()?, if dtype.is_float() { dtype } else { F32 });
        assert_eq!((&x * ops::sqrt(2)).dtype()?, (&x * 1.0).dtype()?);
    }
    Ok(())
}

#[test]
fn a_scalar_is_held_in_the_compute_type() -> Outcome {
    let x = Tensor::from_vec([0.25, 60_000.0].map(f16::from_f32).to_vec(), [2])?;
    assert_eq!((&x * 65_536.0).eval()?.to_vec::<f16>()?[0], f16::from_f32(16_384.0));
    assert_eq!((&x * 1e-8).eval()?.to_vec::<f16>()?[1], f16::from_f32(6e-4));
    assert_eq!((zeros(F64) + 0.1).eval()?.to_vec::<f64>()?, [0.1; 2]);
    assert_eq!((zeros(F64) + ops::sqrt(2)).eval()?.to_vec::<f64>()?, [2f64.sqrt(); 2]);
    Ok(())
}

#[test]
fn a_size_is_a_scalar_like_any_integer() -> Outcome {
    let x = Tensor::from_vec(vec![3u8, 4], [2])?;
    assert_eq!((&x * x.len()).eval()?.to_vec::<u8>()?, [6, 8]);
    assert_eq!((&x / x.len()).eval()?.to_vec::<f32>()?, [1.5, 2.0]);
    assert_refused((&x + usize::MAX).eval(), ErrorKind::Argument, &["add", "does not fit"]);
    Ok(())
}

#[test]
fn each_step_rounds_to_its_own_type() -> Outcome {
    let x = Tensor::from_vec(vec![bf16::from_f32(256.0)], [1])?;
    assert_eq!((&x + 1 - &x).eval()?.to_vec::<bf16>()?, [bf16::ZERO]);
    assert_eq!((zeros(U8) + 200 + 100).cast(I32).eval()?.to_vec::<i32>()?, [44; 2]);
    Ok(())
}

#[test]
fn an_integer_scalar_must_fit_an_integer_result() -> Outcome {
    assert_refused((zeros(U8) + 256).eval(), ErrorKind::Argument, &["add", "256", "u8"]);
    assert_refused((zeros(U64) * -1).eval(), ErrorKind::Argument, &["multiply", "-1", "u64"]);
    assert_refused(zeros(I64).maximum(u64::MAX).eval(), ErrorKind::Argument, &["maximum", "i64"]);
    assert_eq!(((zeros(U8) + 128) / 256).eval()?.to_vec::<f32>()?, [0.5; 2]);
    Ok(())
}

#[test]
fn a_comparison_takes_a_scalar_outside_the_range() -> Outcome {
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| !dtype.is_float()) {
        let column = &Table::new(dtype, 1, 0).0[0];
        let x = tensor(column, dtype, &Device::cpu())?;
        for limit in
            [i64::MIN.into(), -129, -1, 256, 1 << 32, i64::MAX.into(), 1 << 63, u64::MAX.into()]
        {
            let scalar = i64::try_from(limit).map_or(Expr::from(limit as u64), Expr::from);
            for (op, holds) in [(Op::Less, i128::lt as fn(&_, &_) -> _), (Op::Equal, i128::eq)] {
                let actual = values(&op.apply([Expr::from(&x), scalar.clone()]).eval()?)?;
                let expected =
                    Vec::from_iter(column.iter().map(|x| Value::from(holds(&x.int(), &limit))));
                assert_same(&actual, &expected, |i| {
                    format!("{op} of {dtype} {:?}, {limit}", column[i])
                });
            }
        }
    }
    Ok(())
}

#[test]
fn an_integer_is_compared_with_a_float_unrounded() -> Outcome {
    // Without rounding either: a float's floor is whole, and i128 saturates beyond every dtype.
    let order = |integer: i128, float: f64| {
        let by_fraction = float.floor().partial_cmp(&float)?;
        Some(integer.cmp(&(float.floor() as i128)).then(by_fraction))
    };
    let check = |x: &Tensor, y: Expr<'_>, floats: &[f64]| -> Outcome {
        let orders = values(x)?.into_iter().map(|x| floats.iter().map(move |&y| order(x.int(), y)));
        let orders = Vec::from_iter(orders.flatten());
        let x = Expr::from(x.unsqueeze(1)?);
        for (found, holds) in [
            (x.less(&y), &[Some(Less)][..]),
            (y.less_equal(&x), &[Some(Equal), Some(Greater)]),
            (x.equal(&y), &[Some(Equal)]),
            (y.not_equal(&x), &[Some(Less), Some(Greater), None]),
        ] {
            let expected = Vec::from_iter(orders.iter().map(|order| holds.contains(order)));
            let dtypes = [x.dtype()?, y.dtype()?];
            assert!(found.eval()?.to_vec::<bool>()? == expected, "{dtypes:?}, {holds:?}");
        }
        Ok(())
    };
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer()) {
        let x = tensor(&Table::new(dtype, 1, 30).0[0], dtype, &Device::cpu())?;
        for float in [F16, BF16, F32, F64] {
            let near = x.cast(float);
            let [below, above] = [-1.0, 1.0].map(|sign| near.nextafter(sign * f64::INFINITY));
            let y = concat(0, [&near / 0, near, below, above]).eval()?;
            check(&x, (&y).into(), &y.cast(F64).eval()?.to_vec()?)?;
        }
        for scalar in [-0.5, 16_777_217.0, 2f64.powi(31), 2f64.powi(53), 2f64.powi(63)] {
            check(&x, scalar.into(), &[scalar])?;
        }
    }
    Ok(())
}

#[test]
fn writing_to_a_lower_kind_needs_a_cast() -> Outcome {
    let kind = |dtype: DType| (dtype.is_float(), dtype.is_integer());
    for (&from, &to) in
        DType::ARITHMETIC.iter().flat_map(|a| DType::ARITHMETIC.iter().map(move |b| (a, b)))
    {
        let mut target = Tensor::zeros([2], to, &Device::cpu())?;
        if kind(from) > kind(to) {
            assert_refused(target.assign(zeros(from)), ErrorKind::DType, &[from.name(), to.name()]);
            assert_refused(target.update(|x| x + zeros(from)), ErrorKind::DType, &["cast"]);
        } else {
            target.assign(zeros(from))?;
        }
    }
    Ok(())
}

#[test]
fn a_dtype_without_meaning_is_refused_by_name() {
    for (&op, &dtype) in
        Op::ALL.iter().flat_map(|op| DType::ALL.iter().map(move |dtype| (op, dtype)))
    {
        let result = op.apply(vec![zeros(dtype); op.arity()]).eval();
        match taken_as(op, dtype) {
            Some(_) => assert!(result.is_ok(), "{op} of {dtype}: {result:?}"),
            None => assert_refused(result, ErrorKind::DType, &[op.name(), dtype.name()]),
        }
    }
    assert_refused((zeros(I32) << 1.0).eval(), ErrorKind::DType, &["bitwise_left_shift", "f32"]);
}
