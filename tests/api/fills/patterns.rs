//! Constant, range, diagonal and lengths range.

use stridewise::{DType, Device, Fill, Tensor, lengths_range};

use super::{key, values};
use crate::support::Outcome;

on_every_device!(
    patterns_fill_every_dtype,
    ranges_round_each_value_once,
    integer_ranges_are_exact,
    diagonals_have_equal_indices,
    indices_pass_32_bits,
    lengths_count_from_zero,
    empty_shapes_are_filled,
);

/// The value at index `at` of an endless vector.
fn value_at(fill: Fill, at: usize, dtype: DType, device: &Device) -> Outcome<f64> {
    Ok(values(fill.shard([1 << 53], [at]), &[1], dtype, device)?[0])
}

fn nonzero(values: Vec<f64>) -> Vec<usize> {
    (0..values.len()).filter(|&at| values[at] != 0.0).collect()
}

fn patterns_fill_every_dtype(device: &Device) -> Outcome {
    for &dtype in DType::ALL {
        assert_eq!(values(Fill::constant(true), &[2, 3], dtype, device)?, [1.0; 6]);
        assert_eq!(values(Fill::diagonal(true), &[2, 2], dtype, device)?, [1.0, 0.0, 0.0, 1.0]);
        if dtype != DType::Bool && DType::ARITHMETIC.contains(&dtype) {
            assert_eq!(values(Fill::range(9, -2), &[2, 2], dtype, device)?, [9.0, 7.0, 5.0, 3.0]);
        }
    }
    let just_past_a_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    assert_eq!(values(Fill::constant(just_past_a_tie), &[], DType::F16, device)?, [1.0009765625]);
    Ok(())
}

fn ranges_round_each_value_once(device: &Device) -> Outcome {
    let at = |fill, index, dtype| value_at(fill, index, dtype, device);
    assert_eq!(at(Fill::range(1.0, 1.0), 19_999_999, DType::F32)?, 20_000_000.0);
    assert_eq!(at(Fill::range(1.0, 1.0), 49_999_998, DType::F32)?, 50_000_000.0);
    assert_eq!(at(Fill::range(1, 1), 2999, DType::F16)?, 3000.0);
    assert_eq!(at(Fill::range(0, 1), 16_777_217, DType::F64)?, 16_777_217.0);
    assert_eq!(at(Fill::range(-1.0, 0.1), 10, DType::F64)?, 2f64.powi(-54));
    assert_eq!(at(Fill::range(0.5, 1e300), 1 << 40, DType::F32)?, f64::INFINITY);

    // In f64 these sums would land on a tie of the narrower type, and then go to its even side.
    for (dtype, precision) in [(DType::BF16, 8), (DType::F16, 11), (DType::F32, 24)] {
        let half = 2f64.powi(-precision);
        for sign in [1.0, -1.0] {
            let past_tie = Fill::range(sign * (1.0 + half), sign * 1e-30);
            assert_eq!(at(past_tie.clone(), 0, dtype)?, sign);
            assert_eq!(at(past_tie, 3, dtype)?, sign * (1.0 + 2.0 * half));
            let short_of_tie = Fill::range(sign * -1e-30, sign * half);
            assert_eq!(at(short_of_tie, (1 << precision) + 3, dtype)?, sign * (1.0 + 2.0 * half));
        }
    }

    // With a power of two for a unit, 128-bit integers give the exact values.
    let mut rng = fastrand::Rng::with_seed(1);
    let unit = 2f64.powi(-70);
    for _ in 0..20 {
        let mut pick = || i128::from(rng.i64(-1 << 53..1 << 53)) << rng.u32(..20);
        let (start, step) = (pick(), pick());
        let fill = Fill::range(start as f64 * unit, step as f64 * unit);
        let exact = (0..200).map(|index| f64::from((start + index * step) as f32) * unit);
        assert_eq!(values(fill, &[200], DType::F32, device)?, exact.collect::<Vec<_>>());
    }
    Ok(())
}

fn integer_ranges_are_exact(device: &Device) -> Outcome {
    let wide = Tensor::from_fill(Fill::range(i64::MIN, u64::MAX), [2], DType::I64, device)?;
    assert_eq!(wide.to_vec::<i64>()?, [i64::MIN, i64::MAX]);
    let down = Tensor::from_fill(Fill::range(u64::MAX, -1), [2], DType::U64, device)?;
    assert_eq!(down.to_vec::<u64>()?, [u64::MAX, u64::MAX - 1]);
    Ok(())
}

