//! Running expressions into new tensors.

use smallvec::SmallVec;

use super::habits::Signature;
use super::jobs::Jobs;
use super::lower::Bindings;
use super::plan::{Destination, Plan, Wanted};
use crate::base::error::{Result, error};
use crate::base::layout::Layout;
use crate::device::Device;
use crate::expr::Expr;
use crate::expr::node::{Node, same_device};
use crate::job::Action;
use crate::tensor::Tensor;

fn device_of<'a>(roots: impl IntoIterator<Item = &'a Node>) -> Result<&'a Device> {
    let mut devices = roots.into_iter().filter_map(|root| root.device.as_ref());
    let first = devices.next().ok_or_else(|| {
        error!(Device, "eval: the expression reads no tensor, so it has no device; use eval_on")
    })?;
    devices.try_for_each(|device| same_device("eval", first, device))?;
    Ok(first)
}

/// Runs expressions together, each into a new tensor. Those of one shape, and reductions of that
/// shape, share their steps and their passes over memory.
///
/// ```
/// # use stridewise::{Tensor, eval_all};
/// let x = Tensor::from_vec(vec![1.5f32, -2.25], [2])?;
/// let [whole, fraction] = eval_all([x.trunc(), &x - x.trunc()])?;
/// assert_eq!(fraction.to_vec::<f32>()?, [0.5, -0.25]);
/// # Ok::<(), stridewise::Error>(())
/// ```
pub fn eval_all<const N: usize>(exprs: [Expr<'_>; N]) -> Result<[Tensor; N]> {
    const { assert!(N > 0, "eval_all needs an expression") };
    let roots = exprs.iter().map(Expr::node).collect::<Result<SmallVec<[_; N]>>>()?;
    let mut tensors = [const { None }; N];
    eval_into(&exprs, &roots, &mut tensors)?;
    Ok(tensors.map(|tensor| tensor.expect("one tensor for each expression")))
}

fn eval_into(exprs: &[Expr<'_>], roots: &[&Node], tensors: &mut [Option<Tensor>]) -> Result<()> {
    let (device, bindings) = (device_of(roots.iter().copied()), Bindings::default());
    let signature = device.as_ref().ok().and_then(|device| Signature::new(exprs, bindings, device));
    if let Some(signature) = &signature
        // SAFETY: the expressions borrow the inputs.
        && unsafe { signature.replay(tensors)? }
    {
        return Ok(());
    }
    let mut wanted = SmallVec::new();
    for (place, (&node, expr)) in roots.iter().zip(exprs).enumerate() {
        wanted.push(Wanted {
            node,
            shape: &node.shape,
            dtype: expr.dtype()?,
            target: Destination::New(place),
        });
    }
    let (plan, device) = (Plan::new("eval", wanted, bindings)?, device.clone()?);
    let jobs = Jobs::new(plan, device, tensors)?;
    signature.iter().for_each(|signature| signature.note(&jobs, tensors));
    // SAFETY: the expressions borrow the inputs, and the outputs are new.
    unsafe { jobs.run(device, Action::Run) }
}

impl Expr<'_> {
    /// Runs the expression into a new tensor on its operands' device.
    ///
    /// The result keeps the order of axes in memory that its inputs share, so channels-last stays
    /// channels-last. Where they differ it is row-major.
    pub fn eval(&self) -> Result<Tensor> {
        eval_all([self.clone()]).map(|[tensor]| tensor)
    }

    /// Runs the expression into a new row-major tensor.
    pub fn eval_row_major(&self) -> Result<Tensor> {
        self.eval_on(device_of([self.node()?])?)
    }

    /// Runs the expression into a new row-major tensor on `device`. This is for expressions that
    /// read no tensor, and so have no device of their own.
    pub fn eval_on(&self, device: &Device) -> Result<Tensor> {
        let mut tensor =
            Tensor::uninitialised(Layout::row_major(self.shape()?)?, self.dtype()?, device)?;
        tensor.assign(self)?;
        Ok(tensor)
    }
}
