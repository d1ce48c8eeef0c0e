//! The sources and functions that fills are made of.
//!
//! The values that a seed gives are a stable format, which docs/fills.md specifies. Nothing here may
//! change its results, or rest on code whose results may change.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod coefficients;
pub mod gaussian;
pub mod gumbel;
pub mod integer;
pub mod philox;
pub mod random;
pub mod range;
pub mod uniform;
