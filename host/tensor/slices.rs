//! Host memory as strided views, and CPU tensors as Rust slices.

use std::{ptr, slice};

use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::Layout;
use crate::base::memory::{address_of, pointer_to};
use crate::device::Device;
use crate::device::region::Region;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View, ViewMut};

impl Tensor {
    /// See [`View::as_slice`].
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view().as_slice()
    }

    /// The same as [`as_slice`](Self::as_slice), for writing.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        let start = self.view().slice_start("as_mut_slice")?;
        // SAFETY: these are the tensor's elements, which are borrowed exclusively.
        Ok(unsafe { slice::from_raw_parts_mut(start, self.len()) })
    }
}

impl<'a> View<'a> {
    /// Views host memory with strides, which count elements and may be negative, zero or overlap.
    /// `values[offset]` is the element whose indices are all 0, and all must lie within `values`.
    ///
    /// ```
    /// # use stridewise::View;
    /// let windows = View::from_strided_slice(&[1, 2, 3, 4], [3, 2], [1, 1], 0)?;
    /// assert_eq!(windows.to_vec::<i32>()?, [1, 2, 2, 3, 3, 4]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "as_strided")]
    pub fn from_strided_slice<T: Element>(
        values: &'a [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let region = within(values, shape.as_ref(), strides.as_ref(), offset)?;
        // SAFETY: the region lies within the borrowed slice.
        Ok(unsafe { Self::new(region) })
    }

    /// The elements, without copying. They must be on the CPU, row-major, and of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        // SAFETY: these are the elements that the view borrows for `'a`.
        Ok(unsafe { slice::from_raw_parts(self.slice_start("as_slice")?, self.len()) })
    }
}

impl<'a> ViewMut<'a> {
    /// The same as [`View::from_strided_slice`], for writing. So that no two indices share an
    /// element, each stride must step past all that the axes of shorter strides span.
    pub fn from_strided_mut_slice<T: Element>(
        values: &'a mut [T],
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        offset: usize,
    ) -> Result<Self> {
        let (shape, strides) = (shape.as_ref(), strides.as_ref());
        let region = within(ptr::from_mut(values), shape, strides, offset)?;
        ensure!(
            region.layout.is_nested(),
            Shape,
            "shape {shape:?} with strides {strides:?} cannot be written: its axes overlap"
        );
        // SAFETY: the region lies within the exclusively borrowed slice, without overlap.
        Ok(unsafe { Self::new(region) })
    }

    /// The same as [`View::as_slice`], for writing.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        // SAFETY: these are the view's elements, which are borrowed exclusively.
        Ok(unsafe { slice::from_raw_parts_mut(self.slice_start("as_mut_slice")?, self.len()) })
    }
}

impl<Borrow> TensorView<Borrow> {
    pub(crate) fn ensure_holds<T: Element>(&self, call: &str) -> Result<()> {
        ensure!(
            T::DTYPE == self.dtype(),
            DType,
            "{call}: {} was asked for, but the elements are {}; cast them first",
            T::DTYPE,
            self.dtype()
        );
        Ok(())
    }

    /// Points to the element whose indices are all 0. It is aligned and not null even if there is
    /// no such element.
    pub(crate) fn host_pointer<T: Element>(&self, call: &str) -> Result<*mut T> {
        self.ensure_holds::<T>(call)?;
        ensure!(
            *self.device() == Device::cpu(),
            Device,
            "{call}: the elements are on {}; copy them to the CPU with to_device",
            self.device()
        );
        Ok(if self.is_empty() { ptr::dangling_mut() } else { pointer_to(self.address()).cast() })
    }

    fn slice_start<T: Element>(&self, call: &str) -> Result<*mut T> {
        let start = self.host_pointer(call)?;
        ensure!(
            self.is_row_major(),
            Shape,
            "{call}: shape {:?} with strides {:?} is not row-major; copy it with to_row_major()",
            self.shape(),
            self.strides()
        );
        Ok(start)
    }
}

/// A region whose elements are all among `values`.
fn within<T: Element>(
    values: *const [T],
    shape: &[usize],
    strides: &[isize],
    offset: usize,
) -> Result<Region> {
    let mut layout = Layout::strided(shape, strides)?;
    if layout.len() != 0 {
        let [below, above] = layout.reach();
        ensure!(
            below <= offset && offset.saturating_add(above) < values.len(),
            Shape,
            "shape {shape:?} with strides {strides:?} at offset {offset} reaches outside the {} \
             elements that were given",
            values.len()
        );
        layout.offset = offset as isize;
    }
    let origin = address_of(values.cast::<T>());
    Ok(Region { device: Device::cpu(), origin, dtype: T::DTYPE, layout })
}
