//! Tests through the public API. Most run on the CPU, the GPU simulator and, when ignored tests are
//! included, the GPU.

#[macro_use]
mod support;

mod layouts;
mod special;
