//! A call's time grows in proportion to the number of its reductions.

use std::time::Instant;

use stridewise::{Axes, Device, Expr, Result, Tensor};

use crate::support::Outcome;

type Formula = fn(&Tensor, usize) -> Expr<'_>;
type Expected = fn(usize) -> usize;

/// Reductions side by side, and reductions that each need the one before. With each, what it gives for
/// an 8 x 8 matrix of ones.
const FORMULAS: [(Formula, Expected); 2] = [
    (
        |x, terms| {
            (0..terms).fold(Expr::from(0), |total, term| total + (x + (term % 2) as f32).sum(..))
        },
        |terms| 64 * (terms + terms / 2),
    ),
    (
        |x, terms| (0..terms).fold(Expr::from(0), |most, _| (x + most).max(Axes::keep([0, 1]))),
        |terms| terms,
    ),
];

/// Thirty times the terms would take 900 times as long if the time were quadratic. There are three
/// tries, since other tests share the cores.
fn assert_linear(call: impl Fn(usize) -> Result<()>) -> Result<()> {
    let time = |terms| {
        let start = Instant::now();
        call(terms).map(|()| start.elapsed().as_secs_f64())
    };
    let mut ratios = Vec::new();
    // A new number of terms keeps the plan cache out of it.
    for more in 0..3 {
        let short = time(800 + more)?.min(time(810 + more)?);
        ratios.push(time(24_000 + more)? / short);
        if ratios[more] < 150.0 {
            return Ok(());
        }
    }
    panic!("thirty times the terms took {ratios:?} times as long");
}

#[test]
fn the_cpu_runs_many_reductions_in_linear_time() -> Outcome {
    let x = Tensor::from_slice(&[1f32; 64], [8, 8], &Device::cpu())?;
    for (formula, expected) in FORMULAS {
        assert_linear(|terms| {
            assert_eq!(formula(&x, terms).eval()?.to_vec::<f32>()?, [expected(terms) as f32]);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
fn many_reductions_are_planned_for_a_gpu_in_linear_time() -> Outcome {
    let x = Tensor::from_slice(&[1f32; 64], [8, 8], &Device::simulator())?;
    for (formula, _) in FORMULAS {
        assert_linear(|terms| {
            assert!(formula(&x, terms).explain()?.kernels() > 1);
            Ok(())
        })?;
    }
    Ok(())
}
