#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod backward;
#[cfg(feature = "cuda")]
mod cuda;
mod each;
mod locks;
mod memory;
mod site;
mod support;
mod vector;
mod watch;

use std::iter;

use candle_core::{Device, Error, Result, Tensor};
pub use stridewise;
use stridewise::Expr;

use crate::backward::{attach, is_tracked};
pub use crate::each::{reduce_each, update, update_each};
use crate::memory::{Loans, evaluate};
use crate::site::Site;
use crate::support::array_of;

/// Runs the expression that `formula` makes of `inputs`, into a new contiguous tensor.
///
/// The inputs must be on one device. They may have any strides and offset, and are read in place.
/// Shapes and dtypes combine by stridewise's rules. A bool result becomes u8, as candle's comparisons
/// do; any other dtype that candle lacks is an error.
///
/// The result is tracked by the tracked inputs that it reads. The backward pass derives the very
/// expression that ran, so `formula` may draw random keys. That pass stores no intermediate value,
/// and can be derived again. It fails where stridewise has no gradient, as through `bitcast`.
pub fn fuse<const N: usize>(
    inputs: [&Tensor; N],
    formula: impl for<'a> FnOnce([Expr<'a>; N]) -> Expr<'a>,
) -> Result<Tensor> {
    fuse_all(inputs, |inputs| [formula(inputs)]).map(|[result]| result)
}

/// As [`fuse`], for several results, which share their steps and their passes over memory.
pub fn fuse_all<const N: usize, const M: usize>(
    inputs: [&Tensor; N],
    formula: impl for<'a> FnOnce([Expr<'a>; N]) -> [Expr<'a>; M],
) -> Result<[Tensor; M]> {
    const { assert!(N > 0, "the results need an input to take their device from") };
    fuse_list(&inputs, |inputs| formula(array_of(inputs)).into()).map(array_of)
}

/// As [`fuse_all`], where the number of inputs or of results is known only at run time. No inputs are
/// an error, since the results would have no device.
pub fn fuse_list(
    inputs: &[&Tensor],
    formula: impl for<'a> FnOnce(Vec<Expr<'a>>) -> Vec<Expr<'a>>,
) -> Result<Vec<Tensor>> {
    let (site, loans) = (Site::of("fuse", inputs)?, Loans::new(inputs.iter().copied()));
    let (mut operands, guards) = loans.operands(&site)?;
    for (place, operand) in operands.iter_mut().enumerate() {
        // As steps of their own, inputs that share memory still get a gradient each.
        if is_tracked(&operand.tensor) && loans.is_shared(place) {
            operand.expr = operand.expr.cast(operand.vector.2);
        }
    }
    // `formula` takes any lifetime, so it cannot keep these expressions.
    let values = formula(operands.iter().map(|operand| operand.expr.clone()).collect());
    let results = evaluate(&site, &values)?;
    drop(guards);
    drop(loans);
    iter::zip(results, values)
        .map(|(result, value)| attach(&site, result, value, &operands))
        .collect()
}

/// Waits for the work on `device`, and returns an error that a fused kernel found there.
///
/// On a GPU, [`fuse`] only queues its kernels. An index out of range is then returned by a later
/// call of this crate on that device, at the latest by this one. candle's own calls know nothing of it.
pub fn synchronize(device: &Device) -> Result<()> {
    Site::on(device)?.device().synchronize().map_err(Error::wrap)
}
