//! A CUDA context, with the memory pool and the kernels that all its streams share.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};

use cust::sys::{self, CUcontext, CUmemoryPool};

use super::cache::KernelCache;
use super::capture::Relaxed;
use super::cells::{Cells, DevicePage, MappedPage};
use super::driver;
use super::gpu::{Gpu, describe_driver};
use super::lock::lock;
use super::pending::PendingWork;
use super::spare::SpareBlocks;
use crate::base::error::Result;

pub(crate) struct Context {
    pub(super) raw: CUcontext,
    /// A number that no other context of the process has had.
    pub number: u64,
    pub(super) ordinal: usize,
    pub(super) gpu: Gpu,
    /// None on a GPU without stream-ordered allocation.
    pub(super) pool: Option<CUmemoryPool>,
    pub(super) spare: SpareBlocks,
    pub(super) kernels: KernelCache,
    pub(super) pending: PendingWork,
    /// Where kernels report a bad index: one for each stream that checks any.
    pub(super) error_records: Cells<MappedPage>,
    /// The keys that graphs take from a generator: one for each captured call of `next_key`.
    keys: Cells<DevicePage>,
    /// Keeps a primary context alive. A caller's context is the caller's to keep.
    primary: Option<cust::context::Context>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Context {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Context {}

/// Restores the thread's current context when dropped, so that the application's is not disturbed.
pub(super) struct Bound {
    previous: Option<CUcontext>,
    _same_thread: PhantomData<*const ()>,
}

fn current() -> Result<CUcontext> {
    let mut context = null_mut();
    driver::cuCtxGetCurrent(&mut context).check("read the current context")?;
    Ok(context)
}

impl Bound {
    /// # Safety
    /// `context` must be alive until the guard is dropped.
    unsafe fn to(context: CUcontext) -> Result<Self> {
        let previous = Some(current()?).filter(|&previous| previous != context);
        if previous.is_some() {
            // SAFETY: the caller vouches for the context.
            unsafe { driver::cuCtxSetCurrent(context).check("bind the context")? };
        }
        Ok(Self { previous, _same_thread: PhantomData })
    }
}

impl Drop for Bound {
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: this puts back what the thread had.
            let _ = unsafe { driver::cuCtxSetCurrent(previous) };
        }
    }
}

impl Context {
    pub(super) fn primary(ordinal: usize) -> Result<Self> {
        let gpu = Gpu::new(ordinal)?;
        // `cust` makes the new context current.
        let _restore = Bound { previous: Some(current()?), _same_thread: PhantomData };
        let primary = gpu.primary_context()?;
        // SAFETY: the context is retained for as long as `Self` lives.
        unsafe { Self::new(primary.as_raw(), Some(primary)) }
    }

    /// # Safety
    /// `raw` must stay alive for as long as the result.
    pub(super) unsafe fn new(
        raw: CUcontext,
        primary: Option<cust::context::Context>,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the context.
        let _bound = unsafe { Bound::to(raw)? };
        let mut ordinal = 0;
        driver::cuCtxGetDevice(&mut ordinal).check("find the context's GPU")?;
        static MADE: AtomicU64 = AtomicU64::new(0);
        let gpu = Gpu::new(ordinal as usize)?;
        Ok(Self {
            raw,
            number: MADE.fetch_add(1, Ordering::Relaxed),
            ordinal: ordinal as usize,
            pool: gpu.has_pools.then(|| new_pool(ordinal)).transpose()?,
            gpu,
            error_records: Cells::new(),
            keys: Cells::new(),
            spare: SpareBlocks::default(),
            kernels: KernelCache::new(),
            pending: PendingWork::default(),
            primary,
        })
    }

    pub fn name(&self) -> &str {
        &self.gpu.name
    }

    /// The card and the driver, for reports of faults.
    pub fn description(&self) -> String {
        format!("{} with {}", self.name(), describe_driver())
    }

    /// The address of two new words of device memory, which last as long as this context.
    pub fn key_cell(&self) -> Result<u64> {
        let _bound = self.bind()?;
        self.with_room(|| self.keys.take())
    }

    /// Makes this context the thread's current one.
    pub(super) fn bind(&self) -> Result<Bound> {
        // SAFETY: the context outlives `self`, and guards are only held during a call on it.
        let mut bound = unsafe { Bound::to(self.raw)? };
        // As with the CUDA runtime, a primary context stays on a thread that had none, which
        // spares later calls two switches. Ours are never released.
        if self.primary.is_some() {
            bound.previous.take_if(|previous| previous.is_null());
        }
        Ok(bound)
    }
}

/// A pool of our own, so that keeping freed memory does not change the application's default pool.
fn new_pool(ordinal: i32) -> Result<CUmemoryPool> {
    let properties = sys::CUmemPoolProps {
        allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        location: sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            id: ordinal,
        },
        win32SecurityAttributes: null_mut(),
        reserved: [0; _],
    };
    let (mut pool, mut threshold) = (null_mut(), u64::MAX);
    // SAFETY: the properties are valid, and the attribute is a u64.
    unsafe {
        driver::cuMemPoolCreate(&mut pool, &properties).check("create a memory pool")?;
        driver::cuMemPoolSetAttribute(pool, driver::POOL_RELEASE_THRESHOLD, &mut threshold)
            .check("configure the memory pool")?;
    }
    Ok(pool)
}

impl Drop for Context {
    fn drop(&mut self) {
        let (_bound, relaxed) = (self.bind(), Relaxed::enter());
        self.kernels.clear();
        if let Ok(relaxed) = &relaxed {
            let _ = self.wait_and_unload(relaxed);
        }
        // Whatever is left must go while the context is current.
        lock(&self.kernels.evicted).clear();
        self.pending.clear();
        self.error_records.clear();
        self.keys.clear();
        if let Some(pool) = self.pool {
            // SAFETY: every buffer holds the context, so all are freed; the driver waits for that.
            let _ = unsafe { driver::cuMemPoolDestroy(pool) };
        }
    }
}
