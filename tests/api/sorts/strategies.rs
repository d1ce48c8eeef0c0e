//! Every dtype, and lengths on both sides of each border between a GPU's strategies.

use fastrand::Rng;
use stridewise::{Device, Tensor, bf16, eval_all};

use super::reference::{Case, Keys, Sample, words};
use crate::support::Outcome;

on_every_device!(
    zeros_tie_and_nan_is_greatest,
    every_dtype_takes_every_strategy,
    short_rows_of_every_padded_length,
    long_rows_of_one_tile_and_more,
    selection_on_each_side_of_its_limits,
    selection_among_every_kind_of_keys,
);

/// What a block sorts at most, and what a radix pass takes at once.
const TILE: usize = 4096;

/// K52.
fn zeros_tie_and_nan_is_greatest(device: &Device) -> Outcome {
    let data = [0.0, -f32::NAN, -0.0, f32::NEG_INFINITY, f32::NAN, 1.0];
    let x = Tensor::from_slice(&data, [6], device)?;
    let [values, indices] = eval_all([x.sort(0), x.argsort(0)])?;
    assert_eq!(indices.to_vec::<i64>()?, [3, 0, 2, 5, 1, 4]);
    assert_eq!(words::<f32>(&values)?, [3, 0, 2, 5, 1, 4].map(|index| data[index].word()));
    assert_eq!(x.argsort_descending(0).eval()?.to_vec::<i64>()?, [1, 4, 5, 0, 2, 3]);
    Ok(())
}

fn every_dtype_takes_every_strategy(device: &Device) -> Outcome {
    fn check<T: Sample>(rng: &mut Rng, device: &Device) -> Outcome {
        for is_descending in [false, true] {
            Case { len: 100, k: None, is_descending }.check_with::<T>(rng, &Keys::ALL, device)?;
        }
        for k in [None, Some(rng.usize(1..500))] {
            let case = Case { len: TILE + 1, k, is_descending: rng.bool() };
            case.check_with::<T>(rng, &[Keys::Edges], device)?;
        }
        Ok(())
    }
    let rng = &mut Rng::with_seed(1);
    for_every_element!(check(rng, device));
    Ok(())
}

/// Each number of rows leaves the last block partly empty.
fn short_rows_of_every_padded_length(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for level in 0..=TILE.ilog2() {
        for len in [1 << level, (1 << level) / 2 + 1] {
            let k = rng.bool().then(|| rng.usize(1..=len));
            let (case, rows) = (Case { len, k, is_descending: rng.bool() }, (2048 >> level) + 1);
            match rng.u8(..3) {
                0 => case.check::<bf16>(rng, rows, device)?,
                1 => case.check::<f32>(rng, rows, device)?,
                _ => case.check::<i64>(rng, rows, device)?,
            }
        }
    }
    Ok(())
}

fn long_rows_of_one_tile_and_more(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    for len in [2 * TILE - 1, 2 * TILE, 2 * TILE + 1] {
        Case { len, k: None, is_descending: rng.bool() }.check::<f32>(rng, 2, device)?;
    }
    // From 33 tiles on, their counts have a scan of their own.
    for len in [32 * TILE, 32 * TILE + 1] {
        Case { len, k: None, is_descending: false }.check_with::<i8>(
            rng,
            &[Keys::Random],
            device,
        )?;
    }
    Ok(())
}

/// The candidates are `k + len / 64`, padded to a power of two if a block can sort `k`. A row of fewer
/// than twice as many is sorted whole, and so is one of up to 2,048.
fn selection_on_each_side_of_its_limits(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    for (len, k) in [
        (2048, 1),
        (2049, 1),
        (2049, 992),
        (2049, 993),
        (TILE + 1, 1984),
        (TILE + 1, 1985),
        (TILE + 1, TILE + 1),
        (2 * TILE, TILE),
        (8457, TILE + 1),
        (8458, TILE + 1),
    ] {
        Case { len, k: Some(k), is_descending: rng.bool() }.check::<bf16>(rng, 2, device)?;
    }
    Ok(())
}

fn selection_among_every_kind_of_keys(device: &Device) -> Outcome {
    fn check<T: Sample>(rng: &mut Rng, device: &Device) -> Outcome {
        let (len, k) = (rng.usize(2 * TILE..3 * TILE), Some(rng.usize(1..500)));
        Case { len, k, is_descending: rng.bool() }.check_with::<T>(rng, &Keys::ALL, device)
    }
    let rng = &mut Rng::with_seed(5);
    for_every_element!(check(rng, device): u8, bf16, f32, f64);
    Ok(())
}

#[test]
fn any_number_of_threads_gives_the_same() -> Outcome {
    for threads in [1, 2, 5] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
        pool.install(|| {
            let rng = &mut Rng::with_seed(6);
            for (rows, len, k) in [
                (1, 70_000, None),
                (1, 70_000, Some(9)),
                (3, 40_000, Some(30_000)),
                (700, 50, None),
            ] {
                let case = Case { len, k, is_descending: rng.bool() };
                case.check::<f32>(rng, rows, &Device::cpu()).unwrap();
            }
        });
    }
    Ok(())
}
