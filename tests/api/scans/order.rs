//! The order of a scan is a format: these tests pin it on every path.

use std::ops::{Add, Mul};

use fastrand::Rng;
use rayon::prelude::*;
use stridewise::{DType, Device, Expr, Result, Tensor, bf16, eval_all, stack};

use super::{draw, read, scanned, vector};
use crate::reductions::samples::{assert_same_bits, noise};
use crate::reductions::shapes::{Laid, Problem};
use crate::reductions::table::Reduction;
use crate::support::Outcome;

on_every_device!(
    scans_follow_the_tree_in_any_layout,
    lengths_beside_each_power_of_two_follow_the_tree,
    long_and_many_rows_follow_the_tree,
    columns_of_every_width_follow_the_tree,
    each_element_is_the_reduction_up_to_it,
    a_running_sum_of_weights_never_falls,
);

fn scans_follow_the_tree_in_any_layout(device: &Device) -> Outcome {
    let count = std::env::var("STRIDEWISE_PROBLEMS")
        .map_or(if device.is_cuda() { 40 } else { 120 }, |count| count.parse().expect("a count"));
    Ok((0..count).into_par_iter().try_for_each(|seed| -> Result<()> {
        let rng = &mut Rng::with_seed(seed);
        let most = if device.is_cuda() {
            1 << 19
        } else if seed % 8 == 0 {
            1 << 16
        } else {
            1 << 11
        };
        let Problem { shape, axes } = &Problem::random(rng, most);
        let (singles, axis) = (draw(rng, shape.iter().product()), axes[0]);
        let is_right = match rng.u8(..5) {
            0 => {
                let sums =
                    read::<f32>(Laid::new(&singles, shape, rng, device)?.view()?.cumsum(axis))?;
                sums == scanned(&singles, shape, axis, Add::add)
            }
            1 => {
                let halves = Vec::from_iter(singles.iter().copied().map(bf16::from_f32));
                let sums =
                    read::<bf16>(Laid::new(&halves, shape, rng, device)?.view()?.cumsum(axis))?;
                let widened = Vec::from_iter(halves.iter().copied().map(f32::from));
                sums.into_iter()
                    .eq(scanned(&widened, shape, axis, Add::add).into_iter().map(bf16::from_f32))
            }
            2 => {
                let doubles = Vec::from_iter(singles.iter().map(|&x| 1.0 + f64::from(x) / 3e3));
                let x = Laid::new(&doubles, shape, rng, device)?;
                let x = x.view()?;
                let [sums, products] = eval_all([x.cumsum(axis), x.cumprod(axis)])?;
                sums.to_vec::<f64>()? == scanned(&doubles, shape, axis, Add::add)
                    && products.to_vec::<f64>()? == scanned(&doubles, shape, axis, Mul::mul)
            }
            3 => {
                let bytes = Vec::from_iter(singles.iter().map(|&x| (x * 8.0) as i8));
                let x = Laid::new(&bytes, shape, rng, device)?;
                let x = x.view()?;
                let [sums, least] = eval_all([x.cumsum(axis), x.cummin(axis)])?;
                let widened = Vec::from_iter(bytes.iter().copied().map(i64::from));
                sums.to_vec::<i64>()? == scanned(&widened, shape, axis, Add::add)
                    && least.to_vec::<i8>()? == scanned(&bytes, shape, axis, Ord::min)
            }
            _ => {
                let found = read::<f32>(
                    Laid::new(&singles, shape, rng, device)?.view()?.logcumsumexp(axis),
                )?;
                found == read::<f32>(Tensor::from_vec(singles, shape)?.logcumsumexp(axis))?
            }
        };
        assert!(is_right, "seed {seed}: axis {axis} of {shape:?}");
        Ok(())
    })?)
}

/// Holds a float and an integer sum, which take different paths, to the reference.
pub fn check_sums(shape: &[usize], axis: usize, device: &Device) -> Result<()> {
    let values = draw(&mut Rng::with_seed(shape[axis] as u64), shape.iter().product());
    let x = Tensor::from_slice(&values, shape, device)?;
    assert!(read::<f32>(x.cumsum(axis))? == scanned(&values, shape, axis, Add::add), "{shape:?}");
    if shape[axis] % 2 == 1 {
        let signs = Vec::from_iter(values.iter().map(|&x| i64::from(x > 0.0)));
        let counts = read::<i64>(x.greater(0).cumsum(axis))?;
        assert!(counts == scanned(&signs, shape, axis, Add::add), "{shape:?}");
    }
    Ok(())
}

