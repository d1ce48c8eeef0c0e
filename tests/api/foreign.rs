//! Working in a caller's context, on its buffers and under its graph capture.

use std::ptr::null_mut;

use stridewise::cuda::cust::context::legacy::{Context, ContextFlags};
use stridewise::cuda::cust::memory::DeviceBuffer;
use stridewise::cuda::cust::sys::{self, CUresult};
use stridewise::cuda::{self, cust};
use stridewise::{DType, Device, ErrorKind, Fill, Generator, Tensor};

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
fn warm_calls_are_captured_and_a_replayed_fill_repeats_its_values() -> Outcome {
    // A context of its own, because a wait for the whole context by another test would end a capture.
    Device::cuda(0)?;
    let _context =
        Context::create_and_push(ContextFlags::SCHED_AUTO, cust::device::Device::get_device(0)?)?;
    // SAFETY: the context was declared first, so it is dropped last.
    let device =
        unsafe { cuda::device_from_raw(current_context().cast(), null_mut())? }.new_stream()?;
    let stream = cuda::raw_stream(&device).unwrap().cast();
    let fill = Fill::uniform_int(0..1000, Generator::new(5).next_key());
    let (mut noise, mut sum) =
        (Tensor::zeros([9999], DType::I32, &device)?, Tensor::zeros([9999], DType::I32, &device)?);
    let mut frame = || noise.fill(fill.clone()).and_then(|()| sum.update(|sum| sum + &noise));
    frame()?;

    let (mut graph, mut runnable) = (null_mut(), null_mut());
    // SAFETY: the stream and the tensors outlive the graph.
    unsafe {
        succeed(sys::cuStreamBeginCapture_v2(
            stream,
            sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        ));
        frame()?;
        assert_refused(Tensor::zeros([1], DType::U8, &device), ErrorKind::Device, &["captured"]);
        succeed(sys::cuStreamEndCapture(stream, &mut graph));
        succeed(sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0));
        (0..3).for_each(|_| succeed(sys::cuGraphLaunch(runnable, stream)));
        device.synchronize()?;
        succeed(sys::cuGraphExecDestroy(runnable));
        succeed(sys::cuGraphDestroy(graph));
    }
    let once = fill.expr([9999], DType::I32).eval_on(&Device::cpu())?.to_vec::<i32>()?;
    assert!(sum.to_vec::<i32>()? == once.iter().map(|value| 4 * value).collect::<Vec<_>>());
    Ok(())
}
