//! Division of many numbers by one, with the bits of a true division.
//!
//! Given the correctly rounded reciprocal, a product and one correction by the exact remainder round
//! correctly (Brisebarre, Muller and Raina, 2004), as long as nothing overflows or underflows.

use crate::function::{ForFloats, function};
use crate::math::real::{Real, lit, two_to};
use crate::primitives::{abs, copysign, fma};

/// What [`QUOTIENT`] needs of a divisor.
pub static INVERSE: ForFloats = ForFloats::new([
    function!("inverse_f32", (y: f32) -> f32, inverse),
    function!("inverse_f64", (y: f64) -> f64, inverse),
]);

/// Of a dividend, a divisor and its [`INVERSE`].
pub static QUOTIENT: ForFloats = ForFloats::new([
    function!("quotient_f32", (x: f32, y: f32, inverse: f32) -> f32, quotient | quotient_rare),
    function!("quotient_f64", (x: f64, y: f64, inverse: f64) -> f64, quotient | quotient_rare),
]);

/// `1 / |y|`, but NaN for an extreme divisor, which makes every quotient rare.
#[inline(always)]
fn inverse<F: Real>(y: F) -> F {
    let is_moderate = (abs(y) > two_to(-F::BIAS / 3)) & (abs(y) < two_to(F::BIAS / 3));
    lit::<F>(1.0) / if is_moderate { abs(y) } else { lit(f32::NAN) }
}

#[inline(always)]
fn quotient<F: Real>(x: F, y: F, inverse: F) -> (F, bool) {
    // With these signs a zero keeps its own.
    let rough = x * inverse;
    let mended = fma(-fma(rough, abs(y), -x), inverse, rough);
    // NaN unless the quotient is finite. A product costs half of a comparison.
    let magnitude = fma(mended, lit(0.0), abs(x));
    let is_common = (magnitude >= two_to(-F::BIAS / 2)) | (magnitude == lit(0.0));
    (mended * copysign(lit(1.0), y), !is_common)
}

#[inline(never)]
fn quotient_rare<F: Real>(x: F, y: F, _inverse: F) -> F {
    x / y
}
