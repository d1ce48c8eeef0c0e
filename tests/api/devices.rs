//! Opening devices, and using them from several streams and threads.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use stridewise::{
    DType, Device, Error, ErrorKind, Event, Expr, PinnedBuffer, Program, Tensor, View, ViewMut,
};

use crate::support::{Outcome, assert_refused};
use crate::tensors::counting;

on_every_device!(
    sixteen_threads_share_a_device,
    tensors_pass_between_streams_in_order,
    pinned_copies_are_ordered,
    events_time_the_work_between_them,
);

#[test]
fn the_public_types_are_send_and_sync() {
    fn require<T: Send + Sync>() {}
    require::<(
        Device,
        Tensor,
        View<'_>,
        ViewMut<'_>,
        Expr<'_>,
        Program,
        Event,
        PinnedBuffer<f32>,
        Error,
    )>();
}

#[test]
fn a_missing_gpu_is_named() {
    let count = Device::cuda_count();
    let cause = match (cfg!(feature = "cuda"), count) {
        (false, _) => "`cuda` feature",
        (true, 0) => "no GPU is available",
        (true, _) => "does not exist",
    };
    assert_refused(Device::cuda(count), ErrorKind::Device, &[cause]);
    assert_refused(Device::cuda(usize::MAX), ErrorKind::Device, &[cause]);
    assert_refused("gpu".parse::<Device>(), ErrorKind::Device, &["\"gpu\"", "cuda:N"]);
    assert_eq!(Device::best().is_cuda(), count > 0);
}

fn sixteen_threads_share_a_device(device: &Device) -> Outcome {
    let device = device.new_stream()?;
    let (x, start) = (counting(&[5000], &device)?, Barrier::new(16));
    let results = std::thread::scope(|scope| {
        let work = |thread: i32| {
            // No other test has this kernel, so all the threads race to compile it.
            start.wait();
            (((&x + thread) ^ 5) * 7 - &x).cast(DType::I64).eval()
        };
        let threads: Vec<_> = (0..16).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<Vec<_>, _>>()
    })?;
    drop((x, device));
    std::thread::scope(|scope| {
        for (thread, result) in (0..).zip(results) {
            let expected: Vec<i64> = (0..5000).map(|x| ((x + thread) ^ 5) * 7 - x).collect();
            scope.spawn(move || assert!(result.to_vec::<i64>().unwrap() == expected));
        }
    });
    Ok(())
}

/// Enough elements that a GPU is still busy when the next call is made.
fn slow_len(device: &Device) -> usize {
    if device.is_cuda() { 1 << 24 } else { 100 }
}

fn tensors_pass_between_streams_in_order(device: &Device) -> Outcome {
    let (len, other) = (slow_len(device), device.new_stream()?);
    let mut x = Tensor::zeros([len], DType::I32, device)?;
    let address = x.address();
    for stream in [device, &other, device, &other] {
        x.move_to(stream)?;
        (0..20).try_for_each(|_| x.update(|x| x + 1))?;
    }
    assert_eq!(x.address(), address);
    // The copy must see the last update, and not the write that follows it.
    let copy = x.to_device(device)?;
    x.assign(-1)?;
    if device.is_cuda() {
        assert_refused((&x + &copy).eval(), ErrorKind::Device, &["add", "stream"]);
    }
    drop(x);
    assert!(copy.to_vec::<i32>()?.iter().all(|&value| value == 80));
    Ok(())
}

fn events_time_the_work_between_them(device: &Device) -> Outcome {
    const PAUSE: Duration = Duration::from_millis(20);
    let before = Instant::now();
    let start = device.record()?;
    start.synchronize()?;
    std::thread::sleep(PAUSE);
    let end = device.record()?;
    device.new_stream()?.wait(&end)?;
    let between = end.duration_since(&start)?;
    assert!((PAUSE..before.elapsed()).contains(&between), "{between:?}");
    assert_eq!(start.duration_since(&end)?, Duration::ZERO);
    Ok(())
}

fn pinned_copies_are_ordered(device: &Device) -> Outcome {
    let (len, other) = (slow_len(device), device.new_stream()?);
    let mut buffer = PinnedBuffer::<i32>::new(len, device)?;
    let mut x = Tensor::zeros([2, len / 2], DType::I32, device)?;
    let mut y = Tensor::zeros([len], DType::I32, &other)?;
    buffer.as_mut_slice()?.iter_mut().zip(0..).for_each(|(slot, value)| *slot = value);
    buffer.copy_to(x.view_mut().permute([1, 0])?)?;
    x.update(|x| x * 2)?;
    buffer.copy_from(x.permute([1, 0])?)?;
    buffer.copy_to(y.view_mut())?;
    y.update(|y| y + 1)?;
    buffer.copy_from(y.view())?;
    assert!(buffer.as_slice()?.iter().zip(0..).all(|(&value, at)| value == 2 * at + 1));
    assert_refused(buffer.copy_from(y.slice(0, 1..)?), ErrorKind::Shape, &["copy_from"]);
    assert_refused(
        PinnedBuffer::<u8>::new(len, device)?.copy_to(y.view_mut()),
        ErrorKind::DType,
        &["u8", "i32"],
    );
    Ok(())
}
