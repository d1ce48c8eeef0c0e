//! Random graphs of plain arithmetic, which the CPU runs in registers, against Rust's own operators.

use std::ops::{Add, Div, Mul, Neg, Sub};

use fastrand::Rng;
use stridewise::{Axes, Element, Expr, Tensor, eval_all};

use crate::support::Outcome;

const ROWS: usize = 3;

/// The negation is not plain arithmetic, so it parts one run of steps from the next.
fn apply<T>(kind: u8, x: T, y: T, square: fn(T) -> T) -> T
where
    T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T> + Neg<Output = T>,
{
    match kind {
        0 => x + y,
        1 => x - y,
        2 => x * y,
        3 => x / y,
        4 => square(x),
        _ => -x,
    }
}

fn graphs_match_rusts_operators<F>() -> Outcome
where
    F: Element + From<f32> + Into<f64>,
    F: Add<Output = F> + Sub<Output = F> + Mul<Output = F> + Div<Output = F> + Neg<Output = F>,
{
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let row_len = rng.choice([10, 11, 21, 22, 32, 64, 65, 127, 300, 1030, 4100]).unwrap();
        let len = ROWS * row_len;
        let mut expected = Vec::from_iter(
            (0..2).map(|_| Vec::from_iter((0..len).map(|_| F::from(0.5 + rng.f32())))),
        );
        let [x, y] = [0, 1].map(|at| Tensor::from_vec(expected[at].clone(), [ROWS, row_len]));
        let (x, y) = (x?, y?);
        // The third operand is the same everywhere, or all along each row.
        let third = if rng.bool() {
            expected.push(vec![F::from(0.75); len]);
            Expr::from(0.75).cast(F::DTYPE)
        } else {
            let greater = |a: F, b: F| if a.into() > b.into() { a } else { b };
            let peaks = expected[0].chunks(row_len).map(|row| row.iter().copied().reduce(greater));
            expected.push(peaks.flat_map(|peak| vec![peak.unwrap(); row_len]).collect());
            x.max(Axes::keep(1))
        };
        let mut exprs = vec![Expr::from(&x), Expr::from(&y), third];
        for _ in 0..rng.usize(2..45) {
            // Only the third operand is short of the whole shape, so one argument avoids it.
            let (kind, count) = (rng.u8(..6), exprs.len());
            let recent = count - 1 - rng.usize(..3) / 2;
            let mut args = [if recent == 2 { 0 } else { recent }, rng.usize(..count)];
            if kind < 4 {
                rng.shuffle(&mut args);
            }
            let [a, b] = args;
            exprs.push(apply(kind, exprs[a].clone(), exprs[b].clone(), |x| x.square()));
            let pairs = expected[a].iter().zip(&expected[b]);
            expected.push(pairs.map(|(&a, &b)| apply(kind, a, b, |x| x * x)).collect());
        }
        let outputs = [exprs.len() - 1, rng.usize(3..exprs.len())];
        for (found, at) in eval_all(outputs.map(|at| exprs[at].clone()))?.iter().zip(outputs) {
            let bits = |values: &[F]| {
                let numbers = values.iter().map(|&value| value.into());
                Vec::from_iter(numbers.map(|x: f64| (!x.is_nan()).then_some(x.to_bits())))
            };
            assert!(bits(found.as_slice()?) == bits(&expected[at]), "seed {seed}, value {at}");
        }
    }
    Ok(())
}

#[test]
fn in_f32() -> Outcome {
    graphs_match_rusts_operators::<f32>()
}

#[test]
fn in_f64() -> Outcome {
    graphs_match_rusts_operators::<f64>()
}
