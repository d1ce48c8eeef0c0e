//! The application's own kernel in the example `beside_cust`. It is no part of the library.

#![no_std]
#![allow(internal_features)]
#![feature(abi_ptx, core_intrinsics, stdarch_nvptx)]

use core::arch::nvptx;

/// `out[i] = x[i] + x[i + 1]`, with a thread for each element of `out`.
///
/// # Safety
/// `x` must have one element more than the grid has threads, and `out` as many.
#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn neighbour_sum(x: *const f32, out: *mut f32) {
    // SAFETY: the caller sizes the grid to the buffers.
    unsafe {
        let i = (nvptx::_block_idx_x() * nvptx::_block_dim_x() + nvptx::_thread_idx_x()) as usize;
        *out.add(i) = *x.add(i) + *x.add(i + 1);
    }
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    core::intrinsics::abort()
}
