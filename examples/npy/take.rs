//! `npy take`: the slices of a file at the indices in another.

use std::path::PathBuf;

use stridewise::{Device, npy};

use crate::Result;

#[derive(clap::Args)]
pub struct Take {
    /// A .npy file
    input: PathBuf,
    /// A .npy file of integers. Negative ones count from the end
    indices: PathBuf,
    /// Such as 0, or -1 for the last
    #[arg(long, value_parser = |text: &str| text.trim().parse::<isize>())]
    axis: isize,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Take {
    pub fn run(self, device: &Device) -> Result {
        let (x, indices) = (npy::load(&self.input, device)?, npy::load(&self.indices, device)?);
        x.check_indices(self.axis, &indices)?;
        Ok(npy::save(&self.output, &x.take(self.axis, &indices).eval()?)?)
    }
}
