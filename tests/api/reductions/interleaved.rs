//! Rows whose channels are interleaved in memory, as in a channels-last tensor.

use std::ops::{Add, Mul};

use fastrand::Rng;
use rayon::prelude::*;
use stridewise::{
    DType, Device, Element, Error, Expr, Result, Tensor, View, bf16, eval_all, explain_all,
};

use super::order::{draw, folded};
use super::shapes::Problem;
use crate::support::Outcome;

on_every_device!(
    interleaved_channels_follow_the_tree,
    channels_beside_each_border_follow_the_tree,
    many_long_channels_follow_the_tree,
);

/// Values of a shape `[images, channels, len]`, stored with the channels nearest. They end their buffer,
/// and start anywhere in a cache line.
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
const INTERLEAVED: &str = "reduce interleaved";
/// Channels that are whole subtrees of the row's tree are first summed as columns.
const BY_SUBTREES: &str = "reduce columns";

/// The CPU has one strategy for all.
fn on(device: &Device, strategy: &'static str) -> &'static str {
    if *device == Device::cpu() { "reduce" } else { strategy }
}

/// Holds one of the [`FORMULAS`] to the tree, over each image or over all. Gives the first kernel's
/// strategy.
fn check(
    shape: [usize; 3],
    formula: usize,
    rng: &mut Rng,
    device: &Device,
) -> Result<&'static str> {
    let problem @ Problem { shape, axes } =
        &Problem { shape: shape.into(), axes: (rng.usize(..2)..3).collect() };
    let (singles, axes) = (draw(rng, problem.len()), &axes[..]);
    let halves = Vec::from_iter(singles.iter().copied().map(bf16::from_f32));
    let widened = Vec::from_iter(halves.iter().copied().map(f32::from));
    let sum =
        |x: Expr<'_>| Ok::<_, Error>((x.sum(axes).explain()?.strategies()[0], x.sum(axes).eval()?));
    let ((strategy, sums), terms) = match formula {
        0 => (sum(Interleaved::new(&singles, shape, rng, device)?.expr()?)?, singles),
        1 => {
            let x = Interleaved::new(&halves, shape, rng, device)?;
            (sum(x.expr()?.cast(DType::F32))?, widened)
        }
        2 => {
            let bytes = Vec::from_iter(singles.iter().map(|_| rng.u8(..)));
            let (x, weights) =
                (Interleaved::new(&bytes, shape, rng, device)?, &singles[..shape[1]]);
            let weight = Tensor::from_slice(weights, [shape[1], 1], device)?;
            let term = |(at, &byte)| f32::from(byte) * weights[at / shape[2] % shape[1]];
            let terms = bytes.iter().enumerate().map(term).collect();
            (sum(x.expr()?.cast(DType::F32) * &weight)?, terms)
        }
        3 => {
            let x = Interleaved::new(&singles, shape, rng, device)?;
            let y = Interleaved::new(&halves, shape, rng, device)?;
            let terms = singles.iter().zip(widened).map(|(x, y)| x * y).collect();
            (sum(x.expr()? * y.expr()?)?, terms)
        }
        _ => {
            let doubles = Vec::from_iter(singles.iter().map(|&x| 1.0 + f64::from(x) / 3e4));
            let x = Interleaved::new(&doubles, shape, rng, device)?;
            let x = x.expr()?;
            let all = [x.sum(axes), x.prod(axes), x.max(axes)];
            let results = eval_all(all.clone())?;
            for (result, join) in results.iter().zip([Add::add, Mul::mul, f64::max]) {
                assert_eq!(result.to_vec::<f64>()?, folded(problem, &doubles, join), "{problem:?}");
            }
            return Ok(explain_all(all)?.strategies()[0]);
        }
    };
    let expected = folded(problem, &terms, Add::add);
    assert_eq!(sums.to_vec::<f32>()?, expected, "formula {formula} of {problem:?}");
    Ok(strategy)
}

fn interleaved_channels_follow_the_tree(device: &Device) -> Outcome {
    let most = if device.is_cuda() { 1 << 20 } else { 1 << 17 };
    let strategies = (0..60).into_par_iter().map(|seed| {
        let rng = &mut Rng::with_seed(seed as u64);
        let (images, channels) = (rng.usize(1..4), 20 + (rng.usize(..520) >> rng.u8(..5)));
        let len = if rng.u8(..4) == 0 {
            rng.usize(14..70)
        } else {
            rng.usize(70..most / (images * channels))
        };
        check([images, channels, len], seed % FORMULAS, rng, device)
    });
    let strategies: Vec<_> = strategies.collect::<Result<_>>()?;
    let interleaved = strategies.iter().filter(|&&found| found == on(device, INTERLEAVED)).count();
    assert!(3 * interleaved >= strategies.len(), "{strategies:?}");
    Ok(())
}

/// The borders are the lengths of a thread's chunk, of a block's chunks, and of a long channel.
fn channels_beside_each_border_follow_the_tree(device: &Device) -> Outcome {
    let lens = [32, 64, 128, 256, 512, 1024].into_iter().flat_map(|len| len - 1..=len + 1);
    let cases = Vec::from_iter((15..=17).chain(lens).flat_map(|len| [(len, 0), (len, 1)]));
    Ok(cases.into_par_iter().try_for_each(|(len, formula)| {
        let rng = &mut Rng::with_seed((2 * len + formula) as u64);
        let channels = if len < 100 { 129 } else { 40 };
        let found = check([2, channels, len], formula, rng, device)?;
        // Just past a small border, too many threads would idle. Even lengths may go by subtrees.
        if len % 2 == 1 && (len > 100 || len % 32 == 31) {
            assert_eq!(found, on(device, INTERLEAVED), "channels of {len}");
        }
        Ok::<_, Error>(())
    })?)
}

/// On a GPU these fill every multiprocessor: with ragged channels, with channels of whole subtrees, and
/// with several rounds of blocks.
fn many_long_channels_follow_the_tree(device: &Device) -> Outcome {
    let cases: &[_] = match device.is_cuda() {
        true => &[
            ([50, 113, 2051], 0, INTERLEAVED),
            ([160, 129, 4096], 1, BY_SUBTREES),
            ([2700, 33, 1030], 1, INTERLEAVED),
        ],
        false => &[
            ([4, 25, 1030], 0, INTERLEAVED),
            ([4, 25, 1030], 1, INTERLEAVED),
            ([2, 33, 1024], 1, BY_SUBTREES),
        ],
    };
    let rng = &mut Rng::with_seed(1);
    for &(shape, formula, strategy) in cases {
        assert_eq!(check(shape, formula, rng, device)?, on(device, strategy), "{shape:?}");
    }
    Ok(())
}
