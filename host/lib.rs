//! Element-wise tensor operations for NVIDIA GPUs, with the same bits on the CPU.
//!
//! A [`Tensor`] owns memory on a [`Device`], and a [`View`] or [`ViewMut`] borrows it. Operators
//! and the functions in [`ops`] build a lazy [`Expr`], which runs as one kernel. [`Fill`] makes
//! constant and random values. There are no reductions, matrix products or gradients.
//!
//! ```
//! use stridewise::{Device, Tensor};
//!
//! let device = Device::best();
//! let x = Tensor::from_slice(&[1.0f32, -2.0, 3.0, -4.0], [2, 2], &device)?;
//! let mut y = (x.abs().pow(2) + x.permute([1, 0])?).eval()?;
//! y.update(|y| y / 2.0)?;
//! assert_eq!(y.to_vec::<f32>()?, [1.0, 3.5, 3.5, 6.0]);
//! # Ok::<(), stridewise::Error>(())
//! ```
//!
//! The GPU needs the feature `cuda`. The features `npy`, `safetensors` and `ndarray` each add the
//! module of their name. The manual is in the package's `docs` folder.

#![warn(missing_docs)]

pub mod compat;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
mod display;
#[cfg(doctest)]
mod doctests;
mod element;
mod error;
mod eval;
mod event;
mod expr;
mod fill;
#[cfg(any(feature = "cuda", feature = "simulator"))]
mod gpu;
mod graph;
mod interop;
mod layout;
mod lower;
mod memo;
pub mod ops;
mod pinned;
mod plan;
mod program;
mod region;
mod storage;
mod tensor;
mod transfer;
mod update;
mod view;

pub use half::{bf16, f16};
pub use stridewise_kernels::dtype::DType;

pub use crate::device::Device;
pub use crate::element::Element;
pub use crate::error::{Error, ErrorKind, Result};
pub use crate::eval::eval_all;
pub use crate::event::Event;
pub use crate::expr::Expr;
pub use crate::fill::{Fan, Fill, Gain, Generator, Key, lengths_range};
#[cfg(feature = "ndarray")]
pub use crate::interop::ndarray;
#[cfg(feature = "npy")]
pub use crate::interop::npy;
#[cfg(feature = "safetensors")]
pub use crate::interop::safetensors;
pub use crate::layout::MAX_RANK;
pub use crate::lower::MAX_STEPS;
pub use crate::ops::Op;
pub use crate::pinned::PinnedBuffer;
pub use crate::program::{Program, Slots};
pub use crate::tensor::Tensor;
pub use crate::update::{Targets, update_all};
pub use crate::view::{TensorView, View, ViewMut};
