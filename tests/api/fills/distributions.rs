//! Seeded statistical tests. They run on the CPU, whose bits the other devices are held to.

use std::f64::consts::SQRT_2;

use stridewise::{DType, Device, Fan, Fill, Gain, Generator, Tensor};

use super::{FLOATS, key, values};
use crate::support::Outcome;

const DRAWS: usize = 1_000_000;

fn draw(fill: Fill, dtype: DType) -> Outcome<Vec<f64>> {
    values(fill, &[DRAWS], dtype, &Device::cpu())
}

fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, n), x| (sum + x, n + 1.0));
    sum / count
}

fn extremes(values: &[f64]) -> (f64, f64) {
    assert!(values.iter().all(|x| x.is_finite()));
    values.iter().fold((f64::MAX, f64::MIN), |(low, high), &x| (low.min(x), high.max(x)))
}

/// The standard normal distribution function of each value.
fn normal_cdf(values: Vec<f64>) -> Outcome<Vec<f64>> {
    let len = values.len();
    Ok(((Tensor::from_vec(values, [len])? / SQRT_2).erf() * 0.5 + 0.5).eval()?.to_vec()?)
}

/// Kolmogorov and Smirnov's test at the 0.1% level. `grain` is how far rounding to the dtype can
/// move the distribution function.
#[track_caller]
fn assert_uniform(mut values: Vec<f64>, grain: f64) {
    values.sort_unstable_by(f64::total_cmp);
    let len = values.len() as f64;
    let gaps = values.iter().enumerate().map(|(rank, x)| (x - (rank as f64 + 0.5) / len).abs());
    let distance = gaps.fold(0.0, f64::max) + 0.5 / len;
    assert!(distance < 1.95 / len.sqrt() + grain, "distance {distance}");
}

/// Pearson's test for equally likely cells: within four standard deviations, either way.
#[track_caller]
fn assert_even(cells: usize, draws: impl IntoIterator<Item = usize>) {
    let mut counts = vec![0.0; cells];
    draws.into_iter().for_each(|cell| counts[cell] += 1.0);
    let (expected, freedom) = (mean(counts.iter().copied()), cells as f64 - 1.0);
    let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    assert!((statistic - freedom).abs() < 4.0 * (2.0 * freedom).sqrt(), "chi-square {statistic}");
}

/// Pairs of values in [0, 1) have no correlation, and cover the square evenly.
#[track_caller]
fn assert_independent(a: &[f64], b: &[f64]) {
    let pairs = a.iter().zip(b);
    let correlation = 12.0 * mean(pairs.clone().map(|(a, b)| (a - 0.5) * (b - 0.5)));
    assert!(correlation.abs() < 4.0 / (b.len() as f64).sqrt(), "correlation {correlation}");
    assert_even(256, pairs.map(|(a, b)| (a * 16.0) as usize * 16 + (b * 16.0) as usize));
}

/// The spacing of the dtype just below 1.
fn grain(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 2048.0,
        DType::BF16 => 1.0 / 256.0,
        DType::F32 => f64::from(f32::EPSILON) / 2.0,
        _ => f64::EPSILON / 2.0,
    }
}

#[test]
fn uniform_floats_are_uniform() -> Outcome {
    for dtype in FLOATS {
        assert_uniform(draw(Fill::uniform(0.0, 1.0, key(1)), dtype)?, grain(dtype));
        // Bounds that the dtype lacks must not shift the mean.
        let centred = draw(Fill::uniform(-0.1343, 0.1343, key(2)), dtype)?;
        assert!(mean(centred).abs() < 4.0 * 0.1343 / (3.0 * DRAWS as f64).sqrt(), "{dtype}");
    }
    Ok(())
}

#[test]
fn the_upper_bound_is_never_drawn() -> Outcome {
    for (dtype, greatest) in [(DType::F16, 0.99951171875), (DType::BF16, 0.99609375)] {
        let got = values(Fill::uniform(0.0, 1.0, key(3)), &[10_000_000], dtype, &Device::cpu())?;
        assert_eq!(extremes(&got), (0.0, greatest));
    }
    for (dtype, low, high, expected) in [
        (DType::F16, 2048.0, 2052.0, (2048.0, 2050.0)),
        (DType::F16, 1.0, 1.0001, (1.0, 1.0)),
        (DType::BF16, -258.5, -254.0, (-258.0, -255.0)),
        (DType::F32, 16777216.5, 16777222.0, (16777218.0, 16777220.0)),
        (DType::F64, 1.0, 1.0f64.next_up(), (1.0, 1.0)),
        (DType::F64, -1e-323, 0.0, (-1e-323, -5e-324)),
        (DType::F32, 0.1, 0.1, (0.1f32.into(), 0.1f32.into())),
    ] {
        let got = values(Fill::uniform(low, high, key(4)), &[1000], dtype, &Device::cpu())?;
        assert_eq!(extremes(&got), expected, "{dtype} {low} {high}");
    }
    Ok(())
}

