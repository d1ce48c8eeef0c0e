//! Tensors that own their memory.

mod slices;
pub(crate) mod view;

use std::ops::RangeBounds;

use stridewise_kernels::dtype::DType;

use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::device::region::Region;
use crate::device::storage::Storage;
use crate::tensor::view::{View, ViewMut};

/// An n-dimensional array that owns memory on one [`Device`].
///
/// Its elements lie without gaps, though not always in row-major order. The layout methods here
/// are short for those of [`view`](Self::view).
pub struct Tensor {
    pub(crate) region: Region,
    pub(crate) storage: Storage,
}

impl Tensor {
    /// `layout` must have no gaps. Every element must be written before the tensor is handed out.
    pub(crate) fn uninitialised(layout: Layout, dtype: DType, device: &Device) -> Result<Self> {
        let storage = Storage::for_elements(layout.len(), dtype, device)?;
        let region = Region { device: device.clone(), origin: storage.address(), dtype, layout };
        Ok(Self { region, storage })
    }

    /// A CPU tensor that takes over `values`, in row-major order, without copying.
    pub fn from_vec<T: Element>(values: Vec<T>, shape: impl AsRef<[usize]>) -> Result<Self> {
        let len = values.len();
        let storage = Storage::from_vec(values);
        let region = Region::over(Device::cpu(), storage.address(), T::DTYPE, len, shape.as_ref())?;
        Ok(Self { region, storage })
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

    /// See [`TensorView::transpose`](crate::TensorView::transpose).
    pub fn transpose(&self, a: usize, b: usize) -> Result<View<'_>> {
        self.view().transpose(a, b)
    }

    /// See [`TensorView::flip`](crate::TensorView::flip).
    pub fn flip(&self, axis: usize) -> Result<View<'_>> {
        self.view().flip(axis)
    }

    /// See [`TensorView::unsqueeze`](crate::TensorView::unsqueeze).
    pub fn unsqueeze(&self, axis: usize) -> Result<View<'_>> {
        self.view().unsqueeze(axis)
    }

    /// See [`TensorView::squeeze`](crate::TensorView::squeeze).
    pub fn squeeze(&self, axis: usize) -> Result<View<'_>> {
        self.view().squeeze(axis)
    }

    /// See [`TensorView::flatten`](crate::TensorView::flatten).
    pub fn flatten(&self, axes: impl RangeBounds<usize>) -> Result<View<'_>> {
        self.view().flatten(axes)
    }

    /// See [`TensorView::split_at`](crate::TensorView::split_at).
    pub fn split_at(&self, axis: usize, index: usize) -> Result<(View<'_>, View<'_>)> {
        self.view().split_at(axis, index)
    }

    /// See [`TensorView::chunks`](crate::TensorView::chunks).
    pub fn chunks(
        &self,
        axis: usize,
        size: usize,
    ) -> Result<impl ExactSizeIterator<Item = View<'_>> + DoubleEndedIterator> {
        self.view().chunks(axis, size)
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

    view::common_methods!();
}

impl<'a> From<&'a Tensor> for View<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        tensor.view()
    }
}

impl<'a> From<&'a mut Tensor> for ViewMut<'a> {
    fn from(tensor: &'a mut Tensor) -> Self {
        tensor.view_mut()
    }
}
