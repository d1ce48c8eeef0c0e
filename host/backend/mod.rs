//! What runs a job.

pub(crate) mod cpu;
#[cfg(feature = "cuda")]
pub(crate) mod cuda;
#[cfg(any(feature = "cuda", feature = "simulator"))]
pub(crate) mod gpu;
