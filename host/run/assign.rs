//! Running expressions into memory that exists.

use smallvec::SmallVec;
use stridewise_kernels::dtype::{DType, kind_of};

use super::habits::Signature;
use super::jobs::Jobs;
use super::lower::Bindings;
use super::plan::{Destination, Plan, Wanted};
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
use crate::tensor::view::{View, ViewMut};

impl Tensor {
    /// A row-major tensor of zeros.
    pub fn zeros(shape: impl AsRef<[usize]>, dtype: DType, device: &Device) -> Result<Self> {
        Self::full(shape, false, dtype, device)
    }

    /// Zeros with the shape, dtype and device of `other`, and its order of axes in memory.
    pub fn zeros_like<'a>(other: impl Into<View<'a>>) -> Result<Self> {
        let Region { device, dtype, layout, .. } = other.into().region;
        let layout = Layout::ordered_like(&layout.shape, std::iter::once(&layout))?;
        let mut tensor = Self::uninitialised(layout, dtype, &device)?;
        tensor.assign(false)?;
        Ok(tensor)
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
        unsafe { write("assign", &[value.into()], bindings) }
    }

    /// Replaces the elements by an expression of their old values.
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
pub(super) unsafe fn write(call: &str, values: &[Expr<'_>], bindings: Bindings<'_>) -> Result<()> {
    let Some(Region { device, .. }) = bindings.outputs.first() else { return Ok(()) };
    let signature = Signature::new(values, bindings, device);
    // SAFETY: passed on from the caller.
    unsafe {
        if let Some(signature) = &signature
            && signature.replay(&mut [])?
        {
            return Ok(());
        }
        let jobs = jobs_to_write(call, values, bindings, device)?;
        signature.iter().for_each(|signature| signature.note(&jobs, &[]));
        jobs.run(device, Action::Run)
    }
}

/// Checks that `values` suit the outputs of `bindings`, and that all is on `device`.
pub(super) fn jobs_to_write<'a>(
    call: &str,
    values: &'a [Expr<'_>],
    bindings: Bindings<'a>,
    device: &Device,
) -> Result<Jobs<'a>> {
    bindings.inputs.iter().try_for_each(|input| same_device(call, device, &input.device))?;
    let mut wanted = SmallVec::new();
    for (place, (value, target)) in values.iter().zip(bindings.outputs).enumerate() {
        let (node, shape) = (value.node()?, &target.layout.shape);
        same_device(call, device, &target.device)?;
        ensure_broadcasts(call, &node.shape, shape)?;
        node.device.iter().try_for_each(|own| same_device(call, device, own))?;
        ensure!(
            kind_of(node.dtype) <= kind_of(target.dtype),
            DType,
            "{call}: writing {} into {} needs a cast",
            value.dtype()?,
            target.dtype
        );
        wanted.push(Wanted {
            node,
            shape,
            dtype: target.dtype,
            target: Destination::Output(place),
        });
    }
    Jobs::new(Plan::new(call, wanted, bindings)?, device, &mut [])
}

pub(super) fn ensure_broadcasts(call: &str, from: &[usize], to: &[usize]) -> Result<()> {
    ensure!(
        broadcasts_to(from, to),
        Shape,
        "{call}: shape {from:?} does not broadcast to the target's {to:?}"
    );
    Ok(())
}
