//! The code that stridewise runs on both devices: scalar math, Philox, index arithmetic and the
//! kernel loops. This crate is an implementation detail and promises no stable interface.
//!
//! On the GPU target it compiles to *snippets*: functions that read numbered input registers and
//! write numbered output registers, which the host splices into a loop.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics, stdarch_nvptx)
)]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod bitcast;
#[cfg(not(target_arch = "nvptx64"))]
mod block;
pub mod cast;
pub mod dtype;
pub mod exact;
pub mod exponent;
pub mod fill;
pub mod fp8;
pub mod function;
#[cfg(target_arch = "nvptx64")]
mod gpu;
pub mod half;
#[cfg(not(target_arch = "nvptx64"))]
mod host;
pub mod math;
#[macro_use]
mod operations;
pub mod power;
pub mod primitives;
pub mod quotient;
pub mod reduce;
pub mod registry;
pub mod scatter;
pub mod simt;
pub mod snippets;
pub mod sort;
pub mod source;
pub mod special;
pub mod thread;
pub mod wide;
pub mod word;
