//! Borrows [`ndarray`] arrays as CPU tensors and the reverse, whatever their strides, without
//! copying.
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

use ndarray::{
    ArrayBase, ArrayD, ArrayView, ArrayViewD, ArrayViewMut, ArrayViewMutD, Axis, Dimension, IxDyn,
    RawData, ShapeBuilder, StrideShape,
};

use crate::base::element::Element;
use crate::base::error::{Result, ensure, error};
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

/// Borrows a CPU tensor or view as an array. `T` must be its dtype.
pub fn as_array<'a, T: Element>(tensor: impl Into<View<'a>>) -> Result<ArrayViewD<'a, T>> {
    let view = tensor.into();
    let (shape, lowest) = ascending("as_array", &view)?;
    // SAFETY: these are exactly the elements that the view borrows for `'a`.
    Ok(turned(unsafe { ArrayView::from_shape_ptr(shape, lowest) }, view.strides()))
}

/// Borrows a CPU tensor or mutable view as an array that can be written. `T` must be its dtype.
pub fn as_array_mut<'a, T: Element>(
    tensor: impl Into<ViewMut<'a>>,
) -> Result<ArrayViewMutD<'a, T>> {
    let view = tensor.into();
    let (shape, lowest) = ascending("as_array_mut", &view.view())?;
    // Only `from_raw_parts` can give axes that interleave.
    ensure!(
        view.region.layout.is_nested(),
        Shape,
        "as_array_mut: ndarray refuses shape {:?} with strides {:?}, whose axes interleave",
        view.shape(),
        view.strides()
    );
    // SAFETY: these are exactly the distinct elements that the view borrows exclusively for `'a`.
    Ok(turned(unsafe { ArrayViewMut::from_shape_ptr(shape, lowest) }, view.strides()))
}

/// The view's elements from the lowest address up, since ndarray is given no negative strides.
fn ascending<T: Element>(call: &str, view: &View<'_>) -> Result<(StrideShape<IxDyn>, *mut T)> {
    let (first, shape) = (view.host_pointer::<T>(call)?, IxDyn(view.shape()));
    if view.is_empty() {
        return Ok((shape.into(), first));
    }
    let strides = Vec::from_iter(view.strides().iter().map(|stride| stride.unsigned_abs()));
    let [below, _] = view.region.layout.reach();
    Ok((shape.strides(IxDyn(&strides)), first.wrapping_sub(below)))
}

/// Reverses the axes whose `strides` are negative.
fn turned<S: RawData>(mut array: ArrayBase<S, IxDyn>, strides: &[isize]) -> ArrayBase<S, IxDyn> {
    for axis in (0..strides.len()).filter(|&axis| strides[axis] < 0) {
        array.invert_axis(Axis(axis));
    }
    array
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
