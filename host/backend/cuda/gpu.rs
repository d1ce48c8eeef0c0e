//! The machine's GPUs, and what is known of each without a context.

use std::ptr::null_mut;

use cust::device::DeviceAttribute::{
    ComputeCapabilityMajor, ComputeCapabilityMinor, GlobalMemoryBusWidth, L2CacheSize,
    MaxThreadsPerMultiprocessor, MemoryClockRate, MultiprocessorCount,
};

use super::driver::{self, checked};
use crate::backend::gpu::ptx::Architecture;
use crate::backend::gpu::{DeviceProperties, MAX_PARAMS, MAX_PARAMS_SINCE_12_1};
use crate::base::error::{Result, ensure, error};

/// The least CUDA version of a driver, in the driver's own form.
const LEAST_VERSION: i32 = 11_020;

fn start_driver() -> Result<()> {
    let mut version = 0;
    let asked = driver::cuDriverGetVersion(&mut version).check("start the NVIDIA driver");
    #[cfg(has_loader)]
    if let (Err(_), Some(cause)) = (&asked, super::loader::failure()) {
        return Err(error!(Device, "the NVIDIA driver is missing ({cause})"));
    }
    asked?;
    ensure!(
        version >= LEAST_VERSION,
        Device,
        "the NVIDIA driver is too old: it supports CUDA {}, and {} is needed",
        dotted(version),
        dotted(LEAST_VERSION)
    );
    driver::cuInit(0).check("start the NVIDIA driver")
}

fn dotted(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// The number of GPUs, of any age. Starts the driver.
pub(crate) fn device_count() -> Result<usize> {
    start_driver().map_err(|cause| error!(Device, "no GPU is available: {cause}"))?;
    Ok(checked(cust::device::Device::num_devices(), "count the GPUs")? as usize)
}

pub(crate) fn supported_ordinals() -> impl Iterator<Item = usize> {
    (0..device_count().unwrap_or(0)).filter(|&ordinal| Gpu::new(ordinal).is_ok())
}

/// A GPU that is new enough for our kernels.
pub(super) struct Gpu {
    device: cust::device::Device,
    pub name: String,
    pub architecture: Architecture,
    pub properties: DeviceProperties,
    pub has_pools: bool,
    /// The most words in a kernel's argument.
    pub max_params: usize,
}

impl Gpu {
    pub fn new(ordinal: usize) -> Result<Self> {
        let count = device_count()?;
        ensure!(
            ordinal < count,
            Device,
            "cuda:{ordinal} does not exist: the number of GPUs is {count}"
        );
        let device = checked(cust::device::Device::get_device(ordinal as u32), "open the GPU")?;
        let name = checked(device.name(), "read the GPU's name")?;
        let attribute =
            |attribute| checked(device.get_attribute(attribute), "read the GPU's properties");
        let (major, minor) =
            (attribute(ComputeCapabilityMajor)?, attribute(ComputeCapabilityMinor)?);
        ensure!(
            (major, minor) >= (7, 5),
            Device,
            "cuda:{ordinal} ({name}) has compute capability {major}.{minor}, but 7.5 is needed"
        );
        let architecture = match major {
            7 => Architecture::Sm75,
            8 => Architecture::Sm80,
            _ => Architecture::Sm90,
        };
        let mut has_pools = 0;
        driver::cuDeviceGetAttribute(
            &mut has_pools,
            driver::ATTRIBUTE_MEMORY_POOLS,
            device.as_raw(),
        )
        .check("ask about memory pools")?;
        let has_pools = has_pools != 0;
        // The clock is in kHz and the bus in bits, and each cycle has two transfers.
        let number = |name| attribute(name).map(f64::from);
        let bandwidth = number(MemoryClockRate)? * 2e3 * number(GlobalMemoryBusWidth)? / 8.0;
        let threads = number(MultiprocessorCount)? * number(MaxThreadsPerMultiprocessor)?;
        // A graph can hold a pool's allocations from CUDA 11.4 on.
        let properties = DeviceProperties::new(
            attribute(L2CacheSize)? as usize,
            has_pools && driver_version() >= 11_040,
            bandwidth / threads,
        );
        let max_params =
            if driver_version() >= 12_010 { MAX_PARAMS_SINCE_12_1 } else { MAX_PARAMS };
        Ok(Self { device, name, architecture, properties, has_pools, max_params })
    }

    /// Retains the primary context, and makes it current.
    pub fn primary_context(&self) -> Result<cust::context::Context> {
        // The first retain creates the context, and `cust` would lose its reasons to fail.
        driver::cuDevicePrimaryCtxRetain(&mut null_mut(), self.device.as_raw())
            .check("create a context")?;
        let primary = checked(cust::context::Context::new(self.device), "create a context");
        // SAFETY: this undoes only the retain above.
        let _ = unsafe { driver::cuDevicePrimaryCtxRelease_v2(self.device.as_raw()) };
        primary
    }
}

/// 1000 times the major version of CUDA that the driver supports, plus 10 times the minor one.
fn driver_version() -> i32 {
    let mut version = 0;
    let _ = driver::cuDriverGetVersion(&mut version);
    version
}

/// The driver itself tells only its CUDA version. Linux knows the release.
pub(super) fn describe_driver() -> String {
    let version = driver_version();
    let release = std::fs::read_to_string("/sys/module/nvidia/version")
        .map_or(String::new(), |release| format!(" {}", release.trim()));
    format!("driver{release} for CUDA {}", dotted(version))
}
