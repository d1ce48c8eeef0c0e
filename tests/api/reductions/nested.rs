//! A reduction of a reduction keeps its bits, and stores no more than its tensors and a budget.

use fastrand::Rng;
use stridewise::{Axes, DType, Device, Expr, Result, Tensor, eval_all, explain_all};

use super::samples::{assert_same_bits, noise};
use crate::support::Outcome;

on_every_device!(
    nested_reductions_have_the_bits_of_their_steps,
    random_nestings_have_the_bits_of_their_steps,
    scratch_memory_grows_no_faster_than_the_points,
);

type Step = fn(Expr<'static>) -> Expr<'static>;

/// Of two sets of points. It passes each inner reduction through the step.
type Formula = fn(&[Expr<'static>; 2], Step) -> Vec<Expr<'static>>;

fn offsets([a, b]: &[Expr<'static>; 2]) -> Expr<'static> {
    b.unsqueeze(0) - a.unsqueeze(1)
}

fn distances(points: &[Expr<'static>; 2], step: Step) -> Expr<'static> {
    step(offsets(points).square().sum(2))
}

fn forces(points: &[Expr<'static>; 2], step: Step) -> Vec<Expr<'static>> {
    let pull = (distances(points, step) + 0.01).rsqrt().pow(3);
    vec![(offsets(points) * pull.unsqueeze(2)).sum(1)]
}

const FORMULAS: [Formula; 9] = [
    forces,
    |points, step| vec![distances(points, step).argmin(1)],
    |points, step| vec![distances(points, step).min(0), distances(points, step).min(1)],
    |points, step| vec![distances(points, step).sqrt().sum(..)],
    |points, step| vec![distances(points, step).var(..), distances(points, step).argmax(..)],
    |points, step| vec![(-distances(points, step)).logsumexp(0).mean(..)],
    |points, step| {
        vec![step(offsets(points).std(2)).max(1) + step(offsets(points).argmax(2)).sum(1)]
    },
    // Attention: three levels.
    |points, step| {
        let shares = step((-distances(points, step)).softmax(1));
        vec![(shares.unsqueeze(2) * points[1].unsqueeze(0)).sum(1)]
    },
    |points, step| {
        let nearest = step(distances(points, step).min(Axes::keep(1)));
        vec![(distances(points, step) - nearest).sum(0)]
    },
];

fn points(counts: [usize; 2], width: usize, device: &Device) -> Result<[Expr<'static>; 2]> {
    Ok([noise([counts[0], width], 1, device)?.into(), noise([counts[1], width], 2, device)?.into()])
}

fn assert_exact(formula: usize, counts: [usize; 2], width: usize, device: &Device) -> Result<()> {
    let fused = eval_all(FORMULAS[formula](&points(counts, width, device)?, |inner| inner))?;
    let stored: Step = |inner| inner.eval().unwrap().into();
    let stepped = FORMULAS[formula](&points(counts, width, &Device::cpu())?, stored);
    let what = format!("formula {formula} on {counts:?} points of {width}");
    fused
        .iter()
        .zip(stepped)
        .try_for_each(|(own, step)| assert_same_bits(own, &step.eval()?, &what))
}

/// The simulator's budget is small enough for these to go in slabs.
fn nested_reductions_have_the_bits_of_their_steps(device: &Device) -> Outcome {
    for (counts, width) in [([101, 75], 3), ([83, 90], 13), ([5, 7], 2)] {
        (0..FORMULAS.len()).try_for_each(|formula| assert_exact(formula, counts, width, device))?;
    }
    Ok(())
}

/// Reduces the axes of `sizes` a few at a time, between steps that bring in small operands and views.
fn random_nesting(seed: u64, step: Step, device: &Device) -> Result<Vec<Expr<'static>>> {
    let rng = &mut Rng::with_seed(seed);
    let mut sizes = [rng.usize(70..130), rng.usize(60..90), rng.usize(2..5), rng.usize(1..8)];
    rng.shuffle(&mut sizes);
    let operand = |rng: &mut Rng, axis: usize| {
        let shape = [0, 1, 2, 3]
            .map(|own| if own == axis || sizes[own] < 9 && rng.bool() { sizes[own] } else { 1 });
        noise(shape, rng.u64(..), device).map(Expr::from)
    };
    let all = (operand(rng, 0)? - operand(rng, 1)?) * (operand(rng, 2)? + operand(rng, 3)?);
    let (mut value, mut results, mut left) = (all.clone(), Vec::new(), vec![0, 1, 2, 3]);
    left.sort_by_key(|&axis| sizes[axis] + rng.usize(..100));
    while !left.is_empty() {
        let axes = Vec::from_iter(left.drain(..rng.usize(1..3).min(left.len())));
        let rows = Axes::keep(axes.clone());
        let reduced = step(match rng.u8(..6) {
            0 => value.max(rows),
            1 => value.std(rows),
            2 => value.logsumexp(rows),
            3 => value.argmin(rows).cast(DType::F32),
            _ => value.sum(rows),
        });
        let axis = rng.usize(..4);
        value = match rng.u8(..7) {
            0 => reduced.flip(axis),
            1 => reduced.roll(axis, 1) - &reduced,
            2 if !left.is_empty() => reduced.tanh() * &all,
            3 if !left.is_empty() => reduced * operand(rng, left[0])?,
            _ => reduced.abs().sqrt(),
        };
        if left.len() < 2 && (left.is_empty() || rng.bool()) {
            results.push(value.sum(axes));
        }
    }
    Ok(results)
}

fn random_nestings_have_the_bits_of_their_steps(device: &Device) -> Outcome {
    for seed in 0..12 {
        let fused = eval_all(random_nesting(seed, |inner| inner, device)?)?;
        let stepped = random_nesting(seed, |inner| inner.eval().unwrap().into(), &Device::cpu())?;
        for (own, step) in fused.iter().zip(stepped) {
            assert_same_bits(own, &step.eval()?, &format!("seed {seed}"))?;
        }
    }
    Ok(())
}

#[test]
fn slabs_on_the_cpu_have_the_bits_of_their_steps() -> Outcome {
    Ok(assert_exact(3, [3001, 2900], 13, &Device::cpu())?)
}

#[test]
#[ignore = "needs a GPU"]
fn slabs_on_a_gpu_have_the_bits_of_their_steps() -> Outcome {
    let device = Device::cuda(0)?;
    for (formula, width) in (0..FORMULAS.len()).flat_map(|formula| [(formula, 3), (formula, 13)]) {
        assert_exact(formula, [3001, 2900], width, &device)?;
    }
    Ok(())
}

fn scratch(formula: Formula, count: usize, width: usize, device: &Device) -> Result<usize> {
    let zeros = || Tensor::zeros([count, width], DType::F32, device).map(Expr::from);
    Ok(explain_all(formula(&[zeros()?, zeros()?], |inner| inner))?.scratch_bytes())
}

fn scratch_memory_grows_no_faster_than_the_points(device: &Device) -> Outcome {
    // The simulator's budget is 8 KiB, and the others' 16 MiB.
    let (count, budget) =
        if *device == Device::simulator() { (100, 8 << 10) } else { (3000, 16 << 20) };
    for (number, formula) in FORMULAS.into_iter().enumerate() {
        for (count, width) in [(count, 3), (count, 13), (10 * count, 3), (10 * count, 13)] {
            let (bytes, tensors) = (scratch(formula, count, width, device)?, 3 * count * width * 4);
            assert!(
                bytes <= 4 * budget + 2 * tensors,
                "formula {number}, {count} x {width}: {bytes}"
            );
        }
    }
    Ok(())
}

#[test]
fn forces_among_100_000_bodies_need_little_scratch_memory_on_the_cpu() -> Outcome {
    assert!(scratch(forces, 100_000, 3, &Device::cpu())? < 90_000_000);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn forces_among_100_000_bodies_run_in_under_100_mb_on_a_gpu() -> Outcome {
    let (device, cpu) = (Device::cuda(0)?, Device::cpu());
    assert!(scratch(forces, 100_000, 3, &device)? < 90_000_000);
    let all =
        forces(&points([100_000; 2], 3, &device)?, |inner| inner)[0].eval()?.to_device(&cpu)?;
    let [bodies, others] = points([100_000; 2], 3, &cpu)?;
    let last = forces(&[bodies.slice(0, 99_990..), others], |inner| inner.eval().unwrap().into());
    Ok(assert_same_bits(&all.slice(0, 99_990..)?.to_device(&cpu)?, &last[0].eval()?, "forces")?)
}
