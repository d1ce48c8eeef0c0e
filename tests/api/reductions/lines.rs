//! Rows whose lines are interleaved in memory, as the channels of a channels-last tensor are.

use std::ops::{Add, Mul};

use fastrand::Rng;
use rayon::prelude::*;
use stridewise::{DType, Device, Element, Expr, Result, Tensor, View, bf16, eval_all};

use super::order::{draw, folded};
use super::shapes::Problem;
use crate::support::Outcome;

on_every_device!(
    interleaved_lines_follow_the_tree,
    lines_beside_each_border_follow_the_tree,
    many_long_lines_follow_the_tree,
);

/// Values of a shape `[images, lines, len]`, stored with the lines nearest. They end their buffer,
/// and start anywhere in a line of the cache.
struct Interleaved {
    memory: Tensor,
    skipped: usize,
    stored_shape: [usize; 3],
}

impl Interleaved {
    fn new<T: Element>(
        values: &[T],
        shape: &[usize],
        rng: &mut Rng,
        device: &Device,
    ) -> Result<Self> {
        let (skipped, stored_shape) =
            (rng.usize(..70) * rng.usize(..2), [0, 2, 1].map(|axis| shape[axis]));
        let mut memory = Tensor::zeros([skipped + values.len()], T::DTYPE, &Device::cpu())?;
        let mut target = memory.view_mut().slice(0, skipped..)?.reshape(stored_shape)?;
        target.assign(View::from_slice(values, shape)?.transpose(1, 2)?)?;
        Ok(Self { memory: memory.to_device(device)?, skipped, stored_shape })
    }

    fn expr(&self) -> Result<Expr<'_>> {
        Ok(self
            .memory
            .slice(0, self.skipped..)?
            .reshape(self.stored_shape)?
            .transpose(1, 2)?
            .into())
    }
}

const FORMULAS: usize = 5;

/// Holds one of the [`FORMULAS`] to the tree, over each image or over all.
fn check(shape: [usize; 3], formula: usize, rng: &mut Rng, device: &Device) -> Result<()> {
    let problem @ Problem { shape, axes } =
        &Problem { shape: shape.into(), axes: (rng.usize(..2)..3).collect() };
    let (singles, axes) = (draw(rng, problem.len()), &axes[..]);
    let halves = Vec::from_iter(singles.iter().copied().map(bf16::from_f32));
    let widened = Vec::from_iter(halves.iter().copied().map(f32::from));
    let (sums, terms) = match formula {
        0 => (Interleaved::new(&singles, shape, rng, device)?.expr()?.sum(axes).eval()?, singles),
        1 => {
            let x = Interleaved::new(&halves, shape, rng, device)?;
            (x.expr()?.cast(DType::F32).sum(axes).eval()?, widened)
        }
        2 => {
            let bytes = Vec::from_iter(singles.iter().map(|_| rng.u8(..)));
            let (x, weights) =
                (Interleaved::new(&bytes, shape, rng, device)?, &singles[..shape[1]]);
            let weight = Tensor::from_slice(weights, [shape[1], 1], device)?;
            let term = |(at, &byte)| f32::from(byte) * weights[at / shape[2] % shape[1]];
            let terms = bytes.iter().enumerate().map(term).collect();
            ((x.expr()?.cast(DType::F32) * &weight).sum(axes).eval()?, terms)
        }
        3 => {
            let x = Interleaved::new(&singles, shape, rng, device)?;
            let y = Interleaved::new(&halves, shape, rng, device)?;
            let terms = singles.iter().zip(widened).map(|(x, y)| x * y).collect();
            ((x.expr()? * y.expr()?).sum(axes).eval()?, terms)
        }
        _ => {
            let doubles = Vec::from_iter(singles.iter().map(|&x| 1.0 + f64::from(x) / 3e4));
            let x = Interleaved::new(&doubles, shape, rng, device)?;
            let x = x.expr()?;
            let results = eval_all([x.sum(axes), x.prod(axes), x.max(axes)])?;
            for (result, join) in results.iter().zip([Add::add, Mul::mul, f64::max]) {
                assert_eq!(result.to_vec::<f64>()?, folded(problem, &doubles, join), "{problem:?}");
            }
            return Ok(());
        }
    };
    let expected = folded(problem, &terms, Add::add);
    assert_eq!(sums.to_vec::<f32>()?, expected, "formula {formula} of {problem:?}");
    Ok(())
}

fn interleaved_lines_follow_the_tree(device: &Device) -> Outcome {
    let most = if device.is_cuda() { 1 << 20 } else { 1 << 17 };
    Ok((0..60).into_par_iter().try_for_each(|seed| {
        let rng = &mut Rng::with_seed(seed as u64);
        let (images, lines) = (rng.usize(1..4), 20 + (rng.usize(..520) >> rng.u8(..5)));
        let len = if rng.u8(..4) == 0 {
            rng.usize(14..70)
        } else {
            rng.usize(70..most / (images * lines))
        };
        check([images, lines, len], seed % FORMULAS, rng, device)
    })?)
}

/// Those of a staged row, of a step, and of a chunk.
fn lines_beside_each_border_follow_the_tree(device: &Device) -> Outcome {
    let lens = [16, 32, 64, 128, 256, 512, 1024].into_iter().flat_map(|len| len - 1..=len + 1);
    Ok(Vec::from_iter(lens).into_par_iter().try_for_each(|len| {
        let rng = &mut Rng::with_seed(len as u64);
        let lines = if len < 100 { 129 } else { 40 };
        (0..2).try_for_each(|formula| check([2, lines, len], formula, rng, device))
    })?)
}

/// On a GPU these fill every multiprocessor: with ragged lines, with lines of whole subtrees, and with
/// several rounds of blocks.
fn many_long_lines_follow_the_tree(device: &Device) -> Outcome {
    let cases: &[_] = match device.is_cuda() {
        true => &[([50, 113, 2051], 0), ([160, 129, 4096], 1), ([2700, 33, 1030], 1)],
        false => &[([4, 25, 1030], 0), ([4, 25, 1030], 1)],
    };
    let rng = &mut Rng::with_seed(1);
    Ok(cases.iter().try_for_each(|&(shape, formula)| check(shape, formula, rng, device))?)
}
