//! Borrowing `cust` buffers safely.

use std::marker::PhantomData;

use cust::memory::{DeviceBuffer, DeviceCopy};

use crate::base::element::Element;
use crate::base::error::{Result, error};
use crate::device::Device;
use crate::device::region::Region;
use crate::tensor::view::{View, ViewMut};

/// Lends `cust` buffers to a device. See [`scope`].
#[derive(Debug)]
pub struct Scope<'buffers> {
    device: Device,
    /// Invariant, so that a borrow cannot be shortened to end inside the scope.
    buffers: PhantomData<fn(&'buffers ()) -> &'buffers ()>,
}

/// Runs `work`, which may view `cust` buffers, and then waits for the device.
///
/// Kernels outlive the calls that queue them. The wait is what keeps a buffer from being reused or
/// freed under one; it happens on a panic too. To go without it, use
/// [`TensorView::from_raw_parts`](crate::TensorView::from_raw_parts).
///
/// ```no_run
/// use stridewise::cuda::cust::memory::DeviceBuffer;
/// use stridewise::{Device, cuda};
///
/// fn double(buffer: &mut DeviceBuffer<f32>, device: &Device) -> stridewise::Result<()> {
///     let len = buffer.len();
///     cuda::scope(device, |scope| scope.view_mut(buffer, [len])?.update(|x| x * 2.0))
/// }
/// ```
///
/// A view cannot leave the scope:
///
/// ```compile_fail
/// # use stridewise::cuda::cust::memory::DeviceBuffer;
/// fn escape(buffer: &DeviceBuffer<f32>, device: &stridewise::Device) {
///     let view = stridewise::cuda::scope(device, |scope| scope.view(buffer, [4]));
/// }
/// ```
pub fn scope<'buffers, R>(
    device: &Device,
    work: impl FnOnce(&Scope<'buffers>) -> Result<R>,
) -> Result<R> {
    let scope = Scope { device: device.clone(), buffers: PhantomData };
    let result = work(&scope)?;
    device.synchronize()?;
    Ok(result)
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        let _ = self.device.stream().map(|stream| stream.synchronize());
    }
}

impl<'buffers> Scope<'buffers> {
    /// Views the whole buffer as a row-major tensor. A buffer of another context is refused.
    pub fn view<T: Element + DeviceCopy>(
        &self,
        buffer: &'buffers DeviceBuffer<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<View<'_>> {
        // SAFETY: the buffer stays borrowed until the device has finished.
        Ok(unsafe { View::new(self.region(buffer, shape.as_ref())?) })
    }

    /// Views the whole buffer as a row-major tensor that can be written.
    pub fn view_mut<T: Element + DeviceCopy>(
        &self,
        buffer: &'buffers mut DeviceBuffer<T>,
        shape: impl AsRef<[usize]>,
    ) -> Result<ViewMut<'_>> {
        // SAFETY: the buffer stays borrowed exclusively until the device has finished.
        Ok(unsafe { ViewMut::new(self.region(buffer, shape.as_ref())?) })
    }

    fn region<T: Element + DeviceCopy>(
        &self,
        buffer: &DeviceBuffer<T>,
        shape: &[usize],
    ) -> Result<Region> {
        let stream = self
            .device
            .stream()
            .ok_or_else(|| error!(Device, "a GPU's buffer cannot be used on {}", self.device))?;
        let address = buffer.as_device_ptr().as_raw();
        if !buffer.is_empty() {
            stream.check_address(address)?;
        }
        Region::over(self.device.clone(), address, T::DTYPE, buffer.len(), shape)
    }
}
