//! Whole tensors: copying, checking and printing them.

mod display;
mod indices;
pub(crate) mod pinned;
pub(crate) mod running_sum;
mod transfer;
