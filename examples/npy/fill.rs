//! `npy fill`: a new array.

use std::path::PathBuf;

use stridewise::{DType, Device, Fill, Generator, Tensor, npy};

use crate::number::{List, Number, with_element};
use crate::{Result, parse_dtype};

#[derive(Clone, Copy, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
enum Kind {
    Constant,
    Range,
    Diagonal,
    Uniform,
    UniformInt,
    Gaussian,
    Xavier,
    Msra,
}

#[derive(clap::Args)]
pub struct Request {
    kind: Kind,
    /// The sizes, such as 3,4, or "" for a scalar
    #[arg(long)]
    shape: List<usize>,
    /// The type of the elements
    #[arg(long, default_value = "f32", value_parser = parse_dtype)]
    dtype: DType,
    /// Decides the values of the random kinds
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// For constant [default: 0] and diagonal [default: 1]
    #[arg(long)]
    value: Option<Number>,
    /// For range [default: 0]
    #[arg(long)]
    start: Option<Number>,
    /// For range [default: 1]
    #[arg(long)]
    step: Option<Number>,
    /// For uniform and uniform_int [default: 0]
    #[arg(long)]
    low: Option<Number>,
    /// For uniform and uniform_int, and never drawn [default: 1]
    #[arg(long)]
    high: Option<Number>,
    /// For gaussian [default: 0]
    #[arg(long)]
    mean: Option<Number>,
    /// For gaussian [default: 1]
    #[arg(long)]
    std: Option<Number>,
    /// The file to write
    #[arg(short, long)]
    output: PathBuf,
}

impl Request {
    pub fn run(mut self, device: &Device) -> Result {
        let fill = self.take_fill()?;
        let Self { value, start, step, low, high, mean, std, .. } = self;
        let names = ["value", "start", "step", "low", "high", "mean", "std"];
        if let Some(left) =
            [value, start, step, low, high, mean, std].iter().position(Option::is_some)
        {
            return Err(format!("--{} does not apply to this kind of fill", names[left]).into());
        }
        Ok(npy::save(&self.output, &Tensor::from_fill(fill, &self.shape.0, self.dtype, device)?)?)
    }

    /// Builds the fill, and leaves only the options that it has no use for.
    fn take_fill(&mut self) -> Result<Fill> {
        let (key, dtype) = (Generator::new(self.seed).next_key(), self.dtype);
        let take = |option: &mut Option<Number>, default| {
            option.take().unwrap_or(Number::Integer(default)).suited_to(dtype)
        };
        Ok(match self.kind {
            Kind::Constant => {
                with_element!(take(&mut self.value, 0), value => Fill::constant(value))
            }
            Kind::Diagonal => {
                with_element!(take(&mut self.value, 1), value => Fill::diagonal(value))
            }
            Kind::Range => {
                let (start, step) = (take(&mut self.start, 0), take(&mut self.step, 1));
                with_element!(start, start => with_element!(step, step => Fill::range(start, step)))
            }
            Kind::Uniform => Fill::uniform(
                take(&mut self.low, 0).to_f64(),
                take(&mut self.high, 1).to_f64(),
                key,
            ),
            Kind::UniformInt => {
                let (low, high) = (take(&mut self.low, 0), take(&mut self.high, 1));
                let bounds = low.to_integer().zip(high.to_integer());
                let (low, high) = bounds.ok_or("uniform_int needs whole --low and --high")?;
                Fill::uniform_int(low..high, key)
            }
            Kind::Gaussian => Fill::gaussian(
                take(&mut self.mean, 0).to_f64(),
                take(&mut self.std, 1).to_f64(),
                key,
            ),
            Kind::Xavier => Fill::xavier(key),
            Kind::Msra => Fill::msra(key),
        })
    }
}
