//! The 8-bit floats as Rust types.

use std::cmp::Ordering;
use std::fmt;

use stridewise_kernels::dtype::{DType, is_storage_only};
use stridewise_kernels::fp8::{E4m3, E5m2, Fp8};

use super::error::{Result, ensure};

/// Refuses an 8-bit float on behalf of the call `name`, which would compute in it.
pub(crate) fn ensure_computable(name: &str, dtype: DType) -> Result<()> {
    ensure!(
        !is_storage_only(dtype),
        DType,
        "{name}: {dtype} is only for storage; compute in a dtype such as f32, and cast"
    );
    Ok(())
}

macro_rules! declare {
    ($($(#[$doc:meta])* $name:ident = $format:ident;)*) => {$(
        $(#[$doc])*
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            /// The value that has these bits.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// The value's bits.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds as [`Expr::cast`](crate::Expr::cast) does.
            pub fn from_f32(value: f32) -> Self {
                Self($format::nearest(value).0)
            }

            /// Widens to f32, which is exact.
            pub fn to_f32(self) -> f32 {
                $format::widen(Fp8(self.0))
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), formatter)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), formatter)
            }
        }
    )*};
}

declare! {
    /// An element of [`DType::F8E4M3`]. The greatest is 448, and there is no infinity.
    #[doc(alias = "float8_e4m3fn", alias = "fp8")]
    f8e4m3 = E4m3;
    /// An element of [`DType::F8E5M2`]. The greatest finite one is 57,344.
    #[doc(alias = "float8_e5m2", alias = "fp8")]
    f8e5m2 = E5m2;
}
