//! The order of a sum is a format: these tests pin it, and what follows from it.

use std::ops::{Add, Mul};

use fastrand::Rng;
use rayon::prelude::*;
use stridewise::{Axes, DType, Device, Expr, Result, Tensor, View, bf16, eval_all};

use super::shapes::{Laid, Problem};
use crate::operations::value::{assert_same, values};
use crate::support::Outcome;

on_every_device!(
    sums_and_products_follow_the_tree,
    every_reduction_has_the_cpus_bits_in_any_layout,
    lengths_beside_each_power_of_two_follow_the_tree,
    many_columns_follow_the_tree,
    odd_sizes_of_narrow_elements_follow_the_tree,
    permuted_rows_have_the_cpus_bits,
    trailing_zeros_and_shards_change_no_bit,
    a_known_sum_keeps_its_bits,
);

/// The documented order, written apart from the library's.
fn tree<T: Copy>(terms: &[T], join: fn(T, T) -> T) -> T {
    if let [only] = terms {
        return *only;
    }
    let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
    join(tree(left, join), tree(right, join))
}

/// Values of many sizes, so that any other order rounds differently.
pub(super) fn draw(rng: &mut Rng, len: usize) -> Vec<f32> {
    (0..len).map(|_| (rng.f32() - 0.5) * (1 << rng.u32(..6)) as f32).collect()
}

/// Runs `check` on many problems, with a few large enough to need several passes.
fn for_problems(
    device: &Device,
    check: impl Fn(&Problem, &mut Rng) -> Result<()> + Sync,
) -> Outcome {
    let count = std::env::var("STRIDEWISE_PROBLEMS")
        .map_or(if device.is_cuda() { 40 } else { 150 }, |count| count.parse().expect("a count"));
    Ok((0..count).into_par_iter().try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed);
        let most = if device.is_cuda() || seed % 5 == 0 { 1 << 17 } else { 1 << 12 };
        check(&Problem::random(rng, most), rng)
    })?)
}

pub(super) fn folded<T: Copy>(problem: &Problem, values: &[T], join: fn(T, T) -> T) -> Vec<T> {
    let fold = |row: &Vec<usize>| tree(&Vec::from_iter(row.iter().map(|&at| values[at])), join);
    problem.rows().iter().map(fold).collect()
}

fn sums_and_products_follow_the_tree(device: &Device) -> Outcome {
    for_problems(device, |problem, rng| {
        let (singles, Problem { shape, axes }) = (draw(rng, problem.len()), problem);
        let is_right = match rng.u8(..4) {
            0 => {
                let sums =
                    Laid::new(&singles, shape, rng, device)?.view()?.sum(&axes[..]).eval()?;
                sums.to_vec::<f32>()? == folded(problem, &singles, Add::add)
            }
            1 => {
                let halves = Vec::from_iter(singles.iter().copied().map(bf16::from_f32));
                let sums = Laid::new(&halves, shape, rng, device)?.view()?.sum(&axes[..]).eval()?;
                let widened = Vec::from_iter(halves.iter().copied().map(f32::from));
                sums.to_vec::<bf16>()?
                    .into_iter()
                    .eq(folded(problem, &widened, Add::add).into_iter().map(bf16::from_f32))
            }
            2 => {
                let doubles = Vec::from_iter(singles.iter().map(|&x| 1.0 + f64::from(x) / 3e3));
                let x = Laid::new(&doubles, shape, rng, device)?;
                let x = x.view()?;
                let [sums, products] = eval_all([x.sum(&axes[..]), x.prod(&axes[..])])?;
                sums.to_vec::<f64>()? == folded(problem, &doubles, Add::add)
                    && products.to_vec::<f64>()? == folded(problem, &doubles, Mul::mul)
            }
            _ => {
                let bytes = Vec::from_iter((0..problem.len()).map(|_| rng.u8(..)));
                let sums = Laid::new(&bytes, shape, rng, device)?.view()?.sum(&axes[..]).eval()?;
                sums.to_vec::<u64>()?
                    == folded(problem, &Vec::from_iter(bytes.into_iter().map(u64::from)), Add::add)
            }
        };
        assert!(is_right, "{problem:?}");
        Ok(())
    })
}

