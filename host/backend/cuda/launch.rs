//! Queues a kernel. One that waits for those before it by itself may start while they end, which takes
//! about 2 µs off each later kernel of a call.

use std::ffi::c_void;
use std::ptr::null;
use std::sync::LazyLock;

use cust::sys::{CUfunction, CUstream};

use super::driver::{self, Status};
use crate::backend::gpu;

/// The driver's `CUlaunchConfig`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Config {
    blocks: [u32; 3],
    threads: [u32; 3],
    shared_bytes: u32,
    stream: CUstream,
    attributes: *const Attribute,
    attribute_count: u32,
}

/// The driver's `CUlaunchAttribute`.
#[repr(C)]
struct Attribute {
    kind: u32,
    value: [u64; 8],
}

/// `CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION`, turned on.
static EARLY_START: Attribute = Attribute { kind: 6, value: [1, 0, 0, 0, 0, 0, 0, 0] };

type Params = *const *const c_void;
type LaunchWith = unsafe extern "C" fn(&Config, CUfunction, Params, Params) -> Status;

/// `cuLaunchKernelEx` is looked up, since a driver for less than CUDA 11.8 lacks it. By the first
/// launch the driver's symbols are global, whether the loader or the linker brought it in.
static LAUNCH_WITH: LazyLock<Option<LaunchWith>> = LazyLock::new(|| {
    #[cfg(target_os = "linux")]
    // SAFETY: the address is null, or that of a function of this type.
    unsafe {
        std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"cuLaunchKernelEx".as_ptr()))
    }
    #[cfg(not(target_os = "linux"))]
    None
});

impl Config {
    /// The grid has `rows` rows, each as wide as that of `launch`.
    pub fn new(launch: &gpu::Config, rows: usize, shared_bytes: usize, stream: CUstream) -> Self {
        let blocks = [launch.grid.blocks as u32, rows as u32, 1];
        let threads = [launch.grid.threads as u32, 1, 1];
        let shared_bytes = shared_bytes as u32;
        Self { blocks, threads, shared_bytes, stream, attributes: &EARLY_START, attribute_count: 1 }
    }

    /// # Safety
    /// The handles must be alive, and the kernel sound with `args` as its one parameter.
    pub unsafe fn launch(&self, function: CUfunction, args: &[u64], is_early: bool) -> Status {
        let Self {
            blocks: [blocks, rows, _], threads: [threads, ..], shared_bytes, stream, ..
        } = *self;
        let params = [args.as_ptr().cast()];
        // SAFETY: passed on from the caller.
        unsafe {
            match LAUNCH_WITH.filter(|_| is_early) {
                Some(launch_with) => launch_with(self, function, params.as_ptr(), null()),
                None => driver::cuLaunchKernel(
                    function,
                    blocks,
                    rows,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    params.as_ptr(),
                    null(),
                ),
            }
        }
    }
}
