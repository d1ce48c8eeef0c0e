//! Standard normal values, two from each two words, by the Box-Muller transform.
//!
//! The angle covers half a turn and the radius has a random sign, so no quadrants are swapped.

use super::coefficients::{COS_F32, COS_F64, LOG_F32, LOG_F64, SIN_F32, SIN_F64};
use super::philox::{from_doubles, to_doubles};
use super::random::random_source;
use crate::function::{Function, function};
use crate::primitives::{Float, fma, sqrt};
use crate::source::Source;

pub static NORMAL_F32: Source = random_source!("random_normal_f32", F32, |[a, b, c, d], _, _| {
    let ([a, b], [c, d]) = (pair_f32([a, b]), pair_f32([c, d]));
    [a, b, c, d]
});
pub static NORMAL_F64: Source =
    random_source!("random_normal_f64", F64, |bits, _, _| from_doubles(pair_f64(to_doubles(bits))));

pub static SCALE_F32: Function =
    function!("fill_scale_f32", (z: f32, std: f32, mean: f32) -> f32, fma);
pub static SCALE_F64: Function =
    function!("fill_scale_f64", (z: f64, std: f64, mean: f64) -> f64, fma);

#[inline(always)]
fn horner<F: Float>(coefficients: &[F], x: F) -> F {
    let [lower @ .., highest] = coefficients else { return F::from(0.0) };
    let mut sum = *highest;
    for &coefficient in lower.iter().rev() {
        sum = fma(sum, x, coefficient);
    }
    sum
}

macro_rules! logarithm {
    ($split:ident, $log:ident, $float:ident, $coefficients:ident) => {
        /// The `e` and `f` of a positive `(1 + f) 2^e`, where `1 + f` is in [sqrt(1/2), sqrt(2)).
        #[inline(always)]
        pub(super) fn $split(x: $float) -> (i32, $float) {
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            let (x, least) = (x.to_bits(), core::$float::consts::FRAC_1_SQRT_2.to_bits());
            let e = x.wrapping_sub(least).cast_signed() >> FRACTION_BITS;
            let f = $float::from_bits(x.wrapping_sub((e << FRACTION_BITS).cast_unsigned())) - 1.0;
            (e as i32, f)
        }

        /// `-2 ln((1 + f) 2^e)`.
        #[inline(always)]
        pub(super) fn $log(e: i32, f: $float) -> $float {
            fma(e as $float, -2.0 * core::$float::consts::LN_2, f * horner($coefficients, f))
        }
    };
}

logarithm!(split_f32, log_f32, f32, LOG_F32);
logarithm!(split_f64, log_f64, f64, LOG_F64);

macro_rules! pair {
    ($name:ident, $float:ident, $word:ty, $signed:ty, $split:ident, $log:ident, $sin:ident, $cos:ident) => {
        /// The bits of two normal values, from a word for the radius and one for the angle.
        #[inline(always)]
        fn $name([radial, angular]: [$word; 2]) -> [$word; 2] {
            const SIGN: u32 = <$word>::BITS - 1;
            /// 2^-31 or 2^-63.
            const UNIT: $float = 1.0 / ((1 as $word) << SIGN) as $float;
            /// The highest bit of a word that a float's precision leaves out.
            const HALF_STEP: $word = 1 << (SIGN - $float::MANTISSA_DIGITS);

            // This lies in (0, 1].
            let (e, f) = $split(fma(radial as $float, UNIT / 2.0, UNIT / 4.0));
            let radius = sqrt($log(e, f));
            let radius = $float::from_bits(radius.to_bits() ^ angular << SIGN);

            // The angle is t pi/2. Centring t in its step keeps it from -1, 0 and 1.
            let t = (angular & !(HALF_STEP - 1) | HALF_STEP) as $signed as $float * UNIT;
            let cos = fma(-t, t, 1.0) * horner($cos, t * t);
            let sin = t * horner($sin, t * t);
            [(radius * cos).to_bits(), (radius * sin).to_bits()]
        }
    };
}

pair!(pair_f32, f32, u32, i32, split_f32, log_f32, SIN_F32, COS_F32);
pair!(pair_f64, f64, u64, i64, split_f64, log_f64, SIN_F64, COS_F64);

#[cfg(test)]
mod tests {
    use super::{pair_f32, pair_f64};

    #[test]
    fn the_extreme_words_give_the_longest_and_shortest_radius() {
        let single = |radial| f32::from_bits(pair_f32([radial, 0])[0]);
        let double = |radial| f64::from_bits(pair_f64([radial, 0])[0]);
        assert!((single(0) - 6.763_706).abs() < 2e-6, "{}", single(0));
        assert!((double(0) - 9.492_583_08).abs() < 1e-8, "{}", double(0));
        assert_eq!((single(u32::MAX), double(u64::MAX)), (0.0, 0.0));
    }
}
