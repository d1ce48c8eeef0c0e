//! The functions that reductions need beyond the table of operations.

use crate::function::{ForFloats, function};
use crate::math::exp::{decay, saturation};
use crate::math::real::{Real, lit, two_to};
use crate::primitives::{abs, capped, fma};

pub static IS_BEATEN: ForFloats = ForFloats::new([
    function!("reduce_is_beaten_f32", (left: f32, right: f32) -> bool, is_beaten),
    function!("reduce_is_beaten_f64", (left: f64, right: f64) -> bool, is_beaten),
]);

pub static SHARE: ForFloats = ForFloats::new([
    function!("reduce_share_f32", (part: f32, whole: f32) -> f32, share),
    function!("reduce_share_f64", (part: f64, whole: f64) -> f64, share),
]);

/// The difference of two means, each given with the part that its rounding left out.
pub static GAP: ForFloats = ForFloats::new([
    function!("reduce_gap_f32", (a: f32, b: f32, of_a: f32, of_b: f32) -> f32, gap),
    function!("reduce_gap_f64", (a: f64, b: f64, of_a: f64, of_b: f64) -> f64, gap),
]);

/// What `fma(gap, share, mean)` leaves out, added to what `mean` did.
pub static LEFT_OUT: ForFloats = ForFloats::new([
    function!("reduce_left_out_f32", (gap: f32, share: f32, mean: f32, low: f32) -> f32, left_out),
    function!("reduce_left_out_f64", (gap: f64, share: f64, mean: f64, low: f64) -> f64, left_out),
]);

/// The exponents of the scales at which huge and tiny numbers have normal squares, in f32 and f64.
pub const HUGE_SCALE: [i32; 2] = [-96, -768];
pub const TINY_SCALE: [i32; 2] = [106, 768];
/// The exponent of the factor in [`ADD_RAISED_SQUARE`]. It is above that of any count.
pub const RAISE: i32 = 64;

macro_rules! add_square {
    ($name:literal, $weight:expr, $gap:expr) => {
        ForFloats::new([
            function!(concat!($name, "_f32"), (gap: f32, weight: f32, a: f32, b: f32) -> f32,
                add_square::<f32, { $weight }, { $gap[0] }>),
            function!(concat!($name, "_f64"), (gap: f64, weight: f64, a: f64, b: f64) -> f64,
                add_square::<f64, { $weight }, { $gap[1] }>),
        ])
    };
}

/// `weight * gap^2 + a + b`. The others scale the weight or the gap first.
pub static ADD_SQUARE: ForFloats = add_square!("reduce_square", 0, [0; 2]);
pub static ADD_RAISED_SQUARE: ForFloats = add_square!("reduce_raised_square", RAISE, [0; 2]);
pub static ADD_HUGE_SQUARE: ForFloats = add_square!("reduce_huge_square", 0, HUGE_SCALE);
pub static ADD_TINY_SQUARE: ForFloats = add_square!("reduce_tiny_square", 0, TINY_SCALE);

pub static MERGE_EXCESS: ForFloats = ForFloats::new([
    function!("reduce_excess_f32", (a: f32, b: f32, of_a: f32, of_b: f32) -> f32, merge_excess),
    function!("reduce_excess_f64", (a: f64, b: f64, of_a: f64, of_b: f64) -> f64, merge_excess),
]);

pub static EXCESS_OF_PAIR: ForFloats = ForFloats::new([
    function!("reduce_excess_of_pair_f32", (a: f32, b: f32) -> f32, excess_of_pair),
    function!("reduce_excess_of_pair_f64", (a: f64, b: f64) -> f64, excess_of_pair),
]);

pub static MERGE_WEIGHTS: ForFloats = ForFloats::new([
    function!("reduce_weights_f32", (a: f32, b: f32, of_a: f32, of_b: f32) -> f32, merge_weights),
    function!("reduce_weights_f64", (a: f64, b: f64, of_a: f64, of_b: f64) -> f64, merge_weights),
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

#[inline(always)]
fn gap<F: Real>(a: F, b: F, of_a: F, of_b: F) -> F {
    (b - a) + (of_b - of_a)
}

/// Exact where it matters, which is where the gap is small beside the mean.
#[inline(always)]
fn left_out<F: Real>(gap: F, share: F, mean: F, low: F) -> F {
    fma(gap, share, (mean - fma(gap, share, mean)) + low)
}

#[inline(always)]
fn add_square<F: Real, const WEIGHT: i32, const GAP: i32>(gap: F, weight: F, a: F, b: F) -> F {
    // The tree's padding has no weight, but its gap could overflow when scaled up.
    let gap = if GAP > 0 && weight == lit(0.0) { weight } else { gap * two_to(GAP) };
    fma(gap * (weight * two_to(WEIGHT)), gap, a + b)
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

/// `of_a e^a + of_b e^b`, over the greater of the two powers. Equal infinities are equal powers.
#[inline(always)]
fn merge_weights<F: Real>(a: F, b: F, of_a: F, of_b: F) -> F {
    let ratio = if a == b { lit(1.0) } else { excess_of_pair(a, b) };
    if a < b { fma(of_a, ratio, of_b) } else { fma(of_b, ratio, of_a) }
}

/// sm_80 has IEEE's `maximum` and `minimum` in hardware.
#[cfg(target_arch = "nvptx64")]
const _: [crate::function::Function; 2] = [
    function!("maximum_f32_sm80", (x: f32, y: f32) -> f32, crate::gpu::maximum_sm80),
    function!("minimum_f32_sm80", (x: f32, y: f32) -> f32, crate::gpu::minimum_sm80),
];
