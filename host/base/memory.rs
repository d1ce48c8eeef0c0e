//! Host memory, and its addresses in the form that kernels take.

use super::error::{Result, error};

/// The unit in which a GPU writes memory. To write a part of one, it must first read it.
pub(crate) const SECTOR_BYTES: usize = 32;

/// An empty vector with room for `len` values.
pub(crate) fn reserve<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| {
        error!(OutOfMemory, "out of memory on cpu: {} bytes were asked for", len * size_of::<T>())
    })?;
    #[cfg(target_os = "linux")]
    ask_for_huge_pages(values.spare_capacity_mut());
    Ok(values)
}

/// Faulting in small pages would take longer than most operations on them.
#[cfg(target_os = "linux")]
fn ask_for_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let (start, bytes) = (memory.as_mut_ptr().cast::<u8>(), size_of_val(memory));
    if bytes >= 2 * HUGE_PAGE {
        let skipped = start.align_offset(HUGE_PAGE);
        let whole = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range lies within `memory`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(skipped).cast(), whole, libc::MADV_HUGEPAGE) };
    }
}

/// The address of host memory, as kernels take it.
pub(crate) fn address_of<T>(pointer: *const T) -> u64 {
    pointer.expose_provenance() as u64
}

pub(crate) fn pointer_to(address: u64) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut(address as usize)
}

#[repr(align(64))]
struct CacheLine {
    _bytes: [u8; 64],
}

/// Uninitialised bytes that start at a cache line.
pub(crate) struct HostBuffer {
    address: u64,
    _lines: Vec<CacheLine>,
}

impl HostBuffer {
    pub fn new(bytes: usize) -> Result<Self> {
        let mut lines = reserve(bytes.div_ceil(size_of::<CacheLine>()))?;
        Ok(Self { address: address_of(lines.as_mut_ptr()), _lines: lines })
    }

    pub fn address(&self) -> u64 {
        self.address
    }
}