fn diagonals_have_equal_indices(device: &Device) -> Outcome {
    for (shape, expected) in [
        (&[5, 2][..], &[0, 3][..]),
        (&[2, 5], &[0, 6]),
        (&[4, 1], &[0]),
        (&[3, 3, 3], &[0, 13, 26]),
        (&[2, 2, 2, 2], &[0, 15]),
        (&[1, 1, 1], &[0]),
    ] {
        assert_eq!(nonzero(values(Fill::diagonal(-2.5), shape, DType::F32, device)?), expected);
    }
    // An entry count computed in f32 loses the last entry of these.
    for whole in [&[4097, 4097][..], &[257, 257, 257]] {
        let corner: Vec<_> = whole.iter().map(|size| size - 2).collect();
        let (fill, shape) = (Fill::diagonal(1).shard(whole, corner), vec![2; whole.len()]);
        assert_eq!(nonzero(values(fill, &shape, DType::U8, device)?), [0, (1 << whole.len()) - 1]);
    }
    Ok(())
}

fn indices_pass_32_bits(device: &Device) -> Outcome {
    let last = (1 << 32) + 4;
    assert_eq!(value_at(Fill::range(0, 1), last, DType::I64, device)?, last as f64);
    let corner = Fill::diagonal(1).shard([70_000; 2], [69_998; 2]);
    assert_eq!(values(corner, &[2, 2], DType::U8, device)?, [1.0, 0.0, 0.0, 1.0]);
    let tall = Fill::diagonal(1).shard([last, 1], [1 << 32, 0]);
    assert_eq!(values(tall, &[4, 1], DType::U8, device)?, [0.0; 4]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_fill_of_more_than_2_to_the_32_elements_reaches_its_end_on_cuda() -> Outcome {
    let (device, len) = (Device::cuda(0)?, (1 << 32) + 5);
    let mut x = Tensor::zeros([len], DType::U8, &device)?;
    let random = Fill::uniform_int(1..=255, key(1));
    x.fill(random.clone())?;
    let end = Tensor::from_fill(random.shard([len], [len - 99]), [99], DType::U8, &Device::cpu())?;
    assert_eq!(x.slice(0, len - 99..)?.to_vec::<u8>()?, end.to_vec::<u8>()?);
    x.assign(Fill::range(0, 1).expr([len], DType::I64).cast(DType::U8))?;
    assert_eq!(x.slice(0, len - 7..)?.to_vec::<u8>()?, [254, 255, 0, 1, 2, 3, 4]);
    Ok(())
}

fn lengths_count_from_zero(device: &Device) -> Outcome {
    let mut rng = fastrand::Rng::with_seed(2);
    let many: Vec<i32> = (0..300).map(|_| rng.choice([0, 0, 1, 2, 7, 90]).unwrap()).collect();
    for lengths in [&[4, 3, 1][..], &[], &[0, 0], &[0, 2, 0, 0, 1, 0], &[5], &many] {
        let expected: Vec<_> = lengths.iter().flat_map(|&length| 0..length).collect();
        let got = lengths_range(Tensor::from_slice(lengths, [lengths.len()], device)?.view())?;
        assert_eq!((got.device(), got.to_vec::<i32>()?), (device, expected));
    }

    // The expression outlives the lengths and the fill.
    let lengths = Tensor::from_slice(&[1u8, 9, 2, 9, 3], [5], device)?;
    let fill = Fill::lengths_range(lengths.slice_step(0, .., -2)?);
    let shard = fill.clone().shard([6], [1]).expr([4], DType::I64);
    let mut x = Tensor::zeros([3, 2], DType::F32, device)?;
    x.view_mut().permute([1, 0])?.fill(fill)?;
    drop(lengths);
    assert_eq!(x.to_vec::<f32>()?, [0.0, 0.0, 1.0, 1.0, 2.0, 0.0]);
    assert_eq!(shard.eval()?.to_vec::<i64>()?, [1, 2, 0, 1]);
    Ok(())
}

fn empty_shapes_are_filled(device: &Device) -> Outcome {
    let key = key(1);
    for shape in [[0, 3], [3, 0], [0, (1 << 31) + 1]] {
        for fill in [
            Fill::constant(1),
            Fill::range(0, 1),
            Fill::diagonal(1),
            Fill::uniform_int(0..9, key),
            Fill::xavier(key),
            Fill::msra(key),
        ] {
            assert!(values(fill, &shape, DType::F32, device)?.is_empty());
        }
    }
    Ok(())
}
