//! Gathers, the check of their indices, and cross-entropy.

mod bad_indices;
mod cross_entropy;
mod fusion;
mod layouts;
mod reference;
mod refusals;

use fastrand::Rng;
use stridewise::{DType, Expr};

use crate::operations::inputs::random;
use crate::operations::value::assert_same;
use crate::support::Outcome;
use reference::Array;

fn random_array(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Array {
    let values = (0..shape.iter().product()).map(|_| random(rng, dtype)).collect();
    Array { dtype, shape: shape.to_vec(), values }
}

fn random_indices(rng: &mut Rng, dtype: DType, shape: &[usize], size: usize) -> Array {
    let values = reference::indices(rng, dtype, size, shape.iter().product());
    Array { dtype, shape: shape.to_vec(), values }
}

#[track_caller]
fn assert_gives(expr: Expr<'_>, expected: &Array, what: &str) -> Outcome {
    let found = Array::of(&expr.eval()?)?;
    assert_eq!((found.dtype, &found.shape), (expected.dtype, &expected.shape), "{what}");
    assert_same(&found.values, &expected.values, |at| format!("{what}: element {at}"));
    Ok(())
}
