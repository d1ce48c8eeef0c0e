//! The functions that come from `libm`. Each stays a real call on the GPU, because a kernel with a
//! copy for each lane would take long to compile.
//!
//! None of them reaches `libm`'s software fma, which misrounds subnormal results.

macro_rules! from_libm {
    ($($name:ident($($arg:ident),*): $type:ty = $function:ident;)*) => {$(
        #[inline(never)]
        pub fn $name($($arg: $type),*) -> $type {
            libm::$function($($arg),*)
        }
    )*};
}

from_libm! {
    tan_f64(x): f64 = tan;
    asin_f32(x): f32 = asinf;
    asin_f64(x): f64 = asin;
    acos_f32(x): f32 = acosf;
    acos_f64(x): f64 = acos;
    atan_f32(x): f32 = atanf;
    atan_f64(x): f64 = atan;
    atan2_f32(y, x): f32 = atan2f;
    atan2_f64(y, x): f64 = atan2;
    erfc_f64(x): f64 = erfc;
}

/// Through f64, since the roundings of this method add up to over 2 ulp of its own type.
#[inline(always)]
pub fn erfc_f32(x: f32) -> f32 {
    erfc_f64(x.into()) as f32
}
