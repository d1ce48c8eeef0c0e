//! The 8-bit floats.

use stridewise::DType::{F8E4M3, F8E5M2, U8};
use stridewise::{DType, Element, ErrorKind, Result, f8e4m3, f8e5m2};

use crate::{ones, refusal, tensor, values};

#[test]
fn the_rust_types() -> Result<()> {
    const ONE: (f8e4m3, f8e5m2) = (f8e4m3::from_bits(0x38), f8e5m2::from_bits(0x3c));
    assert_eq!((f8e4m3::DTYPE, f8e5m2::DTYPE), (F8E4M3, F8E5M2));
    assert_eq!((ONE.0.to_f32(), ONE.1.to_f32()), (1.0, 1.0));
    assert_eq!((f8e4m3::from_f32(1e9).to_bits(), f8e5m2::from_f32(1e9).to_bits()), (0x7e, 0x7b));
    assert_eq!((ones(F8E4M3).to_vec()?, ones(F8E5M2).to_vec()?), (vec![ONE.0; 2], vec![ONE.1; 2]));
    for (dtype, name) in [(F8E4M3, "f8e4m3"), (F8E5M2, "f8e5m2")] {
        assert_eq!((dtype.name(), DType::from_name(name)), (name, Some(dtype)));
        assert_eq!((dtype.size(), dtype.is_float(), dtype.is_signed()), (1, true, true));
    }
    Ok(())
}

#[test]
fn casts_round_to_even_and_saturate() -> Result<()> {
    let x = tensor(&[17f32, 19.0, -1e9, f32::INFINITY], [4]);
    assert_eq!(values(x.cast(F8E4M3)), [16.0, 20.0, -448.0, 448.0]);
    assert_eq!(values(x.cast(F8E5M2)), [16.0, 20.0, -57_344.0, f64::INFINITY]);
    assert_eq!(values(tensor(&[-f32::NAN], []).cast(F8E5M2).bitcast(U8)), [127.0]);
    Ok(())
}

#[test]
fn they_are_only_for_storage() -> Result<()> {
    let x = ones(F8E4M3);
    assert_eq!(ones(DType::Bool).select(&x, &x).eval()?.dtype(), F8E4M3);
    assert_eq!(refusal((&x + &x).eval()), Some(ErrorKind::DType));
    assert_eq!(refusal(x.sum(..).eval()), Some(ErrorKind::DType));
    Ok(())
}

#[test]
fn the_list_of_all_dtypes() {
    assert!(!DType::ARITHMETIC.contains(&F8E4M3) && !DType::ARITHMETIC.contains(&F8E5M2));
}
