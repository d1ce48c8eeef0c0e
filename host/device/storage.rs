//! The memory that a tensor owns.

use std::any::Any;

use stridewise_kernels::dtype::DType;

use super::Device;
use crate::base::element::{Element, with_element};
use crate::base::error::Result;
use crate::base::memory::{HostBuffer, address_of, pointer_to, reserve};

pub(crate) enum Storage {
    /// Only the address is used, so that no reference to the memory outlives a write to it.
    Host { address: u64, owner: Box<dyn Any + Send + Sync> },
    #[cfg(feature = "cuda")]
    Cuda(crate::backend::cuda::Buffer),
}

impl Storage {
    /// Uninitialised memory.
    #[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
    pub fn new(bytes: usize, device: &Device) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = device.stream() {
            return crate::backend::cuda::Buffer::new(bytes, stream).map(Self::Cuda);
        }
        let owner = HostBuffer::new(bytes)?;
        Ok(Self::Host { address: owner.address(), owner: Box::new(owner) })
    }

    /// Uninitialised memory for a tensor. On the CPU it is a `Vec`'s, to be handed over as one.
    pub fn for_elements(len: usize, dtype: DType, device: &Device) -> Result<Self> {
        if *device == Device::cpu() {
            return with_element!(dtype, T => reserve::<T>(len).map(Self::from_vec));
        }
        Self::new(len * dtype.size(), device)
    }

    /// Uninitialised memory that is dropped within one call, which a graph can capture.
    pub fn scratch(bytes: usize, device: &Device) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = device.stream() {
            return crate::backend::cuda::Buffer::scratch(bytes, stream).map(Self::Cuda);
        }
        Self::new(bytes, device)
    }

    /// Uninitialised host memory, page-locked if `device` is a GPU.
    pub fn pinned(bytes: usize, device: &Device) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = device.stream() {
            let owner = crate::backend::cuda::Pinned::new(bytes, stream)?;
            return Ok(Self::Host { address: owner.address, owner: Box::new(owner) });
        }
        Self::new(bytes, device)
    }

    pub fn from_vec<T: Element>(mut values: Vec<T>) -> Self {
        Self::Host { address: address_of(values.as_mut_ptr()), owner: Box::new(values) }
    }

    /// The vector whose capacity this is, if there is one. Its length means nothing.
    pub fn as_vec<T: Element>(&mut self) -> Option<&mut Vec<T>> {
        match self {
            Self::Host { owner, .. } => owner.downcast_mut(),
            #[cfg(feature = "cuda")]
            Self::Cuda(_) => None,
        }
    }

    pub fn address(&self) -> u64 {
        match self {
            Self::Host { address, .. } => *address,
            #[cfg(feature = "cuda")]
            Self::Cuda(buffer) => buffer.address(),
        }
    }
}

/// Copies bytes between devices. When it returns, host memory is no longer in use, and both
/// devices' later work comes after the copy.
///
/// # Safety
/// Both ranges must be live memory of their devices, and must not overlap.
pub(crate) unsafe fn copy(from: (&Device, u64), to: (&Device, u64), bytes: usize) -> Result<()> {
    from.0.check_can_copy()?;
    to.0.check_can_copy()?;
    #[cfg(feature = "cuda")]
    if let (Some(source), Some(target), 1..) = (from.0.stream(), to.0.stream(), bytes) {
        // SAFETY: passed on from the caller.
        return unsafe { target.copy_from(source, from.1, to.1, bytes) };
    }
    let worker = if from.0.is_cuda() { from.0 } else { to.0 };
    // SAFETY: the host's range stays borrowed until the wait is over.
    unsafe { queue_copy(worker, from.1, to.1, bytes)? };
    worker.synchronize()
}

/// Copies bytes between `device` and the host, in the order of the device's work.
///
/// # Safety
/// Both ranges must stay valid, and otherwise unused, until the copy has run, so the device must
/// not be captured into a graph.
#[cfg_attr(not(feature = "cuda"), expect(unused_variables))]
pub(crate) unsafe fn queue_copy(device: &Device, from: u64, to: u64, bytes: usize) -> Result<()> {
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: passed on from the caller.
    unsafe {
        #[cfg(feature = "cuda")]
        if let Some(stream) = device.stream() {
            return stream.copy(from, to, bytes);
        }
        std::ptr::copy_nonoverlapping(pointer_to(from), pointer_to(to), bytes);
    }
    Ok(())
}
