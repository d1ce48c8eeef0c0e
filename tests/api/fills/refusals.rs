//! Bad arguments give a clear error, and write nothing.

use stridewise::ErrorKind::{self, Argument, Limit, Shape};
use stridewise::{DType, Device, Element, Fan, Fill, Gain, Tensor, View, lengths_range};

use super::{bits, key};
use crate::support::{Outcome, assert_refused};

#[track_caller]
fn refused(fill: Fill, shape: &[usize], dtype: DType, kind: ErrorKind, words: &str) -> Outcome {
    let mut x = Tensor::full(shape, true, dtype, &Device::cpu())?;
    let before = bits(x.view())?;
    assert_refused(x.fill(fill), kind, &[words]);
    assert_eq!(bits(x.view())?, before);
    Ok(())
}

#[test]
fn bad_values_are_refused() -> Outcome {
    use DType::{BF16, Bool, F16, F32, F64, I8, I64, U8, U64};
    let key = key(0);
    for (fill, dtype, words) in [
        (Fill::uniform(2.0, 1.0, key), F32, "low 2.0 is above high 1.0"),
        (Fill::uniform(f64::NAN, 1.0, key), F32, "finite"),
        (Fill::uniform(0.0, f64::INFINITY, key), F64, "finite"),
        (Fill::uniform(0.0, 1e5, key), F16, "finite in f16"),
        (Fill::uniform(1.001, 1.002, key), BF16, "no bf16"),
        (Fill::gaussian(0.0, -1.0, key), F32, "std"),
        (Fill::gaussian(0.0, f64::NAN, key), F32, "std"),
        (Fill::gaussian(0.0, 1e39, key), F32, "std"),
        (Fill::gaussian(f64::NAN, 1.0, key), F64, "mean"),
        (Fill::uniform_int(3..3, key), I8, "empty"),
        (Fill::uniform_int(..i128::MIN, key), I8, "empty"),
        (Fill::uniform_int(0..=256, key), U8, "0 to 256 do not fit in u8"),
        (Fill::uniform_int(-1..5, key), U64, "do not fit"),
        (Fill::uniform_int(0..=u128::MAX, key), U64, "do not fit"),
        (Fill::uniform_int(i128::MIN..=i128::MAX, key), I64, "do not fit"),
        (Fill::uniform_int(0..1000, key), BF16, "do not fit"),
        (Fill::uniform_int(0..3, key), Bool, "do not fit"),
        (Fill::bernoulli(1.5, key), Bool, "probability"),
        (Fill::bernoulli(f64::NAN, key), Bool, "probability"),
        (Fill::constant(300), U8, "300 does not fit"),
        (Fill::diagonal(-1), U8, "-1 does not fit"),
        (Fill::range(125, 1), I8, "125 to 128"),
        (Fill::range(u64::MAX, u64::MAX), U64, "do not fit"),
        (Fill::range(0.0, f64::NAN), F32, "finite"),
        (Fill::glorot_normal(Gain::Factor(-1.0), key), F32, "gain"),
        (Fill::kaiming_uniform(Fan::In, Gain::LeakyRelu(f64::NAN), key), F32, "gain"),
    ] {
        refused(fill, &[2, 2], dtype, Argument, words)?;
    }
    for (fill, dtype, words) in [
        (Fill::uniform(0.0, 1.0, key), I8, "uniform needs a float dtype"),
        (Fill::msra(key), Bool, "msra needs a float dtype"),
        (Fill::constant(1.5), I8, "1.5"),
        (Fill::range(0, 0.5), I64, "0.5"),
        (Fill::range(0, 1), Bool, "bool"),
    ] {
        refused(fill, &[2, 2], dtype, ErrorKind::DType, words)?;
    }
    Ok(())
}

#[test]
fn bad_shapes_are_refused() -> Outcome {
    let (key, one) = (key(0), || Fill::constant(1));
    for (fill, shape, kind, words) in [
        (Fill::xavier(key), &[][..], Shape, "rank 1"),
        (Fill::msra(key), &[3], Shape, "rank 2"),
        (Fill::glorot_uniform(Gain::Linear, key), &[3], Shape, "rank 2"),
        (Fill::diagonal(1), &[3], Shape, "rank 2"),
        (Fill::diagonal(1), &[2, 2, 3], Shape, "equal"),
        (one().shard([4], [2]), &[3], Shape, "does not lie within"),
        (one().shard([4], [usize::MAX]), &[3], Shape, "does not lie within"),
        (one().shard([4, 4], [0, 0]), &[3], Shape, "does not lie within"),
        (one().shard([4], []), &[3], Shape, "does not lie within"),
        (one().shard([usize::MAX; 2], [0, 0]), &[1, 1], Limit, "too large"),
        (Fill::range(0.0, 0.5).shard([1 << 54], [0]), &[1], Limit, "2^53"),
    ] {
        refused(fill, shape, DType::F32, kind, words)?;
    }
    let huge = Tensor::from_fill(one(), [usize::MAX, 2], DType::U8, &Device::cpu());
    assert_refused(huge, Limit, &["too large"]);
    Ok(())
}

#[test]
fn bad_lengths_are_refused() -> Outcome {
    fn check<T: Element>(lengths: &[T], shape: &[usize], kind: ErrorKind, words: &str) -> Outcome {
        let lengths = View::from_slice(lengths, shape)?;
        assert_refused(lengths_range(lengths.clone()), kind, &[words]);
        refused(Fill::lengths_range(lengths), &[2], DType::I32, kind, words)
    }
    check(&[3, -1], &[2], Argument, "length 1 is negative")?;
    check(&[1 << 30, 1 << 30], &[2], Argument, "overflows i32")?;
    check(&[u64::MAX, 3], &[2], Argument, "overflows u64")?;
    check(&[i64::MAX], &[1], Limit, "too large")?;
    check(&[1, 1], &[1, 2], Shape, "1-D")?;
    check(&[2.0], &[1], ErrorKind::DType, "integers")?;

    let fill = Fill::lengths_range(View::from_slice(&[200], [1])?);
    refused(fill.clone(), &[199], DType::I32, Shape, "add up to 200")?;
    refused(fill.clone(), &[200], DType::I8, Argument, "0 to 199")?;
    let elsewhere = Tensor::from_fill(fill, [200], DType::I32, &Device::simulator());
    assert_refused(elsewhere, ErrorKind::Device, &["cpu"]);
    Ok(())
}