type Reduction = for<'a> fn(&Expr<'a>, Axes) -> Expr<'a>;

const REDUCTIONS: [Reduction; 12] = [
    |x, axes| x.mean(axes),
    |x, axes| x.var(axes),
    |x, axes| x.max(axes),
    |x, axes| x.round().argmin(axes),
    |x, axes| x.cast(DType::I8).argmax(axes),
    |x, axes| x.greater(12).any(axes),
    |x, axes| x.logsumexp(axes),
    |x, axes| x.norm(axes),
    |x, axes| x.softmax(axes),
    |x, axes| x.log_softmax(axes),
    |x, axes| x.layer_norm(axes, 2, x, 1e-5),
    |x, axes| x.abs().cast(DType::U8).sum(Axes::keep(axes)) + x,
];

fn every_reduction_has_the_cpus_bits_in_any_layout(device: &Device) -> Outcome {
    for_problems(device, |problem, rng| {
        let (singles, Problem { shape, axes }) = (draw(rng, problem.len()), problem);
        let (which, dtype) =
            (rng.usize(..REDUCTIONS.len()), [DType::BF16, DType::F32, DType::F64][rng.usize(..3)]);
        let results = |x: View<'_>| {
            let x = x.cast(dtype);
            eval_all([REDUCTIONS[which](&x, axes.clone().into()), x.sum(&axes[..]), x.square()])
        };
        let expected = results(View::from_slice(&singles, shape)?)?;
        let found = results(Laid::new(&singles, shape, rng, device)?.view()?)?;
        for (found, expected) in found.iter().zip(&expected) {
            assert_same(&values(found)?, &values(expected)?, |at| {
                format!("reduction {which} of {dtype} {problem:?} at {at}")
            });
        }
        Ok(())
    })
}

fn lengths_beside_each_power_of_two_follow_the_tree(device: &Device) -> Outcome {
    let lengths = Vec::from_iter(
        (1..=17).flat_map(|power| [-1, 0, 1].map(|more| ((1 << power) + more) as usize)),
    );
    Ok(lengths.into_par_iter().try_for_each(|len| -> Result<()> {
        let singles = draw(&mut Rng::with_seed(len as u64), 2 * len);
        for (shape, axis) in [(vec![2, len], 1), (vec![len, 2], 0)] {
            let sums = Tensor::from_slice(&singles, &shape, device)?.sum(axis).eval()?;
            let problem = Problem { shape, axes: vec![axis] };
            assert_eq!(sums.to_vec::<f32>()?, folded(&problem, &singles, Add::add), "{problem:?}");
        }
        // A block can take more bytes than floats.
        let ones = Tensor::full([len], 1, DType::U8, device)?;
        assert_eq!(ones.cast(DType::F32).sum(..).eval()?.item::<f32>()?, len as f32);
        Ok(())
    })?)
}

/// The CPU adds up eight rows of a matrix at once, in vectors that overlap at the end.
fn many_columns_follow_the_tree(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(8);
    for len in [7, 8, 9, 16, 23, 24, 47, 65] {
        let plain = [3, 4, 7, 16, 19, 256, 515].map(|width| vec![len, width]);
        for shape in plain.into_iter().chain([vec![3, len, 300], vec![len, 2, 260]]) {
            let axes = if shape[0] == len { vec![0] } else { vec![0, 1] };
            let problem = Problem { shape, axes };
            let singles = draw(rng, problem.len());
            let x = Laid::new(&singles, &problem.shape, rng, device)?;
            let sums = x.view()?.sum(&problem.axes[..]).eval()?;
            assert_eq!(sums.to_vec::<f32>()?, folded(&problem, &singles, Add::add), "{problem:?}");
            let doubles = Vec::from_iter(singles.iter().map(|&x| f64::from(x) / 3.0));
            let sums = Tensor::from_slice(&doubles, &problem.shape, device)?
                .sum(&problem.axes[..])
                .eval()?;
            assert_eq!(sums.to_vec::<f64>()?, folded(&problem, &doubles, Add::add), "{problem:?}");
        }
    }
    Ok(())
}

