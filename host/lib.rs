//! Memory-bound tensor operations for NVIDIA GPUs, with the same bits on the CPU.
//!
//! A [`Tensor`] owns memory on a [`Device`], and a [`View`] or [`ViewMut`] borrows it. Operators
//! and the functions in [`ops`] build a lazy [`Expr`], whose steps are fused when it runs.
//! Reductions, views, joins, gathers and gradients are expressions too. [`Fill`] makes constant and random values.
//! There are no matrix products.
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

// Each folder imports only from those before it in docs/architecture.md.
mod array;
mod backend;
mod base;
pub mod compat;
mod device;
#[cfg(doctest)]
mod doctests;
mod expr;
mod fill;
mod interop;
mod job;
mod run;
mod schedule;
mod tensor;

pub use half::{bf16, f16};
pub use stridewise_kernels::dtype::DType;

pub use crate::array::pinned::PinnedBuffer;
pub use crate::array::running_sum::RunningSum;
pub use crate::base::element::{Element, Number};
pub use crate::base::error::{Error, ErrorKind, Result};
pub use crate::base::fp8::{f8e4m3, f8e5m2};
pub use crate::base::integer::{AxisRange, Integer};
pub use crate::base::layout::{INFER, MAX_RANK};
pub use crate::base::list::List;
pub use crate::device::Device;
pub use crate::device::event::Event;
pub use crate::expr::join::{concat, stack};
pub use crate::expr::ops::{self, Op};
pub use crate::expr::{Axes, Expr, Side};
pub use crate::fill::{DeviceGenerator, Fan, Fill, Gain, Generator, Key, lengths_range};
#[cfg(feature = "cuda")]
pub use crate::interop::cuda;
#[cfg(feature = "ndarray")]
pub use crate::interop::ndarray;
#[cfg(feature = "npy")]
pub use crate::interop::npy;
#[cfg(feature = "safetensors")]
pub use crate::interop::safetensors;
pub use crate::run::each::{reduce_each, update_each};
pub use crate::run::eval::{eval_all, explain_all};
pub use crate::run::explain::Explanation;
pub use crate::run::program::{Program, Slots};
pub use crate::run::update::{Targets, update_all};
pub use crate::schedule::lower::MAX_STEPS;
pub use crate::tensor::Tensor;
pub use crate::tensor::view::{TensorView, View, ViewMut};
