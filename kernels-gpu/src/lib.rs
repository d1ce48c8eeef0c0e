//! The code that stridewise runs on both devices: scalar math, Philox, index arithmetic and the
//! kernel loops. This crate is an implementation detail and promises no stable interface.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", allow(internal_features))]
#![cfg_attr(target_arch = "nvptx64", feature(core_intrinsics))]

#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

pub mod math;
pub mod primitives;
pub mod special;
