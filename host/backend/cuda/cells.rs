//! Pairs of words that last as long as their context. A queued kernel or a graph may use one after its
//! owner is gone, so none is freed or handed out twice.

use std::ptr::null_mut;
use std::sync::Mutex;

use cust::memory::DeviceBuffer;

use super::capture::Relaxed;
use super::driver::{self, checked};
use super::lock::lock;
use crate::base::error::Result;
use crate::base::memory::{address_of, pointer_to};

const CELL_BYTES: usize = 16;
const PAGE_BYTES: usize = 4096;

/// Every method needs the context to be current.
pub(super) struct Cells<P>(Mutex<(Vec<P>, usize)>);

pub(super) trait Page: Sized {
    fn new() -> Result<Self>;
    fn address(&self) -> u64;
}

/// Zeroed host memory that kernels write at the same address.
pub(super) struct MappedPage(u64);

/// Uninitialised device memory.
pub(super) struct DevicePage(DeviceBuffer<u8>);

impl<P: Page> Cells<P> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    /// The address of a new cell. This leaves a graph capture intact.
    pub fn take(&self) -> Result<u64> {
        let (pages, taken_bytes) = &mut *lock(&self.0);
        if *taken_bytes == pages.len() * PAGE_BYTES {
            let _relaxed = Relaxed::enter()?;
            pages.push(P::new()?);
        }
        let start = std::mem::replace(taken_bytes, *taken_bytes + CELL_BYTES);
        Ok(pages[start / PAGE_BYTES].address() + (start % PAGE_BYTES) as u64)
    }

    /// For a context whose work is done.
    pub fn clear(&self) {
        *lock(&self.0) = Default::default();
    }
}

impl Page for MappedPage {
    fn new() -> Result<Self> {
        let mut pointer = null_mut();
        driver::cuMemHostAlloc(&mut pointer, PAGE_BYTES, driver::HOST_ALLOC_MAPPED)
            .check("map host memory")?;
        // SAFETY: the memory is new, and this long.
        unsafe { pointer.cast::<u8>().write_bytes(0, PAGE_BYTES) };
        Ok(Self(address_of(pointer)))
    }

    fn address(&self) -> u64 {
        self.0
    }
}

impl Drop for MappedPage {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and its context has waited for its kernels.
        let _ = unsafe { driver::cuMemFreeHost(pointer_to(self.0).cast()) };
    }
}

impl Page for DevicePage {
    fn new() -> Result<Self> {
        // SAFETY: a cell is written before it is read.
        checked(unsafe { DeviceBuffer::uninitialized(PAGE_BYTES) }, "allocate").map(Self)
    }

    fn address(&self) -> u64 {
        self.0.as_device_ptr().as_raw()
    }
}
