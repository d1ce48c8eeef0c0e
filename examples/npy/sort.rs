//! `npy sort`: a file's values in order along an axis, or their indices.

use std::path::PathBuf;

use stridewise::{Device, npy};

use crate::Result;

#[derive(clap::Args)]
pub struct Sort {
    /// A .npy file
    input: PathBuf,
    /// Such as 0, or -1 for the last
    #[arg(long, value_parser = |text: &str| text.trim().parse::<isize>())]
    axis: isize,
    /// Put the greatest first
    #[arg(long)]
    descending: bool,
    /// Keep only the first N of that order
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// Write the i64 indices instead of the values
    #[arg(long)]
    indices: bool,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Sort {
    pub fn run(self, device: &Device) -> Result {
        let (x, axis) = (npy::load(&self.input, device)?, self.axis);
        let [values, indices] = match (self.top, self.descending) {
            (None, false) => [x.sort(axis), x.argsort(axis)],
            (None, true) => [x.sort_descending(axis), x.argsort_descending(axis)],
            (Some(k), false) => x.bottom_k(axis, k),
            (Some(k), true) => x.top_k(axis, k),
        };
        Ok(npy::save(&self.output, &if self.indices { indices } else { values }.eval()?)?)
    }
}
