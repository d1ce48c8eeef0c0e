//! Working beside other CUDA code.

use std::ffi::c_void;
use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};

use stridewise::cuda::cust::memory::DeviceBuffer;
use stridewise::cuda::{self, Scope};
use stridewise::{Device, View, ViewMut};

use crate::{tensor, values};

fn _traits(scope: Scope<'static>) -> impl Debug + Send + Sync + Unpin + RefUnwindSafe + UnwindSafe {
    scope
}

#[test]
fn the_cpu_has_no_handles() {
    let cpu = Device::cpu();
    let handles: [Option<*mut c_void>; 2] = [cuda::raw_context(&cpu), cuda::raw_stream(&cpu)];
    assert_eq!(handles, [None; 2]);
    assert_eq!(cuda::scope(&cpu, |_| Ok(7)).ok(), Some(7));
}

#[test]
#[ignore = "needs a GPU"]
fn lending_handles_and_buffers() -> Result<(), Box<dyn std::error::Error>> {
    let ours = Device::cuda(0)?;
    let (context, stream) = cuda::raw_context(&ours).zip(cuda::raw_stream(&ours)).expect("a GPU");
    // SAFETY: `ours` outlives the device.
    let device = unsafe { cuda::device_from_raw(context, stream)? };
    assert_eq!(values(tensor(&[5], [1]).to_device(&device)?), [5.0]);

    let _context = cuda::cust::quick_init()?;
    let input = DeviceBuffer::from_slice(&[-1f32, 2.0])?;
    let mut output = DeviceBuffer::from_slice(&[9f32; 2])?;
    cuda::scope(&device, |scope: &Scope<'_>| {
        let x: View<'_> = scope.view(&input, [2])?;
        let mut y: ViewMut<'_> = scope.view_mut(&mut output, [2])?;
        y.assign(x.maximum(0.0))
    })?;
    assert_eq!(output.as_host_vec()?, [0.0, 2.0]);
    Ok(())
}
