//! Runs operations, reductions and fills on `.npy` files.
//!
//! ```sh
//! cargo run --example npy -- fill gaussian --shape 3,4 --seed 7 -o x.npy
//! cargo run --example npy -- apply pow x.npy -2 -o y.npy
//! cargo run --example npy -- reduce mean y.npy --axes -1 -o z.npy
//! ```

mod apply;
mod fill;
mod grad;
mod number;
mod reduce;
mod scan;
mod scatter;
mod sort;
mod take;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use stridewise::{DType, Op};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs operations, reductions and fills on .npy files.
#[derive(Parser)]
#[command(name = "npy")]
struct Cli {
    /// cpu, cuda or cuda:N
    #[arg(long, global = true, default_value = "cpu")]
    device: String,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs an operation on files and numbers
    Apply(apply::Apply),
    /// Reduces or normalises a file over some of its axes
    Reduce(reduce::Reduce),
    /// Takes a running reduction along an axis of a file
    Scan(scan::Scan),
    /// Sorts a file along an axis
    Sort(sort::Sort),
    /// Makes a new array
    Fill(fill::Request),
    /// Takes slices of a file at the indices in another
    Take(take::Take),
    /// Reduces the values of a file into the targets that another names
    Scatter(scatter::Scatter),
    /// Derives the sum of an operation's result by one operand
    Grad(grad::Grad),
    /// Lists the operations, each with its number of operands
    List,
}

fn parse_dtype(name: &str) -> std::result::Result<DType, String> {
    DType::from_name(name).ok_or_else(|| {
        let names: Vec<_> = DType::ALL.iter().map(|dtype| dtype.name()).collect();
        format!("the dtypes are {}", names.join(", "))
    })
}

fn list() -> Result {
    let operations = Op::ALL.iter().map(|op| (op.name(), op.arity()));
    let lines =
        operations.chain([(apply::CAST, 1)]).map(|(name, arity)| format!("{name} {arity}\n"));
    match std::io::stdout().write_all(lines.collect::<String>().as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn run(arguments: impl Iterator<Item = OsString>) -> Result {
    use clap::error::ErrorKind::{DisplayHelp, DisplayHelpOnMissingArgumentOrSubcommand};

    let cli = match Cli::try_parse_from(arguments.map(number::shield)) {
        Ok(cli) => cli,
        Err(help)
            if matches!(help.kind(), DisplayHelp | DisplayHelpOnMissingArgumentOrSubcommand) =>
        {
            help.exit()
        }
        Err(error) => {
            // The first paragraph names the mistake, and the others repeat the usage.
            let text = error.to_string();
            let lines =
                text.trim_start_matches("error: ").lines().take_while(|line| !line.is_empty());
            return Err(lines.map(str::trim).collect::<Vec<_>>().join(" ").into());
        }
    };
    match cli.command {
        Command::Apply(apply) => apply.run(&cli.device.parse()?),
        Command::Reduce(reduce) => reduce.run(&cli.device.parse()?),
        Command::Scan(scan) => scan.run(&cli.device.parse()?),
        Command::Sort(sort) => sort.run(&cli.device.parse()?),
        Command::Fill(request) => request.run(&cli.device.parse()?),
        Command::Take(take) => take.run(&cli.device.parse()?),
        Command::Scatter(scatter) => scatter.run(&cli.device.parse()?),
        Command::Grad(grad) => grad.run(&cli.device.parse()?),
        Command::List => list(),
    }
}

fn main() -> ExitCode {
    match run(std::env::args_os()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
