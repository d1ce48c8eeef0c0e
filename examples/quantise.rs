//! Turns a safetensors model's weights into int8 or fp8, with a scale for each channel.
//!
//!     cargo run --release --features safetensors --example quantise -- IN OUT --to e4m3
//!
//! A float tensor of rank 2 or more whose name ends in `weight` is quantised, and gains an f32
//! tensor `NAME_scale` that broadcasts against it. Their product is the weight again. Other tensors
//! are copied. Only one tensor at a time is held at full size.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use stridewise::safetensors::{Reader, save_with_metadata};
use stridewise::{Axes, DType, Device, Tensor, eval_all};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Turns a safetensors model's weights into int8 or fp8, with a scale for each channel.
#[derive(Parser)]
struct Args {
    input: PathBuf,
    output: PathBuf,
    #[arg(long, value_enum, default_value = "int8")]
    to: Format,
    /// The axis of the channels, each of which gets a scale.
    #[arg(long, default_value_t = 0)]
    axis: usize,
    /// cpu, cuda or cuda:N. The default is the first GPU, else the CPU.
    #[arg(long)]
    device: Option<Device>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Int8,
    E4m3,
    E5m2,
}

impl Format {
    /// The dtype, and the value that a channel's greatest magnitude becomes.
    fn target(self) -> (DType, f32) {
        match self {
            Self::Int8 => (DType::I8, 127.0),
            Self::E4m3 => (DType::F8E4M3, 448.0),
            Self::E5m2 => (DType::F8E5M2, 57_344.0),
        }
    }
}

struct Quantised {
    values: Tensor,
    scales: Tensor,
    /// The norm of the error over that of the weight.
    relative_error: f32,
    worst_error: f32,
}

fn is_weight(name: &str, tensor: &Tensor) -> bool {
    let is_wide_float = tensor.dtype().is_float() && tensor.dtype().size() > 1;
    name.ends_with("weight") && is_wide_float && tensor.rank() >= 2 && !tensor.is_empty()
}

fn quantise(weight: &Tensor, format: Format, axis: usize) -> Result<Quantised> {
    if axis >= weight.rank() {
        return Err(format!("shape {:?} has no axis {axis}", weight.shape()).into());
    }
    let ((dtype, greatest), weight_f32) = (format.target(), weight.cast(DType::F32));
    let others = Vec::from_iter((0..weight.rank()).filter(|&other| other != axis));
    // The floor keeps a channel of zeros from dividing by zero.
    let scales = weight_f32.abs().max(Axes::keep(others)) / greatest;
    let scales = scales.maximum(f32::MIN_POSITIVE).eval()?;
    let scaled = &weight_f32 / &scales;
    // A cast to an integer would round toward zero.
    let values = if dtype.is_integer() { scaled.round() } else { scaled }.cast(dtype).eval()?;

    let error = values.cast(DType::F32) * &scales - &weight_f32;
    let relative = error.norm(..) / weight_f32.norm(..).maximum(f32::MIN_POSITIVE);
    let [relative, worst] = eval_all([relative, error.abs().max(..)])?;
    let (relative_error, worst_error) = (relative.to_vec()?[0], worst.to_vec::<f32>()?[0]);
    if !worst_error.is_finite() {
        return Err("it has a value that is not finite in f32".into());
    }
    Ok(Quantised { values, scales, relative_error, worst_error })
}

fn run(args: Args) -> Result {
    let (device, cpu) = (args.device.unwrap_or_else(Device::best), Device::cpu());
    let mut reader = Reader::open(&args.input)?;
    let names = reader.names();
    let (count, width) = (names.len(), names.iter().map(String::len).max().unwrap_or(0));
    let mut tensors = Vec::new();
    for (name, number) in names.into_iter().zip(1..) {
        let mut tensor = reader.load(&name, &cpu)?;
        let progress = format!("[{number:>3}/{count}] {name:width$}");
        if !is_weight(&name, &tensor) {
            println!("{progress}  copied");
            tensors.push((name, tensor));
            continue;
        }
        tensor.move_to(&device)?;
        let Quantised { mut values, mut scales, relative_error, worst_error } =
            quantise(&tensor, args.to, args.axis).map_err(|cause| format!("{name}: {cause}"))?;
        println!("{progress}  error {:.3}%, at most {worst_error:.2e}", 100.0 * relative_error);
        values.move_to(&cpu)?;
        scales.move_to(&cpu)?;
        tensors.extend([(format!("{name}_scale"), scales), (name, values)]);
    }
    let named = tensors.iter().map(|(name, tensor)| (name, tensor));
    save_with_metadata(&args.output, named, reader.metadata())?;
    let bytes: usize = tensors.iter().map(|(_, x)| x.len() * x.dtype().size()).sum();
    println!("wrote {:.1} MB to {}", bytes as f64 / 1e6, args.output.display());
    Ok(())
}

fn main() -> ExitCode {
    if let Err(error) = run(Args::parse()) {
        eprintln!("error: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

#[cfg(test)]
mod tests {
    use stridewise::safetensors::{load, save};

    use super::*;

    /// Quantises a model with one weight of shape [2, 3], and a bias.
    fn convert(weight: [f32; 6], to: Format, axis: usize) -> Result<[Vec<f32>; 3]> {
        let (folder, cpu) = (tempfile::tempdir()?, Device::cpu());
        let [input, output] = ["in", "out"].map(|name| folder.path().join(name));
        let weight = Tensor::from_slice(&weight, [2, 3], &cpu)?;
        save(&input, [("weight", weight.view()), ("bias", weight.index(0, 0)?)])?;
        run(Args { input, output: output.clone(), to, axis, device: Some(cpu.clone()) })?;
        let saved = load(output, &cpu)?;
        assert_eq!((saved.len(), saved["weight"].dtype()), (3, to.target().0));
        let read = |name: &str| saved[name].cast(DType::F32).eval()?.to_vec();
        Ok([read("weight")?, read("weight_scale")?, read("bias")?])
    }

    #[test]
    fn each_channel_fills_the_range() -> Result {
        let [values, scales, bias] = convert([254.0, -3.4, 5.0, 0.0, 0.0, 0.0], Format::Int8, 0)?;
        assert_eq!(values, [127.0, -2.0, 2.0, 0.0, 0.0, 0.0]);
        assert_eq!((scales, bias), (vec![2.0, f32::MIN_POSITIVE], vec![254.0, -3.4, 5.0]));
        let [values, scales, _] = convert([448.0, 1.0, 0.1, 17.0, -896.0, 7.0], Format::E4m3, 1)?;
        assert_eq!(values, [448.0, 0.5, 6.5, 16.0, -448.0, 448.0]);
        assert_eq!(scales, [1.0, 2.0, 1.0 / 64.0]);
        Ok(())
    }

    #[test]
    fn a_refusal_names_the_tensor() {
        let message = |weight, axis| convert(weight, Format::Int8, axis).unwrap_err().to_string();
        assert_eq!(message([1.0; 6], 2), "weight: shape [2, 3] has no axis 2");
        for bad in [f32::NAN, f32::INFINITY] {
            assert_eq!(message([bad; 6], 0), "weight: it has a value that is not finite in f32");
        }
    }
}
