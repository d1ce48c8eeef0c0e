//! What the small examples share.

// Each example uses only some of this.
#![allow(dead_code)]

use clap::Parser;
use stridewise::{DType, Device, Result, Tensor};

#[derive(Parser)]
#[command(about = None)]
struct Args {
    /// cpu, cuda or cuda:N. The default is the first GPU, else the CPU.
    #[arg(long)]
    device: Option<Device>,
}

/// The device named by `--device`.
pub fn device() -> Device {
    Args::parse().device.unwrap_or_else(Device::best)
}

/// Prints how fast `work` moves `bytes`, beside a plain copy of as many.
pub fn report_speed(device: &Device, bytes: usize, work: impl FnMut() -> Result<()>) -> Result<()> {
    let source = Tensor::full([bytes / 8], 1.5, DType::F32, device)?;
    let mut target = source.to_device(device)?;
    let (copy, own) = (seconds(device, || target.assign(&source))?, seconds(device, work)?);
    let (rate, share) = (bytes as f64 / own / 1e9, 100.0 * copy / own);
    println!("{:.3} ms on {}: {rate:.0} GB/s, {share:.0}% of copy speed", own * 1e3, device.name());
    Ok(())
}

fn seconds(device: &Device, mut work: impl FnMut() -> Result<()>) -> Result<f64> {
    const RUNS: u32 = 10;
    work()?;
    let start = device.record()?;
    (0..RUNS).try_for_each(|_| work())?;
    Ok((device.record()?.duration_since(&start)? / RUNS).as_secs_f64())
}
