//! The driver calls that `cust` cannot make for us, and the driver's errors.
//!
//! `cust`'s safe layer cannot use a caller's context or stream, or a pool, and both its layers
//! lose the error codes that are newer than CUDA 11. These declarations keep the code as a number.
//! Each needs its name in loader/names.rs.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null;

use cust::error::CudaError;
use cust::sys::{
    CUcontext, CUevent, CUfunction, CUlinkState, CUmemPoolProps, CUmemoryPool, CUstream,
};

use crate::base::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
#[must_use]
pub(super) struct Status(u32);

pub(super) const ATTRIBUTE_MEMORY_POOLS: u32 = 115;
pub(super) const POOL_RELEASE_THRESHOLD: u32 = 4;
pub(super) const POINTER_CONTEXT: u32 = 1;
pub(super) const POINTER_DEVICE_ORDINAL: u32 = 9;
pub(super) const EVENT_DISABLE_TIMING: u32 = 2;
pub(super) const HOST_ALLOC_PORTABLE: u32 = 1;
pub(super) const HOST_ALLOC_MAPPED: u32 = 2;
pub(super) const CAPTURE_MODE_RELAXED: u32 = 2;
pub(super) const LINK_INPUT_PTX: u32 = 1;

unsafe extern "C" {
    pub(super) safe fn cuInit(flags: u32) -> Status;
    pub(super) safe fn cuDriverGetVersion(version: &mut i32) -> Status;
    fn cuGetErrorName(status: Status, name: &mut *const c_char) -> Status;
    pub(super) safe fn cuDeviceGetAttribute(value: &mut i32, attribute: u32, device: i32)
    -> Status;

    pub(super) safe fn cuDevicePrimaryCtxRetain(context: &mut CUcontext, device: i32) -> Status;
    pub(super) fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status;
    pub(super) safe fn cuCtxGetCurrent(context: &mut CUcontext) -> Status;
    pub(super) safe fn cuCtxGetDevice(device: &mut i32) -> Status;
    pub(super) fn cuCtxSetCurrent(context: CUcontext) -> Status;

    pub(super) fn cuStreamGetCtx(stream: CUstream, context: &mut CUcontext) -> Status;
    pub(super) fn cuStreamIsCapturing(stream: CUstream, state: &mut u32) -> Status;
    pub(super) safe fn cuThreadExchangeStreamCaptureMode(mode: &mut u32) -> Status;
    pub(super) fn cuStreamSynchronize(stream: CUstream) -> Status;
    pub(super) fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: u32) -> Status;

    pub(super) safe fn cuEventCreate(event: &mut CUevent, flags: u32) -> Status;
    pub(super) fn cuEventRecord(event: CUevent, stream: CUstream) -> Status;
    pub(super) fn cuEventQuery(event: CUevent) -> Status;
    pub(super) fn cuEventSynchronize(event: CUevent) -> Status;
    pub(super) fn cuEventElapsedTime(
        milliseconds: &mut f32,
        start: CUevent,
        end: CUevent,
    ) -> Status;
    pub(super) fn cuEventDestroy_v2(event: CUevent) -> Status;

    pub(super) fn cuMemPoolCreate(pool: &mut CUmemoryPool, properties: &CUmemPoolProps) -> Status;
    pub(super) fn cuMemPoolSetAttribute(
        pool: CUmemoryPool,
        attribute: u32,
        value: &mut u64,
    ) -> Status;
    pub(super) fn cuMemPoolTrimTo(pool: CUmemoryPool, keep: usize) -> Status;
    pub(super) fn cuMemPoolDestroy(pool: CUmemoryPool) -> Status;
    pub(super) fn cuMemAllocFromPoolAsync(
        address: &mut u64,
        bytes: usize,
        pool: CUmemoryPool,
        stream: CUstream,
    ) -> Status;
    pub(super) fn cuMemFreeAsync(address: u64, stream: CUstream) -> Status;
    pub(super) safe fn cuMemHostAlloc(
        pointer: &mut *mut c_void,
        bytes: usize,
        flags: u32,
    ) -> Status;
    pub(super) fn cuMemFreeHost(pointer: *mut c_void) -> Status;
    pub(super) fn cuMemcpyAsync(to: u64, from: u64, bytes: usize, stream: CUstream) -> Status;
    pub(super) fn cuMemcpyPeerAsync(
        to: u64,
        to_context: CUcontext,
        from: u64,
        from_context: CUcontext,
        bytes: usize,
        stream: CUstream,
    ) -> Status;
    pub(super) fn cuPointerGetAttribute(value: &mut i32, attribute: u32, address: u64) -> Status;
    pub(super) fn cuPointerGetAttributes(
        count: u32,
        attributes: *const u32,
        values: *const *mut c_void,
        address: u64,
    ) -> Status;

    pub(super) fn cuLinkCreate_v2(
        option_count: u32,
        options: *mut u32,
        values: *mut *mut c_void,
        linker: &mut CUlinkState,
    ) -> Status;
    pub(super) fn cuLinkAddData_v2(
        linker: CUlinkState,
        kind: u32,
        data: *mut c_void,
        bytes: usize,
        name: *const c_char,
        option_count: u32,
        options: *mut u32,
        values: *mut *mut c_void,
    ) -> Status;
    pub(super) fn cuLinkComplete(
        linker: CUlinkState,
        cubin: &mut *mut c_void,
        bytes: &mut usize,
    ) -> Status;
    pub(super) fn cuLinkDestroy(linker: CUlinkState) -> Status;

    pub(super) fn cuLaunchKernel(
        function: CUfunction,
        blocks_x: u32,
        blocks_y: u32,
        blocks_z: u32,
        threads_x: u32,
        threads_y: u32,
        threads_z: u32,
        shared_bytes: u32,
        stream: CUstream,
        params: *const *const c_void,
        extra: *const *const c_void,
    ) -> Status;
}

impl Status {
    const SUCCESS: Self = Self(0);
    const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_READY: Self = Self(600);
    pub const CAPTURE_IMPLICIT: Self = Self(906);

    /// `doing` completes "could not".
    pub fn check(self, doing: &str) -> Result<()> {
        if self == Self::SUCCESS { Ok(()) } else { Err(self.error(doing)) }
    }

    #[cold]
    fn error(self, doing: &str) -> Error {
        let mut name = null();
        // SAFETY: on success the driver points `name` at a static C string.
        let name = unsafe {
            match cuGetErrorName(self, &mut name) {
                Self::SUCCESS if !name.is_null() => CStr::from_ptr(name).to_string_lossy(),
                _ if self.0 == 34 => "CUDA_ERROR_STUB_LIBRARY".into(),
                _ => "an error that the driver does not name".into(),
            }
        };
        let kind =
            if self == Self::OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
        Error::new(kind, format_args!("could not {doing}: {name} (code {})", self.0))
    }
}

/// The result of a call through `cust`, with our error.
pub(super) fn checked<T>(result: Result<T, CudaError>, doing: &str) -> Result<T> {
    result.map_err(|error| Status(error as u32).error(doing))
}
