//! Prices an Asian call option by Monte Carlo, with no path in memory: each month's shocks are a
//! random operand, and the payoffs are averaged as they are computed.
//!
//! The output is the same on every device, down to the bits that it shows.

mod common;

use stridewise::{DType, Expr, Fill, Generator, Tensor, eval_all};

const SPOT: f64 = 100.0;
const STRIKE: f64 = 100.0;
const RATE: f64 = 0.05;
const VOLATILITY: f64 = 0.2;
const YEARS: f64 = 1.0;
/// The dates whose prices are averaged.
const FIXINGS: u32 = 12;
const PATHS: usize = 1 << 24;

fn main() -> stridewise::Result<()> {
    // The only tensor that is read, which also says where the work runs.
    let spot = Tensor::full([], SPOT, DType::F32, &common::device())?;
    let mut rng = Generator::new(2024);
    let step = YEARS / f64::from(FIXINGS);
    let (drift, spread) = ((RATE - VOLATILITY * VOLATILITY / 2.0) * step, VOLATILITY * step.sqrt());

    // The loop builds an expression and runs nothing.
    let (mut log_growth, mut total) = (Expr::from(0.0), Expr::from(0.0));
    for _ in 0..FIXINGS {
        let shock = Fill::gaussian(drift, spread, rng.next_key());
        log_growth = log_growth + shock.expr([PATHS], DType::F32);
        total = total + log_growth.exp();
    }
    let payoff = (&spot * total / FIXINGS - STRIKE).maximum(0.0) * Expr::from(-RATE * YEARS).exp();
    let [price, deviation] = eval_all([payoff.mean(..), payoff.std_corrected(.., 1.0)])?;

    let (price, deviation) = (price.item::<f32>()?, deviation.item::<f32>()?);
    let error = deviation / (PATHS as f32).sqrt();
    println!("{PATHS} paths of {FIXINGS} fixings: price {price:.4}, standard error {error:.4}");
    println!("bits: price {:#010x}, deviation {:#010x}", price.to_bits(), deviation.to_bits());
    Ok(())
}
