//! Copies between devices, and to the host.

use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::Layout;
use crate::base::memory::reserve;
use crate::device::Device;
use crate::device::region::Region;
use crate::device::storage::{self};
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View, ViewMut};

impl Tensor {
    /// A copy of `values`, taken in row-major order.
    pub fn from_slice<T: Element>(
        values: &[T],
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Result<Self> {
        View::from_slice(values, shape)?.to_device(device)
    }

    /// Moves the tensor to `device`. Between streams of one GPU nothing is copied: the new stream
    /// waits for the old one's work so far. On failure the tensor stays where it was.
    pub fn move_to(&mut self, device: &Device) -> Result<()> {
        if self.device() == device {
            return Ok(());
        }
        #[cfg(feature = "cuda")]
        if let (storage::Storage::Cuda(buffer), Some(stream)) = (&mut self.storage, device.stream())
            && buffer.move_to(stream)?
        {
            self.region.device = device.clone();
            return Ok(());
        }
        *self = self.to_device(device)?;
        Ok(())
    }

    /// See [`TensorView::to_vec`].
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        to_vec(&self.view())
    }

    /// The elements in row-major order. `T` must be their type. A row-major CPU tensor gives up its
    /// memory without copying; any other is copied as by [`to_vec`](Self::to_vec).
    pub fn into_vec<T: Element>(mut self) -> Result<Vec<T>> {
        self.view().ensure_holds::<T>("into_vec")?;
        let len = self.len();
        if self.is_row_major()
            && let Some(values) = self.storage.as_vec::<T>()
        {
            let mut values = std::mem::take(values);
            // SAFETY: the tensor's elements start the vector's memory, and all have been written.
            unsafe { values.set_len(len) };
            return Ok(values);
        }
        self.to_vec()
    }

    /// See [`TensorView::item`].
    pub fn item<T: Element>(&self) -> Result<T> {
        self.view().item()
    }

    /// A copy on the same device, with the same order of axes in memory.
    #[doc(alias = "clone")]
    pub fn try_clone(&self) -> Result<Self> {
        self.to_device(self.device())
    }

    /// See [`TensorView::to_row_major`].
    pub fn to_row_major(&self) -> Result<Self> {
        self.view().to_row_major()
    }

    /// See [`TensorView::to_device`].
    pub fn to_device(&self, device: &Device) -> Result<Self> {
        to_device(&self.view(), device)
    }
}

impl<Borrow> TensorView<Borrow> {
    /// The elements in row-major order. `T` must be their type. Waits for the device.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        to_vec(&self.view())
    }

    /// The only element, at any rank. `T` must be its type. Waits for the device.
    pub fn item<T: Element>(&self) -> Result<T> {
        ensure!(self.len() == 1, Shape, "item needs one element, not shape {:?}", self.shape());
        self.ensure_holds::<T>("item")?;
        Ok(self.to_vec()?[0])
    }

    /// A row-major copy on the same device, even if this is row-major already.
    #[doc(alias = "contiguous", alias = "ascontiguousarray")]
    pub fn to_row_major(&self) -> Result<Tensor> {
        Expr::from(self).eval_row_major()
    }

    /// A copy on `device`, which may be this one. It keeps the order of axes in memory.
    pub fn to_device(&self, device: &Device) -> Result<Tensor> {
        to_device(&self.view(), device)
    }
}

fn to_vec<T: Element>(view: &View<'_>) -> Result<Vec<T>> {
    view.ensure_holds::<T>("to_vec")?;
    let mut values = reserve::<T>(view.len())?;
    let region = Region::over_host(values.as_mut_ptr(), view.len(), view.shape())?;
    // SAFETY: the region is the vector's capacity, and `copy_into` writes all of it.
    unsafe {
        copy_into(view, region)?;
        values.set_len(view.len());
    }
    Ok(values)
}

fn to_device(view: &View<'_>, device: &Device) -> Result<Tensor> {
    if view.device() != device {
        // Allocating on another stream could end a capture before the copy is refused.
        view.device().check_can_copy()?;
    }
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
