//! The kernels as a `cdylib`, which needs a panic handler that the host's copy must not have.

#![no_std]
#![allow(internal_features)]
#![feature(core_intrinsics)]

extern crate stridewise_kernels;

/// Becomes `trap`. The build refuses any snippet that can reach one.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
