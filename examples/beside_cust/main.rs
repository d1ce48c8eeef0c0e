//! A `cust` program with its own context, stream, buffers and kernel adopts stridewise for two
//! steps, and copies nothing. The kernel's source is kernels-gpu/entry/examples/neighbour_sum.rs.

use stridewise::cuda::cust::launch;
use stridewise::cuda::cust::prelude::*;
use stridewise::cuda::{self, cust};

const LEN: usize = 1024;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let context = cust::quick_init()?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let module = Module::from_ptx(include_str!("neighbour_sum.ptx"), &[])?;
    let input = DeviceBuffer::from_slice(&(0..=LEN).map(|i| i as f32).collect::<Vec<_>>())?;
    let mut sums = DeviceBuffer::<f32>::zeroed(LEN)?;

    // SAFETY: the context and the stream were declared first, so they are dropped last.
    let device =
        unsafe { cuda::device_from_raw(context.as_raw().cast(), stream.as_inner().cast())? };

    // Our tensor, their kernel: stridewise reads their buffer and hands out an address.
    let squares = cuda::scope(&device, |scope| scope.view(&input, [LEN + 1])?.square().eval())?;
    // SAFETY: the grid matches the buffers, and the launch is on the tensor's own stream.
    unsafe {
        launch!(module.neighbour_sum<<<LEN as u32 / 256, 256, 0, stream>>>(squares.address(), sums.as_device_ptr()))?;
    }

    // Their buffer, our kernel, in place.
    cuda::scope(&device, |scope| {
        scope.view_mut(&mut sums, [LEN])?.update(|sum| (sum - 1.0) / 2.0)
    })?;

    let expected: Vec<_> = (0..LEN).map(|i| (i * (i + 1)) as f32).collect();
    assert_eq!(sums.as_host_vec()?, expected);
    println!("beside cust on {}: {LEN} results are right", device.name());
    Ok(())
}
