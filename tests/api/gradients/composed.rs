//! Random expressions against central differences, and very large ones.

use fastrand::Rng;
use stridewise::{Axes, DType, Device, Expr, Op, Result, Tensor};

use super::{assert_near, derivable, differences, gradient, numbers, shaped, vector};
use crate::reductions::table::Reduction;
use crate::support::Outcome;

const SHAPES: [&[usize]; 3] = [&[2, 3], &[3], &[2, 1]];

fn operands(at: &[f64]) -> Result<Vec<Tensor>> {
    let parts = [&at[..6], &at[6..9], &at[9..]].into_iter().zip(SHAPES);
    parts.map(|(part, shape)| shaped(part, shape, DType::F64, &Device::cpu())).collect()
}

/// A number that depends on every operand.
fn draw(seed: u64, operands: &[Tensor]) -> Expr<'_> {
    let (mut rng, ops) = (Rng::with_seed(seed), Vec::from_iter(derivable()));
    let mut steps = Vec::from_iter(operands.iter().map(Expr::from));
    for _ in 0..rng.usize(2..9) {
        let mut args = [0; 3].map(|_| rng.choice(&steps).unwrap().clone());
        args[rng.usize(..2)] = steps[steps.len() - 1].clone();
        let step = match *rng.choice(&ops).unwrap() {
            _ if rng.u8(..4) == 0 => {
                let reduction = rng.choice(Reduction::ALL).unwrap();
                reduction.of(&args[0] + &operands[0], Axes::keep(rng.usize(..2))).cast(DType::F64)
            }
            op @ (Op::Zeta | Op::Acosh) => op.apply(args[..op.arity()].iter().map(|x| x + 1.5)),
            Op::Select => args[0].less(0.5).select(&args[1], &args[2]),
            // Beside an operand that is the same step, these would sit on a kink.
            op => op.apply((0..op.arity()).map(|i| &args[i] * (1.0 - 0.137 * i as f64))),
        };
        // Between 0 and 1, it is inside every domain.
        steps.push(step.sin() * 0.37 + 0.52);
    }
    steps.into_iter().reduce(|sum, step| sum * 0.5 + step).unwrap().sum(..)
}

#[test]
fn random_expressions_agree_with_central_differences() -> Outcome {
    for seed in 0..300 {
        let mut rng = Rng::with_seed(!seed);
        let at = [0; 11].map(|_| 0.1 + 0.8 * rng.f64());
        let value = |at: &[f64]| Ok(numbers(draw(seed, &operands(at)?))?[0]);
        let x = operands(&at)?;
        let found = draw(seed, &x).gradients([&x[0], &x[1], &x[2]]).map(numbers);
        let found = found.into_iter().collect::<Result<Vec<_>>>()?.concat();
        assert_near(&found, &differences(value, &at)?, 1e-7, seed);
    }
    Ok(())
}

#[test]
fn a_deep_chain_needs_no_deep_stack() -> Outcome {
    let derive = || {
        let x = vector(&[1.0]);
        numbers(gradient((0..10_000).fold(Expr::from(&x), |value, _| value.sin()), &x))
    };
    let found = std::thread::Builder::new().stack_size(256 << 10).spawn(derive)?.join().unwrap()?;
    let (_, slope) = (0..10_000).fold((1f64, 1.0), |(x, slope), _| (x.sin(), slope * x.cos()));
    assert_near(&found, &[slope], 1e-10, "deep");
    Ok(())
}

/// There are 2^60 paths from the result to `x`.
#[test]
fn a_reused_step_is_derived_once() -> Outcome {
    let x = vector(&[1.0]);
    let first = gradient((0..60).fold(Expr::from(&x), |value, _| &value * &value), &x);
    assert_eq!(numbers(first.clone())?, [2f64.powi(60)]);
    assert_near(&numbers(gradient(first, &x))?, &[2f64.powi(120)], 1e-14, "second");
    Ok(())
}
