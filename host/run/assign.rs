//! Running expressions into memory that exists.

use stridewise_kernels::dtype::DType;

use super::invocation::{SlotValues, write};
use super::update::update_all;
use crate::base::element::Number;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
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

    /// A row-major tensor with `value`, converted as [`assign`](Self::assign) does, in every element.
    pub fn full(
        shape: impl AsRef<[usize]>,
        value: impl Number,
        dtype: DType,
        device: &Device,
    ) -> Result<Self> {
        let mut tensor = Self::uninitialised(Layout::row_major(shape.as_ref())?, dtype, device)?;
        tensor.assign(value)?;
        Ok(tensor)
    }

    /// See [`ViewMut::assign`].
    pub fn assign<'a>(&mut self, value: impl Into<Expr<'a>>) -> Result<()> {
        let slots = SlotValues { outputs: &[&self.region], ..SlotValues::default() };
        // SAFETY: this tensor is borrowed exclusively, so the expression does not read it.
        unsafe { write("assign", &[value.into()], slots) }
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
        let slots = SlotValues { outputs: &[&self.region], ..SlotValues::default() };
        // SAFETY: this view is borrowed exclusively, so the expression does not read it.
        unsafe { write("assign", &[value.into()], slots) }
    }

    /// Replaces the elements by an expression of their old values.
    ///
    /// The closure's argument is valid only in the expression that it returns.
    pub fn update<'b>(&'b mut self, change: impl FnOnce(Expr<'b>) -> Expr<'b>) -> Result<()> {
        update_all((self,), |(old,)| (change(old),))
    }
}
