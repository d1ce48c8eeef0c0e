//! Remainders found through an inverse, against the C library's exact `fmod`.

use std::fmt::Debug;

use num_traits::float::FloatCore;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::registry::OpCode;

/// A digit is hardest to find where the quotient is beside a power of two, or a whole or half multiple
/// of one, and a rest is hardest to hold where the operands are beside one.
fn check<F: FloatCore + Debug>(dtype: DType, precision: i32, most: i32, bits: fn(F) -> u64) {
    let rng = &mut fastrand::Rng::with_seed(3);
    let power = |exponent: i32| F::from(2f64.powi(exponent)).unwrap();
    for _ in 0..1_000_000 {
        let [y, quotient] = [most, 2 * precision].map(|most| {
            let fraction = match rng.u8(..3) {
                0 => 0.0,
                1 => f64::from(rng.u8(..)) / 256.0,
                _ => rng.f64(),
            };
            F::from(1.0 + fraction).unwrap() * power(rng.i32(-most..most))
        });
        let mut nudged = |value: F| {
            let sign = if rng.bool() { F::one() } else { -F::one() };
            sign * (value + value * F::from(rng.i32(-4..=4)).unwrap() * power(-precision))
        };
        let (x, y) = (nudged(y * quotient), nudged(y));
        if !x.is_finite() || y.is_zero() {
            continue;
        }
        let truncated = x % y;
        let differs = !truncated.is_zero() && x.is_sign_negative() != y.is_sign_negative();
        let floored = if differs { truncated + y } else { truncated }.abs() * y.signum();
        for (row, expected) in [(OpCode::Fmod, truncated), (OpCode::Remainder, floored)] {
            let found = row.function(dtype).call(&[bits(x), bits(y)]);
            assert_eq!(found, bits(expected), "{row:?} of {x:?} and {y:?}");
        }
    }
}

#[test]
fn remainders_are_exact_for_every_size_of_quotient() {
    check(DType::F32, 24, 127, |x: f32| x.to_bits().into());
    check(DType::F64, 53, 1023, f64::to_bits);
}
