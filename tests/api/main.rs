//! Tests through the public API. Most run on the CPU, the GPU simulator and, when ignored tests are
//! included, the GPU.

#[macro_use]
mod support;

mod arithmetic_chains;
mod compat;
mod devices;
mod each;
mod explain;
mod expressions;
mod files;
mod fills;
#[cfg(feature = "cuda")]
mod foreign;
mod fused_layouts;
mod gathers;
mod gradients;
mod host_memory;
mod joins;
mod layouts;
mod ndarray_views;
mod operations;
mod program_reruns;
mod program_slots;
mod reductions;
mod repeated_calls;
mod running_sum;
mod scans;
mod scatters;
mod sorts;
mod special;
mod tensors;
mod uncached;
mod verifying;
mod views;
