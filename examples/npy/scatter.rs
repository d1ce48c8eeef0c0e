//! `npy scatter`: reduces the values of a file into the targets that another names.

use std::path::PathBuf;

use stridewise::{Device, npy};

use crate::Result;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Rule {
    Sum,
    Mean,
    Min,
    Max,
}

#[derive(clap::Args)]
pub struct Scatter {
    rule: Rule,
    /// A .npy file
    values: PathBuf,
    /// A .npy file of integers: one for each slice along the axis, or with the values' rank, one for
    /// each element. Negative ones count from the end
    indices: PathBuf,
    /// Such as 0, or -1 for the last
    #[arg(long, value_parser = |text: &str| text.trim().parse::<isize>())]
    axis: isize,
    /// The number of targets along the axis
    #[arg(long)]
    size: usize,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Scatter {
    pub fn run(self, device: &Device) -> Result {
        let Self { axis, size, .. } = self;
        let (x, indices) = (npy::load(&self.values, device)?, npy::load(&self.indices, device)?);
        let result = match (self.rule, indices.shape().len() == x.shape().len()) {
            (Rule::Sum, false) => x.scatter_sum(axis, &indices, size),
            (Rule::Mean, false) => x.scatter_mean(axis, &indices, size),
            (Rule::Min, false) => x.scatter_min(axis, &indices, size),
            (Rule::Max, false) => x.scatter_max(axis, &indices, size),
            (Rule::Sum, true) => x.scatter_sum_along_axis(axis, &indices, size),
            (Rule::Mean, true) => x.scatter_mean_along_axis(axis, &indices, size),
            (Rule::Min, true) => x.scatter_min_along_axis(axis, &indices, size),
            (Rule::Max, true) => x.scatter_max_along_axis(axis, &indices, size),
        }
        .eval()?;
        // A GPU reports a bad index only now, which must be before the file is written.
        device.synchronize()?;
        Ok(npy::save(&self.output, &result)?)
    }
}
