//! Element-wise tensor operations for NVIDIA GPUs, with the same bits on the CPU.

#![warn(missing_docs)]

pub mod compat;
mod cpu;
#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
mod display;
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
