//! Borrows [`ndarray`] arrays as CPU tensors, whatever their strides, without copying.
//!
//! ```
//! use ndarray::{Array2, array};
//! use stridewise::ndarray::{view, view_mut};
//!
//! let x = array![[1.0f32, 2.0], [3.0, 4.0]];
//! let mut sum = Array2::<f32>::zeros((2, 2));
//! view_mut(&mut sum)?.assign(view(&x)? + view(x.t())?)?;
//! assert_eq!(sum, array![[2.0, 5.0], [5.0, 8.0]]);
//! # Ok::<(), stridewise::Error>(())
//! ```

use ndarray::{ArrayD, ArrayView, ArrayViewMut, Dimension};

use crate::base::element::Element;
use crate::base::error::{Result, error};
use crate::base::layout::Layout;
use crate::base::memory::address_of;
use crate::device::Device;
use crate::device::region::Region;
use crate::tensor::view::{View, ViewMut};

/// Views an array or an array view. Fails only past the limits on rank and size.
pub fn view<'a, T: Element, D: Dimension>(
    array: impl Into<ArrayView<'a, T, D>>,
) -> Result<View<'a>> {
    let array = array.into();
    let region = region(array.as_ptr(), array.shape(), array.strides())?;
    // SAFETY: the region has exactly the elements that `array` borrows for `'a`.
    Ok(unsafe { View::new(region) })
}

/// Views an array or a mutable array view for writing. Fails only past the limits on rank and size.
pub fn view_mut<'a, T: Element, D: Dimension>(
    array: impl Into<ArrayViewMut<'a, T, D>>,
) -> Result<ViewMut<'a>> {
    let mut array = array.into();
    let region = region(array.as_mut_ptr(), array.shape(), array.strides())?;
    // SAFETY: the region has exactly the elements that `array` borrows exclusively for `'a`, and
    // those of a mutable array view are distinct.
    Ok(unsafe { ViewMut::new(region) })
}

/// Copies a tensor or view, from any device, into a row-major array. `T` must be its dtype.
pub fn to_array<'a, T: Element>(tensor: impl Into<View<'a>>) -> Result<ArrayD<T>> {
    let view = tensor.into();
    ArrayD::from_shape_vec(view.shape(), view.to_vec()?)
        .map_err(|cause| error!(Shape, "to_array: ndarray refuses {:?}: {cause}", view.shape()))
}

fn region<T: Element>(first: *const T, shape: &[usize], strides: &[isize]) -> Result<Region> {
    // An empty array's strides are never stepped along, and can hold anything.
    let layout = if shape.contains(&0) {
        Layout::row_major(shape)
    } else {
        Layout::strided(shape, strides)
    }?;
    Ok(Region { device: Device::cpu(), origin: address_of(first), dtype: T::DTYPE, layout })
}
