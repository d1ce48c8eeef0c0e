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
    let push = |exprs: &mut Vec<Expr<'_>>, expected: &mut Vec<Vec<F>>, kind, [a, b]: [usize; 2]| {
        exprs.push(apply(kind, exprs[a].clone(), exprs[b].clone(), |x| x.square()));
        let pairs = expected[a].iter().zip(&expected[b]);
        expected.push(pairs.map(|(&a, &b)| apply(kind, a, b, |x| x * x)).collect());
    };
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
            if exprs.len() > 3 && rng.u8(..4) == 0 {
                // The latest value and a multiple of any other, in either order.
                let (latest, other) = (exprs.len() - 1, rng.usize(..exprs.len()));
                let other = if other == 2 { 0 } else { other };
                for (kind, mut args) in [(2, [2, other]), (rng.u8(..4), [latest, latest + 1])] {
                    rng.shuffle(&mut args);
                    push(&mut exprs, &mut expected, kind, args);
                }
                continue;
            }
            // Only the third operand is short of the whole shape, so one argument avoids it.
            let (kind, count) = (rng.u8(..6), exprs.len());
            let recent = count - 1 - rng.usize(..3) / 2;
            let mut args = [if recent == 2 { 0 } else { recent }, rng.usize(..count)];
            if kind < 4 {
                rng.shuffle(&mut args);
            }
            push(&mut exprs, &mut expected, kind, args);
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

/// Rows on both sides of the lengths at which the CPU changes its way through them.
#[test]
fn a_stencil_on_slices_matches_a_plain_loop() -> Outcome {
    const PLANES: usize = 3;
    for (height, width) in
        [3, 9].into_iter().flat_map(|h| [65, 66, 67, 258, 1026, 1027, 2200].map(|w| (h, w)))
    {
        let rng = &mut Rng::with_seed(width as u64);
        let values = Vec::from_iter((0..PLANES * height * width).map(|_| rng.f32()));
        let grid = Tensor::from_vec(values.clone(), [PLANES, height, width])?;
        let shifted = |down: usize, right: usize| {
            grid.view().slice(1, down..down + height - 2)?.slice(2, right..right + width - 2)
        };
        let around = shifted(0, 1)? + shifted(2, 1)? + shifted(1, 0)? + shifted(1, 2)?;
        let next = shifted(1, 1)? + 0.2 * (around - 4.0 * shifted(1, 1)?).abs();
        let mut out = Tensor::zeros_like(&grid)?;
        out.view_mut().slice(1, 1..height - 1)?.slice(2, 1..width - 1)?.assign(next)?;

        let expected = Vec::from_iter(values.iter().enumerate().map(|(at, centre)| {
            let (row, column) = (at / width % height, at % width);
            if row % (height - 1) == 0 || column % (width - 1) == 0 {
                return 0.0;
            }
            let around = values[at - width] + values[at + width] + values[at - 1] + values[at + 1];
            centre + 0.2 * (around - 4.0 * centre).abs()
        }));
        assert!(out.as_slice::<f32>()? == expected, "{height} x {width}");
    }
    Ok(())
}
