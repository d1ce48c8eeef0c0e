//! An error that a kernel finds. The mock runs none, so each test writes the report for it.

use stridewise::{DType, Device, ErrorKind, PinnedBuffer, Result, Tensor};

use crate::driver::{Driver, FIRST};
use crate::support::{Outcome, assert_refused};
use crate::{fresh_device, stream_of};

/// Queues a gather, and reports the index 7 as its kernel would.
fn gather_badly(driver: &Driver, x: &Tensor) -> Result<()> {
    x.take(0, 1).eval()?;
    let args = driver.launches().pop().unwrap().args;
    let site = args.iter().find(|&&word| word >> 57 != 0 && word << 7 >> 7 == x.len() as u64);
    let record = args.iter().find(|&&word| driver.is_mapped(word));
    let record = std::ptr::with_exposed_provenance_mut::<[u64; 2]>(*record.unwrap() as usize);
    // SAFETY: the kernel was given this memory to write.
    unsafe { record.write([7, *site.unwrap()]) };
    Ok(())
}

#[test]
fn the_next_call_or_wait_returns_it_once() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let (x, other) = (Tensor::zeros([5], DType::I32, &device)?, device.new_stream()?);
    let calls: [fn(&Tensor, &Device) -> Result<()>; 5] = [
        |x, _| (x + 1).eval().map(drop),
        |x, _| x.to_vec::<i32>().map(drop),
        |_, device| device.synchronize(),
        |_, device| device.record()?.synchronize(),
        |x, device| {
            let mut pinned = PinnedBuffer::<i32>::new(5, device)?;
            pinned.copy_from(x).and_then(|()| pinned.as_slice().map(drop))
        },
    ];
    for call in calls {
        gather_badly(&driver, &x)?;
        other.synchronize()?;
        assert_refused(call(&x, &device), ErrorKind::Argument, &["take", "7", "size 5", "earlier"]);
        call(&x, &device)?;
    }
    Ok(())
}

#[test]
fn it_outlasts_a_capture_and_a_dropped_pinned_buffer() -> Outcome {
    let driver = Driver::take();
    let device = fresh_device(&driver, FIRST)?;
    let (mut x, mut pinned) =
        (Tensor::zeros([5], DType::I32, &device)?, PinnedBuffer::<i32>::new(5, &device)?);
    pinned.copy_from(&x)?;
    gather_badly(&driver, &x)?;
    drop(pinned);
    driver.capture(stream_of(&device), || x.update(|x| x + 1))?;
    assert_refused(device.synchronize(), ErrorKind::Argument, &["take"]);
    Ok(())
}

#[test]
fn right_indices_cost_no_wait() -> Outcome {
    let driver = Driver::take();
    let x = Tensor::zeros([5], DType::I32, &fresh_device(&driver, FIRST)?)?;
    driver.calls(&[]);
    (0..3).try_for_each(|_| x.take(0, 1).eval().map(drop))?;
    let calls = driver.calls(&["cuStreamSynchronize", "cuEventSynchronize", "cuMemHostAlloc"]);
    assert_eq!(calls, ["cuMemHostAlloc"]);
    Ok(())
}
