//! Arithmetic, order and classification of floats.
//!
//! The sign of a new NaN differs between devices, so every NaN counts as positive.

use num_traits::float::FloatCore;

use crate::cast::{Cast, odd_from_f64};
use crate::primitives::{self, Float, abs, fma, fma_to_odd};
use crate::word::Word;

#[inline(always)]
pub fn add<F: Float>(x: F, y: F) -> F {
    x + y
}

#[inline(always)]
pub fn subtract<F: Float>(x: F, y: F) -> F {
    x - y
}

#[inline(always)]
pub fn multiply<F: Float>(x: F, y: F) -> F {
    x * y
}

#[inline(always)]
pub fn divide<F: Float>(x: F, y: F) -> F {
    x / y
}

#[inline(always)]
pub fn negative<F: Float>(x: F) -> F {
    -x
}

#[inline(always)]
pub fn square<F: Float>(x: F) -> F {
    x * x
}

#[inline(always)]
pub fn reciprocal<F: Float>(x: F) -> F {
    F::from(1.0) / x
}

/// `x * y + z` for the half types. The caller's second rounding can only go wrong where the first
/// one landed on a tie, and a tie of either type ends in twelve zero bits.
#[inline(always)]
pub fn fma_half(x: f32, y: f32, z: f32) -> (f32, bool) {
    let sum = fma(x, y, z);
    // Taking the larger term away again is exact, so one of the two tests sees any loss.
    let is_exact = (fma(-x, y, sum) == z) & (fma(x, y, z - sum) == 0.0);
    (sum, (sum.to_bits() & 0xfff == 0) & !is_exact)
}

/// `x * y + z` rounded to odd, which a second rounding cannot spoil.
#[inline(never)]
pub fn fma_half_rare(x: f32, y: f32, z: f32) -> f32 {
    odd_from_f64(fma_to_odd(x, y, z))
}

/// IEEE 754's `maximum`. Rust's `max` drops NaN, and its zero depends on the device.
#[inline(always)]
pub fn maximum<F: FloatCore>(x: F, y: F) -> F {
    if (x > y) | x.is_nan() | ((x == y) & y.is_sign_negative()) { x } else { y }
}

#[inline(always)]
pub fn minimum<F: FloatCore>(x: F, y: F) -> F {
    if (x < y) | x.is_nan() | ((x == y) & x.is_sign_negative()) { x } else { y }
}

#[inline(always)]
pub fn clip<F: FloatCore>(x: F, min: F, max: F) -> F {
    minimum(maximum(x, min), max)
}

#[inline(always)]
pub fn sign<F: Float>(x: F) -> F {
    if abs(x) > F::from(0.0) { primitives::copysign(F::from(1.0), x) } else { abs(x) }
}

#[inline(always)]
pub fn signbit<F: FloatCore>(x: F) -> bool {
    x.is_sign_negative() & !x.is_nan()
}

#[inline(always)]
pub fn copysign<F: Float + FloatCore>(x: F, y: F) -> F {
    if signbit(y) { -abs(x) } else { abs(x) }
}

#[inline(always)]
pub fn isclose<F: Float + FloatCore + Cast>(x: F, y: F, rtol: f64, atol: f64) -> bool {
    let allowed = F::from_f64(atol) + F::from_f64(rtol) * abs(y);
    (x == y) | (x.is_finite() & y.is_finite() & (abs(x - y) <= allowed))
}

/// Steps in the type `W`, and compares in `F`, which must hold it exactly.
#[inline(always)]
pub fn nextafter<W: Word + Cast, F: FloatCore + Cast>(x: W, y: W) -> W {
    let (from, to): (F, F) = (x.cast(), y.cast());
    let sign_bit = 1 << (8 * size_of::<W>() - 1);
    let next = if from == F::zero() {
        y.to_word() & sign_bit | 1
    } else if (from < to) == (from > F::zero()) {
        x.to_word().wrapping_add(1)
    } else {
        x.to_word().wrapping_sub(1)
    };
    let settled = if from.is_nan() { x } else { y };
    if (from < to) | (from > to) { W::from_word(next) } else { settled }
}