/// A GPU ends these with overlapping vectors, or goes across the lines of a permuted row.
fn odd_sizes_of_narrow_elements_follow_the_tree(device: &Device) -> Outcome {
    let lens = (33..=48).chain([71, 193, 1537, 20_011]);
    let plain = lens.flat_map(|len| {
        [(vec![5, len], vec![1]), (vec![9, len], vec![0]), (vec![3, 2, len], vec![0, 2])]
    });
    let lines = [[113, 55], [112, 56], [8, 256], [70, 31], [600, 40], [33, 1001], [9, 4099]];
    let permuted = lines
        .into_iter()
        .flat_map(|[count, len]| [([2, count, len], vec![1, 2]), ([3, count, len], vec![0, 1, 2])]);
    let cases = plain.map(|case| (case, false));
    let cases = cases.chain(permuted.map(|(shape, axes)| ((shape.to_vec(), axes), true)));
    Ok(Vec::from_iter(cases).into_par_iter().try_for_each(
        |((shape, axes), is_permuted)| -> Result<()> {
            let problem @ Problem { shape, axes } = &Problem { shape, axes };
            let singles = draw(&mut Rng::with_seed(problem.len() as u64), problem.len());
            let halves = Vec::from_iter(singles.into_iter().map(bf16::from_f32));
            let (last, on_host) = (shape.len() - 1, View::from_slice(&halves, shape)?);
            let other = last - usize::from(is_permuted);
            let stored = Expr::from(on_host.clone().transpose(other, last)?)
                .eval_row_major()?
                .to_device(device)?;
            let x = stored.view().transpose(other, last)?;
            let widened = Vec::from_iter(halves.iter().copied().map(f32::from));
            let sums = x.cast(DType::F32).sum(&axes[..]).eval()?;
            assert_eq!(sums.to_vec::<f32>()?, folded(problem, &widened, Add::add), "{problem:?}");
            for reduction in [1, 3, 6].map(|which| REDUCTIONS[which]) {
                let [found, expected] = [&x, &on_host]
                    .map(|x| reduction(&x.cast(DType::F32), axes.clone().into()).eval());
                assert_same(&values(&found?)?, &values(&expected?)?, |at| {
                    format!("{problem:?} at {at}")
                });
            }
            Ok(())
        },
    )?)
}

/// The nearest axis in memory is reduced before others, with operands and results laid out either way.
fn permuted_rows_have_the_cpus_bits(device: &Device) -> Outcome {
    for_problems(device, |_, rng| {
        let most = if rng.u8(..5) == 0 { 90 } else { 9 };
        let height = rng.usize(1..most);
        let shape = [rng.usize(1..3), rng.usize(8..40 + 150 / height), height, rng.usize(7..17)];
        let axes = [vec![1, 2, 3], vec![0, 1, 2, 3], vec![0, 1, 3]][rng.usize(..3)].clone();
        let (which, dtype) =
            (rng.usize(..REDUCTIONS.len()), [DType::BF16, DType::F32, DType::F64][rng.usize(..3)]);
        let (singles, has_gaps, kind) =
            (draw(rng, shape.iter().product()), rng.bool(), rng.u8(..4));
        let results = |device: &Device| {
            let plain = Tensor::from_slice(&singles, shape, device)?;
            let stored = plain.view().permute([0, 2, 3, 1])?.cast(dtype).eval_row_major()?;
            let [x, plain] = [stored.view().permute([0, 3, 1, 2])?, plain.view()]
                .map(|x| x.slice(3, usize::from(has_gaps)..));
            let (x, plain) = (Expr::from(x?), Expr::from(plain?).cast(DType::BF16));
            let reduced = REDUCTIONS[which](&x, axes.clone().into());
            match kind {
                0 => eval_all([reduced, x.square()]),
                1 => eval_all([reduced, (&x * plain).sum(&axes[..])]),
                _ => eval_all([reduced, x.sum(&axes[..])]),
            }
        };
        for (found, expected) in results(device)?.iter().zip(&results(&Device::cpu())?) {
            assert_same(&values(found)?, &values(expected)?, |at| {
                format!("reduction {which} of {dtype} {shape:?} over {axes:?} at {at}")
            });
        }
        Ok(())
    })
}

