//! Running expressions into new tensors.

use smallvec::SmallVec;

use super::lower::Lowering;
use crate::base::error::{Result, ensure, error};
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

/// Runs expressions of one shape as one kernel, each into a new tensor.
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
    let shape = &roots[0].shape;
    let mut lowering = Lowering::default();
    for (root, expr) in roots.iter().zip(&exprs) {
        same_shape("eval_all", shape, &root.shape)?;
        lowering.output("eval", root, expr.dtype()?)?;
    }
    let device = device_of(roots.iter().copied())?;
    let layout = Layout::ordered_like(shape, lowering.layouts())?;
    let mut tensors = SmallVec::<[Tensor; N]>::new();
    for expr in &exprs {
        tensors.push(Tensor::uninitialised(layout.clone(), expr.dtype()?, device)?);
    }
    if let Some(job) = lowering.finish(tensors.iter().map(|tensor| &tensor.region)) {
        // SAFETY: the expressions borrow the inputs, and the outputs are new.
        unsafe { device.execute(job, Action::Run)? };
    }
    Ok(tensors.into_inner().expect("one tensor for each expression"))
}

pub(super) fn same_shape(call: &str, a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a == b, Shape, "{call}: outputs of one kernel need one shape, not {a:?} and {b:?}");
    Ok(())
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
