//! Tensors that own their memory.

mod slices;
pub(crate) mod view;

use std::ops::RangeBounds;

use stridewise_kernels::dtype::DType;

use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::integer::{AxisRange, Integer};
use crate::base::layout::Layout;
use crate::base::method::for_each_layout_method;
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

    /// See [`TensorView::split_at`](crate::TensorView::split_at).
    pub fn split_at(&self, axis: impl Integer, index: usize) -> Result<(View<'_>, View<'_>)> {
        self.view().split_at(axis, index)
    }

    /// See [`TensorView::chunks`](crate::TensorView::chunks).
    pub fn chunks(
        &self,
        axis: impl Integer,
        size: usize,
    ) -> Result<impl ExactSizeIterator<Item = View<'_>> + DoubleEndedIterator> {
        self.view().chunks(axis, size)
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

macro_rules! layout_methods {
    ($({$($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),*) = $method:expr;)*})*) => {
        impl Tensor {
            $($(
                #[doc = concat!("See [`View::", stringify!($name), "`].")]
                pub fn $name<$($generics)*>(&self, $($arg: $type),*) -> Result<View<'_>> {
                    self.view().$name($($arg),*)
                }
            )*)*
        }
    };
}

for_each_layout_method!(layout_methods);