fn trailing_zeros_and_shards_change_no_bit(device: &Device) -> Outcome {
    let mut singles = draw(&mut Rng::with_seed(1), 10_001);
    let expected = [tree(&singles, Add::add)];
    singles.resize(40 << 10, 0.0);
    let x = Tensor::from_slice(&singles, [singles.len()], device)?;
    for len in [10_001, 10_002, 1 << 14, 40 << 10] {
        assert_eq!(x.slice(0, ..len)?.sum(..).eval()?.to_vec::<f32>()?, expected, "{len}");
    }
    assert_eq!(x.reshape([40, 1 << 10])?.sum(1).sum(0).eval()?.to_vec::<f32>()?, expected);
    Ok(())
}

/// `(2^24 + 1) + (1 - 2^24)` is 1, where the true sum is 2 and one from the left 0.
fn a_known_sum_keeps_its_bits(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[16_777_216.0f32, 1.0, 1.0, -16_777_216.0, 0.5], [5], device)?;
    assert_eq!(x.sum(..).eval()?.to_vec::<f32>()?, [1.5]);
    Ok(())
}

#[test]
fn the_number_of_threads_changes_no_bit() -> Outcome {
    let singles = draw(&mut Rng::with_seed(2), 3 << 20);
    for (shape, axes) in [
        (vec![3, 1 << 20], vec![1]),
        (vec![1 << 14, 192], vec![0]),
        (vec![96, 8, 4096], vec![0, 2]),
    ] {
        let (x, problem) = (View::from_slice(&singles, &shape)?, Problem { shape, axes });
        let expected = folded(&problem, &singles, Add::add);
        for threads in [1, 3, 16] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            let sums = pool.install(|| x.sum(&problem.axes[..]).eval()?.to_vec::<f32>())?;
            assert!(sums == expected, "{problem:?} on {threads} threads");
        }
    }
    Ok(())
}

/// Up to a border the CPU takes long rows whole. Side by side in memory, they go in chunks.
#[test]
fn a_long_row_has_the_same_bits_alone_and_in_chunks() -> Outcome {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
    let formulas: [Reduction; 2] =
        [|x, axes| x.softmax(axes), |x, axes| x.layer_norm(axes, 2, 1, 1e-5)];
    for len in [65_537, 1 << 17, (1 << 17) + 1] {
        let singles = draw(&mut Rng::with_seed(3), 2 * len);
        let side_by_side =
            Expr::from(View::from_slice(&singles, [2, len])?.transpose(0, 1)?).eval_row_major()?;
        for formula in formulas {
            let of_last = |rows: usize| -> Result<Vec<f32>> {
                let x = View::from_slice(&singles[(2 - rows) * len..], [rows, len])?;
                formula(&x.into(), 1.into()).eval()?.index(0, rows - 1)?.to_vec()
            };
            let expected = pool.install(|| of_last(2))?;
            assert!(pool.install(|| of_last(1))? == expected, "{len} alone");
            let in_chunks = formula(&(&side_by_side).into(), 0.into()).eval()?;
            assert!(in_chunks.index(1, 1)?.to_vec::<f32>()? == expected, "{len} in chunks");
        }
    }
    Ok(())
}
