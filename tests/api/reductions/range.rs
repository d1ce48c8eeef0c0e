//! Statistics and norms whose sums or squares leave the range, or whose rows are nearly constant.

use fastrand::Rng;
use stridewise::DType::{self, BF16, F16, F32, F64, I16};
use stridewise::{Device, Expr, Result, Tensor};

use crate::operations::inputs::random;
use crate::operations::value::{Value, format, tensor, values};
use crate::support::Outcome;

on_every_device!(
    a_constant_row_normalises_to_zero,
    sums_and_squares_may_leave_the_range,
    a_common_offset_costs_no_digit,
    a_half_type_keeps_its_smallest_deviations,
    long_rows_have_the_variance_of_the_cpu,
    a_constant_row_has_the_gradient_that_epsilon_gives_it,
);

fn row(numbers: &[f64], dtype: DType, device: &Device) -> Result<Tensor> {
    tensor(&Vec::from_iter(numbers.iter().map(|&x| Value::Float(x).cast(dtype))), dtype, device)
}

fn numbers(expr: Expr<'_>) -> Result<Vec<f64>> {
    Ok(values(&expr.eval()?)?.into_iter().map(Value::float).collect())
}

/// Each element must be within two ulps of f32.
#[track_caller]
fn assert_close(found: Expr<'_>, expected: &[f64]) -> Result<()> {
    let found = numbers(found)?;
    let is_close = |(a, b): (&f64, &f64)| (a - b).abs() <= 2.4e-7 * b.abs();
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?}");
    Ok(())
}

fn a_constant_row_normalises_to_zero(device: &Device) -> Outcome {
    for (value, len, epsilon) in [(11.1, 768, 1e-12), (7_000_001.0, 3, 1e-5), (1000.1, 768, 1e-5)] {
        let x = row(&vec![value; len], F32, device)?;
        assert_eq!(numbers(x.layer_norm(0, 1, 0, epsilon))?, vec![0.0; len], "{value}");
    }
    let (rng, is_cpu) = (&mut Rng::with_seed(0), *device == Device::cpu());
    let lens: &[usize] = if is_cpu { &[1, 3, 7, 768, 5001, 999_999, 1_234_567] } else { &[777] };
    for (dtype, &len) in
        [F16, BF16, F32, F64].iter().flat_map(|&to| lens.iter().map(move |len| (to, len)))
    {
        let own = format(dtype);
        let ends = [own.largest(), libm::scalbn(3.0, own.min_exponent()), 0.0];
        let drawn = std::iter::repeat_with(|| random(rng, dtype).float()).filter(|x| x.is_finite());
        let count = if is_cpu { (200_000 / len).clamp(4, 300) } else { 8 };
        let column =
            row(&Vec::from_iter(ends.into_iter().chain(drawn).take(count)), dtype, device)?;
        let x = column.reshape([count, 1])?.broadcast_to([count, len])?;
        let norms = [1e-5, 1e-12, 1e-40, 0.0].map(|epsilon| x.layer_norm(1, 1, 0, epsilon));
        for (place, zeros) in norms.into_iter().chain([x.var(1), x.std(1)]).enumerate() {
            assert!(!zeros.any(..).eval()?.item::<bool>()?, "result {place} of {len} {dtype}");
        }
        if dtype.size() == 2 {
            assert_eq!(numbers(x.mean(1))?, numbers((&column).into())?, "{len} {dtype}");
        }
    }
    assert_eq!(numbers(row(&[0.0; 3], F32, device)?.rms_norm(0, 1, 0.0))?, [0.0; 3]);
    Ok(())
}

