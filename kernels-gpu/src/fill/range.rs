//! `start + index * step` in floating point, rounded once.

use crate::function::{Function, function};
use crate::primitives::fma;
use crate::special::pair::Pair;

pub static NEAREST: Function =
    function!("fill_range_nearest", (index: f64, step: f64, start: f64) -> f64, fma);

/// For the narrower floats: casting this result gives what rounding the exact value would.
pub static ODD: Function =
    function!("fill_range_odd", (index: f64, step: f64, start: f64) -> f64, odd);

/// `index * step + start` rounded to odd, by Boldo and Muller's exact error of an fma.
#[inline(always)]
fn odd(index: f64, step: f64, start: f64) -> f64 {
    let (nearest, product) = (fma(index, step, start), index * step);
    let Pair { hi: small, lo: smallest } = Pair::sum(start, fma(index, step, -product));
    let Pair { hi: large, lo: rest } = Pair::sum(product, small);
    let error = ((large - nearest) + rest) + smallest;
    // After an overflow the error is NaN, and the result stays as it is.
    let outward = if nearest < 0.0 { -error } else { error };
    let toward_zero = nearest.to_bits().wrapping_sub(u64::from(outward < 0.0));
    f64::from_bits(toward_zero | u64::from(error.abs() > 0.0))
}
