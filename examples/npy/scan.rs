//! `npy scan`: a running reduction along an axis of a file.

use std::path::PathBuf;

use stridewise::{Device, npy};

use crate::Result;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Operation {
    Cumsum,
    Cumprod,
    Cummax,
    Cummin,
    Logcumsumexp,
}

#[derive(clap::Args)]
pub struct Scan {
    operation: Operation,
    /// A .npy file
    input: PathBuf,
    /// Such as 0, or -1 for the last
    #[arg(long, value_parser = |text: &str| text.trim().parse::<isize>())]
    axis: isize,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Scan {
    pub fn run(self, device: &Device) -> Result {
        let (x, axis) = (npy::load(&self.input, device)?, self.axis);
        let result = match self.operation {
            Operation::Cumsum => x.cumsum(axis),
            Operation::Cumprod => x.cumprod(axis),
            Operation::Cummax => x.cummax(axis),
            Operation::Cummin => x.cummin(axis),
            Operation::Logcumsumexp => x.logcumsumexp(axis),
        };
        Ok(npy::save(&self.output, &result.eval_on(device)?)?)
    }
}
