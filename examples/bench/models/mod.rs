//! The steps of real networks and programs, at their real shapes, timed by the wall clock.
//! `benches/gpu/models.py` has the same formulas under the same names, and makes the same operands.

mod geometry;
mod images;
mod language;

use serde_json::{Value, json};
use stridewise::DType::{self, Bool, F32, F64, I64};
use stridewise::{Device, Expr, Fill, INFER, Result, Tensor, View, eval_all, explain_all};

use crate::rows::bytes;
use crate::timing::per_call_us;

type Formula = for<'a> fn(&[Expr<'a>]) -> Vec<Expr<'a>>;

/// The elements of each result that the peer compares with its own.
const SAMPLES: usize = 1024;

#[derive(Clone)]
struct Operand {
    shape: Vec<usize>,
    dtype: DType,
    range: (f64, f64),
    /// Whether axis 1 is the last in memory.
    is_channels_last: bool,
}

struct Case {
    formula: (&'static str, Formula),
    /// What tells it from the formula's other cases.
    variant: &'static str,
    operands: Vec<Operand>,
    /// How many operands get a gradient. If any do, a further operand at the end is the incoming one.
    variables: usize,
}

/// A formula with its name.
macro_rules! named {
    ($formula:ident) => {
        (stringify!($formula), $formula as super::Formula)
    };
}
use named;

fn signed(shape: &[usize], dtype: DType) -> Operand {
    Operand { shape: shape.into(), dtype, range: (-4.0, 4.0), is_channels_last: false }
}

/// Integers and bools are the values rounded toward zero.
fn within(shape: &[usize], dtype: DType, low: f64, high: f64) -> Operand {
    Operand { range: (low, high), ..signed(shape, dtype) }
}

fn forward(formula: (&'static str, Formula), variant: &'static str, operands: &[Operand]) -> Case {
    Case { formula, variant, operands: operands.into(), variables: 0 }
}

impl Case {
    /// With the gradients by the first operands too.
    fn backward(mut self, variables: usize, incoming: &Operand) -> Self {
        self.operands.push(incoming.clone());
        Self { variables, ..self }
    }

    fn name(&self) -> String {
        let prefix = if self.variables > 0 { "grad_" } else { "" };
        format!("{prefix}{}_{}", self.formula.0, self.variant)
    }

    fn results<'a>(&self, views: &'a [View<'a>]) -> Vec<Expr<'a>> {
        let operands = Vec::from_iter(views.iter().map(Expr::from));
        let mut results = self.formula.1(&operands[..operands.len() - self.variables.min(1)]);
        if self.variables > 0 {
            let variables = operands[..self.variables].to_vec();
            results.extend(results[0].gradients_from(&operands[operands.len() - 1], variables));
        }
        results
    }

    fn time(&self, device: &Device) -> Result<Value> {
        let tensors =
            self.operands.iter().zip(1..).map(|(operand, seed)| operand.draw(seed, device));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        let views = Vec::from_iter(tensors.iter().map(Tensor::view));
        let run = || eval_all(self.results(&views)).map(drop);
        let calls = (20e3 / per_call_us(device, 2, run)?).clamp(2.0, 200.0) as usize;
        let mut times =
            (0..3).map(|_| per_call_us(device, calls, run)).collect::<Result<Vec<_>>>()?;
        times.sort_by(f64::total_cmp);

        let (results, plan) = (eval_all(self.results(&views))?, explain_all(self.results(&views))?);
        let moved: usize = tensors.iter().chain(&results).map(|one| bytes(&one.view())).sum();
        let (name, us) = (self.name(), times[1]);
        let (rate, kernels) = (moved as f64 / us / 1e3, plan.kernels());
        println!("{name:44} {us:8.1} µs {rate:5.0} GB/s {kernels:3} kernels");
        let operands = self.operands.iter().map(|Operand { shape, dtype, range, is_channels_last }| {
            json!({ "shape": shape, "dtype": dtype.name(), "range": range, "is_channels_last": is_channels_last })
        });
        Ok(json!({
            "name": name, "formula": self.formula.0, "variables": self.variables, "us": us, "bytes": moved,
            "operands": Vec::from_iter(operands), "plan": plan.to_string(),
            "samples": results.iter().map(samples).collect::<Result<Vec<_>>>()?,
        }))
    }
}

impl Operand {
    /// Uniform values from a hash of each element's index, which the peer can repeat exactly.
    fn draw(&self, seed: i64, device: &Device) -> Result<Tensor> {
        const LOW_WORD: i64 = 0xffff_ffff;
        let mut hash = Fill::range(0, 1).expr(&self.shape, I64) + seed * 0x9e37_79b9;
        for _ in 0..3 {
            hash = (((&hash ^ (&hash >> 15)) & LOW_WORD) * 0x2c1b_3c6d) & LOW_WORD;
        }
        let (low, high) = self.range;
        let values = (hash >> 8).cast(F32) * ((high - low) / 16_777_216.0) + low;
        let values =
            if self.dtype == Bool { values.greater_equal(1) } else { values.cast(self.dtype) };
        if !self.is_channels_last {
            return values.eval_on(device);
        }
        let in_memory = values.permute([0, 2, 3, 1]).eval_on(device)?;
        in_memory.to_row_major()?.permute([0, 3, 1, 2])?.cast(self.dtype).eval()
    }
}

/// Elements at equal steps in row-major order. The step is odd, so that it meets every column.
fn samples(result: &Tensor) -> Result<Vec<f64>> {
    let flat = result.cast(F64).reshape([INFER]);
    flat.slice_step(0, .., (result.len() / SAMPLES) | 1).eval()?.to_vec()
}

pub fn run(filters: &[String], device: &Device) -> Result<Vec<Value>> {
    let cases = [images::cases(), language::cases(), geometry::cases()].into_iter().flatten();
    let wanted = cases.filter(|case| crate::is_wanted(filters, &case.name()));
    wanted.map(|case| case.time(device)).collect()
}
