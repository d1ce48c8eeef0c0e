#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod backward;
#[cfg(feature = "cuda")]
mod cuda;
mod memory;
mod site;
mod support;
mod vector;

use std::array;

use candle_core::{Device, Error, Result, Tensor};
pub use stridewise;
use stridewise::Expr;

use crate::backward::{attach, is_tracked};
use crate::memory::{Loans, Wanted, evaluate};
use crate::site::Site;
use crate::support::TryAll;

/// Runs the expression that `formula` makes of `inputs`, into a new contiguous tensor.
///
/// The inputs must be on one device. They may have any strides and offset, and are read in place.
/// Shapes and dtypes combine by stridewise's rules. A bool result becomes u8, as candle's comparisons
/// do; any other dtype that candle lacks is an error.
///
/// The result is tracked by the tracked inputs that it reads. The backward pass derives the very
/// expression that ran, so `formula` may draw random keys. That pass stores no intermediate value,
/// and can be derived again. It fails where stridewise has no gradient, as for a tracked table that
/// `take` reads.
pub fn fuse<const N: usize>(
    inputs: [&Tensor; N],
    mut formula: impl for<'a> FnMut([Expr<'a>; N]) -> Expr<'a>,
) -> Result<Tensor> {
    fuse_all(inputs, |inputs| [formula(inputs)]).map(|[result]| result)
}

/// As [`fuse`], for several results, which share their steps and their passes over memory.
pub fn fuse_all<const N: usize, const M: usize>(
    inputs: [&Tensor; N],
    mut formula: impl for<'a> FnMut([Expr<'a>; N]) -> [Expr<'a>; M],
) -> Result<[Tensor; M]> {
    const { assert!(N > 0, "the results need an input to take their device from") };
    let (site, loans) = (Site::of(&inputs)?, Loans::new(inputs));
    let (mut operands, guards) = loans.operands(&site)?;
    // As steps of their own, inputs that share memory still get a gradient each.
    let is_step: [_; N] =
        array::from_fn(|place| is_tracked(inputs[place]) && loans.is_shared(place));
    for (operand, _) in operands.iter_mut().zip(is_step).filter(|&(_, is_step)| is_step) {
        operand.expr = operand.expr.cast(operand.vector.2);
    }
    // `formula` takes any lifetime, so it cannot keep these expressions.
    let values = formula(array::from_fn(|place| operands[place].expr.clone()));
    let results = values.clone().map(Wanted::new).try_all();
    let is_refused = results.is_err();
    let results = results.and_then(|wanted| evaluate(&site, wanted));
    drop(guards);
    drop(loans);

    // A gather refuses a step as its table. Copies share no memory, and so need not be steps.
    if is_refused && is_step.contains(&true) {
        let own = |place: usize| {
            if is_step[place] { inputs[place].copy() } else { Ok(inputs[place].clone()) }
        };
        return fuse_all(array::from_fn(own).try_all()?.each_ref(), formula);
    }
    let mut values = values.into_iter();
    let attached = results?.map(|result| {
        attach::<N>(&site, result, values.next().expect("a value for each result"), &operands)
    });
    attached.try_all()
}

/// Waits for the work on `device`, and returns an error that a fused kernel found there.
///
/// On a GPU, [`fuse`] only queues its kernels. An index out of range is then returned by a later
/// `fuse` on that device, or at the latest by this call. candle's own calls know nothing of it.
pub fn synchronize(device: &Device) -> Result<()> {
    Site::on(device)?.device().synchronize().map_err(Error::wrap)
}
