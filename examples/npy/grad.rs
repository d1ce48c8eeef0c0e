//! `npy grad`: the gradient of the sum of one operation's result.

use std::path::PathBuf;

use stridewise::{Device, Op, npy};

use crate::Result;
use crate::apply::Operand;

#[derive(clap::Args)]
pub struct Grad {
    /// A name from `npy list`
    operation: String,
    /// .npy files or numbers
    #[arg(required = true)]
    operands: Vec<PathBuf>,
    /// The operand to derive by, counted from 0
    #[arg(long)]
    of: usize,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Grad {
    pub fn run(self, device: &Device) -> Result {
        let op =
            self.operation.parse::<Op>().map_err(|error| format!("{error}; see `npy list`"))?;
        let operands = self.operands.iter().map(|argument| Operand::load(argument, device));
        let (operands, of) = (operands.collect::<Result<Vec<_>>>()?, self.of);
        let variable = match operands.get(of) {
            Some(Operand::Array(tensor)) if tensor.dtype().is_float() => Ok(tensor),
            Some(Operand::Array(tensor)) => Err(format!(
                "{} is {}, and only floats have a gradient",
                self.operands[of].display(),
                tensor.dtype()
            )),
            Some(Operand::Number(_)) => Err(format!("operand {of} is a number, not a file")),
            None => Err(format!("there is no operand {of}; they are counted from 0")),
        }?;
        let [gradient] = op.apply(operands.iter().map(Operand::expr)).gradients_from(1, [variable]);
        Ok(npy::save(&self.output, &gradient.eval_on(device)?)?)
    }
}
