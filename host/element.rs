//! The Rust types that tensors hold, and single values of them.

use std::fmt;

use half::{bf16, f16};
use stridewise_kernels::cast::cast;

use crate::DType;

mod sealed {
    pub trait Sealed {
        fn word(self) -> u64;
    }
}

/// A Rust type that is one of the thirteen [`DType`]s.
pub trait Element:
    sealed::Sealed + Copy + Default + PartialOrd + fmt::Debug + fmt::Display + Send + Sync + 'static
{
    /// The dtype of a tensor of this type.
    const DTYPE: DType;
}

macro_rules! impl_element {
    ($($type:ty, $dtype:ident, $bits:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl sealed::Sealed for $type {
            fn word(self) -> u64 {
                u64::from($bits(self))
            }
        }
    )*};
}

impl_element! {
    bool, Bool, u8::from;
    i8, I8, i8::cast_unsigned;
    i16, I16, i16::cast_unsigned;
    i32, I32, i32::cast_unsigned;
    i64, I64, i64::cast_unsigned;
    u8, U8, std::convert::identity;
    u16, U16, std::convert::identity;
    u32, U32, std::convert::identity;
    u64, U64, std::convert::identity;
    f16, F16, f16::to_bits;
    bf16, BF16, bf16::to_bits;
    f32, F32, f32::to_bits;
    f64, F64, f64::to_bits;
}

/// Evaluates `$body` with `$type` naming the Rust type of a run-time dtype.
macro_rules! with_element {
    ($dtype:expr, $type:ident => $body:expr) => {
        $crate::element::with_element!($dtype, $type => $body;
            Bool bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64,
            F16 half::f16, BF16 half::bf16, F32 f32; f64)
    };
    ($dtype:expr, $type:ident => $body:expr; $($variant:ident $rust:ty),*; $last:ty) => {
        match $dtype {
            $($crate::DType::$variant => { type $type = $rust; $body })*
            _ => { type $type = $last; $body }
        }
    };
}

pub(crate) use with_element;

/// One value whose type is known at run time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar {
    pub dtype: DType,
    pub word: u64,
}

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        Self { dtype: T::DTYPE, word: value.word() }
    }

    /// Converts as [`Expr::cast`](crate::Expr::cast) does.
    pub fn cast(self, dtype: DType) -> Self {
        if dtype == self.dtype {
            return self;
        }
        Self { dtype, word: cast(self.dtype, dtype).call(&[self.word]) }
    }

    /// The same value as a bool, i64 or f64, or as a u64 if nothing else holds it.
    pub fn widened(self) -> Self {
        match self.integer() {
            Some(value) if value <= i64::MAX.into() => self.cast(DType::I64),
            None if self.dtype.is_float() => self.cast(DType::F64),
            _ => self,
        }
    }

    /// The value, if the dtype is an integer one.
    pub fn integer(self) -> Option<i128> {
        self.dtype.is_integer().then(|| match self.dtype {
            DType::U64 => self.word.into(),
            _ => self.cast(DType::I64).word.cast_signed().into(),
        })
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.cast(DType::F64).word)
    }

    /// False if this is an integer outside the range of the integer type `dtype`.
    pub fn fits(self, dtype: DType) -> bool {
        !self.dtype.is_integer()
            || !dtype.is_integer()
            || self.cast(dtype).integer() == self.integer()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.integer() {
            Some(value) => value.fmt(formatter),
            None => self.to_f64().fmt(formatter),
        }
    }
}
