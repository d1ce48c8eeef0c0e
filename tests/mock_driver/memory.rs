//! Running out of memory, and giving it back.

use stridewise::{DType, Device, ErrorKind, PinnedBuffer, Tensor};

use crate::driver::{Driver, FIRST, OUT_OF_MEMORY};
use crate::support::{Outcome, assert_refused};
use crate::{fresh_device, stream_of};

const ALLOCATE: &str = "cuMemAllocFromPoolAsync";
const FREE: &str = "cuMemFreeAsync";
const TRIM: &str = "cuMemPoolTrimTo";

#[test]
fn a_refused_allocation_leaves_the_pool_trimmed() -> Outcome {
    let driver = Driver::take();
    let device = Device::cuda(FIRST)?;
    (0..2).for_each(|_| driver.fail(ALLOCATE, OUT_OF_MEMORY));
    assert_refused(Tensor::zeros([7], DType::U8, &device), ErrorKind::OutOfMemory, &["7 bytes"]);
    assert_eq!(driver.calls(&[ALLOCATE, TRIM]), [ALLOCATE, TRIM, ALLOCATE, TRIM]);
    Ok(())
}

#[test]
fn a_small_block_is_reused_by_its_own_stream_until_memory_is_released() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let other = device.new_stream()?;
    let address = |device| Tensor::zeros([9], DType::U8, device).map(|tensor| tensor.address());
    let first = address(&device)?;
    driver.calls(&[]);
    assert_eq!(address(&device)?, first);
    assert_ne!(address(&other)?, first);
    let [own, others] = [&device, &other].map(stream_of);
    assert_eq!(driver.calls_with_streams(&[ALLOCATE, FREE]), [(ALLOCATE, others)]);

    driver.capture(others, || device.release_unused_memory())?;
    assert_eq!(driver.calls_with_streams(&[FREE, TRIM]), [(FREE, own), (TRIM, 0)]);
    drop(other);
    assert_eq!(driver.calls_with_streams(&[FREE]), [(FREE, others)]);
    Ok(())
}

/// Each thread has another, so a block cannot be kept for it. A wait on the default stream would wait
/// for the application's work too.
#[test]
fn the_per_thread_stream_keeps_no_block_and_is_waited_for_by_itself() -> Outcome {
    const PER_THREAD: usize = 2;
    let driver = Driver::take();
    let stream = std::ptr::without_provenance_mut(PER_THREAD);
    // SAFETY: the mock's contexts last for ever, and only this thread uses the tensor.
    let device = unsafe { stridewise::cuda::device_from_raw(driver.new_context(FIRST), stream)? };
    drop(Tensor::zeros([9], DType::U8, &device)?);
    device.release_unused_memory()?;
    assert_eq!(
        driver.calls_with_streams(&[ALLOCATE, FREE, "cuEventSynchronize", "cuStreamSynchronize"]),
        [(ALLOCATE, PER_THREAD), (FREE, PER_THREAD), ("cuEventSynchronize", PER_THREAD)]
    );
    // Another thread's stream may still be running a kernel that is to be unloaded.
    drop(device);
    let calls = driver.calls_with_streams(&["cuStreamSynchronize", "cuModuleUnload"]);
    assert_eq!(calls, [("cuStreamSynchronize", 0), ("cuModuleUnload", 0)]);
    Ok(())
}

#[test]
fn every_call_that_lacks_memory_is_repeated_after_a_trim() -> Outcome {
    let driver = Driver::take();
    for name in [
        ALLOCATE,
        "cuStreamCreateWithPriority",
        "cuEventCreate",
        "cuEventRecord",
        "cuModuleLoadDataEx",
        "cuModuleGetFunction",
        "cuLaunchKernel",
        "cuMemHostAlloc",
        "cuMemcpyAsync",
    ] {
        let device = fresh_device(&driver, FIRST)?;
        driver.calls(&[]);
        // One attempt at a module loads its PTX, and failing that the linker's output.
        let calls_in_an_attempt = if name == "cuModuleLoadDataEx" { 2 } else { 1 };
        (0..calls_in_an_attempt).for_each(|_| driver.fail(name, OUT_OF_MEMORY));
        device.record()?;
        let x = Tensor::zeros([4], DType::U8, &device.new_stream()?)?;
        PinnedBuffer::<u8>::new(4, &device)?.copy_from(&x)?;
        let calls = driver.calls(&[name, TRIM]);
        assert!(calls.split(|&call| call == TRIM).map(<[_]>::is_empty).eq([false; 2]), "{name}");
    }
    Ok(())
}

#[test]
fn a_release_waits_for_every_stream_of_the_pool() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let (live, dropped) = (device.new_stream()?, device.new_stream()?);
    let streams = [&device, &live, &dropped].map(stream_of);
    drop(dropped);
    device.release_unused_memory()?;
    let mut calls = driver.calls_with_streams(&["cuEventSynchronize", "cuStreamSynchronize", TRIM]);
    assert_eq!(calls.pop(), Some((TRIM, 0)));
    assert_eq!(calls.iter().map(|&(_, stream)| stream).collect::<Vec<_>>(), streams);
    Ok(())
}

#[test]
fn dropped_streams_leave_nothing_behind() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    (0..100).try_for_each(|_| device.new_stream().map(drop))?;
    assert_eq!(driver.calls(&["cuEventDestroy_v2"]).len(), 100);
    drop(device);
    assert_eq!(driver.calls(&["cuEventDestroy_v2"]).len(), 2);
    Ok(())
}
