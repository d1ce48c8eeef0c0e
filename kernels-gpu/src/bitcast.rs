//! Functions that change a value's dtype and none of its bits.
//!
//! Each is between a float and the unsigned integer of its size. Casts between integers wrap, and so
//! do the rest.

use crate::dtype::DType;
use crate::fp8::{E4m3, E5m2};
use crate::function::{Function, function};
use crate::half::{Bf16, F16};
use crate::word::Word;

#[inline(always)]
fn same_bits<From: Word, To: Word>(x: From) -> To {
    To::from_word(x.to_word())
}

macro_rules! pairs {
    ($($float:ident $bits:ident),*) => {
        &[$([
            function!(concat!("to_bits_", stringify!($float)), (x: $float) -> $bits, same_bits),
            function!(concat!("from_bits_", stringify!($float)), (x: $bits) -> $float, same_bits),
        ]),*]
    };
}

static PAIRS: &[[Function; 2]] = pairs!(E4m3 u8, E5m2 u8, F16 u16, Bf16 u16, f32 u32, f64 u64);

/// None unless `dtype` is a float.
pub fn to_bits(dtype: DType) -> Option<&'static Function> {
    PAIRS.iter().map(|[to_bits, _]| to_bits).find(|function| function.args == [dtype])
}

/// None unless `dtype` is a float.
pub fn from_bits(dtype: DType) -> Option<&'static Function> {
    PAIRS.iter().map(|[_, from_bits]| from_bits).find(|function| function.result == dtype)
}
