//! `searchsorted`, against a count of the elements that come before each value.

use fastrand::Rng;
use stridewise::Side::{Left, Right};
use stridewise::{Device, Tensor, bf16, f16};

use super::reference::{Keys, Sample, assert_equal};
use crate::support::Outcome;

on_every_device!(
    every_dtype_and_many_lengths,
    each_row_has_its_own_values,
    other_dtypes_are_not_rounded,
    a_row_may_have_more_than_2_to_the_32_values,
);

fn check<T: Sample>(rng: &mut Rng, rows: &[usize], len: usize, device: &Device) -> Outcome {
    let (keys, count) = ([Keys::Edges, Keys::Close, Keys::Random][rng.usize(..3)], 40);
    let (mut sorted, mut values) = (Vec::new(), Vec::new());
    for _ in 0..rows.iter().product() {
        let mut row = keys.draw::<T>(rng, len + count);
        values.extend(row.split_off(len));
        row.sort_by(T::compare);
        sorted.extend(row);
    }
    let tensor = |data: &[T], len| Tensor::from_slice(data, [rows, &[len]].concat(), device);
    for side in [Left, Right] {
        let found = tensor(&sorted, len)?.searchsorted(tensor(&values, count)?, side).eval()?;
        let expected = values.iter().enumerate().map(|(at, value)| {
            let orders = sorted[at / count * len..][..len].iter().map(|own| own.compare(value));
            orders.filter(|order| order.is_lt() || order.is_eq() && side == Right).count() as i64
        });
        let what = format!("{side:?} in {len} of {}", T::DTYPE);
        assert_equal(&found.to_vec()?, &Vec::from_iter(expected), &what);
    }
    Ok(())
}

fn every_dtype_and_many_lengths(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    for_every_element!(check(rng, &[], 50, device): bool, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f64);
    [0, 1, 2, 3, 4, 35, 36, 37, 255, 256, 4096]
        .into_iter()
        .try_for_each(|len| check::<f32>(rng, &[], len, device))
}

fn each_row_has_its_own_values(device: &Device) -> Outcome {
    check::<f32>(&mut Rng::with_seed(2), &[2, 3], 21, device)?;
    let sorted = Tensor::from_slice(&[1, 2, 3, 2, 4, 6], [2, 3], device)?;
    let values = Tensor::from_slice(&[2, 5], [1, 2], device)?;
    assert_eq!(sorted.searchsorted(&values, Left).eval()?.to_vec::<i64>()?, [1, 3, 0, 2]);
    let found = sorted.index(0, 1)?.searchsorted(&sorted, Right).eval()?;
    assert_eq!((found.shape(), found.to_vec::<i64>()?), (&[2, 3][..], vec![0, 1, 1, 1, 2, 3]));
    Ok(())
}

fn other_dtypes_are_not_rounded(device: &Device) -> Outcome {
    let doubles = Tensor::from_slice(&[0.1f64, 0.100_000_001], [2], device)?;
    assert_eq!(doubles.searchsorted(0.1, Right).eval()?.item::<i64>()?, 1);
    let singles = Tensor::from_slice(&[0.1f32], [1], device)?;
    assert_eq!(singles.searchsorted(0.1, Right).eval()?.item::<i64>()?, 1);
    let integers = Tensor::from_slice(&[1i64 << 24, (1 << 24) + 1], [2], device)?;
    let value = Tensor::from_slice(&[16_777_216f32], [], device)?;
    assert_eq!(integers.searchsorted(&value, Right).eval()?.item::<i64>()?, 1);
    assert_eq!(integers.searchsorted(16_777_216.5, Left).eval()?.item::<i64>()?, 1);
    let bytes = Tensor::from_slice(&[0u8, 200], [2], device)?;
    assert_eq!(bytes.searchsorted(300, Left).eval()?.item::<i64>()?, 2);
    assert_eq!(bytes.searchsorted(-1, Right).eval()?.item::<i64>()?, 0);
    Ok(())
}

fn a_row_may_have_more_than_2_to_the_32_values(device: &Device) -> Outcome {
    let (one, values) = (Tensor::from_slice(&[5u8], [1], device)?, [4u8, 5]);
    let values = Tensor::from_slice(&values, [2], device)?;
    for len in [(1 << 32) - 1, 1 << 32, (1 << 33) + 7] {
        let found = one.broadcast_to([len])?.searchsorted(&values, Right).eval()?;
        assert_eq!(found.to_vec::<i64>()?, [0, len as i64]);
    }
    Ok(())
}
