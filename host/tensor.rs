//! Tensors that own their memory.

use std::ops::RangeBounds;

use crate::layout::Layout;
use crate::region::Region;
use crate::storage::Storage;
use crate::{DType, Device, Element, Expr, Result, View, ViewMut};

/// An n-dimensional array that owns memory on one [`Device`].
///
/// Its elements lie without gaps, though not always in row-major order. The layout methods here
/// are short for those of [`view`](Self::view).
pub struct Tensor {
    pub(crate) region: Region,
    #[cfg_attr(not(feature = "cuda"), expect(dead_code))]
    pub(crate) storage: Storage,
}

impl Tensor {
    /// `layout` must have no gaps. Every element must be written before the tensor is handed out.
    pub(crate) fn uninitialised(layout: Layout, dtype: DType, device: &Device) -> Result<Self> {
        let storage = Storage::new(layout.len() * dtype.size(), device)?;
        let region = Region { device: device.clone(), origin: storage.address(), dtype, layout };
        Ok(Self { region, storage })
    }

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

    /// A copy of `values`, taken in row-major order.
    pub fn from_slice<T: Element>(
        values: &[T],
        shape: impl AsRef<[usize]>,
        device: &Device,
    ) -> Result<Self> {
        View::from_slice(values, shape)?.to_device(device)
    }

    /// A CPU tensor that takes over `values`, in row-major order, without copying.
    pub fn from_vec<T: Element>(values: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let len = values.len();
        let storage = Storage::from_vec(values);
        let region = Region::over(Device::cpu(), storage.address(), T::DTYPE, len, shape.as_ref())?;
        Ok(Self { region, storage })
    }

    /// Moves the tensor to `device`. Between streams of one GPU nothing is copied: the new stream
    /// waits for the old one's work so far. On failure the tensor stays where it was.
    pub fn move_to(&mut self, device: &Device) -> Result<()> {
        if self.device() == device {
            return Ok(());
        }
        #[cfg(feature = "cuda")]
        if let (Storage::Cuda(buffer), Some(stream)) = (&mut self.storage, device.stream())
            && buffer.move_to(stream)?
        {
            self.region.device = device.clone();
            return Ok(());
        }
        *self = self.to_device(device)?;
        Ok(())
    }

    /// A shared view of all elements.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the view borrows `self`, which owns the region.
        unsafe { View::new(self.region.clone()) }
    }

    /// A mutable view of all elements.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: the view borrows `self` exclusively, and a dense layout has no overlap.
        unsafe { ViewMut::new(self.region.clone()) }
    }

    /// See [`ViewMut::assign`].
    pub fn assign<'a>(&mut self, value: impl Into<Expr<'a>>) -> Result<()> {
        self.view_mut().assign(value)
    }

    /// See [`ViewMut::update`].
    pub fn update<'a>(&'a mut self, change: impl FnOnce(Expr<'a>) -> Expr<'a>) -> Result<()> {
        crate::update_all((self,), |(old,)| (change(old),))
    }

    /// See [`TensorView::slice`](crate::TensorView::slice).
    pub fn slice(&self, axis: usize, range: impl RangeBounds<usize>) -> Result<View<'_>> {
        self.view().slice(axis, range)
    }

    /// See [`TensorView::slice_step`](crate::TensorView::slice_step).
    pub fn slice_step(
        &self,
        axis: usize,
        range: impl RangeBounds<usize>,
        step: isize,
    ) -> Result<View<'_>> {
        self.view().slice_step(axis, range, step)
    }

    /// See [`TensorView::index`](crate::TensorView::index).
    pub fn index(&self, axis: usize, index: usize) -> Result<View<'_>> {
        self.view().index(axis, index)
    }

    /// See [`TensorView::permute`](crate::TensorView::permute).
    pub fn permute(&self, axes: impl AsRef<[usize]>) -> Result<View<'_>> {
        self.view().permute(axes)
    }

    /// See [`TensorView::reshape`](crate::TensorView::reshape).
    pub fn reshape(&self, shape: impl AsRef<[usize]>) -> Result<View<'_>> {
        self.view().reshape(shape)
    }

    /// See [`TensorView::along`](crate::TensorView::along).
    pub fn along(&self, rank: usize, axes: impl AsRef<[usize]>) -> Result<View<'_>> {
        self.view().along(rank, axes)
    }

    /// See [`View::broadcast_to`].
    pub fn broadcast_to(&self, shape: impl AsRef<[usize]>) -> Result<View<'_>> {
        self.view().broadcast_to(shape)
    }

    crate::view::common_methods!();
}
