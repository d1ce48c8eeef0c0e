//! The functions that folds need beyond the table of operations.

use crate::function::{ForFloats, function};
use crate::math::exp::{decay, saturation};
use crate::math::real::{Real, lit};
use crate::primitives::{abs, capped, fma};

pub static IS_BEATEN: ForFloats = ForFloats::new([
    function!("fold_is_beaten_f32", (left: f32, right: f32) -> bool, is_beaten),
    function!("fold_is_beaten_f64", (left: f64, right: f64) -> bool, is_beaten),
]);

pub static SHARE: ForFloats = ForFloats::new([
    function!("fold_share_f32", (part: f32, whole: f32) -> f32, share),
    function!("fold_share_f64", (part: f64, whole: f64) -> f64, share),
]);

pub static MERGE_EXCESS: ForFloats = ForFloats::new([
    function!("fold_excess_f32", (a: f32, b: f32, of_a: f32, of_b: f32) -> f32, merge_excess),
    function!("fold_excess_f64", (a: f64, b: f64, of_a: f64, of_b: f64) -> f64, merge_excess),
]);

pub static EXCESS_OF_PAIR: ForFloats = ForFloats::new([
    function!("fold_excess_of_pair_f32", (a: f32, b: f32) -> f32, excess_of_pair),
    function!("fold_excess_of_pair_f64", (a: f64, b: f64) -> f64, excess_of_pair),
]);

/// Whether `right` is the greater, where NaN is greatest.
#[inline(always)]
#[allow(clippy::neg_cmp_op_on_partial_ord, clippy::eq_op)]
fn is_beaten<F: Real>(left: F, right: F) -> bool {
    !(right <= left) & (left == left)
}

/// `part / whole` for counts, and finite even where both are 0.
#[inline(always)]
fn share<F: Real>(part: F, whole: F) -> F {
    // Only the tree's right edge has unequal halves.
    if part + part == whole { lit(0.5) } else { part / whole }
}

/// A sum of exponentials is held as its greatest exponent and an excess: `e^a (1 + of_a)`. This is
/// the excess of two such sums together. Leaving out the 1 keeps terms that it would absorb.
#[inline(always)]
fn merge_excess<F: Real>(a: F, b: F, of_a: F, of_b: F) -> F {
    let ratio = excess_of_pair(a, b);
    (if a < b { fma(of_a, ratio, of_b) } else { fma(of_b, ratio, of_a) }) + ratio
}

/// The excess of `e^a + e^b`.
#[inline(always)]
fn excess_of_pair<F: Real>(a: F, b: F) -> F {
    // Equal infinities differ by NaN, and must add nothing.
    decay(capped(abs(a - b), saturation()))
}

/// sm_80 has IEEE's `maximum` and `minimum` in hardware.
#[cfg(target_arch = "nvptx64")]
const _: [crate::function::Function; 2] = [
    function!("maximum_f32_sm80", (x: f32, y: f32) -> f32, crate::gpu::maximum_sm80),
    function!("minimum_f32_sm80", (x: f32, y: f32) -> f32, crate::gpu::minimum_sm80),
];
