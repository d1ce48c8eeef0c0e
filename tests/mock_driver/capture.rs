//! Calls that must leave a graph capture intact.

use std::ptr::null_mut;

use stridewise::{
    DType, Device, ErrorKind, Expr, Fill, Generator, PinnedBuffer, Program, Result, Tensor, cuda,
};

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
    assert_eq!(driver.calls(&[allocate, free]), [allocate, free]);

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
    assert!(driver.calls(&["cuModuleLoadDataEx"]).is_empty());
    Ok(())
}

#[test]
fn temporaries_are_not_captured_by_a_driver_whose_graphs_cannot_allocate() -> Outcome {
    let driver = Driver::take();
    driver.set_version(11_030);
    let device = fresh_device(&driver, FIRST)?;
    let mut x = Tensor::zeros([4], DType::I32, &device)?;
    let result = driver.capture(stream_of(&device), || update_through_a_temporary(&mut x));
    assert_refused(result, ErrorKind::Device, &["captured", "11.4"]);
    Ok(())
}

#[test]
fn only_a_key_of_a_device_generator_is_captured() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let (mut x, mut on_host) = (Tensor::zeros([4], DType::F32, &device)?, Generator::new(1));
    let mut on_device = on_host.to_device(&device)?;
    let program = Program::new(|slots| [Fill::msra(slots.key()).expr([4, 1], DType::F32).sum(1)])?;
    let (key, early) = (on_host.next_key(), on_device.next_key()?);
    assert_eq!(key, early);
    driver.launches();
    let captured = driver.capture(stream_of(&device), || {
        let words = ["host key", "DeviceGenerator"];
        assert_refused(x.fill(Fill::uniform(0.0, 1.0, key)), ErrorKind::Device, &words);
        let in_program = program.run_with(&[], &[], &[], &[key], &mut [x.view_mut()]);
        assert_refused(in_program, ErrorKind::Device, &words);
        assert!(driver.launches().is_empty());
        let key = on_device.next_key()?;
        x.fill(Fill::uniform(0.0, 1.0, key)).map(|()| key)
    })?;
    // The fill reads its key where the kernel before it has written that.
    let [advance, fill] = &driver.launches()[..] else { panic!("not two launches") };
    let is_address = |word: &&u64| **word > 1 << 36;
    assert!(advance.args.iter().filter(is_address).any(|word| fill.args.contains(word)));

    let mut elsewhere = Tensor::zeros([4], DType::F32, &Device::cpu())?;
    assert_refused(elsewhere.fill(Fill::uniform(0.0, 1.0, captured)), ErrorKind::Device, &["cpu"]);
    Ok(())
}
