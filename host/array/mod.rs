//! Whole tensors: copying, checking and printing them.

mod display;
mod indices;
mod masks;
pub(crate) mod pinned;
pub(crate) mod running_sum;
mod transfer;
