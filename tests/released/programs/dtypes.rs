//! The dtypes, and how they promote.

use stridewise::{DType, Element, Expr, Result, bf16, f16, ops};

use crate::{ones, tensor, values};

/// The dtype of a sum of two tensors. The diagonal names the rows and columns, and `-` was refused.
const SUMS: &str = "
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

/// The dtypes that arithmetic takes.
pub const RELEASED: [DType; 13] = {
    use DType::*;
    [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32, F64]
};

#[test]
fn each_rust_type_has_its_dtype() {
    fn check<T: Element>(one: T, dtype: DType, name: &str) {
        assert_eq!((T::DTYPE, dtype.name(), dtype.size()), (dtype, name, size_of::<T>()));
        assert_eq!((DType::from_name(name), dtype.to_string()), (Some(dtype), name.to_owned()));
        assert!(DType::ALL.contains(&dtype));
        assert_eq!(dtype.is_float(), name.contains('f'));
        assert_eq!(dtype.is_integer(), name.starts_with(['i', 'u']));
        assert_eq!(dtype.is_signed(), name.contains(['i', 'f']));
        assert_eq!(ones(dtype).to_vec::<T>().unwrap(), [one; 2]);
    }
    check(true, DType::Bool, "bool");
    check(1i8, DType::I8, "i8");
    check(1i16, DType::I16, "i16");
    check(1i32, DType::I32, "i32");
    check(1i64, DType::I64, "i64");
    check(1u8, DType::U8, "u8");
    check(1u16, DType::U16, "u16");
    check(1u32, DType::U32, "u32");
    check(1u64, DType::U64, "u64");
    check(f16::ONE, DType::F16, "f16");
    check(bf16::ONE, DType::BF16, "bf16");
    check(1f32, DType::F32, "f32");
    check(1f64, DType::F64, "f64");
    assert_eq!(DType::from_name("no such dtype"), None);
}

#[test]
fn tensors_promote() -> Result<()> {
    let pairs = RELEASED.into_iter().flat_map(|a| RELEASED.map(|b| (a, b)));
    for ((a, b), sum) in pairs.zip(SUMS.split_whitespace()).filter(|(_, sum)| *sum != "-") {
        assert_eq!((ones(a) + ones(b)).eval()?.dtype().name(), sum, "{a} + {b}");
    }
    assert_eq!((ones(DType::F32) + tensor(&[1f64], [])).dtype()?, DType::F64);
    Ok(())
}

#[test]
fn scalars_promote_by_their_kind_alone() -> Result<()> {
    for dtype in RELEASED {
        let x = ones(dtype);
        assert_eq!((&x * true).dtype()?, dtype);
        assert_eq!((&x * 2u16).dtype()?, if dtype == DType::Bool { DType::I64 } else { dtype });
        assert_eq!((&x * 0.5f64).dtype()?, if dtype.is_float() { dtype } else { DType::F32 });
    }
    assert_eq!(Expr::from(1u8).dtype()?, DType::I64);
    assert_eq!(ops::add(1, 0.5).dtype()?, DType::F32);
    assert_eq!(ops::select(ones(DType::Bool), 0.5, 2.0).dtype()?, DType::F32);
    assert_eq!(ops::select(ones(DType::Bool), 1, 2).dtype()?, DType::I64);
    Ok(())
}

#[test]
fn casts_saturate_or_wrap() -> Result<()> {
    let floats = tensor(&[-1.9f32, 300.0, f32::NAN, 0.0], [4]);
    assert_eq!(floats.cast(DType::I8).eval()?.to_vec::<i8>()?, [-1, 127, 0, 0]);
    assert_eq!(values(floats.view().cast(DType::Bool)), [1.0, 1.0, 1.0, 0.0]);
    assert_eq!(values(ops::cast(tensor(&[300, -1], [2]), DType::U8)), [44.0, 255.0]);
    assert_eq!(values(Expr::from(tensor(&[2049, 2051], [2])).cast(DType::F16)), [2048.0, 2052.0]);
    Ok(())
}

#[test]
fn bitcasts_keep_the_bits() {
    let (x, bits) = (tensor(&[1f32], [1]), [f64::from(1f32.to_bits())]);
    for form in [
        x.bitcast(DType::U32),
        x.view().bitcast(DType::I32),
        Expr::from(&x).bitcast(DType::U32),
        ops::bitcast(&x, DType::U32),
    ] {
        assert_eq!(values(form), bits);
    }
    assert!(x.bitcast(DType::U8).eval().is_err());
}
