//! The memory that a tensor owns.

use std::any::Any;
use std::mem::MaybeUninit;

use crate::error::error;
use crate::{Device, Element, Result};

pub(crate) enum Storage {
    /// Only the address is used, so that no reference to the memory outlives a write to it.
    Host { address: u64, _owner: Box<dyn Any + Send + Sync> },
    #[cfg(feature = "cuda")]
    Cuda(crate::cuda::Buffer),
}

/// An empty vector with room for `len` values.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        error!(OutOfMemory, "out of memory on cpu: {} bytes were asked for", len * size_of::<T>())
    })?;
    Ok(values)
}

/// The address of host memory, as kernels take it.
pub(crate) fn address_of<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

pub(crate) fn pointer_to(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

impl Storage {
    /// Uninitialised memory.
    pub fn new(bytes: usize, device: &Device) -> Result<Self> {
        #[cfg(feature = "cuda")]
        if let Some(stream) = device.stream() {
            return crate::cuda::Buffer::new(bytes, stream).map(Self::Cuda);
        }
        let _ = device;
        const CACHE_LINE: usize = 64;
        let mut owner = reserve::<MaybeUninit<u8>>(bytes + CACHE_LINE)?;
        let address = address_of(owner.as_mut_ptr()).next_multiple_of(CACHE_LINE as u64);
        Ok(Self::Host { address, _owner: Box::new(owner) })
    }

    pub fn from_vec<T: Element>(mut values: Vec<T>) -> Self {
        Self::Host { address: address_of(values.as_mut_ptr()), _owner: Box::new(values) }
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
    if bytes == 0 {
        return Ok(());
    }
    // SAFETY: passed on from the caller.
    unsafe {
        #[cfg(feature = "cuda")]
        match (from.0.stream(), to.0.stream()) {
            (Some(source), Some(target)) => return target.copy_from(source, from.1, to.1, bytes),
            (Some(stream), None) | (None, Some(stream)) => {
                stream.copy(from.1, to.1, bytes)?;
                return stream.synchronize();
            }
            (None, None) => {}
        }
        std::ptr::copy_nonoverlapping(pointer_to(from.1), pointer_to(to.1), bytes);
    }
    Ok(())
}
