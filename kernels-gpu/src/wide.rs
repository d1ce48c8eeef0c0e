//! Arithmetic on floats with an i64 exponent beside them, which never leave their range. Unlike in
//! [`exponent`](crate::exponent), the float may also be 0, infinite or NaN.

use core::hint::select_unpredictable as pick;

use crate::exponent::significand;
use crate::function::{ForFloats, function};
use crate::math::real::{Real, lit};

/// The significand of a finite number other than 0. Anything else stays.
pub static NORMALISED: ForFloats = ForFloats::new([
    function!("wide_normalised_f32", (x: f32) -> f32, normalised),
    function!("wide_normalised_f64", (x: f64) -> f64, normalised),
]);

/// `x * y`, but 0 where either is 0.
pub static PRODUCT: ForFloats = ForFloats::new([
    function!("wide_product_f32", (x: f32, y: f32) -> f32, product),
    function!("wide_product_f64", (x: f64, y: f64) -> f64, product),
]);

/// The greater exponent of two terms, where that of a 0 does not count.
pub static COMMON_EXPONENT: ForFloats = ForFloats::new([
    function!("wide_common_exponent_f32", (x: f32, y: f32, of_x: i64, of_y: i64) -> i64, common),
    function!("wide_common_exponent_f64", (x: f64, y: f64, of_x: i64, of_y: i64) -> i64, common),
]);

#[inline(always)]
fn normalised<F: Real>(x: F) -> F {
    // Only 0 and the infinities are their own doubles.
    pick(x + x == x, x, significand(x))
}

#[inline(always)]
fn product<F: Real>(x: F, y: F) -> F {
    pick((x == lit(0.0)) | (y == lit(0.0)), lit(0.0), x * y)
}

#[inline(always)]
fn common<F: Real>(x: F, y: F, of_x: i64, of_y: i64) -> i64 {
    pick((y == lit(0.0)) | (x != lit(0.0)) & (of_x > of_y), of_x, of_y)
}
