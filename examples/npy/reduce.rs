//! `npy reduce`: a reduction, or a composition of them, over axes of a file.

use std::path::PathBuf;

use stridewise::{Axes, Device, npy};

use crate::Result;
use crate::number::List;

const EPSILON: f64 = 1e-5;

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Operation {
    Sum,
    Prod,
    Mean,
    Var,
    Std,
    Min,
    Max,
    Argmin,
    Argmax,
    Any,
    All,
    CountNonzero,
    Logsumexp,
    Norm,
    Softmax,
    LogSoftmax,
    LayerNorm,
    RmsNorm,
}

#[derive(clap::Args)]
pub struct Reduce {
    operation: Operation,
    /// A .npy file
    input: PathBuf,
    /// Such as 0,2, or -1 for the last [default: all]
    #[arg(long)]
    axes: Option<List<isize>>,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Reduce {
    pub fn run(self, device: &Device) -> Result {
        let x = npy::load(&self.input, device)?;
        let axes = self.axes.map_or(Axes::from(..), |List(axes)| axes.into());
        let result = match self.operation {
            Operation::Sum => x.sum(axes),
            Operation::Prod => x.prod(axes),
            Operation::Mean => x.mean(axes),
            Operation::Var => x.var(axes),
            Operation::Std => x.std(axes),
            Operation::Min => x.min(axes),
            Operation::Max => x.max(axes),
            Operation::Argmin => x.argmin(axes),
            Operation::Argmax => x.argmax(axes),
            Operation::Any => x.any(axes),
            Operation::All => x.all(axes),
            Operation::CountNonzero => x.count_nonzero(axes),
            Operation::Logsumexp => x.logsumexp(axes),
            Operation::Norm => x.norm(axes),
            Operation::Softmax => x.softmax(axes),
            Operation::LogSoftmax => x.log_softmax(axes),
            Operation::LayerNorm => x.layer_norm(axes, 1, 0, EPSILON),
            Operation::RmsNorm => x.rms_norm(axes, 1, EPSILON),
        };
        Ok(npy::save(&self.output, &result.eval_on(device)?)?)
    }
}