fn lengths_beside_each_power_of_two_follow_the_tree(device: &Device) -> Outcome {
    let lengths = (1..=15).flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
    let shapes =
        lengths.flat_map(|len| [([1, len], 1), ([len, 2], 0), ([3, len], 1), ([len, 36], 0)]);
    let shapes = Vec::from_iter(shapes.filter(|([rows, len], _)| rows * len < 40_000));
    Ok(shapes.into_par_iter().try_for_each(|(shape, axis)| check_sums(&shape, axis, device))?)
}

/// These pass the simulator's window, and have enough rows for its blocks to take chunks in turn.
fn long_and_many_rows_follow_the_tree(device: &Device) -> Outcome {
    let shapes = vec![(vec![(1 << 17) + 8195], 0), (vec![1283, 352], 0), (vec![2, 2100, 8], 1)];
    Ok(shapes.into_par_iter().try_for_each(|(shape, axis)| check_sums(&shape, axis, device))?)
}

fn columns_of_every_width_follow_the_tree(device: &Device) -> Outcome {
    let widths = (2..=9).chain([15, 16, 17, 33, 1025, 4097]);
    Ok(Vec::from_iter(widths).into_par_iter().try_for_each(|width| {
        let shape = [(9000 / width) | 5, width];
        check_sums(&shape, 0, device)?;
        let values = draw(&mut Rng::with_seed(width as u64), shape[0] * width);
        let values = Vec::from_iter(values.into_iter().map(|x| f64::from(x) / 3.0));
        let sums = read::<f64>(Tensor::from_slice(&values, shape, device)?.cumsum(0))?;
        assert!(sums == scanned(&values, &shape, 0, Add::add), "{shape:?}");
        Result::<()>::Ok(())
    })?)
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Outcome {
    let (cpu, shapes) = (Device::cpu(), [([1, 300_001], 1), ([100_001, 3], 0), ([8001, 40], 0)]);
    for (shape, axis) in shapes {
        let (x, mut results) = (noise(shape, 1, &cpu)?, Vec::new());
        for threads in [1, 7] {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build()?.install(|| {
                let launches = x.cumsum(axis).explain()?.kernels();
                assert_eq!(launches > 1, threads > 1, "{shape:?} is cut only for other threads");
                results.push(x.logcumsumexp(axis).eval()?);
                check_sums(&shape, axis, &cpu)
            })?;
        }
        assert_same_bits(&results[0], &results[1], "logcumsumexp")?;
    }
    Ok(())
}

fn each_element_is_the_reduction_up_to_it(device: &Device) -> Outcome {
    const LEN: usize = 45;
    let cases = Vec::from_iter(
        DType::ARITHMETIC
            .iter()
            .flat_map(|&dtype| Reduction::RUNNING.map(|reduction| (dtype, reduction))),
    );
    Ok(cases.into_par_iter().try_for_each(|(dtype, reduction)| {
        let x = (noise([2, LEN], 3, &Device::cpu())? * 1.5).cast(dtype).eval()?;
        let x = Expr::from(&x);
        let expected = stack(1, (1..=LEN).map(|len| reduction.of(x.slice(1, ..len), 1))).eval()?;
        let found = reduction.running(x.eval()?.to_device(device)?, -1).eval()?;
        assert_same_bits(&found, &expected, &format!("the running {reduction:?} of {dtype}"))
    })?)
}

fn a_running_sum_of_weights_never_falls(device: &Device) -> Outcome {
    let tiny = 5.0 / (1 << 26) as f32;
    let mut rng = Rng::with_seed(50);
    let long = (0..40_000).map(|_| if rng.bool() { 0.0 } else { rng.f32().powi(9) });
    for weights in [vec![1.0, 0.0, 0.0, 0.0, tiny, 0.0, tiny, 0.0], long.collect()] {
        let sums = read::<f32>(vector(&weights, device)?.cumsum(0))?;
        for (pair, &weight) in sums.windows(2).zip(&weights[1..]) {
            assert!(
                if weight == 0.0 { pair[1] == pair[0] } else { pair[1] >= pair[0] },
                "{pair:?}"
            );
        }
    }
    Ok(())
}
