//! Running expressions into memory that exists.

use stridewise_kernels::dtype::{DType, kind_of};

use super::eval::same_shape;
use super::lower::{Bindings, Lowering};
use super::update::update_all;
use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, broadcasts_to};
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
use crate::expr::node::same_device;
use crate::job::Action;
use crate::tensor::Tensor;
use crate::tensor::view::ViewMut;

impl Tensor {
    /// A row-major tensor of zeros.
    pub fn zeros(shape: impl AsRef<[usize]>, dtype: DType, device: &Device) -> Result<Self> {
        Self::full(shape, false, dtype, device)
    }

    /// A row-major tensor with `value`, converted as [`assign`](Self::assign) does, in every place.
    pub fn full(
        shape: impl AsRef<[usize]>,
        value: impl Element,
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        let mut tensor = Self::uninitialised(Layout::row_major(shape.as_ref())?, dtype, device)?;
        tensor.assign(value)?;
        Ok(tensor)
    }

    /// See [`ViewMut::assign`].
    pub fn assign<'a>(&mut self, value: impl Into<Expr<'a>>) -> Result<()> {
        self.view_mut().assign(value)
    }

    /// See [`ViewMut::update`].
    pub fn update<'a>(&'a mut self, change: impl FnOnce(Expr<'a>) -> Expr<'a>) -> Result<()> {
        update_all((self,), |(old,)| (change(old),))
    }
}

impl ViewMut<'_> {
    /// Runs `value`, broadcast to this shape, and writes it here.
    ///
    /// The result is converted within its kind or to a higher one (bool, integer, float). Going
    /// down needs a [`cast`](Expr::cast).
    pub fn assign<'b>(&mut self, value: impl Into<Expr<'b>>) -> Result<()> {
        let bindings = Bindings { outputs: &[&self.region], ..Bindings::default() };
        // SAFETY: this view is borrowed exclusively, so the expression does not read it.
        unsafe { write("assign", &[value.into()], bindings, Action::Run) }
    }

    /// Replaces the elements by an expression of their old values, in one pass.
    ///
    /// The closure's argument is valid only in the expression that it returns.
    pub fn update<'b>(&'b mut self, change: impl FnOnce(Expr<'b>) -> Expr<'b>) -> Result<()> {
        update_all((self,), |(old,)| (change(old),))
    }
}

/// Runs `values` into the outputs of `bindings`.
///
/// # Safety
/// The outputs must come from mutable views and the inputs from views, all still borrowed.
pub(super) unsafe fn write(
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
