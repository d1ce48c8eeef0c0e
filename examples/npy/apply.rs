//! `npy apply`: one operation on files and numbers.

use std::path::{Path, PathBuf};

use stridewise::{DType, Device, Expr, Op, Tensor, npy};

use crate::number::{List, Number, with_element};
use crate::{Result, parse_dtype};

/// The one operation that is not an `Op`, since it takes a dtype.
pub const CAST: &str = "cast";

#[derive(clap::Args)]
pub struct Apply {
    /// A name from `npy list`
    operation: String,
    /// .npy files or numbers
    #[arg(required = true)]
    operands: Vec<PathBuf>,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
    /// Lays the operand of lower rank on these axes of the other, such as 0,2
    #[arg(long)]
    axes: Option<List<isize>>,
    /// Casts the result
    #[arg(long, value_parser = parse_dtype, required_if_eq("operation", CAST))]
    dtype: Option<DType>,
}

pub enum Operand {
    Number(Number),
    Array(Tensor),
}

impl Operand {
    pub fn load(argument: &Path, device: &Device) -> Result<Self> {
        Ok(match argument.to_str().map(str::parse) {
            Some(Ok(number)) => Self::Number(number),
            _ => Self::Array(npy::load(argument, device)?),
        })
    }

    fn rank(&self) -> usize {
        match self {
            Self::Number(_) => 0,
            Self::Array(tensor) => tensor.rank(),
        }
    }

    pub fn expr(&self) -> Expr<'_> {
        match self {
            Self::Number(number) => with_element!(*number, value => value.into()),
            Self::Array(tensor) => tensor.into(),
        }
    }
}

impl Apply {
    pub fn run(self, device: &Device) -> Result {
        let op = match &*self.operation {
            CAST if self.operands.len() == 1 => None,
            CAST => return Err(format!("cast takes 1 operand, not {}", self.operands.len()).into()),
            name => Some(name.parse::<Op>().map_err(|error| format!("{error}; see `npy list`"))?),
        };
        let operands = self.operands.iter().map(|argument| Operand::load(argument, device));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let mut exprs = match &self.axes {
            Some(List(axes)) => lay(&operands, axes)?,
            None => operands.iter().map(Operand::expr).collect(),
        };
        let mut result = match op {
            Some(op) => op.apply(exprs),
            None => exprs.remove(0),
        };
        if let Some(dtype) = self.dtype {
            result = result.cast(dtype);
        }
        Ok(npy::save(&self.output, &result.eval_on(device)?)?)
    }
}

/// Lays the arrays of lower rank on `axes` of the others. If the ranks are equal, it lays the last.
fn lay<'a>(operands: &'a [Operand], axes: &[isize]) -> Result<Vec<Expr<'a>>> {
    let rank = operands.iter().map(Operand::rank).max().unwrap_or(0);
    let resolve = |&axis: &isize| match usize::try_from(axis) {
        Ok(axis) => Ok(axis),
        Err(_) => rank.checked_add_signed(axis).ok_or(format!("rank {rank} has no axis {axis}")),
    };
    let axes = axes.iter().map(resolve).collect::<std::result::Result<Vec<_>, _>>()?;
    let arrays = (0..operands.len()).filter(|&place| matches!(operands[place], Operand::Array(_)));
    if arrays.clone().count() < 2 {
        return Err("--axes needs two files".into());
    }
    let is_lower = |&place: &usize| (1..rank).contains(&operands[place].rank());
    let mut chosen: Vec<_> = arrays.clone().filter(is_lower).collect();
    if chosen.is_empty() {
        chosen.extend(arrays.rev().min_by_key(|&place| operands[place].rank()));
    }
    let exprs = operands.iter().enumerate().map(|(place, operand)| match operand {
        Operand::Array(tensor) if chosen.contains(&place) => Ok(tensor.along(rank, &axes)?.into()),
        _ => Ok(operand.expr()),
    });
    exprs.collect()
}
