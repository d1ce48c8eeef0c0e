//! Copies between devices, and to the host.

use crate::error::ensure;
use crate::layout::Layout;
use crate::region::Region;
use crate::storage::{self, reserve};
use crate::{Device, Element, Expr, Result, Tensor, View, ViewMut};

pub(crate) fn to_vec<T: Element>(view: &View<'_>) -> Result<Vec<T>> {
    ensure!(
        T::DTYPE == view.dtype(),
        DType,
        "to_vec: {} was asked for, but the elements are {}; cast them first",
        T::DTYPE,
        view.dtype()
    );
    let mut values = reserve::<T>(view.len())?;
    let region = Region::over_host(values.as_mut_ptr(), view.len(), view.shape())?;
    // SAFETY: the region is the vector's capacity, and `copy_into` writes all of it.
    unsafe {
        copy_into(view, region)?;
        values.set_len(view.len());
    }
    Ok(values)
}

pub(crate) fn to_device(view: &View<'_>, device: &Device) -> Result<Tensor> {
    let layout = Layout::ordered_like(view.shape(), std::iter::once(&view.region.layout))?;
    let tensor = Tensor::uninitialised(layout, view.dtype(), device)?;
    // SAFETY: the tensor is new and dense.
    unsafe { copy_into(view, tensor.region.clone())? };
    Ok(tensor)
}

/// # Safety
/// `target` must be dense, of the view's shape and dtype, and the caller's to write.
unsafe fn copy_into(view: &View<'_>, target: Region) -> Result<()> {
    if *view.device() == target.device {
        // SAFETY: the caller owns the target, and `assign` does not read it.
        return unsafe { ViewMut::new(target) }.assign(view);
    }
    let axes = view.shape().iter().zip(view.strides()).zip(&target.layout.strides);
    let is_laid_alike = axes.into_iter().all(|((&size, from), to)| size == 1 || from == to);
    let mut packed = None;
    if !is_laid_alike {
        let tensor = Tensor::uninitialised(target.layout.clone(), view.dtype(), view.device())?;
        packed.insert(tensor).assign(Expr::from(view))?;
    }
    let source = packed.as_ref().map_or(&view.region, |packed| &packed.region);
    // SAFETY: both regions are dense, with one layout.
    unsafe {
        storage::copy(
            (&source.device, source.address()),
            (&target.device, target.address()),
            target.bytes(),
        )
    }
}
