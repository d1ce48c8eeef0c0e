//! Calls that must leave a graph capture intact.

use std::ptr::null_mut;

use stridewise::{DType, Device, ErrorKind, Expr, PinnedBuffer, Result, Tensor, cuda};

use crate::driver::{Driver, FIRST, WITHOUT_POOLS};
use crate::support::{Outcome, assert_refused};
use crate::{fresh_device, stream_of};

const WAIT: &str = "cuEventSynchronize";
const UNLOAD: &str = "cuModuleUnload";

#[test]
fn copies_are_refused_before_anything_is_queued() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let other = device.new_stream()?;
    let mut x = Tensor::zeros([4], DType::U8, &device)?;
    let mut pinned = PinnedBuffer::<u8>::new(4, &device)?;
    pinned.copy_to(&mut x)?;
    driver.calls(&[]);
    driver.capture(stream_of(&device), || {
        assert_refused(pinned.copy_to(&mut x), ErrorKind::Device, &["captured"]);
        assert_refused(pinned.copy_from(&x), ErrorKind::Device, &["captured"]);
        assert_refused(x.to_vec::<u8>(), ErrorKind::Device, &["captured"]);
        assert_refused(x.slice(0, ..0).unwrap().to_vec::<u8>(), ErrorKind::Device, &["captured"]);
        assert_refused(x.to_device(&Device::cpu()), ErrorKind::Device, &["captured"]);
        assert_refused(x.to_device(&other), ErrorKind::Device, &["captured"]);
    });
    assert!(driver.calls(&["cuMemcpyAsync", "cuStreamWaitEvent", "cuEventRecord"]).is_empty());
    Ok(())
}

#[test]
fn a_release_passes_over_a_captured_stream_and_the_default_one() -> Outcome {
    let driver = Driver::take();
    // SAFETY: the mock's contexts last for ever.
    let default = unsafe { cuda::device_from_raw(driver.new_context(FIRST), null_mut())? };
    let (captured, other) = (default.new_stream()?, default.new_stream()?);
    driver.capture(stream_of(&captured), || other.release_unused_memory())?;
    assert_eq!(driver.calls_with_streams(&[WAIT]), [(WAIT, stream_of(&other))]);
    Ok(())
}

#[test]
fn an_evicted_kernel_is_unloaded_after_the_capture_and_a_wait() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let captured = device.new_stream()?;
    let mut x = Tensor::from_slice(&[1], [], &device)?;
    // Each bit of `pattern` chooses a step, so each pattern is a kernel of its own.
    let mut run = |pattern: i32| {
        x.update(|x| (0..11).fold(x, |x, bit| if pattern >> bit & 1 == 1 { x + 1 } else { x - 1 }))
    };
    driver.capture(stream_of(&captured), || (0..1026).try_for_each(&mut run))?;
    assert!(driver.calls(&[UNLOAD]).is_empty());
    run(1026)?;
    assert!(driver.calls(&[WAIT, UNLOAD]).ends_with(&[WAIT, UNLOAD, UNLOAD, UNLOAD]));
    Ok(())
}

#[test]
fn dropping_a_context_waits_for_its_own_streams_only() -> Outcome {
    let driver = Driver::take();
    let x = Tensor::zeros([4], DType::U8, &fresh_device(&driver, FIRST)?)?;
    driver.capture(stream_of(&Device::cuda(FIRST)?), || drop(x));
    assert_eq!(driver.calls(&[WAIT, UNLOAD]), [WAIT, UNLOAD]);
    Ok(())
}

/// Has more scalars than one kernel takes.
fn update_through_a_temporary(x: &mut Tensor) -> Result<()> {
    x.update(|x| (1..=100).fold(x, |sum: Expr<'_>, step| sum + step))
}

#[test]
fn temporaries_are_captured_where_there_is_a_pool() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let (mut x, stream) = (Tensor::zeros([4], DType::I32, &device)?, stream_of(&device));
    driver.calls(&[]);
    driver.capture(stream, || {
        assert_refused(Tensor::zeros([4], DType::I32, &device), ErrorKind::Device, &["captured"]);
        update_through_a_temporary(&mut x)
    })?;
    let [allocate, free] = ["cuMemAllocFromPoolAsync", "cuMemFreeAsync"];
    assert_eq!(driver.calls(&[allocate, free]), [allocate, allocate, free, free]);

    let device = fresh_device(&driver, WITHOUT_POOLS)?;
    let mut x = Tensor::zeros([4], DType::I32, &device)?;
    let result = driver.capture(stream_of(&device), || update_through_a_temporary(&mut x));
    assert_refused(result, ErrorKind::Device, &["captured", "without memory pools"]);
    Ok(())
}

#[test]
fn a_call_that_was_looked_up_is_warm_for_a_capture() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let mut x = Tensor::zeros([1 << 23], DType::F16, &device)?;
    x.update(|x| x.lgamma())?;
    driver.calls(&[]);
    driver.capture(stream_of(&device), || x.update(|x| x.lgamma()))?;
    assert!(driver.calls(&["cuModuleLoadDataEx", "cuMemAllocFromPoolAsync"]).is_empty());
    Ok(())
}