#[test]
fn the_widest_bounds_give_the_unit_values_scaled() -> Outcome {
    for (dtype, bound) in FLOATS.into_iter().zip([65504.0, 3e38, f32::MAX.into(), f64::MAX]) {
        let wide = draw(Fill::uniform(-bound, bound, key(5)), dtype)?;
        let (least, greatest) = extremes(&wide);
        assert!(-bound <= least && greatest < bound);
        let unit = draw(Fill::uniform(-1.0, 1.0, key(5)), dtype)?;
        let rounding = 2.0 * grain(dtype);
        assert!(wide.iter().zip(unit).all(|(x, unit)| (x / bound - unit).abs() <= rounding));
    }
    Ok(())
}

#[test]
fn integers_have_no_bias() -> Outcome {
    let got = draw(Fill::uniform_int(0..3_000_000_000i64, key(6)), DType::I64)?;
    for tenth in 0..10 {
        let count = got.iter().filter(|&&x| (x / 3e8) as usize == tenth).count();
        assert!(count.abs_diff(100_000) <= 1800, "{count}");
    }
    // Without rejection, a remainder favours low values, and a product every third one.
    for (dtype, count) in [(DType::I32, 3u64 << 29), (DType::U64, 3 << 62)] {
        let fill = Fill::uniform_int(0..count, key(7));
        let got = Tensor::from_fill(fill, [DRAWS], dtype, &Device::cpu())?;
        let got = got.cast(DType::U64).eval()?.to_vec::<u64>()?;
        assert_even(96, got.iter().map(|x| (x / (count / 96)) as usize));
        assert_even(96, got.iter().map(|x| (x % 96) as usize));
    }
    let small = draw(Fill::uniform_int(-500..500, key(8)), DType::I16)?;
    assert_even(1000, small.iter().map(|x| (x + 500.0) as usize));
    Ok(())
}

#[test]
fn integer_ranges_reach_the_whole_type() -> Outcome {
    for &dtype in DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer()) {
        let fill = Fill::uniform_int::<i32>(.., key(9));
        let got = values(fill, &[100_000], dtype, &Device::cpu())?;
        let count = 256f64.powi(dtype.size() as i32);
        let least = if dtype.is_signed() { -count / 2.0 } else { 0.0 };
        assert_even(256, got.iter().map(|x| ((x - least) / count * 256.0) as usize));
    }
    let drawn = |fill, dtype| values(fill, &[1000], dtype, &Device::cpu());
    let whole = drawn(Fill::uniform_int(i32::MIN..=i32::MAX, key(9)), DType::I32)?;
    assert_eq!(whole, drawn(Fill::uniform_int::<u8>(.., key(9)), DType::I32)?);
    let flags = drawn(Fill::uniform_int(0..2usize, key(9)), DType::Bool)?;
    assert_eq!(extremes(&flags), (0.0, 1.0));
    for &dtype in DType::ALL {
        assert_eq!(drawn(Fill::uniform_int(0..=1, key(9)), dtype)?, flags, "{dtype}");
        assert_eq!(drawn(Fill::uniform_int(1..2, key(9)), dtype)?, [1.0; 1000], "{dtype}");
    }
    assert_eq!(extremes(&drawn(Fill::uniform_int(-3..3, key(9)), DType::BF16)?), (-3.0, 2.0));
    Ok(())
}

#[test]
fn gaussians_are_normal() -> Outcome {
    for dtype in FLOATS {
        let got = draw(Fill::gaussian(0.0, 1.0, key(10)), dtype)?;
        assert_uniform(normal_cdf(got)?, grain(dtype) / 4.0);
    }
    for dtype in [DType::F32, DType::F64] {
        let got = draw(Fill::gaussian(-3.0, 0.5, key(11)), dtype)?;
        let ranks = normal_cdf(got.iter().map(|x| (x + 3.0) * 2.0).collect())?;
        assert_even(1000, ranks.iter().map(|rank| (rank * 1000.0) as usize));
        assert_eq!(extremes(&draw(Fill::gaussian(2.5, 0.0, key(11)), dtype)?), (2.5, 2.5));
    }
    Ok(())
}

