//! The device of an example that waits for it often.

use candle_core::{Device, Result};

#[cfg(not(feature = "cuda"))]
pub fn best() -> Result<Device> {
    Ok(Device::Cpu)
}

/// The first GPU. The driver's pool would give its memory back at each wait, and take it again slowly.
#[cfg(feature = "cuda")]
pub fn best() -> Result<Device> {
    use candle_core::cuda::WrapErr;
    use candle_core::cuda::cudarc::driver::result::{device::get_mem_pool, mem_pool};
    use candle_core::cuda::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
    let device = Device::new_cuda(0)?;
    let (gpu, mut bytes) = (device.as_cuda_device()?.cuda_stream().context().cu_device(), u64::MAX);
    // SAFETY: the GPU is open, and the attribute is a u64.
    unsafe {
        let pool = get_mem_pool(gpu).w()?;
        mem_pool::set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut bytes).cast())
            .w()?;
    }
    Ok(device)
}
