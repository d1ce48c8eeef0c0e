//! From a job to kernel launches, for the GPU and for its simulator alike. No driver is needed.
//!
//! ```text
//! job --planner--> launches, each with a KernelKey and the counts that the key leaves open
//! KernelKey --emit--> Kernel: calls of snippets --ptx--> text for the driver
//!                                               --simulator--> results on the host
//! ```
//!
//! Each kind of kernel has a folder in `kernels`. They share `emit` and `ir`.

pub(crate) mod batch;
mod emit;
pub(crate) mod ir;
mod kernels;
mod key;
mod launch;
mod pattern;
mod planner;
mod properties;
#[cfg(feature = "cuda")]
pub(crate) mod ptx;
#[cfg(test)]
mod samples;
mod scatter;
#[cfg(feature = "simulator")]
pub(crate) mod simulator;
#[cfg_attr(not(feature = "cuda"), expect(dead_code))]
mod snippets;
mod sort;
mod split;
mod tuning;
mod whole_launch;

#[cfg(feature = "cuda")]
pub(crate) use self::key::{KernelKey, SharedKey};
pub(crate) use self::launch::Config;
pub(crate) use self::properties::DeviceProperties;
#[cfg(feature = "cuda")]
pub(crate) use self::properties::{MAX_PARAMS, MAX_PARAMS_SINCE_12_1};
