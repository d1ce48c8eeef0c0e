//! What the library asks of the driver, checked against a mock with several GPUs.

mod batches;
mod capture;
mod driver;
mod errors;
mod gpus;
mod launches;
mod memory;
mod programs;
mod snapshot;
#[expect(unused_macros)]
#[path = "../api/support.rs"]
mod support;
mod verifying;

use std::ptr::null_mut;

use stridewise::{Device, Result, cuda};

use crate::driver::Driver;

/// A stream in a context of its own, and so with no kernels yet.
fn fresh_device(driver: &Driver, ordinal: usize) -> Result<Device> {
    // SAFETY: the mock's contexts last for ever.
    unsafe { cuda::device_from_raw(driver.new_context(ordinal), null_mut())? }.new_stream()
}

fn stream_of(device: &Device) -> usize {
    cuda::raw_stream(device).unwrap().addr()
}
