//! From random bits to uniform floats and to coin flips.
//!
//! A float is `low + fraction * half_width` for a fraction in [0, 2), because the whole width of
//! the widest bounds would overflow.

use crate::function::{Function, function};
use crate::primitives::fma;

pub static SPREAD_HALF: Function =
    function!("fill_spread_half", (bits: u16, half_width: f32, low: f32) -> f32, spread_half);
pub static SPREAD_F32: Function =
    function!("fill_spread_f32", (bits: u32, half_width: f32, low: f32) -> f32, spread_f32);
pub static SPREAD_F64: Function =
    function!("fill_spread_f64", (bits: u64, half_width: f64, low: f64) -> f64, spread_f64);

pub static CONFINE_F32: Function =
    function!("fill_confine_f32", (x: f32, least: f32, greatest: f32) -> f32, confine_f32);
pub static CONFINE_F64: Function =
    function!("fill_confine_f64", (x: f64, least: f64, greatest: f64) -> f64, confine_f64);

pub static FLIP: Function = function!("fill_flip", (bits: u32, threshold: u64) -> bool, flip);

#[inline(always)]
fn spread_half(bits: u16, half_width: f32, low: f32) -> f32 {
    // The last place of 256 weighs 2^-15. This spares the GPU's slow 16-bit conversion.
    let fraction = f32::from_bits(256f32.to_bits() | u32::from(bits)) - 256.0;
    fma(fraction, half_width, low)
}

#[inline(always)]
fn spread_f32(bits: u32, half_width: f32, low: f32) -> f32 {
    fma((bits >> 8) as f32 * f32::EPSILON, half_width, low)
}

#[inline(always)]
fn spread_f64(bits: u64, half_width: f64, low: f64) -> f64 {
    fma((bits >> 11) as f64 * f64::EPSILON, half_width, low)
}

// The devices' `min` and `max` differ on zeros of opposite sign. Adding 0 makes any zero positive.
#[inline(always)]
fn confine_f32(x: f32, least: f32, greatest: f32) -> f32 {
    x.max(least).min(greatest) + 0.0
}

#[inline(always)]
fn confine_f64(x: f64, least: f64, greatest: f64) -> f64 {
    x.max(least).min(greatest) + 0.0
}

#[inline(always)]
fn flip(bits: u32, threshold: u64) -> bool {
    u64::from(bits) < threshold
}
