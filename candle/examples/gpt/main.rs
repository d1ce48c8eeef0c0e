//! Samples and fine-tunes distilbert/distilgpt2, or another GPT-2. candle does the matrix products, and
//! stridewise every other step. The package's README shows how to run it.

mod checkpoint;
mod compare;
#[path = "../common/device.rs"]
mod device;
mod folder;
mod fused;
mod generate;
#[cfg(test)]
#[path = "../common/made_up.rs"]
mod made_up;
mod model;
mod optimiser;
mod plain;
mod sampler;
mod steps;
#[cfg(test)]
mod tests;
mod train;

use std::io::{self, Write};
use std::process::ExitCode;

use candle_core::Device;
use clap::{Parser, Subcommand};

use crate::compare::Compare;
use crate::folder::Outcome;
use crate::generate::Generate;
use crate::train::Train;

/// Samples and fine-tunes a GPT-2. It uses the first GPU under the `cuda` feature.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    command: Command,
    /// Use the CPU even under the `cuda` feature
    #[arg(long, global = true)]
    cpu: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Continues a prompt
    Generate(Generate),
    /// Fine-tunes on a text, and saves a checkpoint
    Train(Train),
    /// Checks logits, greedy text and gradients against those of candle's own operations
    Compare(Compare),
}

fn run(Args { command, cpu }: Args, out: &mut impl Write) -> Outcome {
    let device = &if cpu { Device::Cpu } else { device::best()? };
    let outcome = match command {
        Command::Generate(command) => command.run(device, out),
        Command::Train(command) => command.run(device, out),
        Command::Compare(command) => command.run(device, out),
    };
    // A thread that ends with work queued can hang the driver.
    let waited = device.synchronize();
    outcome.and(waited.map_err(Into::into))
}

fn main() -> ExitCode {
    let result =
        run(Args::parse(), &mut io::stdout()).inspect_err(|error| eprintln!("gpt: {error}"));
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
