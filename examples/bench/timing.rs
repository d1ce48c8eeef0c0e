//! The two ways of timing, and random operands. The peers' scripts do the same.

use std::time::Instant;

use stridewise::{DType, Device, Fill, Generator, Result, Tensor};

/// The median time of `run` between two device events, in milliseconds.
pub fn median_ms(
    device: &Device,
    repeats: usize,
    mut run: impl FnMut() -> Result<()>,
) -> Result<f64> {
    const WARM_UPS: usize = 2;
    let mut times = Vec::new();
    for _ in 0..WARM_UPS + repeats {
        // This run keeps the queue full, so that launch latency stays out of the timing.
        run()?;
        let start = device.record()?;
        run()?;
        times.push(device.record()?.duration_since(&start)?);
    }
    times[WARM_UPS..].sort();
    Ok(times[WARM_UPS + repeats / 2].as_secs_f64() * 1e3)
}

/// The wall-clock time of one among many back-to-back calls, in microseconds.
pub fn per_call_us(
    device: &Device,
    calls: usize,
    mut run: impl FnMut() -> Result<()>,
) -> Result<f64> {
    run()?;
    device.synchronize()?;
    let start = Instant::now();
    (0..calls).try_for_each(|_| run())?;
    device.synchronize()?;
    Ok(start.elapsed().as_secs_f64() * 1e6 / calls as f64)
}

/// Draws operands.
pub struct Data {
    pub device: Device,
    pub generator: Generator,
}

impl Data {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), generator: Generator::new(0) }
    }

    /// Uniform values, drawn in f32 and then cast.
    pub fn uniform(
        &mut self,
        shape: &[usize],
        dtype: DType,
        (low, high): (f64, f64),
    ) -> Result<Tensor> {
        let fill = Fill::uniform(low, high, self.generator.next_key());
        fill.expr(shape, DType::F32).cast(dtype).eval_on(&self.device)
    }
}

/// The range of an operand for which the workload names none.
pub const USUAL: (f64, f64) = (0.5, 3.5);
