//! Running expressions: into new tensors and into existing memory.

use smallvec::SmallVec;

use crate::device::Action;
use crate::error::{ensure, error};
use crate::expr::node::{Node, same_device};
use crate::expr::promotion::kind_of;
use crate::layout::{Layout, broadcasts_to};
use crate::lower::{Bindings, Lowering};
use crate::region::Region;
use crate::{Device, Expr, Result, Tensor, ViewMut};

pub(crate) fn device_of<'a>(roots: impl IntoIterator<Item = &'a Node>) -> Result<&'a Device> {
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

fn same_shape(call: &str, a: &[usize], b: &[usize]) -> Result<()> {
    ensure!(a == b, Shape, "{call}: outputs of one kernel need one shape, not {a:?} and {b:?}");
    Ok(())
}

pub(crate) fn assign(target: ViewMut<'_>, value: &Expr<'_>) -> Result<()> {
    let bindings = Bindings { outputs: &[&target.region], ..Bindings::default() };
    // SAFETY: the target is borrowed exclusively, so the expression does not read it.
    unsafe { write("assign", std::slice::from_ref(value), bindings, Action::Run) }
}

/// Runs `values` into the outputs of `bindings`.
///
/// # Safety
/// The outputs must come from mutable views and the inputs from views, all still borrowed.
pub(crate) unsafe fn write(
    call: &str,
    values: &[Expr<'_>],
    bindings: Bindings<'_>,
    action: Action,
) -> Result<()> {
    let Some(Region { device, layout: Layout { shape, .. }, .. }) = bindings.outputs.first() else {
        return Ok(());
    };
    let check_operand = |own_shape: &[usize], own_device: Option<&Device>| {
        ensure!(
            broadcasts_to(own_shape, shape),
            Shape,
            "{call}: shape {own_shape:?} does not broadcast to the target's {shape:?}"
        );
        own_device.map_or(Ok(()), |own| same_device(call, device, own))
    };
    for input in bindings.inputs {
        check_operand(&input.layout.shape, Some(&input.device))?;
    }
    let mut lowering = Lowering::new(bindings);
    for (value, target) in values.iter().zip(bindings.outputs) {
        let root = value.node()?;
        same_shape(call, shape, &target.layout.shape)?;
        same_device(call, device, &target.device)?;
        check_operand(&root.shape, root.device.as_ref())?;
        ensure!(
            kind_of(root.dtype) <= kind_of(target.dtype),
            DType,
            "{call}: writing {} into {} needs a cast",
            value.dtype()?,
            target.dtype
        );
        lowering.output(call, root, target.dtype)?;
    }
    match lowering.finish(bindings.outputs.iter().copied()) {
        // SAFETY: an output is read only through its own slot, and so with its own layout.
        Some(job) => unsafe { device.execute(job, action) },
        None => Ok(()),
    }
}
