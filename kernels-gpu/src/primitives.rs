//! The IEEE 754 operations that `core` lacks. Each is exact or correctly rounded, so both devices
//! agree. The host takes them from `std` and the GPU from intrinsics, because `libm`'s are slow.

use core::ops::{Add, Div, Mul, Neg, Sub};

#[cfg(not(target_arch = "nvptx64"))]
use crate::host;

/// `f32` or `f64`. Call the free functions of this module, which no inherent method can shadow.
pub trait Float:
    Copy
    + PartialOrd
    + From<f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    fn ieee_fma(self, factor: Self, addend: Self) -> Self;
    fn ieee_sqrt(self) -> Self;
    fn ieee_trunc(self) -> Self;
    fn ieee_floor(self) -> Self;
    fn ieee_ceil(self) -> Self;
    fn ieee_round(self) -> Self;
    fn ieee_abs(self) -> Self;
    fn ieee_copysign(self, sign: Self) -> Self;
    fn ieee_min_number(self, other: Self) -> Self;
}

macro_rules! impl_float {
    ($float:ident: $($method:ident($($arg:ident),*) = $host:path | $gpu:ident;)*) => {
        impl Float for $float {
            $(
                #[inline(always)]
                fn $method(self $(, $arg: Self)*) -> Self {
                    #[cfg(target_arch = "nvptx64")]
                    return core::intrinsics::$gpu(self $(, $arg)*);
                    #[cfg(not(target_arch = "nvptx64"))]
                    return $host(self $(, $arg)*);
                }
            )*

            #[inline(always)]
            fn ieee_abs(self) -> Self {
                self.abs()
            }

            #[inline(always)]
            fn ieee_copysign(self, sign: Self) -> Self {
                self.copysign(sign)
            }

            #[inline(always)]
            fn ieee_min_number(self, other: Self) -> Self {
                self.min(other)
            }
        }
    };
}

impl_float! { f32:
    ieee_fma(factor, addend) = host::fma | fmaf32;
    ieee_sqrt() = Self::sqrt | sqrtf32;
    ieee_trunc() = Self::trunc | truncf32;
    ieee_floor() = Self::floor | floorf32;
    ieee_ceil() = Self::ceil | ceilf32;
    ieee_round() = Self::round_ties_even | round_ties_even_f32;
}

impl_float! { f64:
    ieee_fma(factor, addend) = Self::mul_add | fmaf64;
    ieee_sqrt() = Self::sqrt | sqrtf64;
    ieee_trunc() = Self::trunc | truncf64;
    ieee_floor() = Self::floor | floorf64;
    ieee_ceil() = Self::ceil | ceilf64;
    ieee_round() = Self::round_ties_even | round_ties_even_f64;
}

/// `x * y + z`, rounded once.
#[inline(always)]
pub fn fma<F: Float>(x: F, y: F, z: F) -> F {
    x.ieee_fma(y, z)
}

/// `x * y + z` in f64, rounded to odd, which rounding to any narrower type cannot spoil.
#[inline(always)]
pub fn fma_to_odd(x: f32, y: f32, z: f32) -> f64 {
    let (product, z) = (f64::from(x) * f64::from(y), f64::from(z));
    let sum = product + z;
    let share = sum - product;
    let lost = (product - (sum - share)) + (z - share);
    let is_inexact = lost.abs() > 0.0;
    let toward_zero = sum.to_bits() - u64::from(is_inexact & ((lost < 0.0) != (sum < 0.0)));
    f64::from_bits(toward_zero | u64::from(is_inexact))
}

#[inline(always)]
pub fn sqrt<F: Float>(x: F) -> F {
    x.ieee_sqrt()
}

#[inline(always)]
pub fn trunc<F: Float>(x: F) -> F {
    x.ieee_trunc()
}

#[inline(always)]
pub fn floor<F: Float>(x: F) -> F {
    x.ieee_floor()
}

#[inline(always)]
pub fn ceil<F: Float>(x: F) -> F {
    x.ieee_ceil()
}

/// The nearest integer, ties to even.
#[inline(always)]
pub fn round<F: Float>(x: F) -> F {
    x.ieee_round()
}

#[inline(always)]
pub fn abs<F: Float>(x: F) -> F {
    x.ieee_abs()
}

/// The sign of a new NaN differs between devices, so a result must not depend on a NaN `sign`.
#[inline(always)]
pub fn copysign<F: Float>(magnitude: F, sign: F) -> F {
    magnitude.ieee_copysign(sign)
}

/// The lesser of the two, and `limit` for a NaN. The devices would differ on a `limit` of zero.
#[inline(always)]
pub fn capped<F: Float>(x: F, limit: F) -> F {
    x.ieee_min_number(limit)
}