fn sums_and_squares_may_leave_the_range(device: &Device) -> Outcome {
    let x = row(&[1e20, -1e20, 3e19], F32, device)?;
    assert_close(x.layer_norm(0, 1, 0, 1e-5), &[1.086_099_28, -1.327_454_68, 0.241_355_4])?;
    assert_close(x.rms_norm(0, 1, 1e-5), &[1.198_084_59, -1.198_084_59, 0.359_425_38])?;
    assert_close(x.std(0), &[8.286_535_4e19])?;
    assert_close(row(&[1e-25, -1e-25], F32, device)?.std(0), &[1e-25])?;
    assert_close(row(&[3e38, 3e38], F32, device)?.mean(0), &[3e38])?;
    assert_close(row(&[1.5e19, -1.5e19], F32, device)?.var(0), &[2.25e38])?;
    assert_eq!(numbers(row(&[3e38, -3e38, 3e38], F32, device)?.var(0))?, [f64::INFINITY]);
    for dtype in [F32, BF16] {
        let x = row(&[1.0, 3.0].map(|x| x * 2f64.powi(70)), dtype, device)?;
        assert_eq!(numbers(x.layer_norm(0, 1, 0, 1e-5))?, [-1.0, 1.0], "{dtype}");
    }
    Ok(())
}

fn a_common_offset_costs_no_digit(device: &Device) -> Outcome {
    for (dtype, offset) in [(F32, 1e7), (F64, 8e15), (I16, 32_000.0)] {
        let x = row(&[offset + 1.0, offset + 2.0, offset + 2.0], dtype, device)?;
        assert_close(x.var(0), &[2.0 / 9.0])?;
        for epsilon in [1e-12, 0.0] {
            let expected = [-2.0, 1.0, 1.0].map(|score| score / 2f64.sqrt());
            assert_close(x.layer_norm(0, 1, 0, epsilon), &expected)?;
        }
    }
    Ok(())
}

/// All but one element are equal, so their scores are `-1 / sqrt(len - 1)`.
fn a_half_type_keeps_its_smallest_deviations(device: &Device) -> Outcome {
    for (dtype, len) in [(BF16, 3001), (F16, 3001), (BF16, 50_001)] {
        let own = format(dtype);
        let mut elements = vec![16_384.0; len];
        elements[7] += libm::scalbn(1.0, 15 - own.precision);
        let found = numbers(row(&elements, dtype, device)?.layer_norm(0, 1, 0, 1e-12))?;
        let root = (len as f64 - 1.0).sqrt();
        assert_eq!([found[0], found[7]], [-root.recip(), root].map(|x| own.round(x)), "{dtype}");
    }
    Ok(())
}

/// A GPU cuts these into chunks with long vectors. Each row's last chunk is short.
fn long_rows_have_the_variance_of_the_cpu(device: &Device) -> Outcome {
    let (rng, cpu) = (&mut Rng::with_seed(0), Device::cpu());
    let elements = Vec::from_iter((0..3 * 2 * 48_016).map(|_| rng.f64()));
    for (dtype, start) in [(F32, 0), (F32, 1), (BF16, 0), (BF16, 3)] {
        let statistics = |device| {
            let all = row(&elements, dtype, device)?;
            let x = all.reshape([3, 2, 48_016])?.slice(2, start..start + 48_000)?;
            Ok::<_, stridewise::Error>([numbers(x.var([0, 2]))?, numbers(x.std([0, 2]))?])
        };
        assert_eq!(statistics(device)?, statistics(&cpu)?, "{dtype} from {start}");
    }
    Ok(())
}

fn a_constant_row_has_the_gradient_that_epsilon_gives_it(device: &Device) -> Outcome {
    let incoming = row(&[3.0, 0.0, 0.0], F32, device)?;
    for value in [11.1, 1e38, 1e-44] {
        let x = row(&[value; 3], F32, device)?;
        for (epsilon, gain) in [(1e-12, 1e6), (1e-50, 1e25), (0.0, 0.0)] {
            let [found] = x.layer_norm(0, 1, 0, epsilon).gradients_from(&incoming, [&x]);
            assert_close(found, &[2.0 * gain, -gain, -gain])?;
        }
    }
    Ok(())
}
