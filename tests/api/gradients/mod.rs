//! Gradients. The CPU is held to references, and other devices to the CPU's bits.

mod calls;
mod composed;
mod edges;
mod extremes;
mod nans;
mod operations;
mod powers;
mod reductions;
mod refusals;
mod same_bits;
mod scatters;
mod second;
mod views;

use std::ops::Range;

use stridewise::{DType, Device, Expr, Op, Result, Tensor};

use crate::operations::signature::{gives_bool, taken_as};
use crate::operations::value::{Value, tensor, values};

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// The operations that give floats, and so have a rule.
fn derivable() -> impl Iterator<Item = Op> {
    Op::ALL.iter().copied().filter(|&op| taken_as(op, DType::F64).is_some() && !gives_bool(op))
}

/// The operands by which the slope of `op` has a derivative of its own.
fn twice_derivable(op: Op) -> Range<usize> {
    usize::from(matches!(op, Op::Zeta | Op::Igamma | Op::Igammac))..op.arity()
}

/// `numbers`, rounded to `dtype`.
fn shaped(numbers: &[f64], shape: &[usize], dtype: DType, device: &Device) -> Result<Tensor> {
    let rounded = Vec::from_iter(numbers.iter().map(|&x| Value::Float(x).cast(dtype)));
    tensor(&rounded, dtype, &Device::cpu())?.reshape(shape)?.to_device(device)
}

/// An f64 vector on the CPU.
fn vector(numbers: &[f64]) -> Tensor {
    Tensor::from_vec(numbers.to_vec(), [numbers.len()]).unwrap()
}

fn read(tensor: &Tensor) -> Result<Vec<f64>> {
    Ok(values(tensor)?.into_iter().map(Value::float).collect())
}

fn numbers(expr: Expr<'_>) -> Result<Vec<f64>> {
    read(&expr.eval()?)
}

/// The gradient of the sum of `value`'s elements.
pub fn gradient<'a>(value: Expr<'a>, by: impl Into<Expr<'a>>) -> Expr<'a> {
    let [gradient] = value.gradients_from(1, [by]);
    gradient
}

/// The derivative of `function` by each coordinate, by central differences of the fourth order.
pub fn differences(function: impl Fn(&[f64]) -> Result<f64>, at: &[f64]) -> Result<Vec<f64>> {
    const STEP: f64 = 1.0 / 16_384.0;
    let by = |place: usize| {
        let moved = |steps: f64| {
            let mut point = at.to_vec();
            point[place] += steps * STEP;
            function(&point)
        };
        Ok((8.0 * (moved(1.0)? - moved(-1.0)?) - (moved(2.0)? - moved(-2.0)?)) / (12.0 * STEP))
    };
    (0..at.len()).map(by).collect()
}

/// Each element must be within `tolerance`, relative to the largest one expected.
#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64, what: impl std::fmt::Debug) {
    let scale = expected.iter().fold(0f64, |scale, x| scale.max(x.abs()));
    let is_near = |(a, b): (&f64, &f64)| (a - b).abs() <= tolerance * scale;
    assert!(
        found.len() == expected.len() && found.iter().zip(expected).all(is_near),
        "{what:?}: {found:?} is not {expected:?}"
    );
}
