//! Fits the Zipf-Mandelbrot law P(k) = (k + q)^-s / zeta(s, q + 1), for ranks k from 1, by
//! evaluating its log-likelihood over a grid of s and q.

mod common;

use stridewise::{DType, Fill, Tensor};

/// How often each rank was seen, from rank 1.
const COUNTS: [f64; 12] = [402.0, 197.0, 111.0, 69.0, 45.0, 31.0, 23.0, 17.0, 13.0, 10.0, 8.0, 6.0];
const GRID: usize = 1000;

fn main() -> stridewise::Result<()> {
    let device = common::device();
    let s_values = Tensor::from_fill(Fill::range(1.01, 0.02), [GRID], DType::F64, &device)?;
    let q_values = Tensor::from_fill(Fill::range(0.0, 0.05), [GRID], DType::F64, &device)?;
    let (s, q) = (s_values.along(2, [0])?, q_values.along(2, [1])?);

    // Summing the terms of the few ranks in a Rust loop builds one expression, and so one kernel.
    let mut likelihood = -COUNTS.iter().sum::<f64>() * s.zeta(&q + 1.0).log();
    for (rank, count) in (1..).zip(COUNTS) {
        likelihood = likelihood - count * &s * (&q + rank).log();
    }

    // There are no reductions, so the best point is found on the host.
    let grid = likelihood.eval()?.to_vec::<f64>()?;
    let best = (0..grid.len()).max_by(|&a, &b| grid[a].total_cmp(&grid[b])).unwrap_or(0);
    let (s, q) = (s_values.index(0, best / GRID)?, q_values.index(0, best % GRID)?);
    println!("s = {s:.2}, q = {q:.2}: log-likelihood {:.3}", grid[best]);
    Ok(())
}
