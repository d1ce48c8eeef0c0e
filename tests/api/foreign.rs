//! Working in a caller's context, on its buffers and under its graph capture.

use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use stridewise::cuda::cust::context::legacy::{Context, ContextFlags};
use stridewise::cuda::cust::memory::{DeviceBuffer, DevicePointer};
use stridewise::cuda::cust::sys::{self, CUresult};
use stridewise::cuda::{self, cust};
use stridewise::{Axes, DType, Device, ErrorKind, Fill, Generator, Key, PinnedBuffer, Tensor};

use crate::reductions::samples::{assert_same_bits, noise};
use crate::support::{Outcome, assert_refused};

#[track_caller]
fn succeed(result: CUresult) {
    assert_eq!(result, CUresult::CUDA_SUCCESS);
}

fn current_context() -> sys::CUcontext {
    let mut context = null_mut();
    // SAFETY: only writes `context`.
    succeed(unsafe { sys::cuCtxGetCurrent(&mut context) });
    context
}

#[test]
#[ignore = "needs a GPU"]
fn a_callers_context_and_buffers_are_used_and_left_current() -> Outcome {
    let ours = Device::cuda(0)?;
    let _context =
        Context::create_and_push(ContextFlags::SCHED_AUTO, cust::device::Device::get_device(0)?)?;
    let theirs = current_context();
    let (input, mut output) =
        (DeviceBuffer::from_slice(&[1i16, 2, 3])?, DeviceBuffer::<i16>::zeroed(3)?);
    // SAFETY: the context was declared first, so it is dropped last.
    let device = unsafe { cuda::device_from_raw(theirs.cast(), null_mut())? };

    let mut offset = Tensor::full([3], 10, DType::I16, &ours)?;
    assert_eq!(current_context(), theirs);
    offset.move_to(&device)?;
    cuda::scope(&device, |scope| {
        assert_refused(scope.view(&input, [4]), ErrorKind::Shape, &["[4]", "3"]);
        scope
            .view_mut(&mut output, [3])?
            .assign(scope.view(&input, [3])?.slice_step(0, .., -1)? + &offset)
    })?;
    assert_eq!(output.as_host_vec()?, [13, 12, 11]);

    let on_cpu = cuda::scope(&Device::cpu(), |scope| scope.view(&input, [3]).map(drop));
    assert_refused(on_cpu, ErrorKind::Device, &["cpu"]);
    // SAFETY: both handles are alive.
    let mismatched =
        unsafe { cuda::device_from_raw(theirs.cast(), cuda::raw_stream(&ours).unwrap()) };
    assert_refused(mismatched, ErrorKind::Device, &["another context"]);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn a_scope_refuses_another_contexts_buffer_but_takes_pool_memory() -> Outcome {
    let ours = Device::cuda(0)?;
    let tensor = Tensor::from_slice(&[1i16, 2, 3], [3], &ours)?;
    // SAFETY: the tensor has these elements, and the buffer never frees them.
    let pooled = ManuallyDrop::new(unsafe {
        DeviceBuffer::<i16>::from_raw_parts(DevicePointer::from_raw(tensor.address()), 3)
    });
    let _context =
        Context::create_and_push(ContextFlags::SCHED_AUTO, cust::device::Device::get_device(0)?)?;
    let theirs = DeviceBuffer::<i16>::zeroed(3)?;
    let values = cuda::scope(&ours, |scope| {
        assert_refused(scope.view(&theirs, [3]), ErrorKind::Device, &["another context"]);
        scope.view(&*pooled, [3])?.to_vec::<i16>()
    })?;
    assert_eq!(values, [1, 2, 3]);
    Ok(())
}

/// Captures `work` on the device's stream, and runs the graph three times.
fn replay_thrice(device: &Device, work: impl FnOnce() -> stridewise::Result<()>) -> Outcome {
    let stream = cuda::raw_stream(device).unwrap().cast();
    let (mut graph, mut runnable) = (null_mut(), null_mut());
    // SAFETY: the stream and the tensors outlive the graph.
    unsafe {
        succeed(sys::cuStreamBeginCapture_v2(
            stream,
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        ));
        work()?;
        succeed(sys::cuStreamEndCapture(stream, &mut graph));
        succeed(sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0));
        (0..3).for_each(|_| succeed(sys::cuGraphLaunch(runnable, stream)));
        let finished = device.synchronize();
        succeed(sys::cuGraphExecDestroy(runnable));
        succeed(sys::cuGraphDestroy(graph));
        Ok(finished?)
    }
}

