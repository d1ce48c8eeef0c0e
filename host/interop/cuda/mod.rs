//! Working beside other CUDA code: a caller's context, stream and buffers.
//!
//! Other foreign memory is borrowed with
//! [`TensorView::from_raw_parts`](crate::TensorView::from_raw_parts).

mod scope;

use std::ffi::c_void;

pub use cust;

pub use self::scope::{Scope, scope};
use crate::backend::cuda::{Stream, device_count};
use crate::base::error::Result;
use crate::device::{Backend, Device};

/// A device that works in the caller's `CUcontext`, on the caller's `CUstream`. A null stream is
/// the context's default one.
///
/// Keep the result: unless the context is that of an open [`Device::cuda`], each call starts with
/// no compiled kernels and an empty memory pool.
///
/// # Safety
/// The stream must stay alive until the device, its clones and all its tensors are dropped.
///
/// So must the context, and also until everything else that was made from the device is dropped:
/// its [events](crate::Event), its [pinned buffers](crate::PinnedBuffer), any pinned buffer that
/// has copied to or from it, and each device from [`Device::new_stream`], with all that was made
/// from that in turn.
///
/// With `CU_STREAM_PER_THREAD`, each call works on the stream of the thread that makes it. So a
/// thread must wait for its work on a tensor before another one uses or drops that tensor.
pub unsafe fn device_from_raw(context: *mut c_void, stream: *mut c_void) -> Result<Device> {
    device_count()?;
    // SAFETY: passed on from the caller.
    Ok(Device(Backend::Cuda(unsafe { Stream::foreign(context.cast(), stream.cast())? })))
}

/// The device's `CUcontext`, or None for the CPU.
pub fn raw_context(device: &Device) -> Option<*mut c_void> {
    device.stream().map(|stream| stream.handles().0.cast())
}

/// The device's `CUstream`, or None for the CPU. Work queued on it is ordered with ours.
pub fn raw_stream(device: &Device) -> Option<*mut c_void> {
    device.stream().map(|stream| stream.handles().1.cast())
}
