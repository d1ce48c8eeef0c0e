//! The derivatives of `pow`, which have formulas of their own.

use fastrand::Rng;
use libm::scalbn;
use stridewise::DType::{BF16, F16, F32};
use stridewise::{DType, Device, eval_all};

use super::{FLOATS, gradient, numbers, read, shaped};
use crate::operations::value::format;
use crate::support::Outcome;

on_every_device!(slopes_are_right_over_the_whole_range, the_mixed_derivative_has_its_limits);

/// A base of any size or near 1, and an exponent that takes the power anywhere up to past the range.
fn operands(dtype: DType, rng: &mut Rng) -> (f64, f64) {
    let own = format(dtype);
    let least = f64::from(own.min_exponent());
    let (size, sign) = ((rng.f64() * 2.0 - 1.0) * least, if rng.bool() { 1.0 } else { -1.0 });
    let near_one = 1.0 + sign * (-rng.f64() * f64::from(own.precision)).exp2() / 2.0;
    let x = own.round(if rng.bool() { size.exp2() } else { near_one });
    let y = (rng.f64() * 2.4 - 1.2) * least / x.log2();
    match rng.u8(..4) {
        0 => (-x, own.round(y.round())),
        1 => (x, own.round(scalbn(y, -rng.i32(0..40)))),
        _ => (x, own.round(y)),
    }
}

/// The value is taken too, since a kernel then shares steps among the three.
fn slopes_are_right_over_the_whole_range(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(24);
    for (dtype, ulps) in [(F16, 1.0), (BF16, 1.0), (F32, 4.0)] {
        let pairs = (0..20_000).map(|_| operands(dtype, &mut rng));
        let (bases, exponents): (Vec<_>, Vec<_>) =
            pairs.filter(|(x, y)| x.is_finite() && y.is_finite() && *x != 0.0).unzip();
        let [x, y] = [&bases, &exponents].map(|x| shaped(x, &[x.len()], dtype, device));
        let (x, y, own) = (x?, y?, format(dtype));
        let [by_base, by_exponent] = x.pow(&y).gradients_from(1, [&x, &y]);
        let [_, by_base, by_exponent] = eval_all([x.pow(&y), by_base, by_exponent])?;
        let found = read(&by_base)?.into_iter().zip(read(&by_exponent)?);
        for ((x, y), found) in bases.into_iter().zip(exponents).zip(found) {
            let slopes = [(found.0, y * x.powf(y) / x), (found.1, x.powf(y) * x.ln())];
            for (place, (found, expected)) in slopes.into_iter().enumerate() {
                let ulp =
                    scalbn(expected.abs(), 1 - own.precision).max(scalbn(1.0, own.min_exponent()));
                let is_right = (found - expected).abs() <= ulps * ulp && expected.is_finite()
                    || found == own.round(expected)
                    || found.is_nan() && expected.is_nan();
                assert!(
                    is_right,
                    "{dtype} by {place} at {x:e}, {y:e}: {found:e}, not {expected:e}"
                );
            }
        }
    }
    Ok(())
}

fn the_mixed_derivative_has_its_limits(device: &Device) -> Outcome {
    const INF: f64 = f64::INFINITY;
    for dtype in FLOATS {
        // The square of the last base underflows, and the derivative does not.
        let own = format(dtype);
        let tiny = scalbn(1.0, own.min_exponent() / 2 - 1);
        let x = shaped(&[0.0, 0.0, 0.0, 0.0, 1.0, tiny], &[6], dtype, device)?;
        let y = shaped(&[0.0, 0.5, 1.0, 2.0, 5.0, 2.0], &[6], dtype, device)?;
        for (first, second) in [(&x, &y), (&y, &x)] {
            let found = numbers(gradient(gradient(x.pow(&y), first), second))?;
            assert_eq!(found[..5], [INF, -INF, -INF, 0.0, 1.0], "{dtype}");
            let error = found[5] / (tiny * (2.0 * tiny.ln() + 1.0)) - 1.0;
            assert!(error.abs() <= scalbn(4.0, -own.precision), "{dtype}: off by {error}");
        }
    }
    Ok(())
}