/// Runs `test` in a context of its own, since another test's use of the default stream would end a
/// capture.
fn in_own_context(test: impl FnOnce(&Device) -> Outcome) -> Outcome {
    Device::cuda(0)?;
    let _context =
        Context::create_and_push(ContextFlags::SCHED_AUTO, cust::device::Device::get_device(0)?)?;
    // SAFETY: the context was declared first, so it is dropped last.
    let device =
        unsafe { cuda::device_from_raw(current_context().cast(), null_mut())? }.new_stream()?;
    test(&device)
}

#[test]
#[ignore = "needs a GPU"]
fn each_replay_of_a_dropout_takes_the_next_key() -> Outcome {
    /// Two masks and a draw that leaves Philox's blocks, so a key serves several kinds of kernel.
    fn step(x: &mut Tensor, [a, b]: [Key; 2]) -> stridewise::Result<()> {
        let mask = |key| Fill::bernoulli(0.7, key).expr([33, 303], DType::F32);
        x.update(|x| (&x * mask(a) + 1) - (x * mask(b)).mean(Axes::keep(1)))?;
        x.update(|x| x + Fill::uniform_int(0..1000, a).expr([303], DType::I32))
    }
    in_own_context(|device| {
        let (mut found, mut expected) =
            (noise([33, 303], 1, device)?, noise([33, 303], 1, &Device::cpu())?);
        let mut on_host = Generator::new(5);
        let mut on_device = on_host.to_device(device)?;
        let mut frame = || step(&mut found, [on_device.next_key()?, on_device.next_key()?]);
        frame()?;
        replay_thrice(device, || {
            assert_refused(Tensor::zeros([1], DType::U8, device), ErrorKind::Device, &["captured"]);
            frame()
        })?;
        frame()?;
        (0..5).try_for_each(|_| step(&mut expected, [on_host.next_key(), on_host.next_key()]))?;
        assert_eq!(on_device.to_host()?, on_host);
        assert_same_bits(&found, &expected, "after three replays")?;

        replay_thrice(device, || {
            let keys = [on_host.next_key(); 2];
            assert_refused(step(&mut found, keys), ErrorKind::Device, &["DeviceGenerator"]);
            Ok(())
        })
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_replay_reports_a_bad_index() -> Outcome {
    in_own_context(|device| {
        let table = Tensor::from_slice(&[10, 20, 30], [3], device)?;
        let (mut index, mut taken) =
            (Tensor::full([1], 1, DType::I32, device)?, table.try_clone()?);
        // The third replay reads index 3.
        let replays = replay_thrice(device, || {
            taken.assign(table.take(0, &index))?;
            index.update(|index| index + 1)
        });
        assert!(replays.is_err_and(|error| error.to_string().contains("index 3 ")));
        assert_eq!(index.to_vec::<i32>()?, [4]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn copies_are_refused_in_a_capture_that_still_ends_well() -> Outcome {
    in_own_context(|device| {
        let mut x = Tensor::zeros([4], DType::I32, device)?;
        let mut pinned = PinnedBuffer::<i32>::new(4, device)?;
        x.update(|x| x + 1)?;
        pinned.copy_from(&x)?;
        replay_thrice(device, || {
            assert_refused(pinned.copy_to(&mut x), ErrorKind::Device, &["captured"]);
            assert_refused(pinned.copy_from(&x), ErrorKind::Device, &["captured"]);
            assert_refused(x.to_vec::<i32>(), ErrorKind::Device, &["captured"]);
            x.update(|x| x + 1)
        })?;
        assert_eq!(pinned.as_slice()?, [1; 4]);
        assert_eq!(x.to_vec::<i32>()?, [4; 4]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_graph_has_temporaries_of_its_own() -> Outcome {
    in_own_context(|device| {
        let mut x = Tensor::zeros([9999], DType::I32, device)?;
        // More scalars than one kernel takes.
        let mut add_5050 = || x.update(|x| (1..=100).fold(x, |sum, step| sum + step));
        add_5050()?;
        replay_thrice(device, add_5050)?;
        assert!(x.to_vec::<i32>()? == [4 * 5050; 9999]);
        Ok(())
    })
}

#[test]
#[ignore = "needs a GPU"]
fn warm_scans_and_draws_are_captured_and_replayed() -> Outcome {
    fn run(device: &Device, is_captured: bool) -> Outcome<[Tensor; 2]> {
        let mut x = noise([3, 300_000], 1, device)?;
        let mut draws = Tensor::zeros([3], DType::I64, device)?;
        let mut generator = stridewise::Generator::new(2).to_device(device)?;
        // Each frame changes what the next one reads, so a stale carry would show.
        let mut frame = || {
            let key = generator.next_key()?;
            draws.update(|draws| draws + x.categorical(1, key))?;
            x.update(|x| x.cumsum(1).sin())
        };
        frame()?;
        match is_captured {
            true => replay_thrice(device, frame)?,
            false => (0..3).try_for_each(|_| frame())?,
        }
        Ok([x, draws])
    }
    in_own_context(|device| {
        let (found, expected) = (run(device, true)?, run(&Device::cpu(), false)?);
        assert_same_bits(&found[0], &expected[0], "the rows")?;
        Ok(assert_same_bits(&found[1], &expected[1], "their draws")?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn warm_sorts_are_captured_and_replayed() -> Outcome {
    // Each frame changes what the next one reads, so a stale count would show.
    fn frame([x, best]: &mut [Tensor; 2]) -> stridewise::Result<()> {
        best.update(|best| best + &x.top_k(1, 5)[0])?;
        x.update(|x| (x.sort(1) * 9).sin())
    }
    let start = |device: &Device| -> Outcome<_> {
        Ok([noise([3, 9000], 1, device)?, noise([3, 5], 2, device)?])
    };
    in_own_context(|device| {
        let (mut found, mut expected) = (start(device)?, start(&Device::cpu())?);
        frame(&mut found)?;
        replay_thrice(device, || frame(&mut found))?;
        (0..4).try_for_each(|_| frame(&mut expected))?;
        assert_same_bits(&found[0], &expected[0], "the rows")?;
        Ok(assert_same_bits(&found[1], &expected[1], "their best")?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn warm_scatters_are_captured_and_replayed() -> Outcome {
    // Each frame has other indices, so a stale count or position would show.
    fn frame([x, table]: &mut [Tensor; 2]) -> stridewise::Result<()> {
        let indices = (x.index(1, 0)? * 1000).cast(DType::I64) % 50;
        let counts = indices.bincount(50).reshape([50, 1]);
        table.update(|old| old + x.scatter_sum(0, &indices, 50) / (counts + 1))?;
        table.update(|old| old.put(0, indices.slice(0, ..40), x.slice(0, ..40).unwrap()))?;
        x.update(|x| (x * 9).sin())
    }
    let start = |device: &Device| -> Outcome<_> {
        Ok([noise([9000, 4], 1, device)?, noise([50, 4], 2, device)?])
    };
    in_own_context(|device| {
        let (mut found, mut expected) = (start(device)?, start(&Device::cpu())?);
        frame(&mut found)?;
        replay_thrice(device, || frame(&mut found))?;
        (0..4).try_for_each(|_| frame(&mut expected))?;
        Ok(assert_same_bits(&found[1], &expected[1], "the table")?)
    })
}

#[test]
#[ignore = "needs a GPU"]
fn a_warm_reduction_in_chunks_is_captured_and_replayed() -> Outcome {
    // Each frame changes what the next one reads, so a stale partial result would show.
    fn frame([x, total]: &mut [Tensor; 2]) -> stridewise::Result<()> {
        total.update(|total| total + x.sum(1))?;
        x.update(|x| &x * 0.5 + x.mean(Axes::keep(1)))
    }
    let start = |device: &Device| -> Outcome<_> {
        Ok([noise([3, 300_000], 1, device)?, noise([3], 2, device)?])
    };
    in_own_context(|device| {
        let (mut found, mut expected) = (start(device)?, start(&Device::cpu())?);
        frame(&mut found)?;
        replay_thrice(device, || frame(&mut found))?;
        (0..4).try_for_each(|_| frame(&mut expected))?;
        assert_same_bits(&found[0], &expected[0], "the rows")?;
        Ok(assert_same_bits(&found[1], &expected[1], "their totals")?)
    })
}
