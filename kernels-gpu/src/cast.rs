//! Conversions between every pair of dtypes. Each rounds once; floats saturate into integers, with
//! NaN giving 0; integers wrap; the 8-bit floats saturate.

use crate::dtype::{DTYPE_COUNT, DType, facts};
use crate::fp8::{E4m3, E5m2};
use crate::function::{Function, function};
#[cfg(target_arch = "nvptx64")]
use crate::gpu::i32_to_f32;
use crate::half::{Bf16, F16};

/// Every source type widens exactly into one of five carriers, which the target then takes.
pub trait Cast: Copy {
    fn cast<To: Cast>(self) -> To;
    fn from_i32(x: i32) -> Self;
    fn from_i64(x: i64) -> Self;
    fn from_u64(x: u64) -> Self;
    fn from_f32(x: f32) -> Self;
    fn from_f64(x: f64) -> Self;
}

macro_rules! impl_cast {
    ($type:ty: |$own:ident| $carry:ident($widened:expr), |$x:ident| $any:expr) => {
        impl_cast!($type: |$own| $carry($widened), |$x| $any, $any, $any, $any, $any);
    };
    ($type:ty: |$own:ident| $carry:ident($widened:expr),
     |$x:ident| $i32:expr, $i64:expr, $u64:expr, $f32:expr, $f64:expr) => {
        #[allow(clippy::unnecessary_cast)]
        impl Cast for $type {
            #[inline(always)]
            fn cast<To: Cast>(self) -> To {
                let $own = self;
                To::$carry($widened)
            }
            #[inline(always)]
            fn from_i32($x: i32) -> Self {
                $i32
            }
            #[inline(always)]
            fn from_i64($x: i64) -> Self {
                $i64
            }
            #[inline(always)]
            fn from_u64($x: u64) -> Self {
                $u64
            }
            #[inline(always)]
            fn from_f32($x: f32) -> Self {
                $f32
            }
            #[inline(always)]
            fn from_f64($x: f64) -> Self {
                $f64
            }
        }
    };
}

macro_rules! impl_primitive_casts {
    ($($type:ty: $carry:ident),*) => {$(
        impl_cast!($type: |own| $carry(own as _), |x| x as Self);
    )*};
}

macro_rules! impl_narrow_float_casts {
    ($($type:ty),*) => {$(
        impl_cast!($type: |own| from_f32(own.widen()), |x|
            Self::nearest(odd_from_f64(f64::from(x))),
            Self::nearest(copy_sign(odd_from_u64(x.unsigned_abs()), x < 0)),
            Self::nearest(odd_from_u64(x)),
            Self::nearest(x),
            Self::nearest(odd_from_f64(x))
        );
    )*};
}

impl_primitive_casts! {
    i8: from_i32, i16: from_i32, i32: from_i32, i64: from_i64,
    u8: from_i32, u16: from_i32, u32: from_i64, u64: from_u64,
    f64: from_f64
}
impl_cast!(f32: |own| from_f32(own), |x| i32_to_f32(x), x as f32, x as f32, x, x as f32);
impl_narrow_float_casts!(F16, Bf16, E4m3, E5m2);
impl_cast!(bool: |own| from_u64(u64::from(own)), |x| x != 0, x != 0, x != 0, x != 0.0, x != 0.0);

#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
fn i32_to_f32(x: i32) -> f32 {
    x as f32
}

/// `x` rounded to odd: an inexact result has its last bit set. Rounding that again to a type at
/// least two bits narrower gives what rounding `x` directly would.
#[inline(always)]
pub fn odd_from_f64(x: f64) -> f32 {
    let nearest = x as f32;
    let (back, magnitude) = (f64::from(nearest).abs(), x.abs());
    let toward_zero = nearest.to_bits() - u32::from(back > magnitude);
    f32::from_bits(toward_zero | u32::from((back > magnitude) | (back < magnitude)))
}

#[inline(always)]
fn odd_from_u64(x: u64) -> f32 {
    // An f64 cannot hold the low 11 bits of a large value, so they become one sticky bit.
    let fitted = if x >> 53 == 0 { x } else { (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff };
    odd_from_f64(fitted as f64)
}

#[inline(always)]
fn copy_sign(magnitude: f32, negative: bool) -> f32 {
    if negative { -magnitude } else { magnitude }
}

macro_rules! casts {
    ($all:tt) => {
        casts!(@rows $all $all)
    };
    (@rows [$($from:ident),*] $all:tt) => {
        [$(casts!(@row $from $all)),*]
    };
    (@row $from:ident [$($to:ident),*]) => {
        [$(function!(
            concat!("cast_", stringify!($from), "_", stringify!($to)),
            (x: $from) -> $to,
            Cast::cast::<$to>
        )),*]
    };
}

static CASTS: [[Function; DTYPE_COUNT]; DTYPE_COUNT] =
    casts!([bool, i8, i16, i32, i64, u8, u16, u32, u64, F16, Bf16, f32, f64, E4m3, E5m2]);

/// The conversion from one dtype to another. A chain through an exact wider type may be quicker:
/// see [`shortcut`].
pub fn cast(from: DType, to: DType) -> &'static Function {
    &CASTS[from as usize][to as usize]
}

/// A type that holds `from` exactly and through which the cast to `to` costs less.
pub fn shortcut(from: DType, to: DType) -> Option<DType> {
    let working = facts(to).working;
    (to != working && facts(from).precision <= facts(working).precision && from != working)
        .then_some(working)
}

/// sm_80 rounds to bf16 in hardware. The splicer prefers a snippet whose name ends in `_sm80`.
#[cfg(target_arch = "nvptx64")]
const _: Function = function!("cast_f32_Bf16_sm80", (x: f32) -> u16, crate::gpu::f32_to_bf16_sm80);

/// sm_90 converts the 8-bit floats in hardware. Widening an e5m2 needs only the hardware for f16.
#[cfg(target_arch = "nvptx64")]
const _: [Function; 4] = [
    function!("cast_f32_E4m3_sm90", (x: f32) -> u32, crate::gpu::f32_to_e4m3_sm90),
    function!("cast_f32_E5m2_sm90", (x: f32) -> u32, crate::gpu::f32_to_e5m2_sm90),
    function!("cast_E4m3_f32_sm90", (x: u32) -> f32, crate::gpu::e4m3_to_f32_sm90),
    function!("cast_E5m2_f32_sm80", (x: u32) -> f32, crate::gpu::e5m2_to_f32),
];

/// The byte is put in the fraction of 2^23. That spares the integer pipe, which limits chains on images.
#[cfg(target_arch = "nvptx64")]
const _: Function = function!("cast_u8_f32_sm80", (x: u32) -> f32, crate::gpu::u8_to_f32);

/// LLVM clamps and tests for NaN before converting to a narrow integer, which the hardware does too.
#[cfg(target_arch = "nvptx64")]
const _: [Function; 2] = [
    function!("cast_f32_i8_sm80", (x: f32) -> u32, crate::gpu::f32_to_i8),
    function!("cast_f32_u8_sm80", (x: f32) -> u32, crate::gpu::f32_to_u8),
];
