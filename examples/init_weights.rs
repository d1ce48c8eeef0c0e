//! Initialises the parameters of a ResNet-50, and prints the time and a checksum of their bits.
//! The checksum depends on the seed alone.
//!
//!     cargo run --release --example init_weights -- --device cpu
//!     cargo run --release --example init_weights --features cuda -- --device cuda

use std::time::{Duration, Instant};

use clap::Parser;
use stridewise::{DType, Device, Fan, Fill, Gain, Generator, Result, Tensor};

/// Initialises the parameters of a ResNet-50, and prints the time and a checksum.
#[derive(Parser)]
struct Options {
    /// cpu, cuda or cuda:N
    #[arg(long, default_value = "cpu")]
    device: Device,
    /// The generator's seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

/// Each parameter's shape and fill, with torchvision's choice of distributions.
fn resnet_50(rng: &mut Generator) -> Vec<(Vec<usize>, Fill)> {
    const CLASSES: usize = 1000;
    let mut parameters = Vec::new();
    let mut convolution_and_norm = |inputs, outputs, kernel| {
        let weights = Fill::kaiming_normal(Fan::Out, Gain::Relu, rng.next_key());
        parameters.push((vec![outputs, inputs, kernel, kernel], weights));
        parameters.push((vec![outputs], Fill::constant(1.0)));
        parameters.push((vec![outputs], Fill::constant(0.0)));
    };
    let mut channels = 64;
    convolution_and_norm(3, channels, 7);
    for (width, blocks) in [(64, 3), (128, 4), (256, 6), (512, 3)] {
        for block in 0..blocks {
            convolution_and_norm(channels, width, 1);
            convolution_and_norm(width, width, 3);
            convolution_and_norm(width, 4 * width, 1);
            if block == 0 {
                convolution_and_norm(channels, 4 * width, 1);
            }
            channels = 4 * width;
        }
    }
    let bound = (channels as f64).sqrt().recip();
    parameters.push((vec![CLASSES, channels], Fill::uniform(-bound, bound, rng.next_key())));
    parameters.push((vec![CLASSES], Fill::uniform(-bound, bound, rng.next_key())));
    parameters
}

/// FNV-1a, taking a value's bits at each step.
fn checksum(tensors: &[Tensor]) -> Result<u64> {
    let mut hash = 0xcbf2_9ce4_8422_2325;
    for tensor in tensors {
        for value in tensor.to_vec::<f32>()? {
            hash = (hash ^ u64::from(value.to_bits())).wrapping_mul(0x100_0000_01b3);
        }
    }
    Ok(hash)
}

fn timed<T>(device: &Device, work: impl FnOnce() -> Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    let result = work()?;
    device.synchronize()?;
    Ok((result, start.elapsed()))
}

fn main() -> Result<()> {
    let Options { device, seed } = Options::parse();
    let parameters = resnet_50(&mut Generator::new(seed));

    let create = |(shape, fill)| Tensor::from_fill(fill, shape, DType::F32, &device);
    let (mut tensors, first) =
        timed(&device, || parameters.iter().cloned().map(create).collect::<Result<Vec<_>>>())?;
    let ((), again) = timed(&device, || {
        tensors.iter_mut().zip(parameters).try_for_each(|(tensor, (_, fill))| tensor.fill(fill))
    })?;

    let count: usize = tensors.iter().map(Tensor::len).sum();
    println!("{count} parameters in {} tensors on {}", tensors.len(), device.name());
    println!("first time, with allocation and any compiling: {first:.2?}");
    println!("again, in place: {again:.2?}");
    println!("checksum {:016x}", checksum(&tensors)?);
    Ok(())
}
