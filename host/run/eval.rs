//! Running expressions into new tensors.

use std::slice;

use smallvec::SmallVec;

use super::explain::Explanation;
use super::invocation::{Invocation, SlotValues};
use crate::base::error::{Result, error};
use crate::base::list::List;
use crate::device::Device;
use crate::expr::Expr;
use crate::job::Action;
use crate::schedule::call::Output;
use crate::tensor::Tensor;

/// The device of the first tensor that the expressions read, or their first mistake.
fn device_of<'a>(exprs: &'a [Expr<'_>]) -> Result<&'a Device> {
    let mut first = None;
    for expr in exprs {
        first = first.or(expr.node()?.device.as_ref());
    }
    first.ok_or_else(|| {
        error!(Device, "eval: the expression reads no tensor, so it has no device; use eval_on")
    })
}

fn evaluated(exprs: &[Expr<'_>], output: Output, device: &Device) -> Result<SmallVec<[Tensor; 1]>> {
    // SAFETY: the expressions borrow the inputs, and the outputs are new.
    unsafe {
        Invocation::of("eval", exprs, SlotValues::default(), output, device)?.run(Action::Run)
    }
}

/// Runs expressions together, each into a new tensor. Those of one shape, and reductions of that
/// shape, share their steps and their passes over memory. An array gives an array, and a `Vec` or a
/// slice gives a `Vec`.
///
/// ```
/// # use stridewise::{Tensor, eval_all};
/// let x = Tensor::from_vec(vec![1.5f32, -2.25], [2])?;
/// let [whole, fraction] = eval_all([x.trunc(), &x - x.trunc()])?;
/// assert_eq!(fraction.to_vec::<f32>()?, [0.5, -0.25]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn eval_all<'a, L: List + AsRef<[Expr<'a>]>>(exprs: L) -> Result<L::Of<Tensor>> {
    let tensors = match exprs.as_ref() {
        [] => SmallVec::new(),
        exprs => evaluated(exprs, Output::New, device_of(exprs)?)?,
    };
    Ok(L::collect(tensors.into_iter()))
}

/// What [`eval_all`] would do.
pub fn explain_all<'a>(exprs: impl AsRef<[Expr<'a>]>) -> Result<Explanation> {
    let (exprs, slots) = (exprs.as_ref(), SlotValues::default());
    Explanation::of(&Invocation::of("eval", exprs, slots, Output::New, device_of(exprs)?)?)
}

impl Expr<'_> {
    /// Runs the expression into a new tensor on its operands' device.
    ///
    /// The result keeps the order of axes in memory that its inputs share, so channels-last stays
    /// channels-last. Where they differ it is row-major.
    pub fn eval(&self) -> Result<Tensor> {
        let exprs = slice::from_ref(self);
        Ok(evaluated(exprs, Output::New, device_of(exprs)?)?.swap_remove(0))
    }

    /// What [`eval`](Self::eval) would do: its kernels, and the memory between them.
    pub fn explain(&self) -> Result<Explanation> {
        explain_all(slice::from_ref(self))
    }

    /// Runs the expression into a new row-major tensor.
    pub fn eval_row_major(&self) -> Result<Tensor> {
        self.eval_on(device_of(slice::from_ref(self))?)
    }

    /// Runs the expression into a new row-major tensor on `device`. This is for expressions that
    /// read no tensor, and so have no device of their own.
    pub fn eval_on(&self, device: &Device) -> Result<Tensor> {
        Ok(evaluated(slice::from_ref(self), Output::NewRowMajor, device)?.swap_remove(0))
    }
}