#[test]
fn gaussian_tails_have_their_weight() -> Outcome {
    const LEN: usize = 20_000_000;
    for dtype in [DType::F32, DType::F64] {
        let z = Fill::gaussian(0.0, 1.0, key(12)).expr([LEN], dtype);
        let sigmas = z.cast(DType::I8).eval_on(&Device::cpu())?.to_vec::<i8>()?;
        let far: Vec<_> = sigmas.into_iter().filter(|sigma| sigma.abs() >= 3).collect();
        for (sigma, share) in [(3, 1.349_898e-3), (4, 3.167_124e-5), (5, 2.866_516e-7)] {
            for side in [-1, 1] {
                let count = far.iter().filter(|&z| z * side >= sigma).count() as f64;
                let expected = share * LEN as f64;
                assert!((count - expected).abs() < 4.0 * expected.sqrt(), "{count} past {sigma}");
            }
        }
    }
    Ok(())
}

/// One value in 500 million lies this far out. This one was found by search.
#[test]
fn gaussian_tails_pass_six_sigma() -> Outcome {
    for dtype in [DType::BF16, DType::F32] {
        let fill = Fill::gaussian(0.0, 1.0, key(0)).shard([1 << 40], [653_402_649]);
        assert!(values(fill, &[1], dtype, &Device::cpu())?[0].abs() > 6.0);
    }
    Ok(())
}

#[test]
fn neighbours_calls_and_nearby_seeds_are_independent() -> Outcome {
    for (is_gaussian, dtype) in [(false, DType::F32), (true, DType::F32), (true, DType::F64)] {
        let ranks = |key| match is_gaussian {
            true => normal_cdf(draw(Fill::gaussian(0.0, 1.0, key), dtype)?),
            false => draw(Fill::uniform(0.0, 1.0, key), dtype),
        };
        let mut rng = Generator::new(13);
        let first = ranks(rng.next_key())?;
        for lag in [1, 2, 3, 4, 8, 1024] {
            assert_independent(&first, &first[lag..]);
        }
        for other in [rng.next_key(), key(14), key(13 + (1 << 32))] {
            assert_independent(&first, &ranks(other)?);
        }
    }
    let firsts = (0..20_000)
        .map(|seed| {
            Ok(values(Fill::uniform(0.0, 1.0, key(seed)), &[], DType::F32, &Device::cpu())?[0])
        })
        .collect::<Outcome<Vec<_>>>()?;
    assert_independent(&firsts, &firsts[1..]);
    Ok(())
}

#[test]
fn bernoulli_has_its_probability() -> Outcome {
    for probability in [0.0, 0.001, 0.5, 0.9, 1.0] {
        let share = mean(draw(Fill::bernoulli(probability, key(15)), DType::Bool)?);
        let deviation = (probability * (1.0 - probability) / DRAWS as f64).sqrt();
        assert!((share - probability).abs() <= 4.0 * deviation, "{share}");
    }
    let flips = |dtype| values(Fill::bernoulli(0.5, key(15)), &[99], dtype, &Device::cpu());
    for &dtype in DType::ALL {
        assert_eq!(flips(dtype)?, flips(DType::Bool)?);
    }
    Ok(())
}

#[test]
fn weights_are_scaled_by_their_fans_and_gains() -> Outcome {
    let key = key(16);
    let uniform = |bound: f64| Fill::uniform(-bound, bound, key);
    let normal = |std| Fill::gaussian(0.0, std, key);
    // The fans of this shape are 147 and 3136.
    let weights = |fill| values(fill, &[64, 3, 7, 7], DType::F64, &Device::cpu());
    for (fill, same) in [
        (Fill::xavier(key), uniform(1.0 / 7.0)),
        (Fill::msra(key), normal(0.025_253_814)),
        (Fill::glorot_uniform(Gain::Linear, key), uniform((6.0f64 / 3283.0).sqrt())),
        (Fill::glorot_uniform(Gain::Sigmoid, key), uniform((6.0f64 / 3283.0).sqrt())),
        (Fill::glorot_normal(Gain::Tanh, key), normal(5.0 / 3.0 * (2.0f64 / 3283.0).sqrt())),
        (Fill::kaiming_uniform(Fan::In, Gain::LeakyRelu(5f64.sqrt()), key), uniform(0.082_478_610)),
        (Fill::kaiming_uniform(Fan::In, Gain::Factor(7.0), key), uniform(1.0)),
        (Fill::kaiming_normal(Fan::Out, Gain::Relu, key), normal(0.025_253_814)),
        (Fill::kaiming_normal(Fan::Out, Gain::Selu, key), normal(0.75 / 56.0)),
    ] {
        let (got, expected) = (weights(fill.clone())?, weights(same)?);
        assert!(got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-8), "{fill:?}");
    }
    let vector = |fill| values(fill, &[9], DType::F32, &Device::cpu());
    assert_eq!(vector(Fill::xavier(key))?, vector(uniform(3f64.sqrt()))?);
    Ok(())
}
