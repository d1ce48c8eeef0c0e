//! Elements as raw bits, the form in which they pass between snippets.

use crate::dtype::DType;
use crate::fp8::{E4m3, E5m2, Fp8};
use crate::half::{Bf16, F16};

/// An element type. Its bits fill the low end of a `u64`; the bits above them mean nothing.
pub trait Word: Copy {
    const DTYPE: DType;
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
}

macro_rules! impl_word {
    ($($type:ty, $dtype:ident: $from:expr, $to:expr;)*) => {$(
        #[allow(clippy::redundant_closure_call)]
        impl Word for $type {
            const DTYPE: DType = DType::$dtype;

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                $from(word as _)
            }

            #[inline(always)]
            fn to_word(self) -> u64 {
                $to(self) as _
            }
        }
    )*};
}

impl_word! {
    bool, Bool: |byte: u8| byte != 0, u8::from;
    i8, I8: u8::cast_signed, i8::cast_unsigned;
    i16, I16: u16::cast_signed, i16::cast_unsigned;
    i32, I32: u32::cast_signed, i32::cast_unsigned;
    i64, I64: u64::cast_signed, i64::cast_unsigned;
    u8, U8: |bits| bits, |bits| bits;
    u16, U16: |bits| bits, |bits| bits;
    u32, U32: |bits| bits, |bits| bits;
    u64, U64: |bits| bits, |bits| bits;
    F16, F16: F16, |half: F16| half.0;
    Bf16, BF16: Bf16, |half: Bf16| half.0;
    f32, F32: f32::from_bits, f32::to_bits;
    f64, F64: f64::from_bits, f64::to_bits;
    E4m3, F8E4M3: Fp8, |float: E4m3| float.0;
    E5m2, F8E5M2: Fp8, |float: E5m2| float.0;
}

/// The low and the high half of a 64-bit word.
#[inline(always)]
pub fn split_double(double: u64) -> [u32; 2] {
    [double as u32, (double >> 32) as u32]
}

#[inline(always)]
pub fn join_double(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
