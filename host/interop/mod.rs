//! Other CUDA code, other crates' arrays and file formats, each behind the feature of its name.

#[cfg(feature = "cuda")]
pub mod cuda;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod elements;
#[cfg(any(feature = "npy", feature = "safetensors"))]
mod file;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(feature = "npy")]
pub mod npy;
#[cfg(feature = "safetensors")]
pub mod safetensors;
